// Package workspace fakes Azure Resource Manager with one Azure ML workspace and its attached computes, environments,
// datastores and data assets.
package workspace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"synapsekernel/internal/testing/fake/entra"
	"synapsekernel/internal/testing/fake/environment"
	"synapsekernel/internal/testing/fake/faults"
	"synapsekernel/internal/testing/fake/web"
)

// The only subscription, resource group and workspace.
const (
	Subscription  = "7e57e57e-0000-4000-8000-000000000004"
	ResourceGroup = "analytics"
	Name          = "wrangling"

	groupID  = "/subscriptions/" + Subscription + "/resourceGroups/" + ResourceGroup
	provider = "Microsoft.MachineLearningServices/workspaces"
	// ID is the workspace's resource id.
	ID = groupID + "/providers/" + provider + "/" + Name
)

// pageSize is small, so that a client must follow nextLink.
const pageSize = 2

var (
	resourceID = regexp.MustCompile(
		`(?i)^/subscriptions/([^/]+)/resourceGroups/([^/]+)/providers/([^/]+/[^/]+/[^/]+)(/.*)?$`,
	)
	apiVersions = []string{
		"2022-05-01",
		"2022-10-01",
		"2023-04-01",
		"2023-04-01-preview",
		"2023-06-01-preview",
		"2023-08-01-preview",
		"2023-10-01",
		"2024-01-01-preview",
		"2024-04-01",
		"2024-04-01-preview",
		"2024-07-01-preview",
		"2024-10-01",
		"2024-10-01-preview",
	}
)

// Workspace serves ARM's host.
type Workspace struct {
	// Mux receives the requests that pass ARM's validation, with paths relative to the workspace, such as "/jobs/name".
	// A GET that matches no other pattern returns the resources that Put has stored.
	Mux *http.ServeMux
	// API is the workspace's regional host, which its discoveryUrl specifies.
	API string

	env       *environment.Environment
	mu        sync.Mutex
	resources map[string]web.Object
}

// Serve adds ARM and the workspace to env.
func Serve(env *environment.Environment) (*Workspace, error) {
	cloud := env.Authority.Cloud
	ws := &Workspace{
		Mux:       http.NewServeMux(),
		API:       cloud.Location + "." + cloud.ML,
		env:       env,
		resources: map[string]web.Object{},
	}
	ws.Mux.HandleFunc("GET /", ws.serveResource)
	ws.addDefaultResources()
	env.Serve(cloud.ARM, ws, WriteFault)

	location := web.Object{"subscription_id": Subscription, "resource_group": ResourceGroup, "workspace_name": Name}
	file := filepath.Join(env.Dir, "config.json")
	maps.Copy(env.Handshake.Details, location)
	env.Handshake.Details["workspace_args"] = fmt.Sprintf("-s %s -r %s -w %s", Subscription, ResourceGroup, Name)
	env.Handshake.Details["workspace_file"] = file
	text, _ := json.Marshal(location) // A map of strings always encodes.
	return ws, os.WriteFile(file, text, 0o600)
}

// Entry returns the config file's entry for the workspace.
func Entry() web.Object {
	return web.Object{
		"type":            "azureml",
		"subscription_id": Subscription,
		"resource_group":  ResourceGroup,
		"workspace_name":  Name,
	}
}

// WriteError writes an error response in ARM's format.
func WriteError(w http.ResponseWriter, status int, code, format string, args ...any) {
	web.WriteJSON(w, status, web.Object{"error": web.Object{"code": code, "message": fmt.Sprintf(format, args...)}})
}

// WriteFault is the faults.ErrorWriter of ARM.
func WriteFault(w http.ResponseWriter, r *http.Request, fault faults.Fault) bool {
	switch fault {
	case faults.Unauthorized:
		WriteError(w, http.StatusUnauthorized, "InvalidAuthenticationTokenTenant",
			"The access token is from the wrong issuer.")
	case faults.Forbidden:
		WriteError(w, http.StatusForbidden, "AuthorizationFailed",
			"The client '%s' does not have authorization to perform this action over scope '%s'.", entra.ObjectID,
			r.URL.Path)
	case faults.Throttled:
		WriteError(w, http.StatusTooManyRequests, "TooManyRequests", "The subscription has sent too many requests.")
	case faults.OverQuota:
		WriteError(w, http.StatusBadRequest, "UserError",
			"The request needs more cores than are left in the subscription's quota.")
	default:
		return false
	}
	return true
}

// ServeHTTP applies ARM's validation, then passes the request to the resource provider.
func (ws *Workspace) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cloud := ws.env.Authority.Cloud
	id, version := resourceID.FindStringSubmatch(r.URL.Path), r.URL.Query().Get("api-version")
	switch err := ws.env.Authority.Verify(r, cloud.ARM, cloud.ManagementCore); {
	case err != nil:
		WriteError(w, http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is invalid: %v.", err)
	case version == "":
		WriteError(w, http.StatusBadRequest, "MissingApiVersionParameter",
			"The api-version query parameter is required for all requests.")
	case id == nil:
		WriteError(w, http.StatusNotFound, "InvalidResourceType", "The path '%s' names no resource.", r.URL.Path)
	case !strings.EqualFold(id[1], Subscription):
		WriteError(w, http.StatusNotFound, "SubscriptionNotFound", "The subscription '%s' could not be found.", id[1])
	case !strings.EqualFold(id[2], ResourceGroup):
		WriteError(w, http.StatusNotFound, "ResourceGroupNotFound", "Resource group '%s' could not be found.", id[2])
	case strings.EqualFold(r.URL.Path, PoolID):
		ws.servePool(w, r)
	case !strings.EqualFold(id[3], provider+"/"+Name):
		WriteError(w, http.StatusNotFound, "ResourceNotFound",
			"The Resource '%s' under resource group '%s' was not found.", id[3], id[2])
	case !slices.Contains(apiVersions, version):
		WriteError(w, http.StatusBadRequest, "NoRegisteredProviderFound",
			"No registered resource provider found for API version '%s'.", version)
	default:
		inner := r.Clone(r.Context())
		inner.URL.Path, inner.URL.RawPath = cmp.Or(id[4], "/"), ""
		ws.Mux.ServeHTTP(w, inner)
	}
}

// Put stores a resource at a path such as "/data/titanic/versions/1", and returns it in ARM's format. The version
// stored last is an asset's latest. The caller must not modify properties afterwards.
func (ws *Workspace) Put(resourcePath string, properties web.Object) web.Object {
	if asset, version, versioned := strings.Cut(resourcePath, "/versions/"); versioned {
		ws.Put(asset, web.Object{"latestVersion": version, "isArchived": false})
	}
	var kind strings.Builder
	kind.WriteString(provider)
	for pair := range slices.Chunk(strings.Fields(strings.ReplaceAll(resourcePath, "/", " ")), 2) {
		kind.WriteString("/" + pair[0])
	}
	id := path.Join(ID, resourcePath)
	resource := web.Object{
		"id":         id,
		"name":       path.Base(id),
		"type":       kind.String(),
		"location":   ws.env.Authority.Cloud.Location,
		"properties": properties,
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.resources[resourcePath] = resource
	return resource
}

// Get returns the properties of the resource at resourcePath, or nil.
func (ws *Workspace) Get(resourcePath string) web.Object {
	properties, _ := ws.getResource(resourcePath)["properties"].(web.Object)
	return properties
}

func (ws *Workspace) getResource(resourcePath string) web.Object {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.resources[resourcePath]
}

// List returns the resources directly under a path such as "/computes", by name.
func (ws *Workspace) List(resourcePath string) []web.Object {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	var found []web.Object
	for _, key := range slices.Sorted(maps.Keys(ws.resources)) {
		if path.Dir(key) == resourcePath {
			found = append(found, ws.resources[key])
		}
	}
	return found
}

func (ws *Workspace) serveResource(w http.ResponseWriter, r *http.Request) {
	resourcePath := r.URL.Path
	if resource := ws.getResource(resourcePath); resource != nil {
		web.WriteJSON(w, http.StatusOK, resource)
	} else if resources := ws.List(resourcePath); resources != nil {
		if r.URL.Query().Get("isDefault") == "true" {
			resources = slices.DeleteFunc(resources,
				func(item web.Object) bool { return item["properties"].(web.Object)["isDefault"] != true })
		}
		if strings.EqualFold(r.URL.Query().Get("$orderBy"), "createdtime desc") {
			slices.Reverse(resources)
		}
		WritePage(w, r, resources)
	} else if path.Dir(resourcePath) == "/computes" {
		// ARM tracks computes, so this error has ARM's code instead of the provider's.
		WriteError(w, http.StatusNotFound, "ResourceNotFound",
			"The Resource '%s/%s%s' under resource group '%s' was not found.", provider, Name, resourcePath,
			ResourceGroup)
	} else {
		WriteError(w, http.StatusNotFound, "UserError", "No resource exists at %s.", resourcePath)
	}
}

// WritePage writes the page of items that r, a request from Mux, selects.
func WritePage(w http.ResponseWriter, r *http.Request, items []web.Object) {
	from := web.QueryInt(r, "$skip", 0)
	page := web.Object{"value": web.Page(items, from, pageSize)}
	if from+pageSize < len(items) {
		query := r.URL.Query()
		query.Set("$skip", strconv.Itoa(from+pageSize))
		page["nextLink"] = "https://" + r.Host + ID + r.URL.EscapedPath() + "?" + query.Encode()
	}
	web.WriteJSON(w, http.StatusOK, page)
}

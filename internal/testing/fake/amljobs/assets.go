package amljobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"uuid"

	"go.yaml.in/yaml/v3"

	"synapsekernel/internal/testing/fake/web"
	"synapsekernel/internal/testing/fake/workspace"
)

type asset struct {
	resourceBase
	IsAnonymous, IsArchived bool
}

// getProperties returns the properties of the resource with this id. kind is the path segment after the workspace, such
// as "codes".
func (s *service) getProperties(kind, id string) (web.Object, error) {
	path, inWorkspace := strings.CutPrefix(id, workspace.ID)
	if found := s.Get(path); inWorkspace && found != nil && strings.HasPrefix(path, "/"+kind+"/") {
		return found, nil
	}
	return nil, fmt.Errorf("%q is not the id of one of this workspace's %s", id, kind)
}

func (s *service) findCode(r *http.Request) (any, error) {
	query, matches := r.URL.Query(), []web.Object{}
	s.mu.Lock()
	path, found := s.snapshots[query.Get("hashVersion")+query.Get("hash")]
	s.mu.Unlock()
	if found {
		matches = append(matches, web.Object{"id": workspace.ID + path, "name": "1", "properties": s.Get(path)})
	}
	return web.Object{"value": matches}, nil
}

func (s *service) startUpload(r *http.Request) (any, error) {
	var request struct{ PendingUploadType, PendingUploadID string }
	err := decodeStrict(web.ReadBody(r), &request)
	if err != nil || request.PendingUploadType != "TemporaryBlobReference" {
		return nil, errors.Join(errors.New("pendingUploadType must be TemporaryBlobReference"), err)
	}
	container := uuid.New().String()
	if _, err := s.callStorage(http.MethodPut, s.getBlobURL(container)+"?restype=container", nil); err != nil {
		return nil, err
	}
	signature, err := createSAS(container, "rcwl")
	return web.Object{
		"pendingUploadId": container, "pendingUploadType": request.PendingUploadType,
		"blobReferenceForConsumption": web.Object{
			"blobUri":    strings.Replace(s.getBlobURL(container), "/"+container, ":443/"+container, 1),
			"credential": web.Object{"credentialType": "SAS", "sasUri": s.getBlobURL(container) + "?" + signature},
		},
	}, err
}

// parseCodeURI converts a codeUri to "container/prefix".
func parseCodeURI(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil {
		return ""
	}
	return strings.Trim(parsed.Path, "/")
}

func (s *service) putCode(r *http.Request) (any, error) {
	var code struct {
		asset
		CodeURI string
	}
	properties, err := readResource(r, &code)
	if err != nil {
		return nil, err
	}
	if names, err := s.listBlobs(parseCodeURI(code.CodeURI)); len(names) == 0 {
		return nil, errors.Join(fmt.Errorf("there are no files at %s", code.CodeURI), err)
	}
	stored := s.Put(r.URL.Path, properties)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshots[fmt.Sprint(code.Properties["hash_version"])+fmt.Sprint(code.Properties["hash_sha256"])] = r.URL.Path
	return stored, nil
}

func (s *service) putEnvironment(r *http.Request) (any, error) {
	var environment struct {
		asset
		CondaFile, Image, OSType string
	}
	properties, err := readResource(r, &environment)
	if err != nil {
		return nil, err
	}
	if environment.Image == "" {
		return nil, errors.New("an environment requires an image")
	}
	if _, err := parseCondaPackages(environment.CondaFile); err != nil {
		return nil, err
	}
	return s.putVersion(r.URL.Path, properties, "condaFile")
}

func parseCondaPackages(file string) ([]any, error) {
	var conda struct{ Dependencies []any }
	if err := yaml.Unmarshal([]byte(file), &conda); err != nil {
		return nil, fmt.Errorf("the conda file is invalid: %w", err)
	}
	return conda.Dependencies, nil
}

// putVersion stores an asset version. It rejects a change to the property contentKey of an existing version.
func (s *service) putVersion(path string, properties web.Object, contentKey string) (web.Object, error) {
	if existing := s.Get(path); existing != nil && !reflect.DeepEqual(existing[contentKey], properties[contentKey]) {
		return nil, fmt.Errorf("%s already exists, and its %s cannot be changed", path, contentKey)
	}
	stored := s.Put(path, properties)
	container, version, _ := strings.Cut(path, "/versions/")
	number, _ := strconv.Atoi(version)
	versions := maps.Clone(s.Get(container))
	versions["nextVersion"] = strconv.Itoa(number + 1)
	s.Put(container, versions)
	return stored, nil
}

// listVersions serves the request by which the SDK resolves the latest version. Creation order is version order.
func (s *service) listVersions(w http.ResponseWriter, r *http.Request) {
	versions := s.List(r.URL.Path)
	if r.URL.Query().Get("$orderBy") == "createdtime desc" {
		slices.Reverse(versions)
	}
	workspace.WritePage(w, r, versions)
}

// dependencies holds the fields that have the same JSON names in components and steps.
type dependencies struct {
	PyFiles               []string `json:"py_files"`
	Jars, Files, Archives []string
	Conf                  map[string]any
	Args                  string
}

type componentSpec struct {
	resourceBase
	dependencies
	Schema              string `json:"$schema"`
	Source              string `json:"_source"`
	Type, Name, Version string
	DisplayName         string `json:"display_name"`
	IsDeterministic     bool   `json:"is_deterministic"`
	Code                string
	Environment         string
	Entry               struct {
		File      string
		ClassName string `json:"class_name"`
	}
	Inputs, Outputs map[string]struct {
		Type, Mode, Description string
		Optional                bool
		Default, Min, Max, Enum any
	}
}

var componentName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

func (s *service) putComponent(r *http.Request) (any, error) {
	var component struct {
		asset
		ComponentSpec componentSpec
	}
	properties, err := readResource(r, &component)
	if err != nil {
		return nil, err
	}
	spec := component.ComponentSpec
	if spec.Type != "spark" || spec.Name != r.PathValue("name") || !componentName.MatchString(spec.Name) {
		return nil, errors.New("the spec must have type spark, and the lower-case name that is in the URL")
	}
	code, isReference := strings.CutPrefix(spec.Code, "azureml:")
	if _, err := s.getProperties("codes", code); err != nil || !isReference {
		return nil, errors.Join(errors.New("code must be azureml: and an id"), err)
	}
	return s.putVersion(r.URL.Path, properties, "componentSpec")
}

func (s *service) getComponent(id string) (spec componentSpec, err error) {
	properties, err := s.getProperties("components", id)
	if err != nil {
		return spec, err
	}
	stored, _ := json.Marshal(properties["componentSpec"]) // Decoded JSON always encodes.
	return spec, decodeStrict(stored, &spec)
}

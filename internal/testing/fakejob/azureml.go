package fakejob

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"synapsekernel/internal/rest"
)

// AzureML is Entra ID and any Azure ML workspace. The workspace already has every code snapshot, and has one attached
// pool, "attached". A job's Log is its driver's stdout, and its lines are joined without a final line terminator.
type AzureML struct {
	Service
	// resources holds the other properties that were PUT, by path.
	resources map[string]json.RawMessage
}

// StartAzureML makes the shared HTTP client call a new AzureML in memory. Call IsolateUser first.
func StartAzureML(t testing.TB) *AzureML {
	service, client := &AzureML{resources: map[string]json.RawMessage{}}, rest.SharedClient()
	transport := client.Transport
	t.Cleanup(func() { client.Transport = transport })
	client.Transport = service
	return service
}

// RoundTrip implements http.RoundTripper.
func (a *AzureML) RoundTrip(request *http.Request) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	if request.URL.Host == "login.microsoftonline.com" {
		const authority = "https://login.microsoftonline.com/tenant"
		writeJSON(recorder, map[string]any{
			"tenant_discovery_endpoint": authority + "/v2.0/.well-known/openid-configuration",
			"authorization_endpoint":    authority + "/authorize", "token_endpoint": authority + "/token",
			"issuer": authority + "/v2.0", "access_token": "access-token", "expires_in": 3600,
		})
	} else {
		a.serveWorkspace(recorder, request)
	}
	response := recorder.Result()
	response.Request = request
	return response, nil
}

func (a *AzureML) serveWorkspace(writer http.ResponseWriter, request *http.Request) {
	urlPath := request.URL.Path
	var body struct{ Properties json.RawMessage }
	if request.Body != nil {
		text, _ := io.ReadAll(request.Body)
		_ = json.Unmarshal(text, &body)
	}
	writeResource := func(properties any) {
		writeJSON(writer, map[string]any{"id": urlPath, "name": path.Base(urlPath), "properties": properties})
	}
	collection, name := path.Base(path.Dir(urlPath)), path.Base(urlPath)
	switch job, parentJob := a.find(name), a.find(collection); {
	case name == "discovery":
		writeJSON(writer, map[string]any{"api": "https://region.api.azureml.ms"})
	case collection == "workspaces":
		writeResource(map[string]string{"discoveryUrl": "https://region.api.azureml.ms/discovery"})
	case collection == "computes" && name == "attached":
		const poolID = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Synapse/workspaces/w/bigDataPools/p"
		writeResource(map[string]string{"computeType": "SynapseSpark", "resourceId": poolID})
	case name == "versions":
		writeJSON(writer, map[string]any{"value": []any{map[string]string{"id": "code-id"}}})
	case name == "computes" || name == "schedules":
		var items []any
		for itemPath, properties := range a.resources {
			if path.Dir(itemPath) == urlPath {
				items = append(items, map[string]any{"name": path.Base(itemPath), "properties": properties})
			}
		}
		writeJSON(writer, map[string]any{"value": items})
	case collection == "jobs" && request.Method == http.MethodPut:
		if a.create(writer, name, body.Properties) != nil {
			writeResource(body.Properties)
		}
	case collection == "jobs" && job != nil:
		var properties map[string]any
		_ = json.Unmarshal([]byte(job.Request), &properties)
		writeResource(mergeObjects(properties, map[string]any{"status": job.State}))
	case parentJob != nil:
		a.serveJobAction(writer, request, parentJob, name)
	case request.Method == http.MethodPut:
		a.resources[urlPath] = body.Properties
		writeResource(body.Properties)
	case a.resources[urlPath] != nil:
		writeResource(a.resources[urlPath])
	default:
		http.Error(writer, `{"error": {"code": "UserError", "message": "not found"}}`, http.StatusNotFound)
	}
}

func (a *AzureML) serveJobAction(writer http.ResponseWriter, request *http.Request, job *Job, action string) {
	switch action {
	case "cancel":
		if job.State != "Running" {
			http.Error(writer, `{"error": {"code": "UserError", "message": "not running"}}`, http.StatusBadRequest)
			return
		}
		job.State = "Canceled"
	case "details":
		logs := map[string]string{"logs/azureml/driver/stdout": "https://storage.example/" + job.Name + "/stdout"}
		writeJSON(writer, map[string]any{"runId": job.Name, "status": job.State, "logFiles": logs}, job.Fields)
	case "children":
		// The steps of a pipeline are the jobs named PIPELINE.STEP.
		var steps []any
		for _, step := range a.jobs {
			if stepName, isStep := strings.CutPrefix(step.Name, job.Name+"."); isStep {
				run := map[string]string{"runId": step.Name, "displayName": stepName, "status": step.State}
				steps = append(steps, run)
			}
		}
		writeJSON(writer, map[string]any{"value": steps})
	case "stdout":
		http.ServeContent(writer, request, "", time.Time{}, strings.NewReader(strings.Join(job.Log, "\n")))
	default: // Any other log contains its own name.
		http.ServeContent(writer, request, "", time.Time{}, strings.NewReader(action+"\n"))
	}
}

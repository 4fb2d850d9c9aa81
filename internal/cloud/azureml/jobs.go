package azureml

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"synapsekernel/internal/cloud/azureml/locator"
	"synapsekernel/internal/rest"
)

// The values of a Job's JobType.
const (
	SparkJob    = "Spark"
	PipelineJob = "Pipeline"
)

// UserIdentity is the identity type of a job that runs as the user who submits it.
const UserIdentity = "UserIdentity"

// Job is the request for a Spark job or a pipeline.
type Job struct {
	JobType        string            `json:"jobType"`
	DisplayName    string            `json:"displayName,omitempty"`
	ExperimentName string            `json:"experimentName,omitempty"`
	Description    string            `json:"description,omitempty"`
	Tags           map[string]string `json:"tags,omitempty"`
	Properties     map[string]string `json:"properties,omitempty"`
	IsArchived     bool              `json:"isArchived"`
	ComputeID      string            `json:"computeId,omitempty"`
	Identity       Fields            `json:"identity,omitempty"`
	Inputs         map[string]Fields `json:"inputs,omitempty"`
	Outputs        map[string]Fields `json:"outputs,omitempty"`

	// Spark jobs only.
	CodeID        string            `json:"codeId,omitempty"`
	Entry         Fields            `json:"entry,omitempty"`
	PyFiles       []string          `json:"pyFiles,omitempty"`
	Jars          []string          `json:"jars,omitempty"`
	Files         []string          `json:"files,omitempty"`
	Archives      []string          `json:"archives,omitempty"`
	Conf          map[string]string `json:"conf,omitempty"`
	Args          string            `json:"args,omitempty"`
	EnvironmentID string            `json:"environmentId,omitempty"`
	Resources     Fields            `json:"resources,omitempty"`

	// Pipelines only.
	Jobs        map[string]Step `json:"jobs,omitempty"`
	Settings    map[string]any  `json:"settings,omitempty"`
	SourceJobID string          `json:"sourceJobId,omitempty"`
}

// Fields is a JSON object of strings. Its keys are in camelCase in a Job, and in snake_case in a Step.
type Fields map[string]string

// Step is one Spark job of a pipeline.
type Step struct {
	Type        string            `json:"type"`
	Name        string            `json:"name"`
	DisplayName string            `json:"display_name,omitempty"`
	Comment     string            `json:"comment,omitempty"`
	Tags        map[string]string `json:"tags,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	ComponentID string            `json:"componentId"`
	ComputeID   string            `json:"computeId,omitempty"`
	Resources   Fields            `json:"resources,omitempty"`
	Identity    Fields            `json:"identity,omitempty"`
	Entry       Fields            `json:"entry,omitempty"`
	StepProgram
	Inputs  map[string]Fields `json:"inputs,omitempty"`
	Outputs map[string]Fields `json:"outputs,omitempty"`
	Source  string            `json:"_source"`
}

type JobState struct {
	JobType  string
	Status   string
	Services struct{ Studio struct{ Endpoint string } }
	Conf     map[string]any
	Jobs     map[string]struct{ Conf map[string]any }
}

// ErrJobNotFound is wrapped by the error for a job that the workspace does not have.
var ErrJobNotFound = errors.New("has no job")

// JobURL returns the URL that creates a job.
func (c *Client) JobURL(name string, job Job) string {
	if job.JobType == PipelineJob {
		return c.formatURL(pipelineAPI, "jobs", name)
	}
	return c.formatURL(previewAPI, "jobs", name)
}

func (c *Client) ComputeID(alias string) string {
	if _, isID := locator.ParseID(alias); isID {
		return alias
	}
	return c.Workspace.ID() + "/computes/" + alias
}

// StudioURL returns the URL of a job's page in Azure ML studio.
func (c *Client) StudioURL(name string) string {
	return fmt.Sprintf("%s/runs/%s?wsid=/subscriptions/%s/resourcegroups/%s/workspaces/%s", c.Cloud.Studio,
		url.PathEscape(name), url.QueryEscape(c.Workspace.Subscription),
		url.QueryEscape(c.Workspace.ResourceGroup), url.QueryEscape(c.Workspace.Name))
}

// CreateJob submits a job under an unused name. If the response is lost, it looks the job up before it retries.
func (c *Client) CreateJob(ctx context.Context, name string, job Job) (JobState, error) {
	var created resource[JobState]
	call := rest.Call{Method: http.MethodPut, URL: c.JobURL(name, job), Result: &created}
	call.WasApplied = func(ctx context.Context) (bool, error) {
		var err error
		created.Properties, err = c.GetJob(ctx, name)
		if errors.Is(err, ErrJobNotFound) {
			return false, nil
		}
		return err == nil, err
	}
	if job.JobType == PipelineJob || job.Identity["identityType"] == UserIdentity {
		// The job accesses data with this token, on the user's behalf.
		token, err := c.credential.Token(ctx, c.Cloud.ML)
		if err != nil {
			return JobState{}, err
		}
		call.Header = http.Header{"X-Azureml-Token": {token}}
	}
	err := c.send(ctx, call, resource[Job]{Properties: job})
	return created.Properties, err
}

func (c *Client) GetJob(ctx context.Context, name string) (JobState, error) {
	found, err := c.get[JobState](ctx, pipelineAPI, "jobs", name)
	return found.Properties, c.translateJobError(err, name)
}

// CancelJob requests cancellation, and does not wait for it.
func (c *Client) CancelJob(ctx context.Context, name string) error {
	err := c.arm.Do(ctx, rest.Call{Method: http.MethodPost, URL: c.formatURL(previewAPI, "jobs", name, "cancel")})
	return c.translateJobError(err, name)
}

func (c *Client) translateJobError(err error, name string) error {
	if isNotFound(err) {
		return fmt.Errorf("the workspace %s %w named %q", c.Workspace.Name, ErrJobNotFound, name)
	}
	return err
}

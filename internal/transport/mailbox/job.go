package mailbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"synapsekernel/internal/job"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/python"
)

const (
	hostModule = "hosts.mailbox_host"
	entryFile  = "session.py"
	// Spark redacts a value in its UI and event logs if the key contains "secret".
	pairingSecretKey = "spark.synapseKernel.pairingSecret" //nolint:gosec // A conf key, not its value.
)

// JobSettings are the resolved settings of a session's job. Conda is the text of a conda file, or empty.
type JobSettings struct {
	Conf                                map[string]string
	InstanceType, RuntimeVersion, Conda string
}

// New returns the transport of a session that is not submitted yet. It looks up the datastore, and creates nothing.
func New(ctx context.Context, config Config, settings JobSettings) (*Transport, error) {
	state, err := generateState()
	if err != nil {
		return nil, err
	}
	t, err := Open(config, state)
	if err != nil {
		return nil, err
	}
	if _, err := t.openStore(ctx); err != nil {
		return nil, err
	}
	return t, t.defineJob(settings)
}

func (t *Transport) defineJob(settings JobSettings) error {
	publicKey, err := t.signer.PublicKey.Bytes()
	t.sparkJob = &spec.Job{ExperimentName: "notebook-runs"}
	t.sparkJob.Description = "An interactive session of Synapse Kernel."
	t.sparkJob.Entry.File = entryFile
	t.sparkJob.Args = fmt.Sprintf("${{outputs.mailbox}} %x", publicKey)
	t.sparkJob.Resources = &spec.Resources{InstanceType: settings.InstanceType, RuntimeVersion: settings.RuntimeVersion}
	// Azure ML lets the driver write to the job's outputs.
	path := "azureml://datastores/" + t.access.Datastore + "/paths/" + t.getPrefix()
	t.sparkJob.Outputs = map[string]spec.Output{"mailbox": {Type: "uri_folder", Mode: "direct", Path: path}}
	// A second driver attempt would have neither the variables nor the key of the first.
	t.sparkJob.Conf = map[string]spec.Scalar{"spark.yarn.maxAppAttempts": spec.String("1")}
	for key, value := range settings.Conf {
		t.sparkJob.Conf[key] = spec.String(value)
	}
	t.sparkJob.Conf[pairingSecretKey] = spec.String(t.access.PairingSecret)
	if settings.Conda != "" {
		t.sparkJob.Environment = &spec.Environment{Conda: settings.Conda}
	}
	return err
}

func (t *Transport) submitJob(ctx context.Context, settings protocol.HelperSettings) error {
	codeDirectory, err := os.MkdirTemp("", "synapse-session-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(codeDirectory)
	// The name makes the code unique. Otherwise Azure ML would reuse a copy that has long been in shared storage.
	script := fmt.Sprintf("# The driver helper of Synapse Kernel, for the job %s.\n%s\n%s\n",
		t.ref.Name, python.Load(hostModule), python.Call(hostModule, "main", python.Literal(settings.String())))
	if err := os.WriteFile(filepath.Join(codeDirectory, entryFile), []byte(script), 0o600); err != nil {
		return err
	}
	t.sparkJob.Code = codeDirectory
	_, err = t.jobs.Submit(ctx, job.Run{Name: t.ref.Name, File: &spec.File{Job: t.sparkJob}})
	return err
}

package localrunner_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"synapsekernel/internal/job"
	"synapsekernel/internal/job/localrunner"
	"synapsekernel/internal/job/spec"
	"synapsekernel/internal/job/supervisor"
	"synapsekernel/internal/pool"
	"synapsekernel/internal/testing/fakejob"
)

func newTask(t *testing.T, extraYAML string, otherFiles ...string) supervisor.Task {
	step := fakejob.LoadStep(t, fakejob.JobYAML+extraYAML, otherFiles...)
	return supervisor.Task{JobName: "nightly", Name: "nightly", Step: step}
}

// runTask runs task with a scripted spark-submit, and returns its terminal status and log.
func runTask(t *testing.T, script string, task supervisor.Task) (job.Status, string) {
	fakejob.IsolateUser(t)
	fakejob.InstallSpark(t, script)
	runner := localrunner.New(&pool.Pool{Name: "local"})
	var log strings.Builder
	ref, err := runner.Submit(t.Context(), task, &log)
	fakejob.Check(t, err)
	status, err := job.Follow(t.Context(), runner, ref, io.Discard, func(job.Status) {})
	fakejob.Check(t, err)
	return status, log.String()
}

func TestSubmitPassesTheStepToSparkSubmit(t *testing.T) {
	task := newTask(t, `
py_files: [lib/util.py]
outputs: {result: {type: uri_folder, path: out/result}}
args: "'a b' ${{outputs.result}}"
conf: {spark.log.level: INFO}
`, "src/lib/util.py", "")
	t.Setenv("PYTHONPATH", "/inherited")
	status, log := runTask(t, `printf '[%s]' "$@"; echo "in $PWD with $PYTHONPATH"; cat "$2"`, task)
	code, output := task.Step.Code, task.Step.Outputs["result"].Path
	fakejob.AssertContains(t, log,
		"[--name][nightly][--py-files][file://"+code+"/lib/util.py][file://"+code+"/main.py][a b]["+output+"]",
		"in "+code+" with "+code+":", ":/inherited\n", "spark.log.level=INFO\n", "spark.ui.enabled=false\n",
		"spark.eventLog.dir=file://"+job.StatePath("nightly", "events"))
	_, parentErr := os.Stat(filepath.Dir(output))
	if _, err := os.Stat(output); status.State != job.Succeeded || parentErr != nil || err == nil {
		t.Errorf("got %v; expected only the parent of %s to exist (%v, %v)", status, output, parentErr, err)
	}
}

func TestSubmitStartsInTheNotebooksDirectoryIfItExists(t *testing.T) {
	for tag, expected := range map[string]string{"../notebooks": "/notebooks\n", "../deleted": "/src\n"} {
		task := newTask(t, "", "notebooks/a.ipynb", "")
		task.Tags = map[string]string{spec.WorkingDirectoryTag: tag}
		_, log := runTask(t, "pwd", task)
		fakejob.AssertContains(t, log, expected)
	}
}

func TestSubmitCopiesADependencyWhosePathSparkWouldParse(t *testing.T) {
	task := newTask(t, "files: ['a,b/lookup.txt']", "src/a,b/lookup.txt", "content\n")
	_, log := runTask(t, `path=${6#file://}; cat "$path"; printf %s "$path"`, task)
	content, copyPath, _ := strings.Cut(log, "\n")
	if _, err := os.Stat(copyPath); content != "content" || strings.Contains(copyPath, ",") || err == nil {
		t.Errorf("got %q; expected a copy that is deleted afterwards (%v)", log, err)
	}
}

func TestGetStatusReportsHowTheProcessExited(t *testing.T) {
	for script, expected := range map[string]job.Status{
		"exit 7":     {State: job.Failed, Detail: "exit code 7", ExitCode: 7},
		"kill -9 $$": {State: job.Failed, Detail: "Spark was killed by a signal; the system may be out of memory"},
	} {
		if status, _ := runTask(t, script, newTask(t, "")); status != expected {
			t.Errorf("%s: got %+v", script, status)
		}
	}
}

func TestCancelTerminatesTheProcess(t *testing.T) {
	fakejob.IsolateUser(t)
	fakejob.InstallSpark(t, "exec sleep 600")
	runner := localrunner.New(&pool.Pool{Name: "local"})
	if err := runner.Cancel(t.Context(), job.Ref{Name: "nightly"}); !errors.Is(err, job.ErrNotFound) {
		t.Errorf("before Submit, got %v", err)
	}
	ref, err := runner.Submit(t.Context(), newTask(t, ""), io.Discard)
	fakejob.Check(t, err)
	if status, err := job.CancelAndWait(t.Context(), runner, ref); status.State != job.Canceled {
		t.Errorf("got %v, %v", status, err)
	}
}

func TestPlanMasksSecretsAndRejectsRemoteOnlyFeatures(t *testing.T) {
	t.Setenv("LAKE_KEY", "from-variable")
	runner := localrunner.New(&pool.Pool{Name: "local", ConfEnv: map[string]string{"spark.lake": "LAKE_KEY"}})
	request, err := runner.Plan(newTask(t, "args: --api-key=abc from-variable"))
	fakejob.Check(t, err)
	fakejob.AssertContains(t, fakejob.ToJSON(t, request),
		`"workingFolder":`, `"args":["--api-key=********","********"]`, `"spark.lake":"********"`)

	_, err = runner.Plan(newTask(t, "environment: azureml:myenv:1"))
	fakejob.AssertContains(t, err, "--ignore-environment")
	_, err = runner.Plan(supervisor.Task{Step: spec.Step{Code: "azureml:code:1"}})
	fakejob.AssertContains(t, err, "is not a directory on this machine")
}

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"synapsekernel/internal/job"
	"synapsekernel/internal/testing/fakejob"
)

const azureJobYAML = fakejob.JobYAML + "conf: {spark.driver.cores: 1, spark.driver.memory: 1g, " +
	"spark.executor.cores: 1, spark.executor.memory: 1g, spark.executor.instances: 1}\n"

// With the argument "job", the test binary is the command, because `job run` starts its own executable.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "job" {
		main()
		os.Exit(0)
	}
}

// setUpJobTest enters a directory with job.yaml and otherFiles, as a new user with config.
func setUpJobTest(t *testing.T, config string, otherFiles ...string) {
	fakejob.Check(t, os.WriteFile(fakejob.IsolateUser(t), []byte(config), 0o600))
	t.Chdir(fakejob.WriteFiles(t, append([]string{"job.yaml", fakejob.JobYAML}, otherFiles...)...))
}

// startLivyPool returns a fake Livy, its URL, and the config entry of the pool "livy".
func startLivyPool(t *testing.T) (service *fakejob.Livy, url, config string) {
	service = new(fakejob.Livy)
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	const entry = "[pools.livy]\ntype = 'livy'\nurl = '%s'\nstaging = 'file://%s'\n"
	return service, server.URL, fmt.Sprintf(entry, server.URL, t.TempDir())
}

// tryJobCommand runs `job` with the space-separated arguments.
func tryJobCommand(t *testing.T, arguments string) (stdout, stderr string, err error) {
	var stdoutBuffer, stderrBuffer strings.Builder
	root := newRootCommand()
	root.SetArgs(strings.Fields("job " + arguments))
	root.SetOut(&stdoutBuffer)
	root.SetErr(&stderrBuffer)
	err = root.ExecuteContext(t.Context())
	return stdoutBuffer.String(), stderrBuffer.String(), err
}

// assertJobOutput checks that a command succeeds and prints the fragments on stdout, which it returns.
func assertJobOutput(t *testing.T, arguments string, expected ...string) string {
	t.Helper()
	stdout, stderr, err := tryJobCommand(t, arguments)
	if err != nil {
		t.Fatalf("job %s: %v\n%s%s", arguments, err, stdout, stderr)
	}
	fakejob.AssertContains(t, stdout, expected...)
	return stdout
}

func TestJobRunFollowsALocalJobAndReturnsItsExitCode(t *testing.T) {
	setUpJobTest(t, "", "job.yaml", fakejob.JobYAML+"inputs: {day: 1}\nargs: ${{inputs.day}}\n"+
		"outputs: {result: {type: uri_folder, path: out}}")
	fakejob.InstallSpark(t, `shift 5; echo "day $1"; exit 7`)
	stdout, stderr, err := tryJobCommand(t, "run job.yaml -n nightly -p day=31 --json")
	fakejob.AssertContains(t, stderr, "Job nightly on local\n  writes  result  /", "day 31\n")
	fakejob.AssertContains(t, fakejob.NormalizeJSON(t, stdout), `"exit_code":7`, `"pool":"local","state":"failed"`)
	var coded interface{ ExitCode() int }
	if !errors.As(err, &coded) || coded.ExitCode() != 7 {
		t.Errorf("got %v", err)
	}
	assertJobOutput(t, "status", "Job nightly on local: failed: exit code 7\n")
	assertJobOutput(t, "logs nightly", "day 31\n")
	assertJobOutput(t, "cancel nightly", "had already ended: failed")
}

func TestJobCancelStopsADetachedLocalJob(t *testing.T) {
	setUpJobTest(t, "")
	fakejob.InstallSpark(t, "exec sleep 600")
	assertJobOutput(t, "create --file job.yaml -n nightly --detach", "job logs --follow nightly")
	assertJobOutput(t, "list", "nightly  local", "running")
	assertJobOutput(t, "cancel nightly", "Job nightly has ended: canceled.")
}

func TestJobRunStartsOneJobForConcurrentProcessesWithOneName(t *testing.T) {
	setUpJobTest(t, "")
	fakejob.InstallSpark(t, "echo started")
	executable, err := os.Executable()
	fakejob.Check(t, err)
	outputs := make([][]byte, 4)
	var group sync.WaitGroup
	for index := range outputs {
		group.Go(func() {
			command := exec.Command(executable, "job", "run", "job.yaml", "--name", "nightly", "--detach")
			outputs[index], _ = command.CombinedOutput() // All but one fail.
		})
	}
	group.Wait()
	output := string(bytes.Join(outputs, nil))
	log := assertJobOutput(t, "logs --follow nightly", "succeeded")
	if strings.Count(output, "is submitted") != 1 || strings.Count(output, "already a job named nightly") != 3 ||
		strings.Count(log, "started") != 1 {
		t.Errorf("got the outputs:\n%s\nand the log:\n%s", output, log)
	}
}

func TestJobRunLeavesTheNameAvailableIfTheRecordCannotBeWritten(t *testing.T) {
	setUpJobTest(t, "")
	fakejob.InstallSpark(t, "echo started")
	executable, err := os.Executable()
	fakejob.Check(t, err)
	// As on a full disk, files can be created but not written.
	const script = `ulimit -f 0; exec "$0" job run job.yaml -n nightly`
	output, _ := exec.Command("sh", "-c", script, executable).CombinedOutput()
	fakejob.AssertContains(t, string(output), "recording job nightly")
	_, _, err = tryJobCommand(t, "status nightly")
	fakejob.AssertContains(t, err, "no job named nightly")
	assertJobOutput(t, "run job.yaml -n nightly", "started\nJob nightly succeeded.")
}

func TestJobCommandsRedactSecretsWhenAConfEnvVariableIsUnset(t *testing.T) {
	service, _, config := startLivyPool(t)
	config += `conf_env = {"spark.lake" = "LAKE_KEY", "spark.db.password" = "UNSET_VARIABLE"}`
	setUpJobTest(t, config, "job.yaml", fakejob.JobYAML+"conf: {spark.db.password: from-job-file}\n"+
		"args: from-variable from-job-file\njars: ['https://host/a.jar?sv=1&sig=from-signature']")
	t.Setenv("LAKE_KEY", "from-variable")
	service.SetInitial(fakejob.Job{State: "dead", Log: []string{"ValueError: from-variable from-job-file"}})
	assertRedacted := func(source, text string) {
		if strings.Contains(text, "from-") || !strings.Contains(text, "********") {
			t.Errorf("%s is not redacted: %s", source, text)
		}
	}
	for _, arguments := range []string{
		"run job.yaml -c livy --dry-run", "run job.yaml -c livy -n nightly", "logs", "logs --follow", "status", "list",
	} {
		stdout, stderr, err := tryJobCommand(t, arguments)
		assertRedacted(arguments, fmt.Sprint(stdout, stderr, err))
	}
	for _, name := range []string{"record.json", "log-copy"} {
		stored, err := os.ReadFile(job.StatePath("nightly", name))
		fakejob.Check(t, err)
		assertRedacted(name, string(stored))
	}
	fakejob.AssertContains(t, service.ListJobs()[0].Request, `"spark.lake":"from-variable"`)
}

func TestJobRunSelectsThePool(t *testing.T) {
	_, _, config := startLivyPool(t)
	setUpJobTest(t, config, "attached.yaml", azureJobYAML+"compute: attached",
		"serverless.yaml", azureJobYAML+"resources: {instance_type: standard_e4s_v3, runtime_version: '3.5'}",
		"exported.yaml", azureJobYAML+"compute: attached\ntags: {synapse_kernel.pool: livy}")
	for arguments, expected := range map[string]string{
		"job.yaml": "local", "attached.yaml": "attached", "serverless.yaml": "serverless", "exported.yaml": "livy",
		"exported.yaml --pool local": "local",
	} {
		stdout, stderr, err := tryJobCommand(t, "run --dry-run -n nightly "+arguments)
		if stderr != "Job nightly on "+expected+"\n" || err != nil || !json.Valid([]byte(stdout)) {
			t.Errorf("%s: got %q, %v\n%s", arguments, stderr, err, stdout)
		}
	}
	assertJobOutput(t, "list", "No job has been run yet.")
}

func TestJobStatusFindsAnExternalJobOnlyWithAPool(t *testing.T) {
	service, _, config := startLivyPool(t)
	setUpJobTest(t, config)
	service.Put(fakejob.Job{Name: "external", State: "running"})
	_, _, err := tryJobCommand(t, "status external")
	fakejob.AssertContains(t, err, "pass -c POOL")
	assertJobOutput(t, "status external -c livy", "Job external on livy: running")
	assertJobOutput(t, "cancel external -c livy", "canceled")
	assertJobOutput(t, "list --json", "[]")
}

func TestJobListLimitsTerminalJobsAndShowsUnavailableOnes(t *testing.T) {
	_, _, config := startLivyPool(t)
	setUpJobTest(t, config)
	for index := range 23 {
		record := job.Record{Name: fmt.Sprint("job-", index), Created: time.Unix(int64(index), 0), State: job.Succeeded}
		record.Pool.Name, record.Pool.Type = "local", "local"
		if index == 0 {
			record.State, record.Pool.Name, record.Pool.Type = job.Running, "removed", "sagemaker"
		}
		fakejob.Check(t, record.Save())
	}
	listing := assertJobOutput(t, "list", "job-3 ", "job-0   removed", "unknown: ", "2 older jobs have ended")
	if strings.Contains(listing, "job-2 ") {
		t.Errorf("got %s", listing)
	}
	assertJobOutput(t, "list --all", "job-1 ")
	if record, err := job.ReadRecord("job-0"); err != nil || record.State != job.Running {
		t.Errorf("got %+v, %v", record, err)
	}
}

func TestJobScheduleAndRegisterCallTheWorkspace(t *testing.T) {
	setUpJobTest(t, "", "component.yaml", azureJobYAML+"name: totals\nversion: 3",
		"pipeline.yaml", "type: pipeline\njobs: {a: {component: component.yaml}}",
		"schedule.yaml", "name: nightly\ntrigger: {type: cron, expression: 15 2 * * *}\ncreate_job: pipeline.yaml")
	fakejob.StartAzureML(t)
	const workspace = " -s s -r g -w w"
	assertJobOutput(t, "register component.yaml"+workspace, "azureml:totals:3\n")
	assertJobOutput(t, "schedule list --json"+workspace, "[]")
	assertJobOutput(t, "run schedule.yaml -c serverless"+workspace, "Schedule nightly on serverless", "15 2 * * *")
	assertJobOutput(t, "schedule enable nightly"+workspace, "Schedule nightly is enabled.")
	assertJobOutput(t, "schedule list"+workspace, "nightly  15 2 * * * (UTC)  true")
	_, _, err := tryJobCommand(t, "run schedule.yaml")
	fakejob.AssertContains(t, err, "only Azure ML supports schedules, and the selected pool is local")
}

func TestJobCommandsRejectInvalidUsage(t *testing.T) {
	setUpJobTest(t, "[pools.emr]\ntype = 'emr-serverless'\nurl = 'https://emr.example'\nregion = 'us-east-1'\n")
	for arguments, expected := range map[string]string{
		"stauts":                  `"status"`,
		"run job.yaml --detatch":  `"--detach"`,
		"run":                     "name one job file",
		"run job.yaml -n ../x":    "only letters, digits",
		"run job.yaml -c emr":     "no batch jobs",
		"cancel":                  "name the job to cancel",
		"status":                  "no job has been run yet",
		"logs ../x":               "not a valid job name",
		"schedule list -c local":  "only Azure ML supports schedules",
		"register job.yaml":       "is not a component",
		"history remote -c local": "pass --event-logs URI",
	} {
		_, _, err := tryJobCommand(t, arguments)
		fakejob.AssertContains(t, err, expected)
	}
}

// testdata/jobs-cb81236 is a state directory that the released binary wrote, without the lines in which Java echoed
// its options. The supervisor of livy-pipeline was killed during the first step.
func TestJobCommandsOpenTheRecordsOfTheFirstRelease(t *testing.T) {
	fixtures, err := filepath.Abs("testdata/jobs-cb81236")
	fakejob.Check(t, err)
	livy, livyURL, config := startLivyPool(t)
	setUpJobTest(t, config+"[pools.aws]\ntype = 'sagemaker'\nregion = 'us-east-1'\ninstance_type = 'ml.m5.xlarge'\n"+
		"role = 'arn:aws:iam::123456789012:role/spark'\nstaging = 's3://staging/jobs'\n")
	fakejob.Check(t, os.CopyFS(job.StatePath(""), os.DirFS(fixtures)))
	recordPaths, _ := fs.Glob(os.DirFS(job.StatePath("")), "*/record.json")
	for _, recordPath := range recordPaths {
		path := job.StatePath("", recordPath)
		stored, err := os.ReadFile(path)
		fakejob.Check(t, err)
		stored = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).ReplaceAll(stored, []byte(livyURL))
		fakejob.Check(t, os.WriteFile(path, stored, 0o600))

		record, err := job.ReadRecord(filepath.Dir(recordPath))
		fakejob.Check(t, errors.Join(err, record.Save()))
		saved, err := os.ReadFile(path)
		if err != nil || fakejob.NormalizeJSON(t, string(saved)) != fakejob.NormalizeJSON(t, string(stored)) {
			t.Errorf("saving changed %s to %s (%v)", stored, saved, err)
		}
		fakejob.Check(t, os.WriteFile(path, stored, 0o600))
	}
	livy.Put(fakejob.Job{Name: "livy-pipeline-1-first", State: "running"})
	sageMaker := fakejob.StartSageMaker(t)
	sageMaker.Put(fakejob.Job{Name: "sagemaker-job", State: "Completed", Log: []string{"from CloudWatch"}})
	fakejob.StartAzureML(t).Put(fakejob.Job{Name: "azureml-job", State: "Running", Log: []string{"from Azure", ""}})

	listing := assertJobOutput(t, "list")
	for name, expected := range map[string]struct{ status, log string }{
		"local-job":      {"local: failed: exit code 7", "about to fail"},
		"local-pipeline": {"local: succeeded", "== Step 2 of 2, second: succeeded"},
		"livy-batch":     {"livy: succeeded", "ARGS ['one']\n[livy no longer has this job"},
		"livy-pipeline":  {"livy: running: livy-pipeline-1-first is still running", "== Step 1 of 2, first"},
		"sagemaker-job":  {"aws: succeeded\nhttps://us-east-1.console.aws.amazon.com/", "from CloudWatch"},
		"azureml-job":    {"serverless: running\nhttps://ml.azure.com/runs/azureml-job", "from Azure"},
	} {
		assertJobOutput(t, "status "+name, "Job "+name+" on "+expected.status)
		assertJobOutput(t, "logs "+name, expected.log)
		tokens := strings.Fields(strings.ReplaceAll(expected.status, ":", ""))
		if !regexp.MustCompile(name + ` +` + tokens[0] + ` +2027-01-0.* ` + tokens[1]).MatchString(listing) {
			t.Errorf("%s is missing from:\n%s", name, listing)
		}
	}
	assertJobOutput(t, "cancel livy-pipeline", "has ended: failed")
	if state := livy.ListJobs()[0].State; state != "deleted" {
		t.Errorf("the step's batch is %s", state)
	}
}

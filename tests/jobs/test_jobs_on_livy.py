"""`job` as Livy batches, with code staged in Azurite or moto."""

import io
import json
import zipfile

import psutil
import pytest
from harness.fakes import start_fake
from harness.user import User
from harness.waiting import wait_until
from job_helpers import (
    CREDENTIAL,
    FAIL_SCRIPT,
    PROBE_LINES,
    WAIT_SCRIPT,
    connect_user,
    get_job_error,
    get_state,
    list_history_applications,
    run_pipeline,
    run_probe,
    start_job_command,
    submit_detached,
    write_class_job,
    write_job,
    write_pipeline,
    write_probe,
)


@pytest.fixture(scope="module")
def livy(tmp_path_factory):
    with start_fake("livy", User(tmp_path_factory.mktemp("owner"))) as server:
        yield server


@pytest.fixture
def user(user, livy):
    return connect_user(livy, user)


def test_job_run_passes_every_key_to_spark_and_uploads_no_credential_file(user, livy):
    staging = livy.details["staging"]
    user.config.write_text(f"{livy.config}event_logs = '{staging}/events'")
    job = run_probe(user, livy.pool, f"{staging}/probed")
    assert len(list_history_applications(user, job["name"])) == 1
    assert livy.get(f"{staging}/probed/part-00000").decode().splitlines() == PROBE_LINES
    assert livy.list(f"{staging}/{job['name']}/") == []

    (user.working_directory / "src" / "probe.py").write_text(WAIT_SCRIPT)
    name = "waiting"
    user.run("job", "run", "job.yaml", "-c", livy.pool, "-p", "result=s3://data/a", "--detach", "--name", name)
    staged = {uri.rpartition("/")[2]: livy.get(uri) for uri in livy.list(f"{staging}/{name}/")}
    user.run("job", "cancel", name)
    assert livy.list(f"{staging}/{name}/") == []
    assert zipfile.ZipFile(io.BytesIO(staged["job_code.zip"])).read("sibling.py")
    assert ".env" not in [*staged, *zipfile.ZipFile(io.BytesIO(staged["job_code.zip"])).namelist()]
    assert CREDENTIAL.encode() not in b"".join(staged.values())


@pytest.mark.parametrize("kind", ["synapse", "fabric"])
@pytest.mark.extended
def test_job_run_and_cancel_on_cloud_dialects(tmp_path, kind):
    user = User(tmp_path / kind)
    write_job(user, extra_yaml="args: one")
    with start_fake(kind, user) as server:
        server.inject_fault("lose-reply", method="POST", path="/batches$")
        result = user.run("job", "run", "job.yaml", "-c", server.pool)
        assert "succeeded" in result.stdout
        assert len(server.list_batches()) == 1
        write_job(user, FAIL_SCRIPT)
        failure = user.run("job", "run", "job.yaml", "-c", server.pool, check=False)
        assert "failed" in failure.stderr and "about to fail" in failure.stdout
        write_job(user, WAIT_SCRIPT)
        assert "canceled" in user.run("job", "cancel", submit_detached(user, server.pool)).stdout


@pytest.mark.extended
def test_job_run_on_synapse_sends_the_conda_file_if_the_pool_allows_it(tmp_path):
    user = User(tmp_path / "synapse")
    write_job(user, extra_yaml="environment: {conda_file: {dependencies: [numpy]}}")
    with start_fake("synapse", user, "--start-delay", "1h") as server:
        submit_detached(user, server.pool)
        (request,) = server.list_requests("POST", "/batches$")
        assert "numpy" in request.json()["conf"]["spark.synapse.library.python.env"]
        server.configure(session_packages=False)
        assert "does not allow session packages" in get_job_error(user, "run", "job.yaml", "-c", server.pool)


@pytest.mark.extended
def test_job_create_resolves_azureml_paths_in_the_workspace_of_its_flags(tmp_path):
    user = User(tmp_path / "attached")
    data = "azureml://datastores/workspaceblobstore/paths/a.csv"
    write_job(user, extra_yaml=f"inputs: {{data: {{type: uri_file, path: '{data}'}}}}\nargs: ${{{{inputs.data}}}}")
    with start_fake("synapse", user) as server:
        details = server.details
        flags = ["--subscription", details["subscription_id"], "--resource-group", details["resource_group"]]
        flags += ["--workspace-name", details["workspace_name"]]
        assert "Pass -p data=PATH" in get_job_error(user, "run", "job.yaml", "-c", server.pool)
        user.run("job", "create", "--file", "job.yaml", "-c", server.pool, "--detach", *flags)
        (request,) = server.list_requests("POST", "/batches$")
        assert request.json()["args"] == ["wasbs://default@workspacestore.blob.core.windows.net/a.csv"]


@pytest.mark.extended
def test_job_run_executes_a_scala_class_staged_in_s3(user, livy, jar):
    user.config.write_text(livy.config.replace(livy.details["staging"], "s3://staging/jobs"))
    write_class_job(user, jar)
    assert "Scala got a|b c" in user.run("job", "run", "job.yaml", "-c", livy.pool).stdout


@pytest.mark.parametrize("fault", ["lose-reply", "502", "drop"])
def test_retried_submit_creates_one_job(user, livy, fault):
    write_job(user, WAIT_SCRIPT)
    livy.inject_fault(fault, method="POST", path="/batches$")
    initial_count = len(livy.list_batches())
    name = submit_detached(user, livy.pool)
    assert livy.get_request_counts()[fault] == 1
    assert len(livy.list_batches()) == initial_count + 1
    user.run("job", "cancel", name)
    assert len(livy.list_batches()) == initial_count


@pytest.mark.extended
def test_interrupt_leaves_the_job_running_and_prints_the_commands(user, livy):
    write_job(user, WAIT_SCRIPT)
    with start_job_command(user, "run", "job.yaml", "-c", livy.pool, "-n", "nightly") as command:
        command.read_until("waiting as")
        exit_code, output = command.interrupt()
    assert exit_code == 130
    assert (
        "nightly is still running" in output
        and "job logs --follow nightly" in output
        and "job cancel nightly" in output
    )
    assert get_state(user, "nightly") == "running"
    user.run("job", "cancel", "nightly")
    assert get_state(user, "nightly") == "canceled"
    assert "waiting as" in user.run("job", "logs", "nightly").stdout


def test_interrupt_during_submit_reports_that_the_job_was_created(user, livy):
    write_job(user, WAIT_SCRIPT)
    livy.configure(stall="60s")
    livy.inject_fault("stall", method="POST", path="/batches$")
    with start_job_command(user, "run", "job.yaml", "-c", livy.pool, "-n", "interrupted-submit") as command:
        wait_until(lambda: "interrupted-submit" in [batch["name"] for batch in livy.list_batches()])
        exit_code, output = command.interrupt()
    assert exit_code == 130 and f"interrupted-submit was created on {livy.pool}" in output
    assert "canceled" in user.run("job", "cancel", "interrupted-submit").stdout


@pytest.mark.extended
def test_job_run_passes_pipeline_outputs_through_staging(user, livy):
    output = run_pipeline(user, livy.pool)
    assert output.startswith(livy.details["staging"])
    assert livy.list(output.partition("/outputs/")[0]) == []  # The steps' code is deleted, and they wrote nothing.


@pytest.mark.extended
def test_job_cancel_stops_the_current_step_and_starts_no_other(user, livy):
    write_pipeline(user, first_script=WAIT_SCRIPT)
    name = submit_detached(user, livy.pool, "pipeline.yaml")
    wait_until(lambda: "waiting as" in user.run("job", "logs", name).stdout)
    assert "canceled" in user.run("job", "cancel", name).stdout
    assert len(livy.list_requests("POST", "/batches$")) == len(livy.list_requests("DELETE", "/batches/")) == 1


@pytest.mark.extended
def test_job_status_and_cancel_after_the_supervisor_is_killed(user, livy):
    write_pipeline(user, first_script=WAIT_SCRIPT)
    with start_job_command(user, "run", "pipeline.yaml", "-c", livy.pool, "-n", "orphan") as command:
        command.read_until("waiting as")
        (supervisor,) = psutil.Process(command.process.pid).children()
        supervisor.kill()
    wait_until(lambda: "is still running, but no later step will start" in user.run("job", "status", "orphan").stdout)
    user.run("job", "cancel", "orphan")
    assert len(livy.list_requests("DELETE", "/batches/")) == 1
    assert get_state(user, "orphan") == "failed"


def test_rejected_job_has_no_record(user, livy):
    write_job(user)
    livy.inject_fault("403", method="POST", path="/batches$")
    assert "403" in get_job_error(user, "run", "job.yaml", "-c", livy.pool)
    assert json.loads(user.run("job", "list", "--json").stdout) == []


def test_job_run_rejects_unsupported_settings_before_any_request(user, livy):
    write_probe(user)
    assert "where the pool cannot write" in get_job_error(user, "run", "job.yaml", "-c", livy.pool, "-p", "result=out")
    write_job(user, extra_yaml="environment: azureml:myenv:1")
    assert "--ignore-environment" in get_job_error(user, "run", "job.yaml", "-c", livy.pool)
    write_job(user, extra_yaml="files: [.env]")
    assert "!.env" in get_job_error(user, "run", "job.yaml", "-c", livy.pool)
    write_job(user)
    user.config.write_text("")
    assert "no staging location" in get_job_error(user, "run", "job.yaml", "-c", livy.url)
    assert livy.list_requests() == []


def test_dry_run_prints_the_submitted_request_with_secrets_masked(user, livy):
    write_job(
        user, WAIT_SCRIPT, "args: --password swordfish\nconf: {spark.executor.cores: 1, spark.my.token: abcdefgh}"
    )
    command = ["job", "run", "job.yaml", "-c", livy.pool, "-n", "same"]
    plan = user.run(*command, "--dry-run").stdout
    assert livy.list_requests() == []
    user.run(*command, "--detach")
    user.run("job", "cancel", "same")
    (request,) = livy.list_requests("POST", "/batches$")
    assert json.loads(plan) == json.loads(request.body.replace("swordfish", "*" * 8).replace("abcdefgh", "*" * 8))

"""Except for IDs, the requests equal those that azure-ai-ml sends to the same fake."""

import difflib
import json
import re
import subprocess
import uuid

import pytest
import yaml
from azureml_workspace import TEST_DIRECTORY, start_workspace
from harness.paths import get_tool_python

ID = re.compile(r"[0-9a-f]{64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    # The jobs stay queued, because only the requests are compared.
    with start_workspace(tmp_path_factory.mktemp("match"), "--start-delay", "1h") as workspace:
        yield workspace


@pytest.fixture(scope="module")
def submit_with_sdk(workspace):
    command = [get_tool_python("vendors"), TEST_DIRECTORY / "sdk_submit.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=workspace.user.env, cwd=workspace.user.working_directory, **pipes) as process:

        def send(file):
            print(file, file=process.stdin, flush=True)
            assert "sent\n" in iter(process.stdout.readline, ""), "the SDK failed; see its stderr"

        yield send


NORMALIZERS = {
    # The SDK serializes the file again.
    "condaFile": yaml.safe_load,
    "hash_version": str,
    # A hash of the SDK's own Python objects.
    "client_component_hash": lambda _: None,
}


def normalize(value, name):
    """Removes empty values, and replaces the IDs and the generated name."""
    if isinstance(value, dict):
        pairs = (
            (key, NORMALIZERS[key](item) if key in NORMALIZERS else normalize(item, name))
            for key, item in value.items()
        )
        return {key: item for key, item in pairs if item not in (None, {})}
    return ID.sub("ID", value.replace(name, "NAME")) if isinstance(value, str) else value


def capture_writes(workspace, action, kinds):
    """Returns the requests with which action stores resources of these kinds, by endpoint."""
    workspace.server.clear_requests()
    action()
    writes = {}
    requests = workspace.server.list_requests("PUT|POST", f"/({kinds})/", "management")
    last = requests[-1].path
    name = last.rpartition("/")[2] if re.search("/(jobs|schedules)/", last) else "no name"
    for request in requests:
        assert request.status == 200
        endpoint = normalize(f"{request.method} {request.path.partition('/workspaces/')[2]}?{request.query}", name)
        writes[endpoint] = normalize(request.json(), name), "x-azureml-token" in map(str.lower, request.headers)
    return writes


def assert_matches_sdk(workspace, submit_with_sdk, file):
    kinds = "jobs|components|environments|schedules"
    assert_same(
        capture_writes(workspace, lambda: workspace.submit_job(file), kinds),
        capture_writes(workspace, lambda: submit_with_sdk(file), kinds),
    )


def assert_same(actual, expected):
    lines = [json.dumps(side, indent=1, sort_keys=True).splitlines() for side in (actual, expected)]
    if actual != expected:
        pytest.fail("\n".join(difflib.unified_diff(*lines, "synapse-kernel", "azure-ai-ml", lineterm="")))


@pytest.mark.parametrize("file", ["serverless", "attached", "pipeline", "inline", "cron", "recurrence"])
def test_job_requests_match_the_sdk(workspace, submit_with_sdk, file):
    assert_matches_sdk(workspace, submit_with_sdk, f"{file}.yaml")


def test_component_registration_matches_the_sdk(workspace, submit_with_sdk):
    def register(send):
        # A version can be registered only once.
        file = workspace.copy_with_edit("component.yaml", "version: 3", f"version: {uuid.uuid4()}")
        return capture_writes(workspace, lambda: send(file), "components|environments")

    assert_same(register(lambda file: workspace.user.run("job", "register", file)), register(submit_with_sdk))


def test_code_snapshot_matches_the_sdk_and_each_reuses_the_others(workspace, submit_with_sdk):
    def submit_new_code(action):
        (workspace.user.working_directory / "src" / "Sub").mkdir(exist_ok=True)
        (workspace.user.working_directory / "src" / "Sub" / "Ünique.txt").write_text(str(uuid.uuid4()))
        stored = capture_writes(workspace, action, "codes")
        blobs = workspace.server.list_requests("PUT", "/src/", "blob")
        return (
            stored,
            sorted((ID.sub("ID", blob.path), blob.params.get("comp", "")) for blob in blobs),
            workspace.get_last_job()["codeId"],
        )

    senders = [lambda: workspace.submit_job("attached.yaml"), lambda: submit_with_sdk("attached.yaml")]
    captures = []
    for first, second in (senders, reversed(senders)):
        *requests, code = submit_new_code(first)
        captures.append(requests)
        second()
        assert workspace.get_last_job()["codeId"] == code
    assert_same(captures[0][0], captures[1][0])
    assert {path for path, _ in captures[0][1]} == {path for path, _ in captures[1][1]}
    assert [kind for _, kind in captures[0][1]].count("metadata") == 1

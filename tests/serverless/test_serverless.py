"""The behaviour that is specific to the mailbox transport. tests/session runs cells on it, as on every other pool."""

import base64
import json
import os
import re
import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass

import nbformat
import pytest
from harness.fakes import FakeServer, start_fake
from harness.notebook import Notebook
from harness.user import User
from harness.waiting import wait_until
from nbformat.v4 import new_code_cell, new_notebook, output_from_msg

CONTAINER = "wasbs://default@workspacestore.blob.core.windows.net"
KEEP_FLAGS = "--keep --name kept --instance-type standard_e8s_v3 --driver-memory 1g"


@dataclass
class Environment:
    user: User
    server: FakeServer

    def format_start_line(self, flags=""):
        return f"%synapse start -c serverless {self.server.details['workspace_args']} {flags}"

    def get_record_path(self, name):
        (file,) = self.user.home.glob(f".config/synapse-kernel/sessions/synapse-{name}-*.json")
        return file

    def read_record(self, name):
        return json.loads(self.get_record_path(name).read_text())

    def list_states(self):
        return {row["name"]: row["state"] for row in json.loads(self.user.run("sessions", "--json").stdout)}

    def wait_for_job(self, name):
        return Job(self.server, wait_until(lambda: self.server.list_requests("PUT", f"/jobs/synapse-{name}-"))[-1])


class Job:
    def __init__(self, server, request):
        self.server = server
        self.properties = request.json()["properties"]
        self.url = f"https://{request.host}{request.path}?{request.query}"
        self.name = request.path.rpartition("/")[2]
        self.prefix = f"{CONTAINER}/synapse-kernel-sessions/{self.name}"
        self.inbox = f"{self.prefix}/inbox"

    def get_status(self):
        headers = {"Authorization": "Bearer " + self.server.get_token("https://management.azure.com")}
        return (
            self.server.send_request("GET", self.url, headers=headers).assert_success().json()["properties"]["status"]
        )

    def wait_until_cleaned_up(self, status):
        wait_until(lambda: time.sleep(0.2) or self.get_status() == status)
        assert self.server.list(self.prefix) == []

    def replace_inbox(self, content):
        """Replaces the inbox, and waits until the driver has read it and polled again."""
        self.server.clear_requests()
        self.server.put(self.inbox, content)

        def list_methods():
            time.sleep(0.1)
            return " ".join(request.method for request in self.server.list_requests(path=f"{self.name}/inbox"))

        wait_until(lambda: re.search("PUT.*GET.*HEAD", list_methods()))


@contextmanager
def suspend_process(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("serverless"))
    with start_fake("azureml", user) as server:
        yield Environment(user, server)
        assert not list(user.home.glob(".config/synapse-kernel/sessions/*"))


@pytest.fixture
def queued(environment):
    """Jobs stay in the queue, so no JVM starts."""
    environment.server.configure(start_delay="1h")
    yield environment
    environment.server.configure(start_delay="0s", fail_start=False)
    environment.server.clear_faults()


class TestStart:
    def test_the_job_has_the_requested_settings_and_an_interrupt_cancels_it(self, queued):
        flags = "--name a.b --instance-type Standard_E8s_v3 --runtime-version 3.4 -e myenv -n 3 --driver-memory 8g"
        with queued.user.notebook() as notebook:
            cell = notebook.send(queued.format_start_line(f"{flags} --conf spark.example=1"))
            notebook.read_until(lambda: cell.displays and "queued" in cell.displays[0]["text/plain"])
            job = queued.wait_for_job("a_b")
            assert f"https://ml.azure.com/runs/{job.name}" in cell.displays[0]["text/html"]
            assert queued.list_states() == {"a.b": "starting"}
            with queued.user.notebook() as other:
                assert "still starting" in other.run_expecting_error("%synapse attach a.b").error
            secret = queued.read_record("a.b")["mailbox"]["pairing_secret"]
            notebook.interrupt()
            assert notebook.wait_for_reply(cell).reply["ename"] == "KeyboardInterrupt"
        job.wait_until_cleaned_up("Canceled")
        assert (job.properties["experimentName"], job.properties["identity"]) == (
            "notebook-runs",
            {"identityType": "UserIdentity"},
        )
        assert job.properties["resources"] == {"instanceType": "standard_e8s_v3", "runtimeVersion": "3.4"}
        assert "numpy==1.26.4" in queued.server.list_requests("PUT", "/environments/")[-1].body
        assert job.properties["conf"] == {
            **{"spark.driver.cores": "8", "spark.driver.memory": "8g", "spark.example": "1"},
            **{"spark.executor.cores": "8", "spark.executor.memory": "56g", "spark.executor.instances": "3"},
            "spark.scheduler.mode": "FAIR",
            **{"spark.yarn.maxAppAttempts": "1", "spark.synapseKernel.pairingSecret": secret},
        }

    @pytest.mark.parametrize("cause", ["shutdown", "killed", "mid-submit"])
    def test_a_cancelled_start_leaves_no_job_or_blob(self, queued, cause):
        if cause == "mid-submit":
            queued.server.configure(stall="60s")
            queued.server.inject_fault("stall", "PUT", "/jobs/")
        with queued.user.notebook() as notebook:
            notebook.send(queued.format_start_line(f"--name {cause}"))
            job = queued.wait_for_job(cause)
            if cause == "killed":
                queued.server.configure(stall="3s")
                queued.server.inject_fault("stall", "POST", "/cancel")
                os.kill(notebook.pid, signal.SIGKILL)  # The watchdog stops the session.
        # The watchdog outlives the kernel, and deletes the blobs only after it has cancelled the job.
        wait_until(lambda: queued.server.list(job.prefix) == [])
        job.wait_until_cleaned_up("Canceled")
        wait_until(lambda: queued.list_states() == {})
        code = [request.json()["properties"]["codeId"] for request in queued.server.list_requests("PUT", "/jobs/")]
        assert code.count(job.properties["codeId"]) == 1

    def test_a_failed_start_reports_the_cause(self, queued):
        server = queued.server
        server.clear_requests()
        with queued.user.notebook() as notebook:
            assert (
                "standard_e4s_v3"
                in notebook.run_expecting_error(queued.format_start_line("--instance-type m5.large")).error
            )
            assert '"3.5"' in notebook.run_expecting_error(queued.format_start_line("--runtime-version newest")).error
            server.inject_fault("403", "PUT", "/synapse-kernel-sessions/", blobs=True)
            assert "Storage Blob Data Contributor" in notebook.run_expecting_error(queued.format_start_line()).error
            assert server.list_requests("PUT", "/jobs/") == []

            server.configure(start_delay="0s")
            failed = notebook.run_expecting_error(
                queued.format_start_line("--name failing --conf spark.driver.extraJavaOptions=-Xss1")
            )
            assert "Could not create the Java Virtual Machine" in failed.error and "ml.azure.com/runs/" in failed.error
        queued.wait_for_job("failing").wait_until_cleaned_up("Failed")

    def test_a_replaced_driver_key_fails_the_start(self, environment):
        environment.server.configure(start_delay="3s")
        with environment.user.notebook() as notebook:
            cell = notebook.send(environment.format_start_line("--name swapped"))
            job = environment.wait_for_job("swapped")
            signer = bytes.fromhex(job.properties["args"].split()[-1])  # A valid key, but not the driver's.
            environment.server.put(f"{job.prefix}/driver", signer + bytes(32))
            assert "is not the driver's" in notebook.wait_for_reply(cell).error
        environment.server.configure(start_delay="0s")
        job.wait_until_cleaned_up("Canceled")

    @pytest.mark.extended
    def test_invalid_requests_do_not_reset_the_idle_timer(self, environment):
        with environment.user.notebook() as notebook:
            notebook.run(environment.format_start_line("--name brief -t 0.1"))
            job = environment.wait_for_job("brief")
            deadline = time.monotonic() + 90
            while job.get_status() == "Running":
                assert time.monotonic() < deadline
                environment.server.put(job.inbox, os.urandom(100))
                time.sleep(0.5)
            assert "variables are lost" in notebook.run_expecting_error("%%synapse\n1").error
            assert "so the session stops" in notebook.run("%synapse logs").stdout
        job.wait_until_cleaned_up("Completed")


@dataclass
class RunningSession:
    environment: Environment
    notebook: Notebook
    job: Job
    start: object
    driver_pid: int

    def run(self, code, line=""):
        return self.notebook.run(f"%%synapse {line}\n{code}")

    @contextmanager
    def intercept_request(self, marker, padding=0):
        """Sends a cell that appends to a file, and suspends the kernel. Yields the undelivered request."""
        server = self.environment.server
        with suspend_process(self.driver_pid):
            previous_inbox = server.get(self.job.inbox)
            cell = self.notebook.send(f"%%synapse\nprint('ran', file=open({str(marker)!r}, 'a'))\n#{'x' * padding}")
            wait_until(lambda: server.get(self.job.inbox) != previous_inbox)
            os.kill(self.notebook.pid, signal.SIGSTOP)
            line = server.get(self.job.inbox).strip()
            server.put(self.job.inbox, b"")
        try:
            yield line
        finally:
            os.kill(self.notebook.pid, signal.SIGCONT)
        assert self.notebook.wait_for_reply(cell).ok
        assert marker.read_text() == "ran\n"

    def get_blob_uri(self, kind, line):
        envelope = json.loads(line.partition(b" ")[2])
        return f"{self.job.prefix}/{kind}-{envelope['sender']}-{envelope['number']}"


@pytest.fixture(scope="class")
def session(environment):
    with environment.user.notebook() as notebook:
        start = notebook.run(environment.format_start_line(KEEP_FLAGS))
        job = environment.wait_for_job("kept")
        yield RunningSession(
            environment, notebook, job, start, int(notebook.run("%%synapse\nimport os\nos.getpid()").result)
        )
        notebook.run("%synapse stop")
    job.wait_until_cleaned_up("Canceled")


@pytest.mark.extended
class TestRunningSession:
    def test_storage_holds_no_plaintext_and_the_key_stays_in_the_record(self, session):
        server, plaintext = session.environment.server, "a confidential phrase"
        assert session.run(f"print({plaintext!r} * 1000)").stdout == plaintext * 1000 + "\n"
        outputs = [session.notebook.run(f"%synapse {command}").messages for command in ("meta", "sessions", "logs")]
        access, traffic = session.environment.read_record("kept")["mailbox"], server.list_requests()
        stored = "".join(request.body for request in traffic if ".blob." in request.host)
        assert any(request.size > len(plaintext) * 1000 and "reply-" in request.path for request in traffic)
        assert plaintext not in stored and access["pairing_secret"] not in stored + str(outputs)
        assert access["signing_key"] not in str([traffic, outputs, session.environment.user.run("sessions", "--json")])
        assert session.environment.get_record_path("kept").stat().st_mode & 0o777 == 0o600

    def test_an_altered_or_replayed_request_is_rejected(self, session, tmp_path):
        server, marker = session.environment.server, tmp_path / "marker"
        with session.intercept_request(marker) as line:
            signature, _, signed = line.partition(b" ")
            envelope = json.loads(signed)
            flipped = bytearray(base64.b64decode(envelope["sealed"]))
            flipped[0] ^= 1
            changes = [
                {"number": envelope["number"] + 1},
                {"sender": "other"},
                {"sealed": base64.b64encode(flipped).decode()},
            ]
            altered = [json.dumps({**envelope, **change}, separators=(",", ":")).encode() for change in changes]
            session.job.replace_inbox(
                b"\n".join([*(signature + b" " + text for text in altered), b" " + signed, signed])
            )
            time.sleep(1)
            assert not marker.exists()

            session.job.replace_inbox(line)
            reply = session.get_blob_uri("reply", line)
            wait_until(lambda: marker.exists() and server.list(reply) and server.get(reply))
            # With its reply lost too, the kernel has to repeat the request.
            server.put(reply, b"corrupt")
            session.job.replace_inbox(line + b"\n" + line)
            time.sleep(1)
            assert server.get(reply) == b"corrupt"

    def test_an_altered_attachment_is_rejected(self, session, tmp_path):
        server, marker = session.environment.server, tmp_path / "marker"
        with session.intercept_request(marker, padding=50_000) as line:
            file = session.get_blob_uri("request", line)
            server.put(file, server.get(file)[::-1])
            session.job.replace_inbox(line)
            time.sleep(1)
            assert not marker.exists()

    def test_a_request_signed_with_another_key_is_rejected(self, session, tmp_path):
        """The second kernel has the session's record, except for the private key."""
        environment, other_user, record = session.environment, User(tmp_path), session.environment.read_record("kept")
        other_user.env = {
            **environment.user.env,
            "HOME": str(other_user.home),
            "JUPYTER_PATH": other_user.env["JUPYTER_PATH"],
        }
        record["mailbox"]["signing_key"] = base64.b64encode(bytes(range(32))).decode()
        copy = other_user.home / environment.get_record_path("kept").relative_to(environment.user.home)
        copy.parent.mkdir(parents=True)
        copy.write_text(json.dumps(record))
        previous_inbox = environment.server.get(session.job.inbox)
        with other_user.notebook() as notebook:
            cell = notebook.send("%synapse attach kept")
            wait_until(lambda: environment.server.get(session.job.inbox) != previous_inbox)
            forged = environment.server.get(session.job.inbox)
            notebook.interrupt()
            assert not notebook.wait_for_reply(cell).ok
        session.job.replace_inbox(forged + b"\n")
        time.sleep(1)
        assert environment.server.list(session.get_blob_uri("reply", forged.strip())) == []
        assert "kernel did not sign" in session.notebook.run("%synapse logs").stdout

    def test_malformed_and_oversized_blobs_are_ignored(self, session, tmp_path):
        session.job.replace_inbox(b"\xff\x00 {\n" + b"AAAA " + b"[" * 100_000 + b"\n" + b"x y\n" * 1_000_000)
        with session.intercept_request(tmp_path / "marker") as line:
            session.environment.server.put(session.get_blob_uri("reply", line), bytes(17 << 20))

    def test_resolve_returns_a_uri_that_the_driver_can_read(self, session):
        session.environment.server.put(f"{CONTAINER}/data/titanic.csv", b"a\nb\n")
        session.notebook.run("%synapse resolve asset=azureml:titanic@latest")
        assert session.run("spark.read.text(asset).count()").result == "2"
        log = session.notebook.run("%synapse logs").stdout
        assert re.search(r"The mailbox is at azureml://subscriptions/\S+, on org\.apache\.hadoop\.fs\.", log)

    def test_an_idle_session_makes_one_storage_request_a_second(self, session):
        session.run("1")
        time.sleep(11)
        session.environment.server.clear_requests()
        start_time = time.monotonic()
        time.sleep(6)
        count = len(session.environment.server.list_requests(host=r"\.blob\."))
        # A poll is two requests, and one may fall on each end of the interval. So may the read that is made every 30 s.
        assert 0 < count <= time.monotonic() - start_time + 2 + 3

    def test_a_cell_survives_storage_faults_and_a_kernel_restart(self, session, tmp_path):
        release, server = tmp_path / "release", session.environment.server
        for fault in ("drop", "lose-reply", "503"):
            server.inject_fault(fault, "PUT", "/inbox$", blobs=True)
            server.inject_fault(fault, "GET", "/reply-", blobs=True)
        server.inject_fault("403", "GET", "/inbox$", blobs=True)
        server.inject_fault("403", "PUT", "/reply-", times=2, blobs=True)
        cell = session.notebook.send(
            f"%%synapse\nimport os, time\nprint('before')\n"
            f"while not os.path.exists({str(release)!r}): time.sleep(0.1)\nprint('after')"
        )
        session.notebook.read_until(lambda: cell.stdout)
        assert {"drop", "lose-reply", "503", "403"} <= set(server.get_request_counts())
        session.notebook.restart()
        server.put(f"{session.job.prefix}/driver", b"The key was pinned at the start.")
        assert session.environment.list_states() == {"kept": "idle"}
        attach_cell = session.notebook.send("%synapse attach kept")
        session.notebook.read_until(lambda: attach_cell.stdout)
        release.touch()
        assert session.notebook.wait_for_reply(attach_cell).stdout == "before\nafter\n"

    def test_the_notebook_exports_and_runs_as_a_serverless_job(self, session):
        environment, user = session.environment, session.environment.user
        datastore = (
            "azureml://subscriptions/{subscription_id}/resourcegroups/{resource_group}/workspaces/{workspace_name}"
            "/datastores/workspaceblobstore/paths/counts"
        ).format(**environment.server.details)
        write = f"%%synapse\nspark.range(3).coalesce(1).write.mode('overwrite').csv('{datastore}/' + target)"
        parameters = new_code_cell("%%synapse\ntarget = 'by-notebook'", metadata={"tags": ["parameters"]})
        card = [message for message in session.start.messages if "display_data" in message["msg_type"]][-1]
        card_output = output_from_msg({**card, "header": {"msg_type": "display_data"}})
        cells = [
            new_code_cell(environment.format_start_line(KEEP_FLAGS), outputs=[card_output]),
            parameters,
            new_code_cell(write),
        ]
        for cell in cells[1:]:
            session.notebook.run(cell.source)
        nbformat.write(
            new_notebook(cells=cells, metadata={"language_info": {"name": "python"}}),
            user.working_directory / "n.ipynb",
        )
        user.run("export", "n.ipynb", "-o", "job")
        user.run(
            "job", "run", "job/job.yaml", "-p", "target=by-job", *environment.server.details["workspace_args"].split()
        )

        properties = environment.server.list_requests("PUT", "/jobs/")[-1].json()["properties"]
        assert properties["resources"] == session.job.properties["resources"] and "computeId" not in properties
        resource_keys = [key for key in session.job.properties["conf"] if re.match(r"spark\.(driver|executor)\.", key)]
        assert [properties["conf"][key] for key in resource_keys] == [
            session.job.properties["conf"][key] for key in resource_keys
        ]
        for target in ("by-notebook", "by-job"):
            (part,) = environment.server.list(f"{CONTAINER}/counts/{target}/part-")
            assert environment.server.get(part) == b"0\n1\n2\n"

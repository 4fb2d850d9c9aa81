"""Writes job files for a user, and runs `job` commands on them."""

import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import zipfile
from contextlib import contextmanager
from pathlib import Path

from harness.paths import BINARY

TESTDATA = Path(__file__).parent / "testdata"
SPECIAL_CHARACTERS = """it's "x" & $HOME `y` \\ 日本"""
PROBE_LINES = [f"{line} sibling package listed file archive" for line in "ab"]
CREDENTIAL = "hunter2-in-a-dot-env"

# These scripts create no SparkContext, which would take most of a test's time.
# They sleep before exiting, because spark-submit does not wait for the thread that copies Python's output.
EXIT_DELAY = "import time; time.sleep(0.5)"
ECHO_SCRIPT = f"import sys; print(f'ARGS {{sys.argv[1:]}}'); {EXIT_DELAY}"
FAIL_SCRIPT = f"import sys; print('about to fail'); {EXIT_DELAY}; sys.exit(7)"
WAIT_SCRIPT = "import os, time; print('waiting as', os.getpid(), flush=True); time.sleep(600)"


def connect_user(server, user):
    """Configures a new user for a fake that earlier tests have used, and resets its faults and request log."""
    user.env.update(server.env)
    user.config.write_text(server.config)
    server.clear_faults()
    server.clear_requests()
    return user


def write_files(user, files):
    for name, text in files.items():
        path = user.working_directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def write_job(user, script=ECHO_SCRIPT, extra_yaml=""):
    job = "type: spark\ncode: src\nentry: {file: main.py}\n" + extra_yaml
    write_files(user, {"src/main.py": script, "job.yaml": job})


def write_class_job(user, jar):
    job = "code: src\nentry: {class_name: App}\njars: [app.jar]\nargs: a 'b c'\n"
    write_files(user, {"src/.keep": "", "job.yaml": job})
    shutil.copy(jar, user.working_directory / "src")


def write_probe(user):
    shutil.copytree(TESTDATA / "probe", user.working_directory, dirs_exist_ok=True)
    write_files(user, {"src/.env": f"PASSWORD={CREDENTIAL}"})
    with zipfile.ZipFile(user.working_directory / "src" / "bundle.zip", "w") as archive:
        archive.writestr("member.txt", "archive")


def run_probe(user, pool, output_path):
    """Runs the probe job, checks the arguments and conf that its driver received, and returns the job's summary."""
    write_probe(user)
    parameters = ["-p", f"text={SPECIAL_CHARACTERS}", "-p", "flag=false", "-p", f"result={output_path}"]
    result = user.run("job", "run", "job.yaml", "-c", pool, "--json", *parameters)
    assert re.search(rf"reads +lines +\S*lines.txt\n +writes +result +\S*{re.escape(output_path)}\n", result.stderr)
    assert json.loads(re.search(r"^PROBE (.*)", result.stderr, re.MULTILINE)[1]) == {
        "args": ["--text", SPECIAL_CHARACTERS, "--empty", "", "--flag=False", "007"],
        "conf": '=a\\b "c" é',
    }
    return json.loads(result.stdout)


def write_pipeline(user, first_script=ECHO_SCRIPT, second_script=ECHO_SCRIPT):
    """Writes two steps, in the reverse of their dependency order."""
    pipeline = """
type: pipeline
inputs: {label: hello}
jobs:
  second:
    code: src
    entry: {file: second.py}
    inputs: {rows: "${{parent.jobs.first.outputs.rows}}"}
    args: second ${{inputs.rows}}
  first:
    component: component.yaml
    inputs: {label: "${{parent.inputs.label}}"}
"""
    component = """
name: first
version: 1
code: src
entry: {file: first.py}
inputs: {label: {type: string}, count: {type: integer, default: 3}}
outputs: {rows: {type: uri_folder}}
args: ${{inputs.label}} ${{inputs.count}} ${{outputs.rows}}
"""
    write_files(user, {"pipeline.yaml": pipeline, "component.yaml": component})
    write_files(user, {"src/first.py": first_script, "src/second.py": second_script})


def run_pipeline(user, pool, script=ECHO_SCRIPT):
    """Checks the order and the arguments of the steps, and returns the path of the first step's output."""
    write_pipeline(user, script, script)
    output = user.run("job", "run", "pipeline.yaml", "-c", pool, "-p", "label=a b").stdout
    path = re.search(r"writes +first.rows +(\S+)", output)[1]
    expected = [repr(["a b", "3", path]), repr(["second", path])]
    assert re.findall(r"^ARGS (.*)", output, re.MULTILINE) == expected, output
    return path


def get_job_error(user, *args):
    """Runs a `job` command that must exit with code 1, and returns its stderr."""
    result = user.run("job", *args, check=False)
    assert result.returncode == 1, result.stdout + result.stderr
    return result.stderr


def submit_detached(user, pool, file="job.yaml"):
    """Returns the job's name."""
    return json.loads(user.run("job", "run", file, "-c", pool, "--detach", "--json").stdout)["name"]


def get_state(user, name):
    return json.loads(user.run("job", "status", name, "--json").stdout)["state"]


def list_sagemaker_creates(server):
    """Returns the CreateProcessingJob requests that a fake has received."""
    requests = server.list_requests(host="sagemaker")
    return [request for request in requests if request.headers["X-Amz-Target"].endswith("CreateProcessingJob")]


class RunningCommand:
    def __init__(self, process):
        self.process = process
        self.output = ""

    def read_until(self, pattern):
        while not (match := re.search(pattern, self.output)):
            line = self.process.stdout.readline()
            assert line, f"no {pattern!r} in:\n{self.output}"
            self.output += line
        return match

    def interrupt(self):
        """Sends SIGINT, and returns the exit code and the remaining output."""
        self.process.send_signal(signal.SIGINT)
        remaining_output = self.process.stdout.read()
        return self.process.wait(), remaining_output


@contextmanager
def start_job_command(user, *args):
    """Yields a RunningCommand, and kills it at the end of the block."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([BINARY, "job", *args], env=user.env, cwd=user.working_directory, **streams) as process:
        try:
            yield RunningCommand(process)
        finally:
            process.kill()


def list_history_applications(user, name):
    """Returns the applications that Spark's History Server lists for a job."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with start_job_command(user, "history", name, "--port", str(port)) as command:
        command.read_until(rf"http://127\.0\.0\.1:{port}\n")
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/api/v1/applications")
        applications = json.load(connection.getresponse())
        assert command.interrupt()[0] == 0
    return applications

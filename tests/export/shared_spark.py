"""Runs exported jobs on the pool runtime without starting a JVM for each."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness.runtimes import POOL_RUNTIME
from harness.user import User

LOCAL_POOL_CONFIG = """
[pools.local]
type = "local"
conf = { "spark.sql.shuffle.partitions" = "2", "spark.ui.enabled" = "false" }
"""


class SharedSpark:
    def __init__(self, server):
        self.server = server

    def run_job(self, user, *arguments, uses_executor_imports=False):
        """Runs what `job run` would submit for `arguments`, and returns a CompletedProcess."""
        plan = user.run("job", "run", *arguments, "--dry-run", check=False)
        if plan.returncode:
            return plan
        request = json.loads(plan.stdout)
        if isinstance(request, list):
            [step] = request
            request = step["request"]
        request["usesExecutorImports"] = uses_executor_imports
        print(json.dumps(request), file=self.server.stdin, flush=True)
        return subprocess.CompletedProcess(arguments, **json.loads(self.server.stdout.readline()))


@contextmanager
def start_shared_spark(directory):
    user = User(directory, POOL_RUNTIME)
    with subprocess.Popen(
        [user.python, Path(__file__).with_name("job_server.py")],
        env={**user.env, "TZ": "UTC", "PYTHONDONTWRITEBYTECODE": "1"},
        cwd=user.working_directory,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        yield SharedSpark(server)

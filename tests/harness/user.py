"""A temporary user, with a home directory, a working directory, kernelspecs and the command line."""

import os
import subprocess
import tempfile
from pathlib import Path

from .notebook import Notebook
from .paths import BINARY, TOOLS
from .runtimes import LOCAL_RUNTIME

# A binary built with -race writes its reports here. tests/conftest.py fails a test that leaves one.
RACE_REPORT_DIRECTORY = Path(tempfile.gettempdir(), f"synapse-kernel-races-{os.getpid()}")
INHERITED_VARIABLES = ("PATH", "LANG", "TMPDIR", "SSL_CERT_FILE")


class User:
    def __init__(self, directory, runtime=LOCAL_RUNTIME):
        self.home = directory / "home"
        self.working_directory = directory / "work"
        self.home.mkdir(parents=True)
        self.working_directory.mkdir()
        # All users share the compiled Java classes, which saves a second at each first start of local Spark.
        self.class_cache = self.home / ".cache" / "synapse-kernel" / "classes"
        self.class_cache.parent.mkdir(parents=True)
        (TOOLS / "classes").mkdir(exist_ok=True)
        self.class_cache.symlink_to(TOOLS / "classes")
        self.python = runtime.python
        self.config = self.home / "config.toml"
        self.config.touch()
        # Only INHERITED_VARIABLES are copied, so that no cloud SDK finds real credentials.
        self.env = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        self.env.update(
            HOME=str(self.home),
            PATH=os.pathsep.join([str(self.python.parent), os.environ["PATH"]]),
            JUPYTER_PATH=str(self.home / "share" / "jupyter"),
            SYNAPSE_KERNEL_CONFIG=str(self.config),
            JAVA_HOME=runtime.java_home,
            JAVA_TOOL_OPTIONS=runtime.java_options,
            GORACE=f"log_path={RACE_REPORT_DIRECTORY}/race atexit_sleep_ms=0",
            SPARK_LOCAL_IP="127.0.0.1",
            AWS_EC2_METADATA_DISABLED="true",
            AZURE_TOKEN_CREDENTIALS="EnvironmentCredential",
        )

    def run(self, *args, check=True, timeout=300):
        """Runs synapse-kernel with these arguments."""
        return self.run_program(BINARY, *args, check=check, timeout=timeout)

    def run_program(self, *command, check=True, timeout=300):
        result = subprocess.run(
            [str(argument) for argument in command],
            env=self.env,
            cwd=self.working_directory,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not check or result.returncode == 0, f"{command}:\n{result.stdout}\n{result.stderr}"
        return result

    def install(self):
        self.run("install", "--prefix", self.home, "--python", self.python)

    def notebook(self, kernel="synapse"):
        """Starts a kernel. Use it in a `with` block."""
        if not (self.home / "share" / "jupyter" / "kernels" / kernel).exists():
            self.install()
        return Notebook(kernel, self.env, self.working_directory)

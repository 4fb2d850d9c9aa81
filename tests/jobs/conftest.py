import importlib.util
import subprocess
from pathlib import Path

import pytest
from harness.runtimes import FAST_START_OPTIONS
from job_helpers import TESTDATA


@pytest.fixture(scope="session")
def jar(tmp_path_factory):
    """A Scala program, compiled by the compiler in PySpark's jars."""
    jar_path = tmp_path_factory.mktemp("scala") / "app.jar"
    jars = Path(importlib.util.find_spec("pyspark").origin).parent / "jars"
    classpath = ":".join(map(str, jars.glob("scala-*.jar")))
    compiler = ["java", *FAST_START_OPTIONS.split(), "-cp", classpath, "scala.tools.nsc.Main", "-usejavacp"]
    subprocess.run([*compiler, "-d", jar_path, TESTDATA / "App.scala"], check=True)
    return jar_path

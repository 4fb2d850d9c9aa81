"""Runs jobs one after another on one JVM. It runs on the pool's Python, and shared_spark.py is its client.

Each input line is a step as `job run --dry-run` prints it, and each output line is that job's exit code and output.
A job runs in a forked process with a new SparkSession, so it inherits no module state, views or conf.
"""

import atexit
import json
import os
import runpy
import sys
import tempfile
import threading
import traceback
import warnings
from urllib.parse import unquote, urlparse

import pandas  # noqa: F401  Imported once, instead of in each job.
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession


def convert_to_path(uri):
    return unquote(urlparse(uri).path)


def run_script(request):
    """Does what spark-submit does for a Python file, and returns the exit code."""
    # The parent's socket to the JVM must not be shared.
    client = context._gateway._gateway_client
    inherited_connections.extend([client.deque.copy(), client.thread_connection])
    client.deque.clear()
    client.thread_connection = threading.local()

    spark = SparkSession(context, root_session.newSession())
    for key, value in request["conf"].items():
        if spark.conf.isModifiable(key):
            spark.conf.set(key, value)
    directory = request["workingFolder"]
    os.chdir(directory)
    file_system.setWorkingDirectory(context._jvm.org.apache.hadoop.fs.Path(directory))
    sys.argv = [convert_to_path(request["file"]), *request["args"]]
    dependencies = [convert_to_path(uri) for uri in request.get("pyFiles", [])]
    import_paths = [os.path.dirname(path) if path.endswith(".py") else path for path in dependencies]
    sys.path = [os.path.dirname(sys.argv[0]), *import_paths, *initial_path]
    atexit._clear()
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as error:
        if not isinstance(error.code or 0, int):
            print(error.code, file=sys.stderr)
        return int(bool(error.code))
    finally:
        atexit._run_exitfuncs()
    return 0


def run_job(request):
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        pid = os.fork()
        if pid == 0:
            exit_code = 1
            try:
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(stdout.fileno(), 1)
                os.dup2(stderr.fileno(), 2)
                exit_code = run_script(request)
            except BaseException:
                traceback.print_exc()
            finally:
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(exit_code)
        exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        stdout.seek(0)
        stderr.seek(0)
        return {"returncode": exit_code, "stdout": stdout.read(), "stderr": stderr.read()}


warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
responses = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
initial_path = sys.path[1:]
inherited_connections = []
context = SparkContext(conf=SparkConf().set("spark.ui.enabled", "false").set("spark.sql.shuffle.partitions", "2"))
root_session = context._jvm.SparkSession(context._jsc.sc())
file_system = context._jvm.org.apache.hadoop.fs.FileSystem.getLocal(context._jsc.hadoopConfiguration())
distributed_names = set()
for line in sys.stdin:
    request = json.loads(line)
    # Executors cannot replace a file, so they keep the first one of each name.
    for uri in request.get("pyFiles", []) if request["usesExecutorImports"] else []:
        if os.path.basename(uri) not in distributed_names:
            distributed_names.add(os.path.basename(uri))
            context.addPyFile(uri)
    print(json.dumps(run_job(request)), file=responses, flush=True)

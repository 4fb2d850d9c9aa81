"""Starts spark_driver.py, and transfers values to and from it as the kernel would."""

import struct
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from textwrap import dedent

import pytest
from harness.paths import ROOT
from harness.runtimes import POOL_RUNTIME
from harness.user import User
from synapse_helper.codec import spark_table, values

LENGTH = struct.Struct("<Q")
GIB = 1 << 30
ZONE = "America/New_York"
CONF = {
    "spark.master": "local[2]",
    "spark.ui.enabled": "false",
    "spark.driver.memory": "1g",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": ZONE,
    "spark.sql.timeType.enabled": "true",
}
# A pull's rows are streamed, except on the local pool, where Spark's tasks write them to files.
both_paths = pytest.mark.parametrize("use_files", [pytest.param(False, id="stream"), pytest.param(True, id="files")])


class DriverError(Exception):
    pass


def create_transfer_directory(use_files):
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True) if use_files else nullcontext()


class Driver:
    def __init__(self, directory, conf=()):
        user = User(directory, POOL_RUNTIME)
        python = user.python
        arguments = [f"{key}={value}" for key, value in {**CONF, **dict(conf)}.items()]
        self.process = subprocess.Popen(
            [python, "-B", Path(__file__).with_name("spark_driver.py"), *arguments],
            env={**user.env, "PYTHONPATH": str(ROOT / "internal" / "python"), "PYSPARK_PYTHON": str(python)},
            cwd=user.working_directory,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.version = tuple(map(int, self.pull("spark.version").split(".")[:2]))

    def pull(self, code, max_rows=None, max_bytes=GIB, use_files=False, **variables):
        """Pushes the variables, runs the code, and pulls the value of its last line: with `use_files`, as on local."""
        with create_transfer_directory(use_files) as directory:
            arguments = [dedent(code).strip(), variables, max_rows, max_bytes, directory]
            request = b"".join(values.encode_value(arguments, GIB))
            self.process.stdin.write(LENGTH.pack(len(request)) + request)
            self.process.stdin.flush()
            reply = self.process.stdout.read(*LENGTH.unpack(self.process.stdout.read(LENGTH.size)))
            self.reply_bytes = len(reply)
            if reply[:1] == b"-":
                raise DriverError(reply[1:].decode())
            return values.decode_value(reply[1:], directory and (lambda name: Path(directory, name).open("rb")))

    def push_frame(self, local, use_files=False):
        """Sets the variable `frame`, as `push --to-spark` would."""
        with create_transfer_directory(use_files) as directory:
            data = spark_table.encode_frame(local, GIB, directory and Path(directory))
            self.pull("frame = to_spark.create_dataframe(spark, spark_table.decode_table(data))\nNone", data=data)

    def query(self, sql, **options):
        return self.pull("spark.sql(sql)", sql=sql, **options)

    def close(self):
        self.process.communicate()

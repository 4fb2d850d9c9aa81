"""Starts a session's JVM and implements the functions of Livy's driver: Scala, SQL, cancellation and progress.

Requests are JSON lines, `[method, argument, ...]`: statements on descriptor 3, control requests on descriptor 5.
"""

from __future__ import annotations

import base64
import json
import os
import sys
import tempfile
import threading
import traceback
from typing import IO, Any

from py4j.java_gateway import GatewayParameters, JavaGateway
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf
from pyspark.java_gateway import launch_gateway
from scala_repl import ScalaRepl


def encode_livy_value(value: Any, data_type: Any) -> Any:
    """Livy encodes NaN as null, and binary values as lists of signed bytes."""
    if data_type in ("double", "float") and value == "NaN":
        return None
    if data_type == "binary" and value is not None:
        return list(memoryview(base64.b64decode(value)).cast("b"))
    return value


class Driver:
    """One thread's connection to the JVM. A single connection preserves the JVM's thread-local state."""

    def __init__(self, address: dict[str, Any], repl: ScalaRepl, max_sql_rows: int) -> None:
        self.jvm = JavaGateway(gateway_parameters=GatewayParameters(**address, enable_memory_management=False)).jvm
        self.spark = self.jvm.org.apache.spark.sql.SparkSession.builder().getOrCreate()
        self.context = self.spark.sparkContext()
        self.repl = repl
        self.max_sql_rows = max_sql_rows

    def serve(self, requests: IO[str], responses: IO[str]) -> None:
        for line in requests:
            method, *arguments = json.loads(line)
            try:
                response = getattr(self, method)(*arguments)
            except Py4JJavaError as error:
                cause = error.java_exception
                response = {"status": "error", "ename": "Error", "evalue": cause.getMessage() or cause.toString()}
                response["traceback"] = [line.strip() for line in str(error).splitlines() if line.startswith("\tat ")]
            print(json.dumps(response), file=responses, flush=True)

    def set_job_group(self, group: str, description: str) -> None:
        self.context.setJobGroup(group, description, False)

    def cancel_job_group(self, group: str) -> None:
        self.context.cancelJobGroup(group)

    def get_progress(self, group: str) -> float:
        tracker = self.context.statusTracker()
        jobs = [tracker.getJobInfo(job) for job in tracker.getJobIdsForGroup(group)]
        stage_options = [
            tracker.getStageInfo(stage) for job in jobs if job.isDefined() for stage in job.get().stageIds()
        ]
        stages = [stage.get() for stage in stage_options if stage.isDefined()]
        return sum(stage.numCompletedTasks() for stage in stages) / max(sum(stage.numTasks() for stage in stages), 1)

    def run_sql(self, code: str) -> dict[str, Any]:
        frame = self.spark.sql(code)
        schema = json.loads(frame.schema().json())
        # Rename the columns before toJSON(), because a result may have duplicate names.
        names = [f"c{index}" for index in range(len(schema["fields"]))]
        renamed = self.jvm.java.util.ArrayList()
        for name in names:
            renamed.add(name)
        frame = frame.toDF(self.jvm.org.apache.spark.api.python.PythonUtils.toSeq(renamed))
        lines = self.jvm.java.lang.String.join("\n", frame.limit(self.max_sql_rows).toJSON().collectAsList())
        rows = [json.loads(line, parse_constant=str) for line in lines.split("\n") if line]
        data_types = [field["type"] for field in schema["fields"]]
        data = [
            [encode_livy_value(row.get(name), data_type) for name, data_type in zip(names, data_types)] for row in rows
        ]
        return {"status": "ok", "data": {"application/json": {"schema": schema, "data": data}}}

    def run_spark(self, code: str) -> dict[str, Any]:
        return self.repl.run(self.jvm, code)

    def complete_scala(self, code: str, cursor: int) -> list[str]:
        return self.repl.complete(self.jvm, code, cursor)


def main() -> None:
    requests, responses = os.fdopen(3, encoding="utf-8"), os.fdopen(4, "w")
    settings = json.loads(requests.readline())
    repl = ScalaRepl(tempfile.mkdtemp())
    conf = SparkConf(loadDefaults=False).setMaster(sys.argv[1]).setAppName("livy-session")
    conf.setAll([(key, value) for key, value in settings.items() if key.startswith("spark.")])
    conf.set("spark.repl.class.outputDir", repl.class_directory).set("spark.sql.catalogImplementation", "in-memory")

    # Livy uses py4j's JavaGateway, which does not pin a Python thread to a JVM thread.
    os.environ["PYSPARK_PIN_THREAD"] = "false"
    gateway = launch_gateway(conf)
    address = {"port": gateway.gateway_parameters.port, "auth_token": gateway.gateway_parameters.auth_token}
    max_sql_rows = int(settings.get("livy.rsc.sql.num-rows", 1000))
    for pipes in (requests, responses), (os.fdopen(5, encoding="utf-8"), os.fdopen(6, "w")):
        threading.Thread(target=Driver(address, repl, max_sql_rows).serve, args=pipes, daemon=True).start()
    print(json.dumps(address), file=responses, flush=True)
    gateway.proc.wait()


if __name__ == "__main__":
    try:
        main()
    except Exception:
        traceback.print_exc(limit=0)
    # The serving threads are blocked in reads, which would block a normal exit.
    os._exit(0)

"""Emulates Livy's Python shell: requests on descriptor 0, responses on 1, and one output string per statement."""

from __future__ import annotations

import ast
import io
import json
import logging
import os
import re
import sys
import traceback
from typing import Any

# `__name__` is not defined here, so statements resolve it in `builtins`.
variables: dict[str, Any] = {}

JVM_IMPORTS = (
    "SparkConf api.java.* api.python.* ml.python.* mllib.api.python.* resource.* sql.* sql.api.python.* sql.hive.*"
)


class UnknownMagic(Exception):
    pass


class CaptureStream(io.StringIO):
    """Has no `buffer` and no descriptor. `write` accepts bytes and returns None."""

    def write(self, text: Any) -> Any:
        super().write(text.decode() if isinstance(text, bytes) else text)


def connect() -> None:
    from py4j.java_gateway import GatewayParameters, JavaGateway, java_import
    from pyspark import SparkConf, SparkContext, cloudpickle
    from pyspark.sql import HiveContext, SparkSession, SQLContext
    from pyspark.streaming import StreamingContext

    # All threads share this gateway's pool of connections, and so each other's job groups.
    address = json.loads(os.environ.pop("FAKE_LIVY_GATEWAY"))
    gateway = JavaGateway(gateway_parameters=GatewayParameters(**address, auto_convert=True))
    jvm = gateway.jvm
    for name in [f"org.apache.spark.{name}" for name in JVM_IMPORTS.split()] + ["scala.Tuple2"]:
        java_import(jvm, name)
    session = jvm.SparkSession.builder().getOrCreate()
    context = jvm.JavaSparkContext(session.sparkContext())
    sc = SparkContext(gateway=gateway, jsc=context, conf=SparkConf(_jvm=jvm, _jconf=context.getConf()))
    spark = SparkSession(sc, session)
    sql_context = SQLContext(sc, spark, session.sqlContext())
    variables.update(sc=sc, spark=spark, sqlContext=sql_context)
    variables.update(HiveContext=HiveContext, StreamingContext=StreamingContext, cloudpickle=cloudpickle)


def parse(code: str) -> list[ast.Module | str]:
    """Magic lines are detected only if `code` is not valid Python, and then also inside string literals."""
    try:
        return [ast.parse(code, "<stdin>")]
    except SyntaxError:
        chunks = [chunk for chunk in re.split(r"(?m)^(%.*)\n?", code.rstrip()) if chunk]
        return [chunk if chunk.startswith("%") else ast.parse(chunk, "<stdin>") for chunk in chunks]


def run_python(module: ast.Module) -> dict[str, Any]:
    """Compiles each statement separately, the last one in interactive mode."""
    for node in module.body:
        if node is module.body[-1]:
            exec(compile(ast.Interactive([node]), "<stdin>", "single", dont_inherit=True), variables)
        else:
            exec(compile(ast.Module([node], []), "<stdin>", "exec", dont_inherit=True), variables)
    return {}


def run_magic(line: str) -> dict[str, Any]:
    magic, _, name = line[1:].partition(" ")
    if magic != "json":
        raise UnknownMagic(f"unknown magic command '{magic}'")
    return {"application/json": variables[name]} if name in variables else {}


def format_error(error: BaseException) -> dict[str, Any]:
    """Omits the captured output, the exception chain and the statement's own frame."""
    frames = traceback.extract_tb(error.__traceback__)
    first_user_index = next((index for index, frame in enumerate(frames) if frame.filename == "<stdin>"), len(frames))
    lines = ["Traceback (most recent call last):\n"] if first_user_index < len(frames) else []
    lines += traceback.format_list(frames[first_user_index + 1 :]) + traceback.format_exception_only(type(error), error)
    logging.error("A statement failed: %s", lines[-1].rstrip())
    return {"status": "error", "ename": type(error).__name__, "evalue": str(error), "traceback": lines}


def drain_output() -> str:
    """Raises, which terminates the shell, if a statement has installed a stream without `getvalue`."""
    streams: Any = sys.stdout, sys.stderr
    text = "".join(stream.getvalue() for stream in streams)
    for stream in streams:
        stream.close()
    sys.stdout, sys.stderr = CaptureStream(), CaptureStream()
    return text.rstrip()


def execute(code: str) -> dict[str, Any]:
    data: dict[str, Any] = {}
    try:
        for chunk in parse(code):
            data = run_magic(chunk) if isinstance(chunk, str) else run_python(chunk)
    except BaseException as error:
        return format_error(error)
    text = drain_output()
    if text or not data:
        data["text/plain"] = text
    return {"status": "ok", "data": data}


def main() -> None:
    logging.basicConfig()
    requests, responses, errors = sys.stdin, sys.stdout, sys.stderr
    sys.stdin, sys.stdout, sys.stderr = io.StringIO(), CaptureStream(), CaptureStream()
    try:
        connect()
        drain_output()
        while line := requests.readline():
            print(json.dumps(execute(json.loads(line)["code"])), file=responses, flush=True)
    finally:
        if "sc" in variables:
            variables["sc"].stop()
        sys.stdin, sys.stdout, sys.stderr = requests, responses, errors


if __name__ == "__main__":
    main()

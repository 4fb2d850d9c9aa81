"""Starts, finds, describes and stops the Spark application and its JVM."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, Callable

from py4j.protocol import Py4JError, Py4JJavaError, Py4JNetworkError
from pyspark import SparkContext, java_gateway
from pyspark.sql import SparkSession, SQLContext

from ..protocol import DriverInfo

GATEWAY_PACKAGE = "py4j"
CONNECTION_ERRORS = (Py4JNetworkError, ConnectionError)


def connect_gateway(process: Any, port: int, secret: str) -> None:
    """Makes PySpark use a JVM that this process has started. `process` is its Popen."""
    os.environ.update(PYSPARK_GATEWAY_PORT=str(port), PYSPARK_GATEWAY_SECRET=secret)
    gateway = java_gateway.launch_gateway()
    # Otherwise a PySpark program that a cell starts would share this JVM.
    del os.environ["PYSPARK_GATEWAY_PORT"], os.environ["PYSPARK_GATEWAY_SECRET"]
    gateway.proc = process
    SparkContext._ensure_initialized(gateway=gateway)


def start_session() -> dict[str, Any]:
    """Starts Spark, and returns the variables that Livy's shell would predefine."""
    session = SparkSession.builder.getOrCreate()
    share_worker_settings(session._sc)
    # When the JVM exits, the accumulator server would print an EOFError into the running cell.
    server, print_error = session._sc._accumulatorServer, session._sc._accumulatorServer.handle_error
    server.handle_error = lambda *args: sys.exc_info()[0] is EOFError or print_error(*args)
    return create_spark_variables(session)


def share_worker_settings(context: Any) -> None:
    """Each UDF and RDD gets a copy of a Python collection, but a reference to a Java one, and so sees later changes."""
    if isinstance(context.environment, dict):
        context.environment = find_class("java.util.HashMap")(context.environment)
        context._python_includes = find_class("java.util.ArrayList")(context._python_includes)


def create_spark_variables(session: Any) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {"spark": session, "sc": session._sc, "sqlContext": SQLContext(session._sc, session)}


def find_session(namespace: dict[str, Any]) -> Any:
    """Returns the running session, or None. Cells may rebind `spark`, or stop it and build another."""
    for candidate in (namespace.get("spark"), SparkSession._instantiatedSession):
        if isinstance(candidate, SparkSession) and candidate._sc._jsc is not None:
            return candidate
    return None


def require_session(namespace: dict[str, Any]) -> Any:
    session = find_session(namespace)
    if session is None:
        raise RuntimeError("Spark was stopped by a cell. Run `%synapse stop`, then `%synapse start`.")
    return session


def describe_session(session: Any) -> DriverInfo:
    read_conf = _get_sql_conf_reader(session)
    return DriverInfo(
        spark_version=session.version,
        application_id=get_application_id(session),
        ui_url=session._sc.uiWebUrl or "",
        time_zone=read_conf("spark.sql.session.timeZone"),
        ansi=read_conf("spark.sql.ansi.enabled").lower() == "true",
        heap_bytes=get_heap_bytes(),
    )


def get_application_id(session: Any) -> str:
    return session._sc.applicationId


def _get_sql_conf_reader(session: Any) -> Callable[[str], str]:
    """In Spark 3, any use of `session.conf` builds the session's state, which takes a second or more."""
    if not session.version.startswith("3.") or has_session_state(session):
        return session.conf.get
    conf = find_class("org.apache.spark.sql.internal.SQLConf")()
    for key, value in session._sc.getConf().getAll():
        if key.startswith("spark.sql."):
            conf.setConfString(key, value)  # This also validates the value.
    return conf.getConfString


def has_session_state(session: Any) -> bool:
    try:
        field = session._jsparkSession.getClass().getDeclaredField("sessionState")
    except Py4JJavaError:  # A vendor's session is a subclass.
        return True
    field.setAccessible(True)
    return field.get(session._jsparkSession) is not None


@functools.cache
def get_heap_bytes() -> int:
    return find_class("java.lang.Runtime").getRuntime().maxMemory()


def get_parallelism(session: Any) -> int:
    return session._sc.defaultParallelism


def get_jvm_process() -> Any:
    """Returns the JVM's Popen if this process launched it, or None."""
    return getattr(SparkContext._gateway, "proc", None)


def get_hadoop_handles(session: Any) -> tuple[Any, Any]:
    """Returns the py4j gateway and the Hadoop configuration, for the mailbox transport."""
    return SparkContext._gateway, session._jsc.hadoopConfiguration()


def get_gateway() -> Any:
    return SparkContext._gateway


def create_hadoop_conf(session: Any) -> Any:
    """Returns the Hadoop configuration that a reader would use, which includes the settings of spark.conf."""
    return session._jsparkSession.sessionState().newHadoopConf()


def create_temporary_directory(session: Any) -> Path:
    """Spark deletes it when the application ends."""
    return Path(tempfile.mkdtemp(dir=session._sc._temp_dir))


def is_jvm_terminated() -> bool:
    """Whether the JVM is unreachable, or has stopped Spark without a cell's request, as it does before it exits."""
    context = get_java_context()
    try:
        find_class("java.lang.System").nanoTime()
        return context is not None and context.sc().isStopped()
    except (Py4JError, ConnectionError) as error:
        return not isinstance(error, Py4JJavaError)


def is_scala_running() -> bool:
    """Whether a JVM thread is inside the Scala interpreter, which runs Livy's Scala statements."""
    stacks = find_class("java.util.ArrayList")(find_class("java.lang.Thread").getAllStackTraces().values())
    return "scala.tools.nsc.interpreter.IMain" in find_class("java.util.Arrays").deepToString(stacks.toArray())


def write_jvm_stderr(line: str) -> None:
    find_class("java.lang.System").err.println(line)


def stop_context() -> None:
    if SparkContext._active_spark_context:
        SparkContext._active_spark_context.stop()


def exit_jvm() -> None:
    with contextlib.suppress(Py4JError, ConnectionError):  # The call gets no response.
        find_class("java.lang.System").exit(0)


def describe_error(error: BaseException) -> tuple[str, str]:
    """Returns the message of any exception, and its JVM stack trace if it has one."""
    if isinstance(error, Py4JJavaError):
        return "", str(error).partition("\n: ")[2]
    trace = getattr(error, "stackTrace", None) or getattr(error, "_stackTrace", None) or ""
    return str(error).partition("\n\nJVM stacktrace:")[0], str(trace)


def silence_gateway_logging() -> None:
    logging.getLogger(GATEWAY_PACKAGE).setLevel(logging.CRITICAL)
    logging.getLogger().addFilter(lambda record: GATEWAY_PACKAGE not in record.pathname)


@functools.cache
def find_class(name: str) -> Any:
    """Cached, since each lookup is a round trip to the JVM."""
    return getattr(SparkContext._gateway.jvm, name)


def get_java_context() -> Any:
    return getattr(SparkContext._active_spark_context, "_jsc", None)

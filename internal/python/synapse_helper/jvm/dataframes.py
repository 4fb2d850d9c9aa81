"""Moves the rows of DataFrames into and out of the JVM."""

from __future__ import annotations

import contextlib
import functools
import json
import struct
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, Callable

from pyspark import SparkContext, java_gateway, util
from pyspark.sql import DataFrame
from pyspark.sql.pandas.serializers import ArrowStreamSerializer

from .application import find_class

BATCH_ROWS = 2048
_ARROW_CONF = {
    "spark.sql.execution.arrow.maxRecordsPerBatch": str(BATCH_ROWS),
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    "spark.sql.execution.arrow.compression.codec": "none",
    # Rows that are part of a plan are copied and compared at each step of planning.
    "spark.sql.execution.arrow.localRelationThreshold": "0",
}
_LENGTH = struct.Struct(">i")
_SIZE_CHECK_SECONDS = 0.5
_MAX_LONG = 2**63 - 1
_compile_lock = threading.Lock()

# The total size of the batches of every create_dataframe. A frame retains its batches in the driver's heap.
pushed_bytes = 0


@functools.lru_cache(maxsize=1)
class _Handles:
    """The JVM objects that a transfer needs. They are cached, since each lookup is a round trip."""

    def __init__(self, session: Any) -> None:
        def find(name: str) -> Any:
            return find_class("org.apache.spark." + name)

        self.context = session._jsc.sc()
        self.block_id = find("storage.RDDBlockId")
        self.disk_only = find("storage.StorageLevel").DISK_ONLY()
        self.python_rdd = find("api.python.PythonRDD")
        self.serve_iterator = self.python_rdd.serveIterator
        self.sessions = find("sql.SparkSession")
        self.local_limit = find("sql.execution.LocalLimitExec")
        self.parse_type = find("sql.types.DataType").fromJson
        # Makes a Java array of strings in one round trip, where py4j takes one for each item.
        self.split_lines = find_class("java.util.regex.Pattern").compile("\n").split
        # py4j would list all of SparkEnv's methods, and in Spark 4.3 one refers to a class that is not distributed.
        owner, result = (find(name)._java_lang_class for name in ("SparkEnv", "storage.BlockManager"))
        signature = find_class("java.lang.invoke.MethodType").methodType(result)
        method = (
            find_class("java.lang.invoke.MethodHandles").publicLookup().findVirtual(owner, "blockManager", signature)
        )
        self.block_manager = method.invokeWithArguments([self.context.env()])
        # A separate session holds the Arrow conf, so that the user's conf is unchanged.
        self.arrow_session = session._jsparkSession.newSession()
        conf = self.arrow_session.conf()
        for key, value in _ARROW_CONF.items():
            conf.set(key, value)


def get_schema(frame: Any) -> Any:
    """Returns the schema's JSON. PySpark's own `schema` fails on types that only the JVM defines."""
    return json.loads(frame._jdf.schema().json())


def get_time_zone(session: Any) -> str | int:
    """Returns a region's name or an offset in seconds, for any spelling that Spark accepts (PST, GMT+8)."""
    return _resolve_time_zone(session._jsparkSession.sessionState().conf().sessionLocalTimeZone())


@functools.lru_cache(maxsize=8)
def _resolve_time_zone(setting: str) -> str | int:
    zone = find_class("org.apache.spark.sql.catalyst.util.DateTimeUtils").getZoneId(setting).normalized()
    name = find_class("java.util.Objects").toString(zone)  # A region's own methods are inaccessible to older py4j.
    return zone.getTotalSeconds() if name == "Z" or name[0] in "+-" else name


def collect_json(frame: Any, max_rows: int) -> list[Any]:
    """Returns the parsed values of the frame's only column, which holds JSON."""
    # A list of rows prints as [[a], [b]], which is then JSON too, so one call fetches it all.
    return [value for (value,) in json.loads(frame._jdf.limit(max_rows).collectAsList().toString())]


def create_dataframe(session: Any, batches: list[Any], storage_schema: Any, schema: Any) -> Any:
    """Makes a DataFrame of `schema` from Arrow record batches that have the layout of `storage_schema`."""
    global pushed_bytes
    pushed_bytes += sum(batch.nbytes for batch in batches)
    jvm, utilities = _Handles(session), find_class("org.apache.spark.sql.api.python.PythonSQLUtils")
    sent = session._sc._serialize_to_jvm(
        batches,
        ArrowStreamSerializer(),
        lambda path: utilities.readArrowStreamFromFile(path),
        lambda: find_class("org.apache.spark.sql.api.python.ArrowIteratorServer")(),
    )
    # These rows are views of the batches, so a query reads only the columns that it uses.
    rows = utilities.toDataFrame(sent, json.dumps(storage_schema), jvm.arrow_session).queryExecution().logical().rdd()
    return DataFrame(
        session._jsparkSession.internalCreateDataFrame(rows, jvm.parse_type(json.dumps(schema)), False), session
    )


def stream_batches(
    frame: Any,
    storage_schema: Any,
    expressions: list[str],
    max_rows: int,
    check_size: Callable[[int, int], None] | None,
) -> Generator[bytes, None, None]:
    """Yields serialized Arrow record batches in order, from at most `max_rows` rows of each partition.

    The rows are read as `storage_schema` and projected by `expressions`. `check_size` receives lower bounds for the
    frame's rows and bytes, so that it can raise before everything has been read.

    PySpark returns a partition as a task's result, which must fit spark.driver.maxResultSize and, several times, the
    driver's heap. Here one job writes the batches to the executors' disks, and the driver reads them as it runs.
    """
    jvm, java_session = _Handles(frame.sparkSession), frame.sparkSession._jsparkSession
    with contextlib.ExitStack() as cleanup:
        with _propagate_sql_conf(jvm, java_session):
            rows = jvm.local_limit(min(max_rows, 2**31 - 1), frame._jdf.queryExecution().executedPlan()).execute()
            stored = jvm.arrow_session.internalCreateDataFrame(rows, jvm.parse_type(json.dumps(storage_schema)), False)
            rdd = stored.selectExpr(jvm.split_lines("\n".join(expressions))).toArrowBatchRdd()
            cleanup.callback(rdd.unpersist, False)  # Before persist, since any call can be interrupted.
            java_rdd = rdd.persist(jvm.disk_only).toJavaRDD()
            job = java_rdd.countAsync()
            cleanup.callback(job.cancel, True)
        rdd_id, partition_count, class_tag = rdd.id(), rdd.getNumPartitions(), java_rdd.classTag()
        next_check = time.monotonic() + _SIZE_CHECK_SECONDS

        def poll_size() -> None:
            nonlocal next_check
            if check_size and time.monotonic() > next_check:
                complete = sum(info.diskSize() for info in jvm.context.getRDDStorageInfo() if info.id() == rdd_id)
                # Where the driver is its own executor, a block can be measured while it is written.
                written = max(complete, jvm.block_manager.diskBlockManager().getFile(block_id).length())
                # Only a partition's last batch can be short. A tenth of the bytes is allowed for framing.
                check_size((job.get() - partition_count) * BATCH_ROWS if job.isDone() else 0, written * 9 // 10)
                next_check = time.monotonic() + _SIZE_CHECK_SECONDS

        for partition in range(partition_count):
            block_id = jvm.block_id(rdd_id, partition)
            block = _wait_for_block(jvm, block_id, class_tag, job, poll_size)
            if block is None:  # Its executor was lost, so Spark computes it again.
                with _propagate_sql_conf(jvm, java_session):
                    server = jvm.python_rdd.runJob(jvm.context, java_rdd, [partition])
            elif block.hasNext():
                server = jvm.serve_iterator(block, "synapse-pull")
            else:
                continue
            yield from _read_batches(server, poll_size)
        job.get()


@functools.lru_cache(maxsize=1)
def can_write_local_files(session: Any) -> bool:
    """Whether all tasks run in the driver's JVM, and Spark's temporary files need no encryption."""
    return session._jsc.isLocal() and session._sc._conf.get("spark.io.encryption.enabled", "").lower() != "true"


class PartitionJob:
    def __init__(self, future: Any, partition_count: int) -> None:
        self._future = future
        self.partition_count = partition_count

    def wait(self) -> None:
        """Raises if the job has failed."""
        self._future.get()

    def check_done(self) -> bool:
        """Returns whether the job has succeeded, and raises if it has failed."""
        if is_done := self._future.isDone():
            self.wait()
        return is_done


@contextlib.contextmanager
def start_partition_writer(
    frame: Any, source: str, path_prefix: str, storage_schema: Any, max_rows: int, max_bytes: int
) -> Iterator[PartitionJob]:
    """Runs PartitionWriter, whose text is `source`, on each partition. The job is cancelled when the block exits."""
    jvm, java_session = _Handles(frame.sparkSession), frame.sparkSession._jsparkSession
    with _compile_lock:
        writer_class = _compile_class("synapsekernel.PartitionWriter", source)
    schema = jvm.parse_type(json.dumps(storage_schema))
    writer = writer_class(path_prefix, schema, min(max_rows, _MAX_LONG), min(max_bytes, _MAX_LONG))
    with contextlib.ExitStack() as cleanup:
        with _propagate_sql_conf(jvm, java_session):
            rows = frame._jdf.queryExecution().executedPlan().execute().toJavaRDD()
            future = rows.foreachPartitionAsync(writer)
            cleanup.callback(future.cancel, True)
        yield PartitionJob(future, rows.getNumPartitions())


@functools.cache
def _compile_class(name: str, source: str) -> Any:
    """Compiles `source` with Spark's Janino, for spark-submit's class loader, which a local executor shares."""
    context = SparkContext._active_spark_context
    loader = context._jsc.hadoopConfiguration().getClassLoader()
    compiler = find_class("org.codehaus.janino.SimpleCompiler")()
    compiler.setParentClassLoader(loader)
    compiler.cook(source)
    directory = Path(tempfile.mkdtemp(dir=context._temp_dir))
    bytecodes = dict(compiler.getBytecodes())
    for class_name, bytecode in bytecodes.items():
        path = directory / f"{class_name.replace('.', '/')}.class"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytecode)
    loader.addURL(find_class("java.net.URL")(f"{directory.as_uri()}/"))
    for class_name in bytecodes:  # A cell may stop Spark, which deletes the directory.
        loader.loadClass(class_name)
    return find_class(name)


@contextlib.contextmanager
def _propagate_sql_conf(jvm: Any, java_session: Any) -> Iterator[None]:
    """Passes the session's SQL conf to the tasks, as a DataFrame action does."""
    if jvm.sessions.getActiveSession().isEmpty():
        jvm.sessions.setActiveSession(java_session)
    properties = jvm.context.getLocalProperties()
    saved_properties = properties.clone()
    properties.putAll(java_session.sessionState().conf().settings())
    try:
        yield
    finally:
        jvm.context.setLocalProperties(saved_properties)


def _wait_for_block(jvm: Any, block_id: Any, class_tag: Any, job: Any, poll_size: Callable[[], None]) -> Any:
    """Returns an iterator over the block's batches, or None if the job is done and the block is lost."""
    start_time, job_done = time.monotonic(), False
    while True:
        poll_size()
        block = jvm.block_manager.get(block_id, class_tag)
        if block.isDefined():
            return block.get().data()
        if job_done:
            job.get()
            return None
        job_done = job.isDone()
        time.sleep(min(0.002 + (time.monotonic() - start_time) / 20, 0.1))


def _read_batches(server: Any, poll_size: Callable[[], None]) -> Iterator[bytes]:
    connect = getattr(util, "local_connect_and_auth", None) or java_gateway.local_connect_and_auth  # Spark 4, 3.5
    stream, connection = connect(server[0], server[1])
    connection.settimeout(None)
    with connection, stream:
        try:
            while len(header := stream.read(_LENGTH.size)) == _LENGTH.size:
                (size,) = _LENGTH.unpack(header)
                message = stream.read(max(size, 0))
                if len(message) != size:
                    break
                yield message
                poll_size()
        finally:
            # The JVM holds a lock on the block, and cannot delete it, until it has been read to its end.
            while stream.read(1 << 20):
                pass
    server[2].getResult()  # Raises if the stream ended because of an error.

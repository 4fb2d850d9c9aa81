"""A Spark driver that runs the helper's data modules for the tests, over its standard streams."""

import os
import struct
import sys
import traceback
from pathlib import Path

from pyspark.sql import SparkSession
from synapse_helper.codec import spark_table, values
from synapse_helper.spark import from_spark, partition_files, sqlbind, to_spark
from synapse_helper.spark.frame_outputs import build_frame_bundle

LENGTH = struct.Struct("<Q")
WRITER_SOURCE_PATH = Path(__file__).parents[2] / "internal" / "transport" / "pipe" / "PartitionWriter.java"


def main():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    partition_files.writer_source = WRITER_SOURCE_PATH.read_text()
    builder = SparkSession.builder
    for setting in sys.argv[1:]:
        builder.config(*setting.split("=", 1))
    namespace = {
        "spark": builder.getOrCreate(),
        "sqlbind": sqlbind,
        "build_frame_bundle": build_frame_bundle,
        "to_spark": to_spark,
    }
    namespace.update(from_spark=from_spark, spark_table=spark_table, values=values)
    while header := sys.stdin.buffer.read(LENGTH.size):
        try:
            request = sys.stdin.buffer.read(*LENGTH.unpack(header))
            code, variables, max_rows, max_bytes, directory = values.decode_value(request)
            namespace.update(variables)
            *statements, expression = code.split("\n")
            exec("\n".join(statements), namespace)
            value = eval(expression, namespace)
            reply = b"+" + b"".join(from_spark.encode_value(value, max_rows, max_bytes, directory and Path(directory)))
        except Exception:
            reply = b"-" + traceback.format_exc().encode()
        replies.write(LENGTH.pack(len(reply)) + reply)
        replies.flush()


main()

"""A frame on its way to Spark. The sender converts it, so the driver builds no Python object for a value."""

from __future__ import annotations

import json
import uuid
from pathlib import Path
from typing import Any, Callable, NamedTuple

from . import spark_types
from .stream_format import Reader, TransferError, Writer, require_modules
from .values import is_instance

SIGNATURE = b"SYNT"


class SparkTable(NamedTuple):
    """`arrays` holds an Arrow array for each field of the Spark `schema`, in Spark's storage layout."""

    schema: Any
    row_count: int
    arrays: list[Any]


def convert_frame(value: Any, allow_text: bool = False, check_size: Callable[[int], None] | None = None) -> SparkTable:
    """With `allow_text`, a column that has no exact Spark type is converted to its displayed text.

    `check_size` receives the total bytes after each column, so that it can raise before the others are converted.
    """
    if not is_instance(value, "pandas", "DataFrame", "Series"):
        raise TransferError(f"--to-spark takes a pandas DataFrame, and this value's type is {type(value).__name__}.")
    require_modules("pyarrow")
    from . import pandas_to_spark

    names, data_types, arrays, total_bytes = [], [], [], 0
    for name, data_type, array in pandas_to_spark.convert_columns(value, allow_text):
        total_bytes += array.nbytes
        if check_size:
            check_size(total_bytes)
        names.append(name)
        data_types.append(data_type)
        arrays.append(array)
    return SparkTable(spark_types.make_container_type("struct", data_types, names), len(value), arrays)


def encode_frame(value: Any, max_bytes: int, directory: Path | None) -> bytes:
    """If the receiver can read `directory`, the rows are written there, uncompressed."""
    writer = Writer(max_bytes, lambda *_: None)
    table = convert_frame(value, check_size=writer.check_size)
    import pyarrow as pa

    from . import columns

    source: str | list[int]
    if directory:
        rows = pa.table({str(index): array for index, array in enumerate(table.arrays)})
        source = str(directory / uuid.uuid4().hex)
        with open(source, "wb") as file, pa.ipc.new_stream(file, rows.schema) as stream:
            stream.write_table(rows)
    else:
        source = [columns.add_array(array, writer) for array in table.arrays]
    return b"".join([SIGNATURE, *writer.write_chunks([table.schema, table.row_count, source])])


def decode_table(data: bytes) -> SparkTable:
    """Only the driver may call this, since `data` can name any file."""
    require_modules("numpy", "pyarrow")
    import pyarrow as pa

    from . import columns

    reader = Reader(memoryview(data)[len(SIGNATURE) :], None)
    schema, row_count, source = json.loads(reader.tree_json)
    if isinstance(source, str):
        with pa.memory_map(source) as file:
            return SparkTable(schema, row_count, pa.ipc.open_stream(file).read_all().columns)
    fields = zip(source, spark_types.get_arrow_type(schema))
    return SparkTable(schema, row_count, [columns.read_array(reader, column, field.type) for column, field in fields])

"""Encodes any value on the driver, including Spark and pandas-on-Spark frames."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyspark.sql import functions as F

from ..codec import builtin_codec, spark_types, values
from ..codec.stream_format import TransferError, Writer, require_modules
from ..codec.values import is_instance
from ..jvm import dataframes
from . import lake_formation, partition_files

_SEGMENT_BYTES = 2 << 20
_COLUMN_SEGMENT_BYTES = 32 << 10
# A row counts as one more row of its batch for each multiple of this size.
_ROW_BYTES = 8192
_FIXED_SIZE_SQL = "8L"


def encode_value(value: Any, max_rows: int | None, max_bytes: int, directory: Path | None = None) -> Iterator[bytes]:
    """Yields chunks for `values.decode_value`. A frame is truncated to `max_rows`, unless that is None.

    If the receiver can read `directory`, the chunks may refer to files there for the rows of a Spark frame.
    """
    if max_rows is not None and is_instance(value, "pandas", "DataFrame", "Series"):
        value = value.head(max_rows)
    with contextlib.ExitStack() as streams:
        pack_spark = functools.partial(_pack_frame, max_rows=max_rows, streams=streams, directory=directory)
        yield from values.encode_value(value, max_bytes, pack_spark)


def _pack_frame(
    value: Any, writer: Writer, max_rows: int | None, streams: contextlib.ExitStack, directory: Path | None
) -> Any:
    layout = None
    if is_instance(value, "pyspark.pandas", "DataFrame", "Series", "Index"):
        value, layout = _flatten_pandas_on_spark(value)
    elif not is_instance(value, "pyspark.sql", "DataFrame"):
        if is_instance(value, "pandas", "DataFrame", "Series"):
            writer.size_hint = "Take the first rows with `%synapse pull --limit N`, select fewer columns"
        return None
    if value.isStreaming:
        raise TransferError("A streaming DataFrame is unbounded. Write it to a table or a memory sink, and pull that.")
    require_modules("numpy", "pyarrow")
    writer.size_hint = "Take the first rows with `%synapse pull --limit N`, filter or aggregate it in Spark"
    schema = dataframes.get_schema(value)
    if not spark_types.has_arrow_layout(schema):
        value = _cast_unsupported_types(value, schema)
        schema = dataframes.get_schema(value)
    # The arguments of spark_codec.build_frame. They are written after the rows, so the row count can be filled in.
    fields: list[Any] = [
        0,
        json.dumps(schema),
        dataframes.get_time_zone(value.sparkSession),
        0,
        builtin_codec.pack_value(layout, writer),
    ]

    min_row_bytes = max(_count_min_bits(spark_types.get_arrow_type(schema)) // 8, 1)
    # One row more than can fit proves that the frame exceeds the limit.
    row_limit = writer.max_bytes // min_row_bytes + 1
    limits = row_limit if max_rows is None else min(row_limit, max_rows), min_row_bytes, max_rows is None
    if directory and partition_files.is_supported(value.sparkSession):
        files = partition_files.write_files(value, spark_types.get_storage_type(schema), directory, writer, *limits)
        fields[0], fields[3] = files, sum(row_count for _, row_count in files)
        return {"spark": fields}

    def pack_segments() -> Iterator[list[bytes]]:
        from ..codec import columns

        for table in _read_tables(value, schema, writer, streams, *limits):
            fields[3] += table.num_rows
            if table.num_rows:
                yield [columns.pack_segment(table[i].combine_chunks()) for i in range(len(schema["fields"]))]

    fields[0] = writer.add_columns(len(schema["fields"]), pack_segments())
    return {"spark": fields}


def _read_tables(
    frame: Any,
    schema: Any,
    writer: Writer,
    streams: contextlib.ExitStack,
    remaining_rows: int,
    min_row_bytes: int,
    requires_all_rows: bool,
) -> Iterator[Any]:
    """Yields the frame's rows as Arrow tables that are large enough to compress well."""
    import pyarrow as pa

    arrow_type, storage_schema = spark_types.get_arrow_type(schema), spark_types.get_storage_type(schema)
    if not remaining_rows:
        return

    if lake_formation.is_enabled(frame.sparkSession):
        for batch in lake_formation.collect_batches(frame, arrow_type, remaining_rows):
            writer.add_size(max(batch.nbytes, batch.num_rows * min_row_bytes))
            yield pa.Table.from_batches([batch])
        return

    def check_size(row_count: int, size: int) -> None:
        writer.check_size(max(row_count * min_row_bytes, size))

    expressions = _build_padding_sql(storage_schema)
    stream = dataframes.stream_batches(
        frame, storage_schema, expressions, remaining_rows, check_size if requires_all_rows else None
    )
    streams.callback(stream.close)
    padded_schema = pa.schema([*arrow_type, ("is_data", pa.bool_())])
    batches, batches_size = [], 0
    for message in stream:
        batch = pa.ipc.read_record_batch(pa.py_buffer(message), padded_schema)
        if batch["is_data"].null_count:
            batch = batch.filter(batch["is_data"])
        row_count = min(batch.num_rows, remaining_rows)
        writer.add_size(max(len(message) * row_count // max(batch.num_rows, 1), row_count * min_row_bytes))
        batches.append(batch if row_count == batch.num_rows else batch.slice(0, row_count))
        batches_size += len(message)
        remaining_rows -= row_count
        if not remaining_rows:
            break
        if batches_size >= max(_SEGMENT_BYTES, _COLUMN_SEGMENT_BYTES * batch.num_columns):
            yield pa.Table.from_batches(batches)
            batches, batches_size = [], 0
    if batches:
        yield pa.Table.from_batches(batches)
    stream.close()


def _count_min_bits(arrow_type: Any) -> int:
    import pyarrow as pa

    if pa.types.is_struct(arrow_type):
        return sum(_count_min_bits(field.type) for field in arrow_type)
    if pa.types.is_null(arrow_type):
        return 0
    return 32 if pa.types.is_list(arrow_type) or pa.types.is_binary(arrow_type) else arrow_type.bit_width


def _build_padding_sql(storage_schema: Any) -> list[str]:
    """Returns expressions that follow each long row with empty rows, and add a column that is null for those.

    Spark limits a batch by its row count alone, and a thousand rows of a megabyte would exhaust the heap.
    """
    size = _build_size_sql("", storage_schema)
    if size == _FIXED_SIZE_SQL:
        return ["*", "true"]
    padding = f"array_repeat(null, int(least({size} div {_ROW_BYTES}, {dataframes.BATCH_ROWS})))"
    return [f"inline(concat(array(struct(*, true)), {padding}))"]


def _build_size_sql(value: str, data_type: Any) -> str:
    """Returns SQL for the approximate size in bytes of the expression `value`, or of the row if that is empty."""
    name, children = spark_types.get_name(data_type), spark_types.get_children(data_type)
    if name == "struct":
        fields = {f"{value}.c{i}".lstrip("."): child for i, child in enumerate(children)}
        sizes = [_build_size_sql(field, child) for field, child in fields.items() if child != "string"]
        # One expression covers all the strings, since Spark is slow to plan hundreds.
        if strings := [field for field, child in fields.items() if child == "string"]:
            sizes.append(f"bigint(octet_length(concat_ws('', {', '.join(strings)})))")
        return _build_sum_sql([size for size in sizes if size != _FIXED_SIZE_SQL])
    if name == "map":
        arrays = (f"map_keys({value})", f"map_values({value})")
        return _build_sum_sql(list(map(_build_array_size_sql, arrays, children)))
    if name == "array":
        return _build_array_size_sql(value, children[0])
    return f"coalesce(octet_length({value}), 0L)" if name in ("string", "binary") else _FIXED_SIZE_SQL


def _build_array_size_sql(array: str, item_type: Any) -> str:
    size = _build_size_sql("item", item_type)
    if size == _FIXED_SIZE_SQL:
        return f"greatest(size({array}), 0) * {_FIXED_SIZE_SQL}"
    return f"coalesce(aggregate({array}, 0L, (total, item) -> total + 4 + {size}), 0L)"


def _build_sum_sql(terms: list[str]) -> str:
    """The sum is a balanced tree, since a long chain overflows the stack of Spark's parser."""
    if len(terms) < 2:
        return terms[0] if terms else _FIXED_SIZE_SQL
    return f"({_build_sum_sql(terms[::2])} + {_build_sum_sql(terms[1::2])})"


def _cast_unsupported_types(frame: Any, schema: Any) -> Any:
    """Converts the values that have no Arrow or Python form to their exact text."""

    def convert(column: Any, data_type: Any) -> Any:
        name, children = spark_types.get_name(data_type), spark_types.get_children(data_type)
        if spark_types.has_arrow_layout(data_type):
            return column
        if name == "array":
            return F.transform(column, lambda item: convert(item, children[0]))
        if name == "map":
            column = F.transform_keys(column, lambda key, _: convert(key, children[0]))
            return F.transform_values(column, lambda _, item: convert(item, children[1]))
        if name == "struct":
            names = [field["name"] for field in data_type["fields"]]
            fields = [convert(column[field], child).alias(field) for field, child in zip(names, children)]
            return F.when(column.isNotNull(), F.struct(*fields))
        if name.startswith(("geometry", "geography")):
            fields = [F.st_srid(column).alias("srid"), F.st_asbinary(column).alias("wkb")]
            return F.when(column.isNotNull(), F.struct(*fields))
        return F.to_json(column) if name == "variant" else column.cast("string")

    fields = {f"c{i}": field for i, field in enumerate(schema["fields"])}
    converted = [convert(F.col(name), field["type"]).alias(field["name"]) for name, field in fields.items()]
    return frame.toDF(*fields).select(converted)


def _flatten_pandas_on_spark(value: Any) -> tuple[Any, list[Any]]:
    """Returns a Spark frame of the index and then the columns, and the layout that restores the original object."""
    import pandas as pd
    import pyspark.pandas as ps

    if isinstance(value, ps.Index):
        shape, frame, labels = "index", value.to_frame()[[]], None
    elif isinstance(value, ps.Series):
        shape, frame, labels = "series", value.to_frame(), pd.Index([value.name], dtype=object, tupleize_cols=False)
    else:
        shape, frame, labels = "frame", value, value.columns
    internal = frame._internal
    samples = [
        pd.array([], field.dtype) if pd.api.types.is_extension_array_dtype(field.dtype) and not has_zone else None
        for field in internal.index_fields + internal.data_fields
        for has_zone in [isinstance(field.dtype, pd.DatetimeTZDtype)]
    ]
    selected = internal.spark_frame.select(internal.index_spark_columns + internal.data_spark_columns)
    return selected, [shape, list(frame.index.names), labels, samples]

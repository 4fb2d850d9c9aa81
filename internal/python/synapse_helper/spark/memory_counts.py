"""Counts a frame's values in the driver's memory, where its tasks can pass them there in files.

That takes one scan and no shuffle, whereas the queries of `value_counts` take up to three of each.
"""

from __future__ import annotations

import importlib.util
import shutil
from collections.abc import Iterator
from typing import Any

from ..codec import spark_types
from ..codec.stream_format import SizeLimitError, Writer
from ..jvm import application, dataframes
from . import partition_files
from .lanes import Lane, count_positions
from .value_counts import BLANK, BLANK_CHARACTERS, EMPTY, NULL, OTHER, TOP_VALUE_COUNT, ValueGroup

MAX_BYTES = 512 << 20
# A key and a bin index take 9 bytes. Texts of 12 bytes on average, with their offsets, reach MAX_BYTES at this count.
MAX_VALUE_COUNT = MAX_BYTES // 16
_BLANK_BYTES_PATTERN = "^(?:{})+$".format(
    "|".join("".join(f"\\x{byte:02x}" for byte in character.encode()) for character in BLANK_CHARACTERS)
)


def is_supported(session: Any, value_count: int) -> bool:
    return (
        value_count <= MAX_VALUE_COUNT
        and partition_files.is_supported(session)
        and all(map(importlib.util.find_spec, ("numpy", "pyarrow")))
    )


def count_values(zipped: Any, sql_by_lane: list[tuple[Lane, list[str]]]) -> list[ValueGroup] | None:
    """Returns None if the values take more than MAX_BYTES.

    `zipped` is from `lanes.zip_lanes`. Each of its lanes has SQL for a key and a bin index, or for a text.
    """
    try:
        arrays = _read_columns(zipped.selectExpr(*(sql for _, expressions in sql_by_lane for sql in expressions)))
    except SizeLimitError:
        return None
    position_count, groups = count_positions([lane for lane, _ in sql_by_lane]), list[ValueGroup]()
    for lane, expressions in sql_by_lane:
        lane_arrays = [next(arrays).combine_chunks() for _ in expressions]
        for position, index in enumerate(lane.column_indexes):
            values = [array[position::position_count] for array in lane_arrays]
            groups += _count_texts(index, *values) if len(values) == 1 else _count_keys(index, *values)
    return groups


def _read_columns(frame: Any) -> Iterator[Any]:
    from ..codec.partition_files import read_columns

    schema, directory = dataframes.get_schema(frame), application.create_temporary_directory(frame.sparkSession)
    try:
        storage_schema, writer = spark_types.get_storage_type(schema), Writer(MAX_BYTES, lambda *_: None)
        files = partition_files.write_files(frame, storage_schema, directory, writer, MAX_BYTES + 1, 1, True)
        return read_columns(files, lambda name: (directory / name).open("rb"), spark_types.get_arrow_type(schema))
    finally:
        shutil.rmtree(directory, ignore_errors=True)  # A cancelled task may still be writing.


def _count_keys(column_index: int, keys: Any, bin_indexes: Any) -> Iterator[ValueGroup]:
    import numpy as np

    ordered = np.sort(keys.drop_null().to_numpy())
    distinct_count = min(len(ordered), 1) + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    yield ValueGroup(column_index, OTHER, 0, distinct_count)
    for bin_index, row_count in enumerate(np.bincount(bin_indexes.drop_null().to_numpy()).tolist()):
        yield ValueGroup(column_index, bin_index, row_count, 0)


def _count_texts(column_index: int, texts: Any) -> Iterator[ValueGroup]:
    """`texts` is binary, since Spark lets a string hold bytes that are not UTF-8."""
    import pyarrow as pa
    import pyarrow.compute as pc

    yield ValueGroup(column_index, NULL, texts.null_count, 0)
    values, counts = texts.drop_null().value_counts().flatten()
    if not len(values):
        return
    low, high = (value.as_py().decode(errors="replace") for value in pc.min_max(values).values())
    yield ValueGroup(column_index, OTHER, 0, len(values), low, high)
    masks = {EMPTY: pc.match_like(values, ""), BLANK: pc.match_substring_regex(values, _BLANK_BYTES_PATTERN)}
    for bin_index, mask in masks.items():
        yield ValueGroup(column_index, bin_index, pc.sum(counts.filter(mask), min_count=0).as_py(), 0)
    others = pa.RecordBatch.from_arrays([values, counts], ["value", "count"]).filter(pc.invert(pc.or_(*masks.values())))
    if others.num_rows:
        order = [("count", "descending"), ("value", "ascending")]
        for row in others.take(pc.select_k_unstable(others, TOP_VALUE_COUNT, order)).to_pylist():
            text = row["value"].decode(errors="replace")
            yield ValueGroup(column_index, OTHER, 0, 0, text, text, row["count"])

"""Reads the files in which Spark's tasks on this machine write a pulled frame, one for each partition.

PartitionWriter.java writes a file as batches and then its row count. A batch is a struct array. An array is its length,
the sizes of its validity, value and data buffers, those buffers in Arrow's layout, and then its children.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from .stream_format import OpenFile

_ARRAY_HEADER = struct.Struct(">4i")
_ROW_COUNT = struct.Struct(">q")


def read_row_count(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(-_ROW_COUNT.size, os.SEEK_END)
        return _ROW_COUNT.unpack(file.read())[0]


def read_columns(files: list[tuple[str, int]], open_file: OpenFile, struct_type: Any) -> Iterator[Any]:
    """Reads `files`, which are names with row counts. The iterator yields chunked arrays, and retains none."""
    batches = [
        batch.flatten() for name, row_count in files for batch in _read_batches(open_file(name), struct_type, row_count)
    ]
    return (pa.chunked_array([batch.pop(0) for batch in batches], field.type) for field in struct_type)


def _read_batches(file: IO[bytes], struct_type: Any, row_count: int) -> Iterator[Any]:
    """Yields struct arrays with the first `row_count` rows, and closes `file`."""
    with file:
        while row_count:
            batch = _read_array(file, struct_type).slice(0, row_count)
            row_count -= len(batch)
            yield batch


def _read_array(file: IO[bytes], arrow_type: Any) -> Any:
    # A memory map would save a copy, but a column that retained it would keep the file's content on the disk.
    length, *sizes = _ARRAY_HEADER.unpack(file.read(_ARRAY_HEADER.size))
    validity, values, data = (pa.py_buffer(file.read(size)) for size in sizes)
    if pa.types.is_null(arrow_type):
        return pa.nulls(length)
    children = [_read_array(file, arrow_type.field(index).type) for index in range(arrow_type.num_fields)]
    buffers = [validity if validity.size else None, values, data][: arrow_type.num_buffers]
    return pa.Array.from_buffers(arrow_type, length, buffers, children=children)

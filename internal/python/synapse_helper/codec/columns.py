"""Compresses a segment of an Arrow column.

A transfer's duration depends on its size, and zstd alone compresses numbers poorly. So flat columns are first reduced
to small integers (deltas, dictionary codes, string lengths), which are compressed one byte plane at a time. Nested
columns are sent as Arrow record batches.

The receiver supplies the type and never parses an Arrow schema: a schema can name an extension
type, and some releases of pyarrow unpickle those.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .stream_format import Reader, Writer

_LENGTH = struct.Struct("<I")
_SEGMENT_ROWS = 1 << 17
_SAMPLE_ROWS = 4096
_OFFSET_DTYPES = {pa.string(): "i4", pa.binary(): "i4", pa.large_string(): "i8", pa.large_binary(): "i8"}


def add_array(array: Any, writer: Writer) -> int:
    """Adds an array to the stream, and returns its column number."""
    writer.add_size(array.nbytes)
    chunks = getattr(array, "chunks", [array])
    slices = (chunk.slice(start, _SEGMENT_ROWS) for chunk in chunks for start in range(0, len(chunk), _SEGMENT_ROWS))
    return writer.add_columns(1, ([pack_segment(rows)] for rows in slices))


def read_array(reader: Reader, column: int, arrow_type: Any) -> Any:
    return pa.chunked_array(
        [unpack_segment(segment, arrow_type) for segment in reader.pop_segments(column)], arrow_type
    )


def pack_segment(array: Any) -> bytes:
    parts: list[Any] = []
    encoding = _pack_array(array, parts)
    compressed = [pa.compress(part, "zstd", asbytes=True) for part in parts]
    sizes = [(memoryview(part).nbytes, len(data)) for part, data in zip(parts, compressed)]
    header = json.dumps([encoding, sizes], separators=(",", ":")).encode()
    return b"".join([_LENGTH.pack(len(header)), header, *compressed])


def unpack_segment(segment: memoryview, arrow_type: Any) -> Any:
    start = _LENGTH.size + _LENGTH.unpack_from(segment)[0]
    encoding, sizes = json.loads(bytes(segment[_LENGTH.size : start]))
    parts = []
    for size, compressed_size in sizes:
        parts.append(pa.decompress(segment[start : start + compressed_size], size, "zstd"))
        start += compressed_size
    return _unpack_array(encoding, arrow_type, iter(parts))


def _view_numbers(array: Any, dtype: Any) -> Any:
    """Returns a view of a fixed-width array's values. Those of nulls are undefined."""
    return np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset : array.offset + len(array)]


def _wrap_numbers(values: Any, arrow_type: Any) -> Any:
    return pa.Array.from_buffers(arrow_type, len(values), [None, pa.py_buffer(values)])


def _is_number(arrow_type: Any) -> bool:
    return bool(
        pa.types.is_primitive(arrow_type) and arrow_type not in (pa.null(), pa.bool_()) and arrow_type.bit_width <= 64
    )


def _pack_array(array: Any, parts: list[Any]) -> list[Any]:
    arrow_type = array.type
    if not (_is_number(arrow_type) or arrow_type in _OFFSET_DTYPES) or array.null_count == len(array):
        parts.append(pa.RecordBatch.from_arrays([array], ["column"]).serialize())
        return ["batch"]
    if array.null_count:
        valid = array.is_valid()
        parts.append(np.packbits(valid.to_numpy(zero_copy_only=False)))
        return ["nulls", len(array), _pack_array(array.filter(valid), parts)]
    if arrow_type in _OFFSET_DTYPES:
        return _pack_dictionary(array, parts) or _pack_strings(array, parts)
    values = _view_numbers(array, f"i{arrow_type.bit_width // 8}").astype("i8", copy=False)
    if arrow_type == pa.float64():
        for scale in (1, 100, 10_000, 1_000_000):
            integers = None if _scale_to_integers(values[-64:], scale) is None else _scale_to_integers(values, scale)
            if integers is not None:
                return ["scaled", scale, _pack_integers(integers, parts)]
    # Dictionary codes are no smaller than values with a 16-bit range.
    if int(values.max()) - int(values.min()) >> 16:
        encoding = _pack_dictionary(_wrap_numbers(values, pa.int64()), parts)
        if encoding:
            return ["bits", encoding]
    return ["integers", _pack_integers(values, parts)]


def _scale_to_integers(bits: Any, scale: int) -> Any:
    """Returns the doubles with these bits as integer multiples of 1/scale, or None if that would change any."""
    with np.errstate(all="ignore"):
        integers = np.rint(bits.view("f8") * scale).astype("i8")
    return integers if ((integers / scale).view("i8") == bits).all() else None


def _pack_dictionary(array: Any, parts: list[Any]) -> list[Any] | None:
    sample = array.slice(0, _SAMPLE_ROWS)
    if len(sample.unique()) * 4 >= len(sample) * 3:
        return None
    encoded = array.dictionary_encode()
    return ["dictionary", _pack_array(encoded.dictionary, parts), _pack_array(encoded.indices, parts)]


def _pack_strings(array: Any, parts: list[Any]) -> list[Any]:
    _, offset_buffer, data = array.buffers()
    offsets = np.frombuffer(offset_buffer, _OFFSET_DTYPES[array.type])[array.offset : array.offset + len(array) + 1]
    parts.append(memoryview(data or b"")[offsets[0] : offsets[-1]])
    return ["text", _pack_integers(np.diff(offsets).astype("i8"), parts)]


def _estimate_spread(values: Any) -> int:
    sample = np.sort(values[:: len(values) // 128 | 1])
    return int(sample[len(sample) * 3 // 4]) - int(sample[len(sample) // 4])


def _pack_integers(values: Any, parts: list[Any]) -> list[Any]:
    """Takes int64 values. The arithmetic overflows identically in both directions, so every value is exact."""
    first = None
    deltas = np.diff(values)
    if len(deltas) and _estimate_spread(deltas) * 2 < _estimate_spread(values):
        first, values = int(values[0]), deltas
    minimum = values.min()
    residuals = (values - minimum).view("u8")
    # For example, timestamps are often multiples of a second.
    divisor = np.gcd.reduce(residuals[-64:])
    if divisor > 1 and not (residuals % divisor).any():
        residuals //= divisor
    else:
        divisor = 1
    width = (int(residuals.max()).bit_length() + 7) // 8
    parts.extend(np.ascontiguousarray(residuals.view("u1")[plane::8]) for plane in range(width))
    return [len(values), first, int(minimum), int(divisor), width]


def _unpack_integers(encoding: list[Any], parts: Iterator[Any]) -> Any:
    count, first, minimum, divisor, width = encoding
    residuals = np.zeros(count, "u8")
    for plane in range(width):
        residuals.view("u1")[plane::8] = np.frombuffer(next(parts), "u1")
    residuals *= np.uint64(divisor)
    values = residuals.view("i8")
    values += np.int64(minimum)
    return values if first is None else np.concatenate([np.array([first], "i8"), values]).cumsum()


def _unpack_array(encoding: list[Any], arrow_type: Any, parts: Iterator[Any]) -> Any:
    method, *fields = encoding
    if method == "batch":
        array = pa.ipc.read_record_batch(next(parts), pa.schema([("column", arrow_type)])).column(0)
        array.validate(full=True)
        return array
    if method == "nulls":
        valid = np.unpackbits(np.frombuffer(next(parts), "u1"))[: fields[0]].astype(bool)
        return _unpack_array(fields[1], arrow_type, parts).take(pa.array(valid.cumsum() - 1, mask=~valid))
    if method == "dictionary":
        return _unpack_array(fields[0], arrow_type, parts).take(_unpack_array(fields[1], pa.int32(), parts))
    if method == "text":
        data = next(parts)
        offsets = np.concatenate([[0], _unpack_integers(fields[0], parts).cumsum()]).astype(_OFFSET_DTYPES[arrow_type])
        array = pa.Array.from_buffers(arrow_type, len(offsets) - 1, [None, pa.py_buffer(offsets), data])
        array.validate(full=True)
        return array
    if not _is_number(arrow_type):
        raise ValueError(f"numbers in a column of {arrow_type}")
    if method == "scaled":
        values = (_unpack_integers(fields[1], parts) / fields[0]).view("i8")
    elif method == "bits":
        values = _unpack_array(fields[0], pa.int64(), parts).to_numpy()
    else:
        values = _unpack_integers(fields[0], parts)
    return _wrap_numbers(values.astype(f"i{arrow_type.bit_width // 8}", copy=False), arrow_type)

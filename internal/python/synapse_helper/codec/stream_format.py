"""The framing of a serialized value, and its size limit.

A stream is a signature and then records. Each record is a segment of a numbered column, except the last, which is the
value itself as a JSON tree that refers to the columns. So a truncated stream never decodes.
"""

from __future__ import annotations

import importlib
import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any, Callable

_SIGNATURE = b"SYNV"
_VERSION = 1
_RECORD_HEADER = struct.Struct("<iQ")
_TREE_COLUMN = -1
_CHUNK_BYTES = 1 << 20

# Opens a partition file by its name.
OpenFile = Callable[[str], IO[bytes]]


class TransferError(Exception):
    """A value cannot be transferred. The message gives the cause and the fix."""


class SizeLimitError(TransferError):
    pass


def require_modules(*modules: str) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise TransferError(
                f"This value needs {module}, which cannot be imported ({error}). "
                "Install pandas and pyarrow both in the local Python and on the pool."
            ) from None


def _format_size(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} GiB"


class Writer:
    """Collects the columns of one value. They are computed only as the stream is read."""

    def __init__(self, max_bytes: int, pack_frame: Callable[[Any, Writer], Any]) -> None:
        """`pack_frame` returns the tree of a pandas or Spark object, and None for any other value."""
        self.max_bytes = max_bytes
        self.pack_frame = pack_frame
        self.size_hint = "Send less of it"
        self._size = 0
        self._column_count = 0
        self._sources: list[tuple[int, Iterable[list[bytes]]]] = []

    def check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise SizeLimitError(
                f"The value is larger than the transfer limit of {_format_size(self.max_bytes)}. "
                f"{self.size_hint}, or raise the limit with --max-size."
            )

    def add_size(self, size: int) -> None:
        self._size += size
        self.check_size(self._size)

    def add_columns(self, count: int, source: Iterable[list[bytes]]) -> int:
        """`source` yields lists with one segment of each column. Returns the number of the first column."""
        self._sources.append((self._column_count, source))
        self._column_count += count
        return self._column_count - count

    def write_chunks(self, tree: Any) -> Iterator[bytes]:
        buffer = bytearray(_SIGNATURE + bytes([_VERSION]))
        for first_column, source in self._sources:
            for segments in source:
                for column, segment in enumerate(segments, first_column):
                    buffer += _RECORD_HEADER.pack(column, len(segment)) + segment
                if len(buffer) >= _CHUNK_BYTES // 16:
                    yield from _split_chunks(buffer)
                    buffer = bytearray()
        tree_json = json.dumps(tree, ensure_ascii=False, separators=(",", ":"))
        compressed = zlib.compress(tree_json.encode("utf-8", "surrogatepass"), 1)
        yield from _split_chunks(buffer + _RECORD_HEADER.pack(_TREE_COLUMN, len(compressed)) + compressed)


def _split_chunks(data: bytearray) -> Iterator[bytes]:
    return (bytes(data[start : start + _CHUNK_BYTES]) for start in range(0, len(data), _CHUNK_BYTES))


class Reader:
    """Splits a stream into `tree_json` and the segments of its columns."""

    def __init__(self, data: bytes | memoryview, open_file: OpenFile | None) -> None:
        self.open_file = open_file
        view = memoryview(data)
        if view[: len(_SIGNATURE)] != _SIGNATURE:
            raise ValueError("the stream has no signature")
        if view[len(_SIGNATURE)] != _VERSION:
            raise TransferError(
                "The value was written by another version of Synapse Kernel. Start a new session with this version."
            )
        self._segments: dict[int, list[memoryview]] = {}
        position = len(_SIGNATURE) + 1
        while position < len(view):
            column, size = _RECORD_HEADER.unpack_from(view, position)
            position += _RECORD_HEADER.size + size
            self._segments.setdefault(column, []).append(view[position - size : position])
        if position != len(view) or _TREE_COLUMN not in self._segments:
            raise ValueError("the stream is truncated")
        self.tree_json = zlib.decompress(self._segments[_TREE_COLUMN][0]).decode("utf-8", "surrogatepass")

    def pop_segments(self, column: int) -> list[memoryview]:
        return self._segments.pop(column, [])

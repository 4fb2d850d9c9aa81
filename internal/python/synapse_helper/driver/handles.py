"""Retains the most recently used of the displayed frames, so that their tables can query all rows."""

from __future__ import annotations

import importlib.util
import io
import json
import threading
import uuid
import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..codec import values
from ..jvm import application, dataframes
from ..spark import frames
from ..spark.tables import FetchedRows
from .event_log import EventLog

MAX_HANDLES = 256
# The limit on the Python memory that handles retain, apart from the newest one.
MAX_RETAINED_BYTES = 512 << 20
# A pandas frame of up to this size is copied, so that later assignments to its cells do not change its table.
_MAX_COPIED_BYTES = 32 << 20
# A pulled result of up to this compressed size is retained, since its query may return other rows the next time.
_MAX_PULLED_BYTES = 8 << 20
# The same limit for its partition files, which are not compressed.
_MAX_PULLED_FILE_BYTES = 32 << 20
_MAX_LIMIT = 2**31 - 1
# The assumed size of a Python object in a pandas column.
_OBJECT_BYTES = 64

# The SQL text of each frame that a SQL cell has produced.
statements: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


class ExpiredHandleError(Exception):
    """The kernel recognizes this class by its name."""


class Handle:
    def __init__(
        self,
        value: Any,
        has_index: bool,
        fetched: FetchedRows,
        encoded: bytes = b"",
        files: dict[str, bytes] | None = None,
    ) -> None:
        """`encoded`, unless it is empty, has the rows of `value` as they were pulled, and is queried instead.

        `files` has the content of each partition file that it refers to.
        """
        self._files = files or {}
        self.library = frames.get_library(value)
        self.has_index = has_index
        self.is_series = self.library != "spark" and value.ndim == 1
        self.get_source = weakref.ref(value)
        self.statement = statements.get(value, "") if self.library == "spark" else ""
        self.is_renamed = self.has_non_float_nulls = False
        # As JSON, the rows take a fraction of the memory.
        self.fetched_json = json.dumps(fetched)
        self.size = len(self.fetched_json) + len(encoded) + sum(map(len, self._files.values()))
        self.pushed_bytes = dataframes.pushed_bytes
        if self.library == "pandas":
            frame = value.to_frame() if value.ndim == 1 else value
            self.size = len(frame) * sum(_OBJECT_BYTES if dtype.kind == "O" else 8 for dtype in frame.dtypes)
        self._value = value if self.library == "spark" else value.copy(deep=self.size <= _MAX_COPIED_BYTES)
        self._encoded = encoded
        self._frame: Any = None
        self._lock = threading.Lock()

    def get_frame(self) -> Any:
        """Returns a Spark DataFrame with unique column names. The first call converts the value."""
        with self._lock:
            if self._frame is None:
                value = self._value
                if self._encoded:
                    value = values.decode_value(self._encoded, lambda name: io.BytesIO(self._files[name]))
                frame = frames.convert_to_spark(value, self.has_index)
                if frames.get_library(value) == "pandas":
                    self.pushed_bytes = dataframes.pushed_bytes
                    self.has_non_float_nulls = frames.has_non_float_nulls(value, self.has_index)
                names = frames.list_column_names(frame)
                unique_names = frames.make_names_unique(names)
                self.is_renamed = unique_names != names
                self._frame = frame.toDF(*unique_names) if self.is_renamed else frame
            return self._frame


_handles: OrderedDict[str, Handle] = OrderedDict()
_lock = threading.Lock()


def register_frame(value: Any, has_index: bool = False, fetched: FetchedRows | None = None) -> str:
    """Returns a new handle's ID. `fetched` has the first rows, if the table shows Spark's text of them."""
    return _add_handle(Handle(value, has_index, fetched or []))


def register_pulled_result(
    frame: Any, max_rows: int, chunks: Iterable[bytes], directory: Path | None, log: EventLog
) -> Iterator[bytes]:
    """Yields `chunks`, and then sends the handle for the table that the local Python builds from them."""
    retained, size = [], 0
    for chunk in chunks:
        size += len(chunk)
        if size <= _MAX_PULLED_BYTES:
            retained.append(chunk)
        yield chunk
    # A name with a suffix is a file that a cancelled task has not completed.
    paths = [path for path in directory.iterdir() if not path.suffix] if directory else []
    is_small = size <= _MAX_PULLED_BYTES and sum(path.stat().st_size for path in paths) <= _MAX_PULLED_FILE_BYTES
    if is_small and importlib.util.find_spec("pandas"):
        handle = Handle(frame, False, [], b"".join(retained), {path.name: path.read_bytes() for path in paths})
    else:
        handle = Handle(frame.limit(min(max_rows, _MAX_LIMIT)) if max_rows else frame, False, [])
    handle.statement = "" if max_rows else handle.statement
    log.write_event("handle", {"handle": _add_handle(handle)})


def _add_handle(handle: Handle) -> str:
    handle_id = uuid.uuid4().hex
    with _lock:
        _handles[handle_id] = handle
        _evict_handles()
    return handle_id


def get_handle(handle_id: str) -> Handle:
    with _lock:
        if handle_id not in _handles:
            raise ExpiredHandleError
        _handles.move_to_end(handle_id)
        _evict_handles()
        return _handles[handle_id]


def _evict_handles() -> None:
    retained_bytes = 0
    for rank, (handle_id, handle) in enumerate(list(reversed(_handles.items()))[1:], 1):
        retained_bytes += handle.size
        if rank >= MAX_HANDLES or retained_bytes > MAX_RETAINED_BYTES or _may_exhaust_heap(handle):
            del _handles[handle_id]


def _may_exhaust_heap(handle: Handle) -> bool:
    """A handle may be the last reference to pushed rows, which are in the JVM's heap. Later pushes need that space."""
    # Only the rows that were pushed before the handle was created can be part of its frame.
    smaller_bytes = min(handle.pushed_bytes, dataframes.pushed_bytes - handle.pushed_bytes)
    return smaller_bytes > 0 and smaller_bytes > application.get_heap_bytes() // 8

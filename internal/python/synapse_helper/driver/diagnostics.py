"""Writes the helper's own messages to the driver's log. The standard streams belong to cells."""

import contextlib
import functools
import os
import time
import traceback
from collections.abc import Iterator
from typing import Callable

# A message that repeats is logged once in this many seconds.
REPEAT_INTERVAL = 10.0

_stderr = os.fdopen(os.dup(2), "w", errors="backslashreplace")
_next_log_times: dict[str, float] = {}
write_line: Callable[[str], None] = functools.partial(print, file=_stderr, flush=True)


def log_message(message: str, detail: object = "") -> None:
    if time.monotonic() >= _next_log_times.get(message, 0):
        _next_log_times[message] = time.monotonic() + REPEAT_INTERVAL
        with contextlib.suppress(Exception):  # The log itself has failed.
            write_line(f"synapse-kernel: {message} {detail}".rstrip())


@contextlib.contextmanager
def log_errors(operation: str) -> Iterator[None]:
    """Logs and suppresses the exception of an operation that must not fail a cell."""
    try:
        yield
    except Exception:
        log_message(f"Could not {operation}:", traceback.format_exc())

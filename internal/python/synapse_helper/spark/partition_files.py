"""Has Spark's tasks write a pulled frame to files, where they share a file system with the local Python."""

from __future__ import annotations

import contextlib
import os
import time
import uuid
from pathlib import Path
from typing import Any

from ..codec.stream_format import Writer
from ..jvm import dataframes

_SIZE_CHECK_SECONDS = 0.1

# The text of PartitionWriter.java. The kernel sends it only to a driver on its own machine.
writer_source = ""


def is_supported(session: Any) -> bool:
    return bool(writer_source) and dataframes.can_write_local_files(session)


def write_files(
    frame: Any,
    storage_schema: Any,
    directory: Path,
    writer: Writer,
    max_rows: int,
    min_row_bytes: int,
    requires_all_rows: bool,
) -> list[tuple[str, int]]:
    """Returns the name and row count of each file that holds some of the first `max_rows` rows, in order.

    A file may have further rows. One that PartitionWriter truncated at `writer.max_bytes` raises SizeLimitError,
    unless it has all the remaining rows.
    """
    from ..codec.partition_files import read_row_count

    prefix, files = f"{uuid.uuid4().hex}-", []
    start_time = next_check = time.monotonic()
    with dataframes.start_partition_writer(
        frame, writer_source, str(directory / prefix), storage_schema, max_rows, writer.max_bytes
    ) as job:
        for partition in range(job.partition_count):
            path = directory / f"{prefix}{partition}"
            while not path.exists() and not job.check_done():
                if requires_all_rows and time.monotonic() > next_check:
                    writer.check_size(_measure_files(directory, prefix))
                    next_check = time.monotonic() + _SIZE_CHECK_SECONDS
                time.sleep(min(0.002 + (time.monotonic() - start_time) / 50, 0.1))
            file_rows = read_row_count(path)
            if row_count := min(file_rows, max_rows):
                writer.add_size(max(path.stat().st_size * row_count // file_rows, row_count * min_row_bytes))
                files.append((path.name, row_count))
            max_rows -= row_count
            if not max_rows:
                return files
        job.wait()
    return files


def _measure_files(directory: Path, prefix: str) -> int:
    """Returns a lower bound for the size of the frame: a task that is retried leaves several files."""
    sizes: dict[str, int] = {}
    for name in os.listdir(directory):
        if name.startswith(prefix):
            with contextlib.suppress(FileNotFoundError):  # Its task has renamed it.
                sizes[name.partition(".")[0]] = (directory / name).stat().st_size
    return sum(sizes.values())

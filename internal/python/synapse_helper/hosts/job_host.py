"""Records the cells of an exported job in the driver's log, for `job report`. Package celllog reads the records."""

from __future__ import annotations

import atexit
import base64
import itertools
import linecache
import os
import sys
import time
import uuid
import zlib
from collections import deque
from collections.abc import Mapping
from types import FrameType, TracebackType
from typing import Any

from .. import wire
from ..codec import redaction, tables
from ..driver import capture, errors, library_adapters
from ..driver.diagnostics import log_errors
from ..jvm import application, job_metrics
from ..protocol import Frame
from .job_writes import WriteLog

# A pipe write of up to 4,096 bytes is atomic, so the JVM's own output cannot split such a line.
CHUNK_LENGTH = 3900
# Livy retains the last 200 lines of a log, and Spark writes some after the script has exited.
REPEATED_LINE_COUNT = 150
MAX_CELL_TEXT_LENGTH = 50_000
MAX_DISPLAY_BYTES = 5 << 20
MAX_TABLE_ROWS = 100
PRINTED_ROW_COUNT = 20


class _RecordedStream:
    def __init__(self, name: str, recorder: Recorder) -> None:
        self._name, self._stream, self._recorder = name, getattr(sys, name), recorder

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_stream"), name)

    def write(self, text: str) -> int:
        length = self._stream.write(text)
        self._recorder.write_text(self._name, text)
        return length


class Recorder:
    """Takes the role of a cell's EventLog, so that `display` produces what it does in a notebook."""

    def __init__(self, run_id: str, notebook: str) -> None:
        self._identity = {"run": run_id, "notebook": notebook}
        self._message_ids = (f"{uuid.uuid4().hex[:12]}-{number}" for number in itertools.count())
        self._recent_lines: deque[str] = deque(maxlen=REPEATED_LINE_COUNT)
        # For each script: the line of each begin_cell call, with the cell's label and line numbers.
        self._cell_starts: dict[str, list[tuple[int, str, dict[int, int]]]] = {}
        self._cell: dict[str, Any] | None = None
        self._last_label = ""
        self._writes = WriteLog()
        self._first_job_id = self._text_length = self._display_bytes = 0
        self._stdout, self._print_exception = sys.stdout, sys.excepthook
        sys.stdout, sys.stderr = _RecordedStream("stdout", self), _RecordedStream("stderr", self)
        sys.excepthook = self._handle_exception
        capture.set_running_log(self)
        library_adapters.install_adapters()
        atexit.register(self._finish)

    def begin_cell(self, label: str, line_of_offset: dict[int, int], caller: FrameType) -> None:
        """`line_of_offset` has the cell's line for some of the script's lines, which count from 0 after the call."""
        script = caller.f_code.co_filename
        self._cell_starts.setdefault(script, []).append((caller.f_lineno, label, line_of_offset))
        finished = self._close_cell()
        self._open_cell(label, _read_cell_code(script, caller.f_lineno))
        self._write_message([*finished, self._cell])

    def end_cell(self, error: BaseException | None = None) -> None:
        if error is not None:
            cell = self._cell or self._open_cell(self._last_label, "")
            cell["exceptions"] = errors.describe_chain(error)
            for exception in cell["exceptions"]:
                exception["frames"] = [self._locate_frame(frame) for frame in exception["frames"]]
        if finished := self._close_cell():
            self._write_message(finished)

    def write_text(self, stream: str, text: str) -> None:
        cell = self._cell
        if cell is None or self._text_length > MAX_CELL_TEXT_LENGTH:
            return
        remaining_length = MAX_CELL_TEXT_LENGTH - self._text_length
        self._text_length += len(text)
        if len(text) > remaining_length:
            # Whole lines, since a part of a secret could not be recognized.
            text = text[: text.rfind("\n", 0, remaining_length) + 1] + "\n[The rest is only in the job's log.]\n"
        if not cell["outputs"] or cell["outputs"][-1].get("stream") != stream:
            cell["outputs"].append({"stream": stream, "text": ""})
        cell["outputs"][-1]["text"] += text

    def write_event(self, event_type: str, event: Mapping[str, Any]) -> None:
        if event_type != "display":
            return
        data = dict(event["data"])
        if table := data.get(tables.TABLE_MIME_TYPE):
            data[tables.TABLE_MIME_TYPE] = table = _truncate_table(table)
        text = _format_table(table) if table else data.get("text/plain", "[See `synapse-kernel job report`.]")
        print(redaction.redact_text(text), file=self._stdout)
        self._display_bytes += len(wire.pack_message(data))
        if self._display_bytes > MAX_DISPLAY_BYTES:
            self.write_text(
                "stderr", f"[Omitted: a report holds {MAX_DISPLAY_BYTES >> 20} MiB of tables and charts.]\n"
            )
        elif self._cell is not None:
            self._cell["outputs"].append({"data": data})

    def _open_cell(self, label: str, code: str) -> dict[str, Any]:
        self._cell = {**self._identity, "label": label, "code": code, "start_time": time.time(), "outputs": []}
        self._last_label, self._text_length = label, 0
        return self._cell

    def _close_cell(self) -> list[dict[str, Any]]:
        cell = self._cell
        if cell is None:
            return []
        with log_errors("record the figures of a cell"):
            library_adapters.show_open_figures()
        self._cell = None
        cell.update(seconds=time.time() - cell["start_time"], is_finished=True)
        cell.update(has_appended=self._writes.has_appended, overwrites=self._writes.take_overwrites())
        with log_errors("read the metrics of Spark jobs"):
            if session := application.find_session({}):
                job_ids = range(self._first_job_id, job_metrics.count_jobs(session))
                self._first_job_id = job_ids.stop
                if job_ids and cell["seconds"] > 1:
                    cell["metrics"] = job_metrics.read_metrics(session, list(job_ids))
        return [cell]

    def _locate_frame(self, frame: Frame) -> Frame:
        for start, label, line_of_offset in reversed(self._cell_starts.get(frame["file"], [])):
            if (offset := frame["line"] - start - 1) >= 0:
                known_offset = max(known for known in line_of_offset if known <= offset)
                line = line_of_offset[known_offset] + offset - known_offset
                return {**frame, "file": f"notebook:{label}", "line": line}
        return frame

    def _handle_exception(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        with log_errors("record an exception"):
            self.end_cell(error)
        self._print_exception(kind, error, trace)

    def _finish(self) -> None:
        """Repeats the last records, for a pool that retains only the end of a log."""
        self.end_cell()
        for line in self._recent_lines:
            _write_line(line)

    def _write_message(self, cells: list[Any]) -> None:
        message_id = next(self._message_ids)
        message = wire.pack_message(redaction.redact_value({"id": message_id, "cells": cells}))
        encoded = base64.b64encode(zlib.compress(message)).decode()
        chunks = [encoded[start : start + CHUNK_LENGTH] for start in range(0, len(encoded), CHUNK_LENGTH)]
        for number, chunk in enumerate(chunks, 1):
            self._recent_lines.append(f"[synapse-kernel cells {message_id} {number}/{len(chunks)} {chunk}]")
            _write_line(self._recent_lines[-1])


def _write_line(line: str) -> None:
    """Prefers the JVM's stream, since spark-submit copies Python's output in blocks that split lines."""
    try:
        application.write_jvm_stderr(line)
    except Exception:  # There is no JVM yet, or any longer.
        os.write(2, f"{line}\n".encode())


def _read_cell_code(script: str, call_line: int) -> str:
    call, *following = linecache.getlines(script)[call_line - 1 :] or [""]
    opening = call.partition("(")[0] + "("
    lines = list(itertools.takewhile(lambda line: not line.startswith(opening), following))
    while lines and (lines[-1].startswith("#") or lines[-1].isspace()):
        lines.pop()
    return "".join(lines)


def _truncate_table(table: dict[str, Any]) -> dict[str, Any]:
    """Also removes the frame's handle, which no kernel could resolve."""
    has_more = table["more"] or len(table["rows"]) > MAX_TABLE_ROWS
    rows = table["rows"][:MAX_TABLE_ROWS]
    return {"columns": table["columns"], "rows": rows, "more": has_more, "total": table["total"]}


def _format_table(table: dict[str, Any]) -> str:
    """Formats the first rows as DataFrame.show does, which would run the query a second time."""
    rows = [[column["name"] for column in table["columns"]]]
    rows += [["NULL" if cell is None else cell for cell in row] for row in table["rows"][:PRINTED_ROW_COUNT]]
    widths = [max(3, *map(len, cells)) for cells in zip(*rows)]
    rule = "+" + "".join("-" * width + "+" for width in widths)
    header, *body = ("|" + "".join(cell.ljust(width) + "|" for cell, width in zip(row, widths)) for row in rows)
    footer = f"only showing top {len(body)} rows" if table["more"] or len(table["rows"]) > len(body) else ""
    return "\n".join([rule, header, rule, *body, rule, footer])

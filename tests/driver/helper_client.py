"""A protocol client for a helper process that has no JVM."""

import io
import itertools
import json
import os
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent

from harness.paths import ROOT
from harness.runtimes import POOL_RUNTIME
from synapse_helper import wire

TRANSFER = {"label": "<cell>", "inputs": [], "outputs": [], "max_rows": 0, "sample_fraction": 0, "max_bytes": 1 << 20}
REQUEST = {
    **{"part_offset": 0, "task_bytes": 0, "interrupt": False},
    **{"event_offset": 0, "max_reply_bytes": 0, "poll_seconds": 0, "batch_seconds": 0},
}


def parse_events(data):
    stream, events = io.BytesIO(data), []
    while stream.tell() < len(data):
        header, body = wire.read_message(stream)
        events.append({**header, "body": body})
    return events


@dataclass
class RemoteTask:
    id: dict
    data: bytes = field(default=b"", repr=False)

    def list_events(self, event_type):
        return [event for event in parse_events(self.data) if event["type"] == event_type]

    def get_text(self, stream="stdout"):
        return b"".join(event["body"] for event in self.list_events("text") if event["stream"] == stream).decode()

    @property
    def done(self):
        return next(iter(self.list_events("done")), None)

    @property
    def exception(self):
        return self.done["exceptions"][-1]


class Helper:
    def __init__(self, directory, idle_timeout=0, thread_error=""):
        self.log_path = directory / "driver.log"
        self._numbers = itertools.count(1)
        settings = json.dumps({"idle_timeout_seconds": idle_timeout})
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [POOL_RUNTIME.python, "-B", Path(__file__).with_name("fake_jvm_host.py"), settings, thread_error],
                env={"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT / "internal" / "python")},
                cwd=directory,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        assert self.process.stdout.readline() == b"synapse-ready\n", self.log_path.read_text()

    def close(self):
        self.process.communicate(timeout=30)

    def send_request(self, task_id, part=b"", **fields):
        self.process.stdin.write(
            wire.pack_message({"call": 1}, wire.pack_message({**REQUEST, **task_id, **fields}, part))
        )
        self.process.stdin.flush()
        return wire.unpack_message(wire.read_message(self.process.stdout)[1])

    def start_task(self, kind, payload=b"", client="cells", **spec):
        task = RemoteTask({"client": client, "number": next(self._numbers)})
        message = wire.pack_message({"kind": kind, **TRANSFER, "first_line": 1, **spec}, payload)
        self.send_request(task.id, message, task_bytes=len(message))
        return task

    def read_until(self, task, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, parse_events(task.data)
            task.data += self.send_request(
                task.id, event_offset=len(task.data), max_reply_bytes=1 << 24, poll_seconds=1
            )[1]
        return task

    def wait_until_done(self, task):
        return self.read_until(task, lambda: task.done)

    def run_task(self, kind, **spec):
        return self.wait_until_done(self.start_task(kind, **spec))

    def run_cell(self, code, **spec):
        return self.run_task("python", code=dedent(code), **spec)

    def evaluate(self, code):
        """Returns the repr of the cell's result."""
        task = self.run_cell(code)
        assert "exceptions" not in task.done, task.exception
        return task.list_events("result")[0]["data"]["text/plain"]

    def interrupt_cell(self, code):
        """Runs `code`, and interrupts it after its first output."""
        task = self.start_task("python", code=dedent(code))
        self.read_until(task, task.get_text)
        self.send_request(task.id, interrupt=True)
        return self.wait_until_done(task)

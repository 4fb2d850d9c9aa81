"""One task from the kernel, from its first part to its last event."""

from .. import wire
from ..protocol import DoneEvent
from .event_log import EventLog
from .interrupts import CellScope


class Task:
    def __init__(self, client: str, number: int) -> None:
        self.client = client
        self.number = number
        self.log = EventLog()
        self.spec: wire.Header = {}
        self.payload = b""
        self.scope: CellScope | None = None  # Set when a ThreadRunner starts the task.
        self.statement_number = 0
        self._parts: dict[int, bytes] = {}

    def receive_part(self, part: bytes, offset: int, task_bytes: int) -> bool:
        """Accepts parts in any order, and duplicates. Returns True once, when the task is complete."""
        if self.spec or self.log.closed:
            return False
        self._parts[offset] = part
        if sum(map(len, self._parts.values())) < task_bytes:
            return False
        self.spec, self.payload = wire.unpack_message(b"".join(map(self._parts.pop, sorted(self._parts))))
        return True

    def finish(self, done: DoneEvent) -> None:
        self._parts, self.payload = {}, b""
        self.log.close(done)

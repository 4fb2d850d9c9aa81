"""Handles the kernel's requests, for every transport."""

from __future__ import annotations

import builtins
import logging
import platform
import sys
import threading
from collections import OrderedDict
from types import ModuleType
from typing import Any, Callable

from .. import protocol, wire
from ..jvm import application
from ..spark import noise, partition_files
from . import (
    actions,
    capture,
    completion,
    display,
    errors,
    explore_runner,
    kernel_calls,
    library_adapters,
    session_utilities,
    warm_up,
)
from .idle_timer import IdleTimer
from .runners import InlineRunner, ThreadRunner
from .task import Task

# Only each client's newest task is retained. A kernel is one client for its cells, and several for its queries.
MAX_CLIENTS = 32

_shell_main = sys.modules["__main__"]  # Its globals would be cleared if nothing referenced it.


def _create_namespace(predefined: dict[str, Any]) -> dict[str, Any]:
    """Installs a new `__main__` module, so that main guards run and classes from cells can be pickled."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update({name: value for name, value in predefined.items() if not name.startswith("__")})
    vars(main).update(__builtins__=builtins, display=display.display, displayHTML=display.displayHTML)
    return vars(main)


class Driver:
    def __init__(
        self,
        predefined: dict[str, Any],
        settings: protocol.HelperSettings,
        stop_session: Callable[[], None],
        thread_error: str = "",
    ) -> None:
        """`thread_error`, if set, is why the host's shell cannot run cells on a thread."""
        self._namespace = _create_namespace(predefined)
        self._thread_error = thread_error
        self._tasks: OrderedDict[str, Task] = OrderedDict()
        self._lock = threading.Lock()
        self.last_cell: Task | None = None
        # Livy's shell configures logging, which would make a cell's own `basicConfig` do nothing.
        logging.root.handlers = [item for item in logging.root.handlers if type(item) is not logging.StreamHandler]
        partition_files.writer_source = settings.get("partition_writer_source", "")
        application.silence_gateway_logging()
        noise.silence_spark_noise()
        library_adapters.install_adapters()
        session_utilities.install_utilities(self._namespace, is_threaded=not thread_error)
        if thread_error:
            self._runner = InlineRunner(self._namespace)
        else:
            capture.capture_permanently()
            self._runner = ThreadRunner(self._namespace)
            warm_up.start_warm_up(application.find_session(self._namespace), lambda: self.last_cell is not None)
        self._idle_timer = IdleTimer(self._runner, settings["idle_timeout_seconds"], stop_session)

    def handle_request(self, message: bytes) -> bytes:
        """Any request may be repeated or delayed: the task's number decides whether it is new."""
        request: protocol.Request
        request, part = wire.unpack_message(message)
        with self._lock:
            task = self._find_task(request["client"], request["number"])
            if task is None:
                return wire.pack_message(protocol.Reply(superseded=True))
            is_complete = part and task.receive_part(part, request["part_offset"], request["task_bytes"])
        if is_complete:
            self._start_task(task)
        if request["interrupt"]:
            self._runner.interrupt_task(task)
        if not request["max_reply_bytes"]:
            return wire.pack_message(protocol.Reply())
        offset, events = task.log.read(
            request["event_offset"], request["max_reply_bytes"], request["poll_seconds"], request["batch_seconds"]
        )
        return wire.pack_message(protocol.Reply(event_offset=offset), events)

    def _find_task(self, client: str, number: int) -> Task | None:
        task = self._tasks.get(client)
        if task is None or task.number < number:
            if task and task.spec.get("kind") == "explore":  # Its interrupt may arrive after the client's next task.
                task.finish(protocol.DoneEvent(interrupted=True))
            task = self._tasks[client] = Task(client, number)
        self._tasks.move_to_end(client)
        if len(self._tasks) > MAX_CLIENTS:
            self._tasks.popitem(last=False)
        return task if task.number == number else None

    def _start_task(self, task: Task) -> None:
        if task.spec["kind"] in actions.ACTIONS:
            self.last_cell = task
            self._runner.submit_task(task)
        elif task.spec["kind"] == "call_result":
            kernel_calls.receive_result(task.spec, task.payload)
            task.finish(protocol.DoneEvent())
        elif task.spec["kind"] == "reset_idle_timer":
            self._idle_timer.reset()
            task.finish(protocol.DoneEvent())
        elif task.spec["kind"] == "explore":
            explore_runner.start_query(task, self._namespace, self._runner)
        elif self._runner.is_threaded:
            threading.Thread(target=self._run_query, args=(task,), name="synapse-query", daemon=True).start()
        else:
            self._run_query(task)

    def _run_query(self, task: Task) -> None:
        """Queries run concurrently with cells, and do not reset the idle timer."""
        if self._runner.is_threaded:
            capture.bind_thread(task.log)
        queries: dict[str, Callable[[], object]] = {
            "status": self._get_status,
            "members": lambda: completion.list_members(task.spec["path"], self._namespace),
            "documentation": lambda: completion.get_documentation(task.spec["path"], self._namespace),
            "tables": lambda: completion.list_tables(task.spec["parent"], self._namespace),
            "columns": lambda: completion.list_columns(task.spec["variables"], task.spec["tables"], self._namespace),
        }
        try:
            task.finish(protocol.DoneEvent(result=queries[task.spec["kind"]]()))
        except Exception as error:
            task.finish(errors.describe_failure(error))

    def _get_status(self) -> protocol.Status:
        cell, unread = self.last_cell, None
        if cell and not cell.log.delivered and cell.spec["kind"] in ("python", "sql"):
            unread = {"client": cell.client, "number": cell.number, "event_offset": cell.log.start_offset}
        session = application.require_session(self._namespace)
        return protocol.Status(
            **application.describe_session(session),
            shares_files=partition_files.is_supported(session),
            unread=unread,
            protocol_version=protocol.VERSION,
            python_version=platform.python_version(),
            thread_error=self._thread_error,
            idle_timeout_enforced=self._idle_timer.is_enforced,
            names=sorted(map(str, self._namespace.copy())),
        )

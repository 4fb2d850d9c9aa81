"""One run of a called notebook: in the caller's Spark session, with its own variables, on its own thread."""

from __future__ import annotations

import builtins
import ctypes
import threading
import time
import uuid
from typing import Any

from ..jvm import application, cell_jobs
from ..protocol import CalledCell, CalledNotebook
from ..spark import sqlbind
from . import host, widgets
from .session import SessionStop

MAX_DEPTH = 20
# A cancelled run has this many seconds to finish before its thread is abandoned.
CANCEL_TIMEOUT = 1.5
CANCEL_INTERVAL = 0.1

_thread_state = threading.local()


class NotebookExit(SystemExit):
    """Ends a job with status 0. For a cell, the kernel recognizes this class's name and prints the value."""

    def __init__(self, value: str) -> None:
        super().__init__(0)
        self.value = value

    def __str__(self) -> str:
        return self.value


class _RunCancelled(BaseException):
    """Not KeyboardInterrupt, on which py4j closes the connections of all threads."""


def get_current_run() -> NotebookRun | None:
    return getattr(_thread_state, "run", None)


class NotebookRun:
    """After `is_finished` is set, either `error` or `exit_value` is the result."""

    def __init__(self, notebook: CalledNotebook, arguments: dict[str, Any], cell_timeout: float) -> None:
        self.notebook = notebook
        self.id = str(uuid.uuid4())
        self.parent = get_current_run()
        self.root_id: str = self.parent.root_id if self.parent else self.id
        self.depth: int = self.parent.depth + 1 if self.parent else 1
        self.exit_value = ""
        self.error: BaseException | None = None
        self.is_finished = False
        self._arguments = arguments
        self._cell_timeout = cell_timeout
        self._cell_label, self._cell_start_time = notebook["name"], time.monotonic()
        self._thread = threading.Thread(target=self._run_on_thread, name=f"notebook-{notebook['name']}", daemon=True)
        if self.depth > MAX_DEPTH:
            raise RecursionError(f"{notebook['name']} was not run: notebooks call each other over {MAX_DEPTH} deep.")

    def start(self) -> None:
        """If the host allows no threads, it returns when the run has finished."""
        if host.current.is_threaded:
            self._thread.start()
        else:
            self._run_cells()

    def enforce_timeout(self) -> None:
        if not self.is_finished and 0 < self._cell_timeout < time.monotonic() - self._cell_start_time:
            self.cancel(
                TimeoutError(
                    f"{self._cell_label} was stopped after {self._cell_timeout:g} s, the timeout for each cell. "
                    "Raise timeout_seconds of run, or timeoutPerCellInSeconds of runMultiple."
                )
            )

    def cancel(self, error: BaseException) -> None:
        """Stops the run's Python code and its Spark jobs, and makes `error` its result."""
        if self.is_finished:
            return
        self.error, self.is_finished = error, True
        if self._thread.is_alive():
            thread_id = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(_RunCancelled))
        deadline = time.monotonic() + CANCEL_TIMEOUT
        while self._thread.is_alive() and time.monotonic() < deadline:  # A JVM call in progress may submit a job.
            cell_jobs.cancel_tagged_jobs(host.current.get_session(), self.id)
            self._thread.join(CANCEL_INTERVAL)

    def _run_on_thread(self) -> None:
        try:
            self._run_cells()
        except _RunCancelled:
            return

    def _run_cells(self) -> None:
        _thread_state.run, exit_value = self, ""
        error: BaseException | None = None
        try:
            session = host.current.get_session()
            if host.current.is_threaded:
                cell_jobs.prepare_thread(session, self.id)
            namespace = {"__name__": "__main__", "__builtins__": builtins, **host.current.predefined}
            namespace.update(application.create_spark_variables(session))
            with widgets.open_scope(self._arguments):
                for cell in self.notebook["cells"]:
                    self._cell_label, self._cell_start_time = cell["label"], time.monotonic()
                    if self.is_finished:  # A bare `except` has caught the cancellation.
                        return
                    self._run_cell(cell, namespace)
        except NotebookExit as stop:
            exit_value = stop.value
        except SessionStop as raised:
            error = raised
        except SystemExit as stop:
            error = RuntimeError(f"{self._cell_label} called sys.exit({stop.code!r}).") if stop.code else None
        except BaseException as raised:  # Also asyncio.CancelledError. After _RunCancelled, the result is already set.
            error = raised
        finally:
            _thread_state.run = self.parent
        if not self.is_finished:
            self.exit_value, self.error, self.is_finished = exit_value, error, True

    def _run_cell(self, cell: CalledCell, namespace: dict[str, Any]) -> None:
        if cell["is_parameters"]:
            namespace.update(self._arguments)
        elif cell["statements"]:
            _run_sql(cell, namespace)
        else:
            host.current.run_python(cell["code"], cell["label"], cell["first_line"], namespace)


def _run_sql(cell: CalledCell, namespace: dict[str, Any]) -> None:
    session, variables = application.require_session(namespace), {**widgets.getAll(), **namespace}
    try:
        for statement in cell["statements"]:
            if missing := [name for name in statement["names"] if name not in variables]:
                raise NameError(f"name {missing[0]!r} is not defined")
            parts = [widgets.substitute_widgets(part) for part in statement["parts"]]
            frame = sqlbind.run_statement(session, parts, [variables[name] for name in statement["names"]])
        if not cell["quiet"] and frame.columns:
            host.current.predefined["display"](frame)
    except Exception as error:
        vars(error).setdefault("__notes__", []).append(f"Raised in {cell['label']}.")
        raise

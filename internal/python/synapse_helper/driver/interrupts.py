"""Stops a cell that runs on a worker thread, which no signal reaches, and only the work that this cell started."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.process import BaseProcess
from types import ModuleType
from typing import Any, Callable

from ..jvm import application, cell_jobs
from .event_log import EventLog

# A blocking call on the cell thread returns to the interpreter this often, so that it can raise KeyboardInterrupt.
POLL_INTERVAL = 0.05


class CellThread(threading.Thread):
    """A thread that runs cells."""


class CellScope:
    """Owns the threads, subprocesses and Spark jobs that one cell starts. Create it on the cell's thread."""

    def __init__(self, jobs: cell_jobs.CellJobs, log: EventLog) -> None:
        self.jobs = jobs
        self.thread = threading.current_thread()
        self.start_time = time.monotonic()
        self.process_ids: set[int] = set()
        self.interrupted = self._is_deferring = self._is_pending = False
        self._lock = threading.RLock()
        self._warn: Callable[[str, str], None] | None = log.write_text
        _set_scope(self.thread, self)

    def interrupt(self) -> None:
        with self._lock:
            self.interrupted, self._is_pending = True, self._is_deferring
            if not self._is_pending:
                thread_id = ctypes.c_ulong(self.thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(KeyboardInterrupt))

    @contextlib.contextmanager
    def defer_interrupt(self) -> Iterator[None]:
        """Raises the KeyboardInterrupt of an interrupt during the block at the block's end."""
        if self.interrupted or self._is_deferring or threading.current_thread() is not self.thread:
            yield
            return
        with self._lock:
            self._is_deferring = True
        try:
            yield
        finally:
            with self._lock:
                self._is_deferring = False
            if self._is_pending:
                raise KeyboardInterrupt

    def reject_job(self) -> None:
        if self.thread.is_alive():  # Afterwards, a thread that the cell started may be working for a later cell.
            if self._warn:
                self._warn("stderr", "The cell was interrupted, so it cannot start a Spark job.\n")
                self._warn = None
            raise KeyboardInterrupt


def _get_scope() -> CellScope | None:
    return getattr(threading.current_thread(), "synapse_scope", None)


def _set_scope(thread: threading.Thread, scope: CellScope | None) -> None:
    vars(thread)["synapse_scope"] = scope


def install_hooks() -> None:
    cell_jobs.track_jobs(_get_scope)
    _patch(time, "sleep", _sleep)
    # Events, queues and futures all wait on a lock that Condition.wait creates with this function.
    vars(threading)["_allocate_lock"] = lambda: _PollingLock() if _on_cell_thread() else threading.Lock()
    _patch(threading.Thread, "start", _start_thread)
    _patch(ThreadPoolExecutor, "submit", _submit_function)
    _patch(subprocess.Popen, "__init__", _start_process)
    _patch(BaseProcess, "start", _start_process)
    if os.name == "posix":
        _patch(os, "system", _run_system_command)


def _patch(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a function by `wrapper`, which receives the original as its first argument."""
    original = getattr(owner, name)
    patched = functools.wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs))
    if isinstance(owner, ModuleType):
        patched.__module__ = owner.__name__  # It is then pickled by name, and executors get the original.
    setattr(owner, name, patched)


def _on_cell_thread() -> bool:
    return isinstance(threading.current_thread(), CellThread)


def _sleep(sleep: Callable[[float], None], seconds: float) -> None:
    if _on_cell_thread() and seconds > POLL_INTERVAL:
        deadline = time.monotonic() + seconds
        while (seconds := max(deadline - time.monotonic(), 0)) > POLL_INTERVAL:
            sleep(POLL_INTERVAL)
    sleep(seconds)


class _PollingLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.release = self._lock.release

    def acquire(self, blocking: bool = True, timeout: float = math.inf) -> bool:
        deadline = time.monotonic() + (timeout if blocking else 0)
        while not self._lock.acquire(timeout=min(max(deadline - time.monotonic(), 0), POLL_INTERVAL)):
            if time.monotonic() >= deadline:
                return False
        return True


def _start_thread(start: Callable[[threading.Thread], None], thread: threading.Thread) -> None:
    # The gateway's callback server, which runs foreachBatch, starts in one cell but serves them all.
    if not sys._getframe(2).f_globals.get("__name__", "").startswith(application.GATEWAY_PACKAGE):
        _set_scope(thread, _get_scope())
    start(thread)


def _submit_function(submit: Callable[..., Any], executor: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The function belongs to the cell that submits it, whichever cell started the executor's threads."""
    if type(executor) is not ThreadPoolExecutor:  # A subclass may pickle the function.
        return submit(executor, function, *args, **kwargs)
    scope = _get_scope()

    def run_in_scope() -> Any:
        _set_scope(threading.current_thread(), scope)
        return function(*args, **kwargs)

    return submit(executor, run_in_scope)


def _start_process(start: Callable[..., None], process: Any, /, *args: Any, **kwargs: Any) -> None:
    try:
        start(process, *args, **kwargs)
    finally:  # The interrupt can be raised after the fork.
        if (scope := _get_scope()) and getattr(process, "pid", None):
            scope.process_ids.add(process.pid)


def _run_system_command(_: object, command: str) -> int:
    """Does what os.system does, but with a known process id. Returns the wait status."""
    status = subprocess.call(command, shell=True, close_fds=False)
    return -status if status < 0 else status << 8


def terminate_subprocesses(root_ids: Collection[int] | None = None) -> None:
    """Sends SIGTERM to the descendants in this process group, except the JVM; with `root_ids`, to those trees only."""
    if os.name != "posix" or root_ids == set():
        return
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,pgid="], capture_output=True, text=True, check=True)
    jvm_id = getattr(application.get_jvm_process(), "pid", None)
    children: dict[int, list[int]] = {}
    for line in listing.stdout.splitlines():
        process_id, parent_id, group_id = map(int, line.split())
        if group_id == os.getpgrp() and process_id != jvm_id:
            children.setdefault(parent_id, []).append(process_id)

    def terminate_tree(parent_id: int, is_selected: bool) -> None:
        for process_id in children.get(parent_id, []):
            selected = is_selected or process_id in (root_ids or ())
            if selected:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(process_id, signal.SIGTERM)
            terminate_tree(process_id, selected)

    terminate_tree(os.getpid(), root_ids is None)

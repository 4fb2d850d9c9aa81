"""Runs tasks one at a time: on a thread that can be interrupted, or inside the pool's own statement."""

import asyncio
import contextlib
import threading
import time
from collections import deque
from typing import Any

from ..jvm import cell_jobs
from ..protocol import DoneEvent
from . import actions, capture, errors, interrupts
from .diagnostics import log_errors
from .interrupts import CellScope
from .task import Task

# An interrupted cell has this many seconds to finish before its thread is abandoned.
INTERRUPT_TIMEOUT = 1.5
CANCEL_INTERVAL = 0.1
# A cell that finishes within PROGRESS_DELAY seconds reports no progress.
PROGRESS_DELAY = 0.7
PROGRESS_INTERVAL = 0.4


class InlineRunner:
    """For shells that allow no threads. Output is sent when the cell finishes, and Livy cancels its jobs."""

    is_threaded = False

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.running_task: Task | None = None
        self.last_active_time = time.monotonic()
        self._namespace = namespace
        self._reported_names: set[str] = set()
        self._abandoned: list[tuple[str, threading.Thread]] = []

    def submit_task(self, task: Task) -> None:
        self.running_task = task
        with capture.capture_temporarily(task.log):
            done = self._run_task(task)
        self._finish_task(task, done)

    def interrupt_task(self, task: Task) -> None:
        task.finish(DoneEvent(interrupted=True))

    def _run_task(self, task: Task) -> DoneEvent:
        try:
            capture.begin_cell(task.log)
            actions.ACTIONS[task.spec["kind"]](task, task.spec, self._namespace)
        except BaseException as error:
            return errors.describe_failure(error, task.statement_number)
        return DoneEvent()

    def _finish_task(self, task: Task, done: DoneEvent) -> None:
        capture.end_cell(task.log)
        names = set(self._namespace)
        if names != self._reported_names:
            self._reported_names = names
            done["names"] = sorted(map(str, names))
        self._abandoned = [(label, thread) for label, thread in self._abandoned if thread.is_alive()]
        done["abandoned_cells"] = [label for label, _ in self._abandoned]
        self.last_active_time, self.running_task = time.monotonic(), None
        task.finish(done)


class ThreadRunner(InlineRunner):
    is_threaded = True

    def __init__(self, namespace: dict[str, Any]) -> None:
        super().__init__(namespace)
        self._changed = threading.Condition()
        self._queue: deque[Task] = deque()
        interrupts.install_hooks()
        self._start_worker()
        threading.Thread(target=self._poll_progress, name="synapse-progress", daemon=True).start()

    def submit_task(self, task: Task) -> None:
        with self._changed:
            self._queue.append(task)
            self._changed.notify_all()

    def interrupt_task(self, task: Task) -> None:
        with self._changed:
            if task is not self.running_task or task.scope is None:
                super().interrupt_task(task)
            elif not task.scope.interrupted:
                # The copy excludes the subprocesses that the cell's `finally` blocks are about to start.
                arguments = task, task.scope, set(task.scope.process_ids)
                task.scope.interrupt()
                threading.Thread(target=self._stop_task, args=arguments, name="synapse-stop", daemon=True).start()

    def _start_worker(self) -> None:
        interrupts.CellThread(target=self._run_worker, name="synapse-cell", daemon=True).start()

    def _run_worker(self) -> None:
        """An interrupted worker always exits, so a KeyboardInterrupt that is raised late cannot reach another cell."""
        asyncio.set_event_loop(asyncio.new_event_loop())
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                task, scope = self._dequeue_task()
                done = self._run_task(task)
                if task.log.last_progress:
                    _report_progress(task, scope)  # So that the final status line counts every job.
                    if not scope.interrupted:
                        _report_metrics(task, scope)
                with self._changed:
                    if scope.interrupted:
                        return _report_cleanup_error(task, done)
                    self._finish_task(task, done)

    def _dequeue_task(self) -> tuple[Task, CellScope]:
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._queue)
                task = self._queue.popleft()
                if not task.log.closed:
                    jobs = cell_jobs.CellJobs(
                        self._namespace, f"synapse-{task.client}-{task.number}", task.spec["label"]
                    )
                    task.scope, self.running_task = CellScope(jobs, task.log), task
                    self._changed.notify_all()
                    return task, task.scope

    def _stop_task(self, task: Task, scope: CellScope, process_ids: set[int]) -> None:
        def cancel_jobs_until(deadline: float) -> None:
            """Repeats, since a JVM call that is in progress may still submit a job."""
            while True:
                with log_errors("cancel the Spark jobs of an interrupted cell"):
                    scope.jobs.cancel_jobs()
                if not scope.thread.is_alive() or time.monotonic() > deadline:
                    return
                scope.thread.join(CANCEL_INTERVAL)

        with log_errors("terminate the subprocesses of an interrupted cell"):
            interrupts.terminate_subprocesses(process_ids)
        cancel_jobs_until(time.monotonic() + INTERRUPT_TIMEOUT)
        with self._changed:
            self._abandoned.append((task.spec["label"], scope.thread))
            self._finish_task(task, DoneEvent(interrupted=True))
            self._start_worker()
        cancel_jobs_until(float("inf"))

    def _poll_progress(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.running_task)
            time.sleep(PROGRESS_INTERVAL)
            task = self.running_task
            if task and task.scope and time.monotonic() - task.scope.start_time > PROGRESS_DELAY:
                _report_progress(task, task.scope)


def _report_progress(task: Task, scope: CellScope) -> None:
    with log_errors("read the progress of Spark jobs"):
        task.log.set_progress(scope.jobs.get_progress())


def _report_metrics(task: Task, scope: CellScope) -> None:
    with log_errors("read the metrics of Spark jobs"):
        if metrics := scope.jobs.read_metrics():
            task.log.write_event("metrics", metrics)


def _report_cleanup_error(task: Task, done: DoneEvent) -> None:
    """Reports an exception that an `except` or `finally` block of an interrupted cell raised."""
    for error in done.get("exceptions", [])[-1:]:
        if error["name"] != "KeyboardInterrupt":
            summary = (error["message"] or error["jvm_trace"]).partition("\n")[0]
            task.log.write_text("stderr", f"After the interrupt, the cell raised {error['name']}: {summary}\n")

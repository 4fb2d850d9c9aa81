"""Runs a table's query concurrently with cells, in its own job group."""

from __future__ import annotations

import threading
import time
from typing import Any

from ..jvm import application, cell_jobs
from ..protocol import DoneEvent
from . import capture, errors
from .diagnostics import log_errors
from .explore_request import ExploreRequest
from .interrupts import CellScope
from .runners import CANCEL_INTERVAL, PROGRESS_INTERVAL, InlineRunner
from .task import Task

SCHEDULER_POOL = "synapse-table"


def start_query(task: Task, namespace: dict[str, Any], runner: InlineRunner) -> None:
    """The session is not idle while the query runs. Finishing the task cancels the query."""
    runner.last_active_time = time.monotonic()
    if runner.is_threaded:
        threading.Thread(target=_supervise, args=(task, namespace, runner), name="synapse-table", daemon=True).start()
        return
    # As for a cell, the query runs inside a statement, and Livy cancels that statement's jobs.
    runner.running_task = task
    done = _run_operation(task, namespace)
    runner.last_active_time, runner.running_task = time.monotonic(), None
    task.finish(done)


def _supervise(task: Task, namespace: dict[str, Any], runner: InlineRunner) -> None:
    def run_query() -> None:
        capture.bind_thread(task.log)
        jobs = cell_jobs.CellJobs(namespace, f"synapse-{task.client}-{task.number}", f"Table: {task.spec['operation']}")
        task.scope = CellScope(jobs, task.log)
        task.finish(_run_operation(task, namespace))

    worker = threading.Thread(target=run_query, name="synapse-table-query", daemon=True)
    worker.start()
    next_progress_time = time.monotonic() + PROGRESS_INTERVAL
    while True:
        if not task.log.closed:
            runner.last_active_time = time.monotonic()
        worker.join(CANCEL_INTERVAL)
        if not worker.is_alive():
            return
        with log_errors("supervise a table's query"):
            if task.scope and task.log.closed:
                # No exception is raised asynchronously, since views are shared. The thread's next action raises one.
                task.scope.interrupted = True
                task.scope.jobs.cancel_jobs()
            elif task.scope and time.monotonic() > next_progress_time:
                task.log.set_progress(task.scope.jobs.get_progress())
                next_progress_time = time.monotonic() + PROGRESS_INTERVAL


def _run_operation(task: Task, namespace: dict[str, Any]) -> DoneEvent:
    try:
        from .explorer import OPERATIONS

        if task.scope:
            cell_jobs.set_scheduler_pool(application.require_session(namespace), SCHEDULER_POOL)
        return DoneEvent(result=OPERATIONS[task.spec["operation"]](ExploreRequest(task, namespace)))
    except BaseException as error:
        return errors.describe_failure(error)

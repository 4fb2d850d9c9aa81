"""Tags, tracks and cancels the Spark jobs of a cell."""

from __future__ import annotations

import contextlib
import json
import re
import threading
from collections import deque
from typing import Any, Callable, Protocol

from py4j.clientserver import JavaClient
from pyspark import SparkContext

from ..protocol import Job, MetricsEvent, ProgressEvent, Stage
from .application import find_class, find_session, get_java_context
from .job_metrics import read_metrics

_MAX_PROGRESS_JOBS = 12
# Matches the py4j commands of actions, writers and SQL statements that write. A write must be rejected before it
# starts, since an overwrite deletes the old data before it submits a job.
_STARTS_JOB = re.compile(
    r"""c\n.*\n(
        (collect|tail|toLocalIterator|save|train|overwrite)\w* | toPythonIterator | getRowsToPython | count | runJob
        | (show|html)String | (localC|c)heckpoint | approxQuantile | fit | evaluate | insertInto | createOrReplace
        | (parquet|csv|json|orc|text|xml|jdbc)(?=\ns)
        | sql\ns(.*(\W|\\n))?(?i:(insert|merge|update|delete|cache)[\s\\].*|(create|replace)\s+table\b.*select\b.*)
    )\n""",
    re.VERBOSE,
)


class JobOwner(Protocol):
    jobs: CellJobs
    interrupted: bool

    def reject_job(self) -> None: ...
    def defer_interrupt(self) -> contextlib.AbstractContextManager[None]: ...


class CellJobs:
    """The jobs that carry one cell's tag, except those of streaming queries. Create it on the cell's thread."""

    def __init__(self, namespace: dict[str, Any], tag: str, description: str) -> None:
        self._namespace = namespace
        self._tag = tag
        self._description = description
        self._thread = threading.current_thread()
        self._job_ids: set[int] = set()  # Accumulated, since Spark retains only recent jobs.
        self._finished_jobs: dict[int, Job] = {}

    def _tag_thread(self, context: Any, previous: CellJobs | None) -> None:
        if previous:
            context.removeJobTag(previous._tag)
        context.addJobTag(self._tag)
        if threading.current_thread() is self._thread:
            context.setJobGroup(self._tag, self._description, True)
            if session := find_session(self._namespace):
                find_class("org.apache.spark.sql.SparkSession").setActiveSession(session._jsparkSession)

    def _list_job_ids(self, session: Any) -> list[int]:
        tracker, format_array = session._jsc.sc().statusTracker(), find_class("java.util.Arrays").toString
        self._job_ids |= set(json.loads(format_array(tracker.getJobIdsForTag(self._tag))))
        for query in session.streams.active:
            self._job_ids -= set(json.loads(format_array(tracker.getJobIdsForGroup(query.runId))))
        return sorted(self._job_ids)

    def cancel_jobs(self) -> None:
        if session := find_session(self._namespace):
            session._sc.cancelJobGroup(self._tag)
            for job_id in set(self._list_job_ids(session)) & set(session._sc.statusTracker().getActiveJobsIds()):
                session._jsc.sc().cancelJob(job_id)

    def get_progress(self) -> ProgressEvent | None:
        session = find_session(self._namespace)
        job_ids = self._list_job_ids(session) if session else []
        recent = (self._finished_jobs.get(i) or _describe_job(session, i) for i in job_ids[-_MAX_PROGRESS_JOBS:])
        jobs = [job for job in recent if job]
        self._finished_jobs = {job["id"]: job for job in jobs if job["status"] in ("SUCCEEDED", "FAILED")}
        return ProgressEvent(jobs=jobs, job_count=len(job_ids)) if jobs else None

    def read_metrics(self) -> MetricsEvent | None:
        session = find_session(self._namespace)
        return session and read_metrics(session, self._list_job_ids(session))


def _describe_job(session: Any, job_id: int) -> Job | None:
    tracker = session._sc.statusTracker()
    job = tracker.getJobInfo(job_id)
    if job is None:
        return None
    stages = [
        Stage(
            id=stage.stageId,
            name=stage.name,
            done=stage.numCompletedTasks,
            running=stage.numActiveTasks,
            failed=stage.numFailedTasks,
            total=stage.numTasks,
        )
        for stage in filter(None, map(tracker.getStageInfo, sorted(job.stageIds)))
    ]
    return Job(id=job_id, status=job.status, stages=stages)


def set_job_description(session: Any, description: str) -> None:
    session._sc.setJobDescription(description)


def set_scheduler_pool(session: Any, name: str) -> None:
    """Applies to this thread's jobs, if spark.scheduler.mode is FAIR."""
    session._sc.setLocalProperty("spark.scheduler.pool", name)


def prepare_thread(session: Any, job_tag: str) -> None:
    """Makes `session` this thread's active one, and adds `job_tag` to the jobs that the thread starts."""
    find_class("org.apache.spark.sql.SparkSession").setActiveSession(session._jsparkSession)
    session._sc.addJobTag(job_tag)


def cancel_tagged_jobs(session: Any, job_tag: str) -> None:
    session._sc.cancelJobsWithTag(job_tag)


class _ThreadState(threading.local):
    """A thread's own pool of py4j connections, and the tag that their JVM thread has for `context`."""

    def __init__(self) -> None:
        self.connections: deque[Any] = deque()
        self.jobs: CellJobs | None = None
        self.context: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.connections, name)

    def __len__(self) -> int:
        return len(self.connections)


def track_jobs(get_owner: Callable[[], JobOwner | None]) -> None:
    """Tags the jobs of each thread that has an owner, and calls `reject_job` before a job of an interrupted one."""
    client, state = SparkContext._gateway._gateway_client, _ThreadState()
    send_command = client.send_command
    if not isinstance(client, JavaClient):
        client.deque = state  # Tags are JVM thread-locals, so threads must not share Livy's pooled connections.

    def send_tracked_command(command: str, *args: Any, **kwargs: Any) -> Any:
        owner = get_owner()
        if owner is None or command.startswith("m\n"):  # Finalizers send those, and would discard an exception.
            return send_command(command, *args, **kwargs)
        if owner.interrupted and _STARTS_JOB.match(command):
            owner.reject_job()
        # On KeyboardInterrupt, py4j closes the connections of all threads, and the calls that follow can fail.
        with owner.defer_interrupt():
            context = get_java_context()
            if context is not None and (state.jobs is not owner.jobs or state.context is not context):
                previous, state.jobs, state.context = state.jobs, owner.jobs, context
                owner.jobs._tag_thread(context, previous)
            return send_command(command, *args, **kwargs)

    client.send_command = send_tracked_command

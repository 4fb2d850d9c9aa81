"""Reads the figures of finished jobs from Spark's status stores."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext

from ..protocol import FileMetrics, MetricsEvent, StageMetrics
from .application import get_parallelism

_MAX_METRICS_JOBS = 100
_LISTENER_TIMEOUT_MILLISECONDS = 500
_FILE_METRIC_NAMES = {
    False: ("number of files read", "size of files read"),
    True: ("number of written files", "written output"),
}


def count_jobs(session: Any) -> int:
    return session._jsc.sc().dagScheduler().numTotalJobs()


def read_metrics(session: Any, job_ids: list[int]) -> MetricsEvent:
    """Reads the figures of the most recent of `job_ids` from Spark's status stores, which need no web UI."""
    context, job_ids = session._jsc.sc(), job_ids[-_MAX_METRICS_JOBS:]
    with contextlib.suppress(Py4JJavaError):  # After the timeout, the figures are only less complete.
        context.listenerBus().waitUntilEmpty(_LISTENER_TIMEOUT_MILLISECONDS)
    jobs = filter(None, map(session._sc.statusTracker().getJobInfo, job_ids))
    stages = (_read_stage_metrics(context.statusStore(), i) for i in sorted({i for job in jobs for i in job.stageIds}))
    files = list(_read_file_metrics(session._jsparkSession.sharedState().statusStore(), job_ids))
    return MetricsEvent(cores=get_parallelism(session), stages=list(filter(None, stages)), files=files)


def _read_stage_metrics(store: Any, stage_id: int) -> StageMetrics | None:
    """Returns None for a stage of under a second, to save round trips."""
    try:
        stage = store.lastStageAttempt(stage_id)
        if stage.executorRunTime() < 1000:
            return None
        quantiles = SparkContext._gateway.new_array(SparkContext._gateway.jvm.double, 2)
        quantiles[0], quantiles[1] = 0.5, 1.0
        summary = store.taskSummary(stage_id, stage.attemptId(), quantiles).get()
    except Py4JJavaError:  # No task has succeeded, or Spark no longer retains the stage.
        return None
    row_counts = summary.inputMetrics().recordsRead(), summary.shuffleReadMetrics().readRecords()
    return StageMetrics(
        id=stage_id,
        tasks=stage.numCompleteTasks(),
        total_seconds=stage.executorRunTime() / 1000,
        median_seconds=summary.executorRunTime().head() / 1000,
        max_seconds=summary.executorRunTime().last() / 1000,
        total_rows=stage.inputRecords() + stage.shuffleReadRecords(),
        max_rows=int(max(counts.last() for counts in row_counts)),
        memory_spilled_bytes=stage.memoryBytesSpilled(),
        disk_spilled_bytes=stage.diskBytesSpilled(),
    )


def _read_file_metrics(store: Any, job_ids: list[int]) -> Iterator[FileMetrics]:
    limit = len(job_ids) + _MAX_METRICS_JOBS // 10  # Some queries run no job.
    executions = store.executionsList(max(store.executionsCount() - limit, 0), limit).iterator()
    while executions.hasNext():
        execution = executions.next()
        if set(job_ids).isdisjoint(json.loads(execution.jobs().keys().mkString("[", ",", "]"))):
            continue
        definitions = re.findall(r"\(([^,\n]+),(\d+),\w+\)", execution.metrics().mkString("\n"))
        values = store.executionMetrics(execution.executionId()).mkString(";")
        value_of_id = dict(re.findall(r"(\d+) -> ([^;]*)", values))
        for is_write, names in _FILE_METRIC_NAMES.items():
            # A plan node creates its metrics together, so the nth count and the nth size belong to one node.
            ids = (sorted({i for name, i in definitions if name == expected}, key=int) for expected in names)
            for count_id, size_id in zip(*ids):
                if count_id in value_of_id and size_id in value_of_id:
                    yield FileMetrics(is_write=is_write, count=value_of_id[count_id], size=value_of_id[size_id])

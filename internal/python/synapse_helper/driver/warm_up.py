"""Loads and compiles Spark's query path in the JVM, until the first cell arrives."""

import threading
import time
from collections.abc import Iterator
from typing import Any, Callable

from ..codec import values
from ..jvm import application, cell_jobs
from ..spark import from_spark, tables, to_spark
from . import capture
from .diagnostics import log_errors
from .event_log import EventLog

ROUND_COUNT = 6
# With Run All, the first cell arrives within this time, and a step that has begun would compete with it.
START_DELAY_SECONDS = 0.5
# Generated rows only: no table, view, file or setting is touched. A new modulus makes Spark generate new code.
ROWS_SQL = """
    select id, id % {} as k, id * 1.5D as x, concat('n', id) as s, timestamp_seconds(id) as t from range(0, 8000, 1, 2)
"""
AGGREGATE_SQL = """
    select k, count(*) as n, round(avg(x), 2) as mean, sum(id) as total, max(s) as last
    from ({}) where x > 3 and s is not null group by k order by k limit 20
"""


def start_warm_up(session: Any, should_stop: Callable[[], bool]) -> None:
    def run_steps() -> None:
        time.sleep(START_DELAY_SECONDS)
        capture.bind_thread(EventLog())
        with log_errors("warm up the JVM"):
            cell_jobs.set_job_description(session, "Synapse Kernel warms up the JVM")
            for _ in _run_steps(session):
                if should_stop():
                    return

    threading.Thread(target=run_steps, name="synapse-warm-up", daemon=True).start()


def _run_steps(session: Any) -> Iterator[object]:
    """Yields between steps. The most common operations come first, and the repeats are for the JIT compiler."""
    for round_index in range(ROUND_COUNT):
        rows_sql = ROWS_SQL.format(round_index + 3)
        yield None
        yield tables.build_table(session.sql(rows_sql))
        yield tables.build_table(session.sql(AGGREGATE_SQL.format(rows_sql)))
        if round_index == 0:
            yield session.sql(rows_sql).groupBy("s").count().orderBy("count").show(5)
            yield session.sql(f"select * from ({rows_sql}) join range(5) using (id)").count()
        with log_errors("warm up transfers"):  # The pool may lack pyarrow.
            _pull_and_push(session, session.sql(rows_sql))


def _pull_and_push(session: Any, frame: Any) -> None:
    directory = application.create_temporary_directory(session)
    encoded = b"".join(from_spark.encode_value(frame, None, 1 << 30, directory))
    pulled = values.decode_value(encoded, lambda name: (directory / name).open("rb"))
    to_spark.create_dataframe(session, pulled).count()

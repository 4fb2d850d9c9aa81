"""Compares a serverless session on Azurite with a session on a real Livy, both on Spark 3.5, in one run."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness.fakes import start_fake
from harness.user import User

ROWS = 1_000_000
COLUMNS = "id, id % 97 as k, rand(1) as x, concat('name ', id % 5000) as s, date_add('2020-01-01', int(id % 999)) as d"
# Longer than the period in which the driver polls at its minimum interval.
LONG_IDLE_SECONDS = 11


def time_cell(notebook: Any, source: str, repetitions: int, idle_seconds: float = 0) -> float:
    durations = []
    for _ in range(repetitions):
        time.sleep(idle_seconds)
        start_time = time.perf_counter()
        notebook.run(source)
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def measure(kind: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as directory:
        user = User(Path(directory))
        with start_fake(kind, user, "--stock-jvm") as server, user.notebook() as notebook:
            notebook.run(f"%synapse start {server.start_args} --driver-memory 2g")
            trivial = "%%synapse\n1 + 1"
            timings = {
                f"Trivial cell after a pause of {LONG_IDLE_SECONDS} s (one reading)": time_cell(
                    notebook, trivial, 1, LONG_IDLE_SECONDS
                ),
                "Trivial cell, straight after another": time_cell(notebook, trivial, 15),
                "Trivial cell after a pause of 1.5 s": time_cell(notebook, trivial, 3, 1.5),
            }
            notebook.run(f'%%synapse\nrows = spark.sql("select {COLUMNS} from range({ROWS})")')
            timings["Pull 1,000,000 rows x 5 columns, the first time"] = time_cell(notebook, "%synapse pull rows", 1)
            timings["The same pull again"] = time_cell(notebook, "%synapse pull rows", 5)
            notebook.run(f"assert rows.shape == ({ROWS}, 5)\n%synapse stop")
    return timings


def main() -> None:
    if not os.getenv("LIVY_HOME"):
        sys.exit("Set LIVY_HOME to an Apache Livy: timings on the fake Livy are not representative.")
    ours, peer = measure("azureml"), measure("livy")
    print("| Work | Serverless | Over Livy | Livy's time / serverless's |\n|---|--:|--:|--:|")
    for workload in ours:
        print(
            f"| {workload} | {ours[workload]:.3f} s | {peer[workload]:.3f} s | {peer[workload] / ours[workload]:.2f} |"
        )


if __name__ == "__main__":
    main()

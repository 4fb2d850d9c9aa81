"""Compares Spark cells with sparkmagic's, with the same Jupyter client and the same real Livy, in one run.

Livy 0.9 runs the pool on Spark 3.5. Both kernels run on the Python of .python-version.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness.fakes import start_fake
from harness.paths import get_tool_python
from harness.user import User
from turns import compute_speedup, rotate_turn, wait_for_idle_cores

ROWS = 200_000
COLUMNS = "id, id % 97 as k, rand(1) as x, concat('name ', id % 5000) as s, date_add('2020-01-01', int(id % 999)) as d"
QUERY = "select id % 20 as k, count(*) as n, avg(id) as mean from range({}) group by 1 order by 1"
LOCAL_FRAME = f"""
import numpy, pandas
ids, generator = numpy.arange({ROWS}), numpy.random.default_rng(1)
names = [f"name {{i % 5000}}" for i in ids]
sent = pandas.DataFrame(dict(id=ids, k=ids % 97, x=generator.random({ROWS}), s=names, b=ids % 3 == 0))
"""
SLEEP_SECONDS = (1.0, 2.3, 3.6, 4.9, 6.0)

Timings = dict[str, list[float]]


@dataclass
class Dialect:
    """The cell syntax of one kernel."""

    kernel: str
    start: str
    spark: str
    sql: str
    local: str
    pull: str
    push: list[str]


def build_dialects(start_args: str) -> list[Dialect]:
    count = "print(sent.count())"
    ours = Dialect(
        *("synapse", f"%synapse start {start_args}", "%%synapse\n", "%%synapse sql\n", "", "%synapse pull rows"),
        push=["%synapse push sent --to-spark", f"%%synapse\n{count}"],
    )
    peer = Dialect(
        *("sparkmagic", "pass", "", "%%sql\n", "%%local\n", "%%spark -o rows -n -1\npass"),
        push=[f"%%send_to_spark -i sent -t df -m {ROWS}", count],
    )
    return [ours, peer]


def install_sparkmagic(user: Any, url: str) -> None:
    module = "sparkmagic.kernels.pysparkkernel.pysparkkernel"
    spec = {
        "argv": [str(get_tool_python("bench")), "-m", module, "-f", "{connection_file}"],
        "display_name": "sparkmagic",
    }
    config = {"kernel_python_credentials": {"url": url, "auth": "None"}, "custom_headers": {"X-Requested-By": "bench"}}
    for path, content in [
        (Path(user.env["JUPYTER_PATH"], "kernels", "sparkmagic", "kernel.json"), spec),
        (user.home / ".sparkmagic" / "config.json", config),
    ]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))


@dataclass
class Kernel:
    """A running kernel. Each `measure` method takes one reading of a workload."""

    notebook: Any
    dialect: Dialect
    timings: Timings

    def time_cells(self, workload: str, *sources: str, subtract_seconds: float = 0) -> Any:
        start_time = time.perf_counter()
        cells = [self.notebook.run(source) for source in sources]
        self.timings[workload].append(time.perf_counter() - start_time - subtract_seconds)
        # sparkmagic reports Spark's errors as text, in a cell that succeeds.
        if "An error was encountered" in cells[-1].stderr or "fatal error" in cells[-1].stderr:
            raise RuntimeError(cells[-1].stderr)
        return cells[-1]

    def measure_start(self) -> None:
        self.notebook.run(self.dialect.local + LOCAL_FRAME)
        self.time_cells("Session start", self.dialect.start)
        time.sleep(10)
        self.time_cells("First query, 10 s after the start", self.dialect.sql + QUERY.format(1000))

    def measure_trivial_cell(self, index: int) -> None:
        self.time_cells("Trivial cell", f"{self.dialect.spark}{index} + 1")

    def measure_lag(self, index: int) -> None:
        source = f"{self.dialect.spark}import time; time.sleep({SLEEP_SECONDS[index]})"
        self.time_cells("Lag after a cell of 1-6 s", source, subtract_seconds=SLEEP_SECONDS[index])

    def measure_first_text(self, _: int) -> None:
        cell = self.notebook.run(self.dialect.spark + "import time; print('first'); time.sleep(5)")
        self.timings["First text of a 5 s cell"].append(
            next(message["seconds"] for message in cell.messages if message["msg_type"] == "stream")
        )

    def measure_query(self, index: int) -> None:
        self.time_cells("20-row query, shown as a table", self.dialect.sql + QUERY.format(2000 + index))

    def measure_pull(self, _: int) -> None:
        self.notebook.run(f'{self.dialect.spark}rows = spark.sql("select {COLUMNS} from range({ROWS})")')
        self.time_cells("Pull 200,000 rows x 5 columns", self.dialect.pull)
        self.notebook.run(f"{self.dialect.local}assert rows.shape == ({ROWS}, 5); del rows")

    def measure_push(self, _: int) -> None:
        if self.time_cells("Push 200,000 rows and count them", *self.dialect.push).stdout.strip() != str(ROWS):
            raise RuntimeError(f"{self.dialect.kernel} lost rows")


TURN_COUNTS: dict[Callable[[Kernel, int], None], int] = {
    Kernel.measure_trivial_cell: 60,
    Kernel.measure_lag: len(SLEEP_SECONDS),
    Kernel.measure_first_text: 1,
    Kernel.measure_query: 15,
    Kernel.measure_pull: 3,
    Kernel.measure_push: 3,
}


def measure_cells(kernels: list[Kernel]) -> None:
    for measure, turn_count in TURN_COUNTS.items():
        for turn in range(turn_count):
            for kernel in rotate_turn(kernels, turn):
                wait_for_idle_cores()
                measure(kernel, turn)


def measure_kernels(user: Any, server: Any, dialects: list[Dialect], start_count: int) -> list[Timings]:
    """Each kernel starts `start_count` sessions. The last ones run at the same time, and take turns."""
    timings: list[Timings] = [defaultdict(list) for _ in dialects]
    for turn in range(start_count):
        with ExitStack() as stack:
            kernels = []
            for dialect, kernel_timings in rotate_turn(list(zip(dialects, timings, strict=True)), turn):
                kernels.append(Kernel(stack.enter_context(user.notebook(dialect.kernel)), dialect, kernel_timings))
                wait_for_idle_cores()
                kernels[-1].measure_start()
            if turn == start_count - 1:
                measure_cells(kernels)
        server.expire_sessions()
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=3, help="sessions for each kernel at each delay")
    parser.add_argument("--delays", nargs="+", default=["0ms", "40ms"], help="added round-trip latencies")
    options = parser.parse_args()
    if not os.getenv("LIVY_HOME"):
        sys.exit("Set LIVY_HOME to an Apache Livy: timings on the fake Livy are not representative.")
    print("| Work | Added round trip | Synapse Kernel | sparkmagic | Times faster |\n|---|--:|--:|--:|--:|")
    with (
        tempfile.TemporaryDirectory() as directory,
        start_fake("livy", user := User(Path(directory)), "--stock-jvm") as server,
    ):
        user.install()
        install_sparkmagic(user, server.url)
        for delay in options.delays:
            server.configure(delay=delay)
            ours, peer = measure_kernels(user, server, build_dialects(server.start_args), options.starts)
            for workload in ours:
                medians = " | ".join(f"{statistics.median(timings[workload]):.3f} s" for timings in (ours, peer))
                speedup = compute_speedup(ours[workload], peer[workload])
                print(f"| {workload} | {delay} | {medians} | {speedup:.1f} |", flush=True)


if __name__ == "__main__":
    main()

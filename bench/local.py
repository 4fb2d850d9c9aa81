"""Compares the local pool with classic PySpark and Spark Connect in ipykernel, and `job run` with spark-submit.

All use the same Spark, JDK and Jupyter client, and take turns. The peers have Arrow and a quarter of the memory.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness.user import User
from harness.waiting import wait_until
from turns import compute_speedup, rotate_turn, wait_for_idle_cores

OURS = "synapse"
PEER_BUILDERS = {"classic": 'master("local[*]")', "connect": 'remote("local[*]")'}
PEER_CONF = {
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.driver.memory": f"{psutil.virtual_memory().total // 4 >> 20}m",
    "spark.driver.maxResultSize": "0",
    "spark.ui.showConsoleProgress": "false",
    "spark.connect.grpc.binding.address": "127.0.0.1",
}
PULL_ROWS, PUSH_ROWS, PROFILE_ROWS, AGGREGATE_ROWS, CSV_ROWS = 2_000_000, 1_000_000, 2_000_000, 60_000_000, 10_000
COLUMNS = "id, id % 97 as k, rand(1) as x, concat('name ', id % 5000) as s, date_add('2020-01-01', int(id % 999)) as d"
SMALL_QUERY = "select id % 20 as k, count(*) as n, avg(id) as mean from range({}) group by 1 order by 1"
SMALL_SELECT = f"select {COLUMNS} from range({{}}, {{}})"
LONG_QUERY = "select id % 1000 as k, sum(hash(id)) as total, avg(sqrt(id)) as mean from range({}) group by 1"
CSV_QUERY = """spark.read.csv("sales.csv", header=True, inferSchema=True).groupBy("store").sum("amount")"""
JOB_SCRIPT = f"""
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
{CSV_QUERY}.write.parquet("totals", mode="overwrite")
"""
LOCAL_FRAME = """
import numpy, pandas
ids, generator = numpy.arange({0}), numpy.random.default_rng(1)
names = [f"name {{i % 5000}}" for i in range({0})]
sent = pandas.DataFrame(dict(id=ids, k=ids % 97, x=generator.random({0}), s=names, b=ids % 3 == 0))
"""
TITLES = {
    "start": "Launch, start and a first query",
    "first-start": "The same, before there is a class archive (one reading)",
    "table": "A 20-row aggregate, shown as a table",
    "select": "A 20-row `select`, shown as a table",
    "pull": "Pull {pull:,} rows",
    "push": "Push {push:,} rows and count them",
    "profile": "Profile {profile:,} rows, against `summary()`",
    "aggregate": "Aggregate {aggregate:,} rows",
    "job": "A small job, against `spark-submit`",
}
# A query that takes milliseconds is repeated this many times as often.
TABLE_REPEAT_FACTOR = 7
BACKGROUND_TIMEOUT_SECONDS = 900


@dataclass
class Kernel:
    """A running kernel with a Spark session. `name` is OURS or a key of PEER_BUILDERS."""

    name: str
    notebook: Any

    def run_spark(self, code: str) -> Any:
        return self.notebook.run(f"%%synapse\n{code}" if self.name == OURS else code)

    def show_table(self, frame: str) -> None:
        cell = self.run_spark(f"display({frame})" if self.name == OURS else f"{frame}.toPandas()")
        outputs = cell.displays + [content["data"] for content in cell.get_contents("execute_result")]
        if not any("<table" in data.get("text/html", "") for data in outputs):
            raise RuntimeError(f"{self.name} displayed no table for {frame}")

    def pull_rows(self) -> None:
        """Makes `rows` a pandas frame in the local Python."""
        self.notebook.run("%synapse pull rows" if self.name == OURS else "rows = rows.toPandas()")

    def push_and_count(self, expected_count: int) -> None:
        if self.name == OURS:
            self.notebook.run("%synapse push sent --to-spark")
        frame = "sent" if self.name == OURS else "spark.createDataFrame(sent)"
        if (count := self.run_spark(f"print({frame}.count())").stdout.strip()) != str(expected_count):
            raise RuntimeError(f"{self.name} counted {count} rows, expected {expected_count}")

    def profile_rows(self) -> None:
        self.run_spark("display(rows, summary=True)" if self.name == OURS else "rows.summary().toPandas()")


class Benchmark:
    def __init__(self, user: Any, options: argparse.Namespace) -> None:
        self.user, self.options, self.names = user, options, [OURS, *options.peers]
        sizes = {"pull": PULL_ROWS, "push": PUSH_ROWS, "profile": PROFILE_ROWS, "aggregate": AGGREGATE_ROWS}
        self.row_counts = {work: int(row_count * options.scale) for work, row_count in sizes.items()}
        self.seconds: dict[tuple[str, str], list[float]] = defaultdict(list)

    @contextmanager
    def record_time(self, work: str, name: str) -> Iterator[None]:
        wait_for_idle_cores()
        start_time = time.perf_counter()
        yield
        self.seconds[work, name].append(time.perf_counter() - start_time)
        print(f"{work}, {name}: {self.seconds[work, name][-1]:.3f} s", file=sys.stderr)

    def start_kernel(self, name: str, stack: ExitStack, work: str = "start") -> Kernel:
        with self.record_time(work, name):
            kernel = Kernel(name, stack.enter_context(self.user.notebook(OURS if name == OURS else "ipykernel")))
            if name == OURS:
                kernel.notebook.run("%synapse start -c local")
            else:
                builder = f"SparkSession.builder.{PEER_BUILDERS[name]}.config(map={PEER_CONF})"
                kernel.notebook.run(f"from pyspark.sql import SparkSession\nspark = {builder}.getOrCreate()")
            kernel.show_table(CSV_QUERY)
        return kernel

    def wait_for_idle_machine(self) -> None:
        """Waits for the exit of every process of the user, including the one that builds the class archive."""

        def is_idle() -> bool:
            environments = (process.info["environ"] or {} for process in psutil.process_iter(["environ"]))
            return all(environment.get("HOME") != str(self.user.home) for environment in environments)

        wait_until(is_idle, timeout=BACKGROUND_TIMEOUT_SECONDS)

    def measure_start(self, name: str, work: str = "start") -> None:
        with ExitStack() as stack:
            self.start_kernel(name, stack, work)
        self.wait_for_idle_machine()

    def measure_jobs(self) -> None:
        submit = [self.user.python.with_name("spark-submit"), "--conf", "spark.log.level=WARN", "main.py"]
        for _ in range(self.options.repeats):
            with self.record_time("job", OURS):
                self.user.run("job", "run", "job.yaml")
            if "classic" in self.names:
                with self.record_time("job", "classic"):
                    self.user.run_program(*submit)

    def measure_cells(self, work: str, kernels: list[Kernel]) -> None:
        row_count = self.row_counts.get(work, 0)
        actions: dict[str, Callable[[Kernel, int], object]] = {
            "table": lambda kernel, index: kernel.show_table(f'spark.sql("{SMALL_QUERY.format(2000 + index)}")'),
            "select": lambda kernel, index: kernel.show_table(f'spark.sql("{SMALL_SELECT.format(index, index + 20)}")'),
            "pull": lambda kernel, _: kernel.pull_rows(),
            "push": lambda kernel, _: kernel.push_and_count(row_count),
            "profile": lambda kernel, _: kernel.profile_rows(),
            "aggregate": lambda kernel, _: kernel.run_spark(
                f'_ = spark.sql("{LONG_QUERY.format(row_count)}").collect()'
            ),
        }
        if work == "push":
            for kernel in kernels:
                kernel.notebook.run(LOCAL_FRAME.format(row_count))
        for index in range(self.options.repeats * (TABLE_REPEAT_FACTOR if work in ("table", "select") else 1)):
            for kernel in rotate_turn(kernels, index):
                if work in ("pull", "profile"):
                    # A new frame, with other rows, so that no kernel reuses a result.
                    kernel.run_spark(f'rows = spark.sql("select {COLUMNS} from range({index}, {index + row_count})")')
                with self.record_time(work, kernel.name):
                    actions[work](kernel, index)
                if work == "pull":
                    kernel.notebook.run(f"assert rows.shape == ({row_count}, 5); del rows")

    def run(self) -> None:
        works = self.options.rows
        if {"start", "first-start", "job"} & set(works):
            self.measure_start(OURS, "first-start")
        else:
            # The default of Java. With any -Xshare, no class archive is built in the background.
            self.user.env["JAVA_TOOL_OPTIONS"] = "-Xshare:auto"
        if "job" in works:
            self.measure_jobs()
        if "start" in works:
            for name in self.names * (self.options.repeats - 1):
                self.measure_start(name)
        if set(works) - {"job"}:
            with ExitStack() as stack:
                kernels = [self.start_kernel(name, stack) for name in self.names]
                for work in works:
                    if work not in ("start", "first-start", "job"):
                        self.measure_cells(work, kernels)

    def print_table(self) -> None:
        print("| Work | Synapse Kernel | Classic PySpark | Spark Connect | Against the faster peer |")
        print("|---|--:|--:|--:|--:|")
        for work in self.options.rows:
            samples = [self.seconds[work, OURS], *(self.seconds[work.removeprefix("first-"), p] for p in PEER_BUILDERS)]
            cells = [f"{statistics.median(seconds):.3g} s" if seconds else "" for seconds in samples]
            ratios = [compute_speedup(samples[0], seconds) for seconds in samples[1:] if seconds]
            ratio = f"{min(ratios):.2f}x" if ratios else ""
            print(f"| {TITLES[work].format(**self.row_counts)} | {' | '.join(cells)} | {ratio} |")


def create_user(directory: Path, csv_row_count: int) -> Any:
    user = User(directory)
    del user.env["JAVA_TOOL_OPTIONS"]  # The tests' options shorten start-up, but slow long queries.
    user.class_cache.unlink()  # The first start compiles its own.
    user.install()
    spec_path = Path(user.env["JUPYTER_PATH"], "kernels", "ipykernel", "kernel.json")
    spec_path.parent.mkdir()
    argv = [str(user.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec_path.write_text(json.dumps({"argv": argv, "display_name": "ipykernel"}))
    rows = (f"{index},store {index % 20},{index % 997 / 4}\n" for index in range(csv_row_count))
    (user.working_directory / "sales.csv").write_text("id,store,amount\n" + "".join(rows))
    (user.working_directory / "main.py").write_text(JOB_SCRIPT)
    (user.working_directory / "job.yaml").write_text("code: .\nentry: {file: main.py}\n")
    return user


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=TITLES, default=list(TITLES), help="the rows of the table")
    parser.add_argument("--peers", nargs="*", choices=PEER_BUILDERS, default=list(PEER_BUILDERS))
    parser.add_argument("--repeats", type=int, default=5, help="readings for each median")
    parser.add_argument("--scale", type=float, default=1, help="a factor for every row count, such as 10")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        benchmark = Benchmark(create_user(Path(directory), int(CSV_ROWS * options.scale)), options)
        benchmark.run()
        benchmark.print_table()


if __name__ == "__main__":
    main()

"""Compares tables, Delta Lake and packages on the local pool with plain PySpark in ipykernel, with one Jupyter client.

The peer has Delta Lake's jars and conf, Spark's Derby metastore, pip and addPyFile. Neither side downloads anything.
Each has one session. They take turns at each workload, at the usual size and then at ten times that.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness.runtimes import POOL_RUNTIME
from harness.user import User
from harness.wheels import build_wheel
from turns import compute_speedup, rotate_turn, wait_for_idle_cores

DELTA_JARS = POOL_RUNTIME.connectors / "delta"
PEER_START = """
import sys
from pyspark.sql import SparkSession
spark = (
    SparkSession.builder.config("spark.jars", ",".join({jars!r}))
    .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
    .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
    .config("spark.ui.showConsoleProgress", "false")
    .enableHiveSupport()
    .getOrCreate()
)
sc = spark.sparkContext
"""
ROWS = "spark.range({}, {}).selectExpr('id', 'id % 97 as k', \"concat('name ', id % 5000) as s\")"
MERGE = "merge into {0} t using changes c on t.id = c.id when matched then update set * when not matched then insert *"
MODULE_SOURCE = "".join(f"def add_{number}(value):\n    return value + {number}\n" for number in range(50))
IMPORT_ON_WORKER = "print(sc.parallelize([1], 1).map(lambda value: __import__({!r}).add_1(value)).sum())"
FIRST_UDF = """
from pyspark.sql.functions import udf
print(sum(row[0] for row in spark.range(10).select(udf(lambda value: value + 1, "long")("id")).collect()))
"""

# The cells of a workload, and the text that the last one must print.
Workload = tuple[list[str], str]


def create_user(directory: Path, is_peer: bool) -> Any:
    user = User(directory)
    user.env["JAVA_TOOL_OPTIONS"] = "-Xshare:auto"  # The tests' options shorten start-up, but slow long queries.
    user.env["SYNAPSE_KERNEL_JARS"] = str(DELTA_JARS)
    user.install()
    if is_peer:
        path = Path(user.env["JUPYTER_PATH"], "kernels", "plain", "kernel.json")
        path.parent.mkdir()
        argv = [str(user.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        path.write_text(json.dumps({"argv": argv, "display_name": "plain"}))
        package_directory = user.home / "packages"  # pip must not change the tests' environment.
        package_directory.mkdir()
        user.env["PYTHONPATH"] = user.env["PIP_TARGET"] = str(package_directory)
    return user


def build_table_workloads(row_count: int, table_count: int, turn: int) -> dict[str, Workload]:
    name, rows = f"rows_{turn}_{row_count}_", ROWS.format(0, row_count)
    changes = ROWS.format(row_count - row_count // 20, row_count + row_count // 20)
    statement = f"create table {name}_{{index}} (a int) using parquet"
    return {
        f"Delta write, {row_count:,} rows": ([f"{rows}.write.format('delta').saveAsTable('{name}')"], ""),
        f"Delta merge, {row_count // 10:,} rows": (
            [f"{changes}.createOrReplaceTempView('changes'); spark.sql({MERGE.format(name)!r});"],
            "",
        ),
        f"Delta read, {row_count:,} rows": (
            [f"print(spark.table('{name}').where('k >= 0').count())"],
            str(row_count + row_count // 20),
        ),
        f"`saveAsTable` as Parquet, {row_count:,} rows": ([f"{rows}.write.saveAsTable('{name}_parquet')"], ""),
        f"Parquet in 97 directories, {row_count:,} rows": ([f"{rows}.write.partitionBy('k').parquet('{name}')"], ""),
        f"Create {table_count} tables": ([f"for index in range({table_count}): spark.sql(f{statement!r})"], ""),
        f"`show tables`, after those {table_count}": (
            [f"print(sum(row.tableName.startswith('{name}') for row in spark.sql('show tables').collect()))"],
            str(table_count + 2),
        ),
    }


def build_package_workloads(directory: Path, is_peer: bool, count: int, turn: int) -> dict[str, Workload]:
    """Writes `count` wheels, and a package with ten times as many modules."""
    names = [f"wheel_{turn}_{count}_{index}" for index in range(count)]
    wheel_directory = directory / f"wheels_{turn}_{count}"
    for name in names:
        wheel = build_wheel(wheel_directory, name, "1", MODULE_SOURCE)
        wheel.rename(wheel_directory / wheel.name)
    package = directory / "source" / f"package_{turn}_{count}"  # Workers search the working directory itself.
    package.mkdir(parents=True)
    for name in ("__init__", *(f"module_{index}" for index in range(10 * count - 1))):
        (package / f"{name}.py").write_text(MODULE_SOURCE)
    add = f"%synapse add {package}"
    if is_peer:
        arguments = f"{package.name!r}, 'zip', {str(package.parent)!r}, {package.name!r}"
        add = f"import shutil; sc.addPyFile(shutil.make_archive({arguments}))"
    install = f"%pip install --no-index --find-links {wheel_directory} {' '.join(names)}"
    return {
        f"`%pip install` and a task, {count} wheels": ([install, IMPORT_ON_WORKER.format(names[-1])], "2"),
        f"`%synapse add` and a task, {10 * count} modules": ([add, IMPORT_ON_WORKER.format(package.name)], "2"),
    }


def list_workloads(directory: Path, is_peer: bool, row_count: int, turn_count: int) -> list[dict[str, Workload]]:
    """Returns the workloads of each turn."""
    start = PEER_START.format(jars=list(map(str, DELTA_JARS.glob("*.jar")))) if is_peer else "%synapse start -c local"
    first_use = f"{ROWS.format(0, 10)}.write.format('delta').saveAsTable('first')"
    return [{"Start, and a first Delta table": ([start, first_use], ""), "A first Python UDF": ([FIRST_UDF], "55")}] + [
        build_table_workloads(row_count * scale, 3 * scale, turn)
        | build_package_workloads(directory, is_peer, 2 * scale, turn)
        for scale in (1, 10)
        for turn in range(turn_count)
    ]


def measure_workload(notebook: Any, workload: Workload) -> float:
    sources, expected_output = workload
    wait_for_idle_cores()
    start_time = time.perf_counter()
    cells = [notebook.run(source) for source in sources]
    seconds = time.perf_counter() - start_time
    if cells[-1].stdout.strip() != expected_output:
        raise RuntimeError(f"{sources[-1]} printed {cells[-1].stdout!r}, expected {expected_output!r}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="the usual size of a table")
    parser.add_argument("--repeats", type=int, default=3, help="readings for each median")
    options = parser.parse_args()
    ours: dict[str, list[float]] = defaultdict(list)
    peer: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        sides = []
        for kernel, timings in (("synapse-spark", ours), ("plain", peer)):
            user = create_user(Path(directory, kernel), timings is peer)
            turns = list_workloads(user.working_directory, timings is peer, options.rows, options.repeats)
            sides.append((stack.enter_context(user.notebook(kernel)), turns, timings))
        for turn, names in enumerate(sides[0][1]):
            for name in names:
                for notebook, turns, timings in rotate_turn(sides, turn):
                    timings[name].append(measure_workload(notebook, turns[turn][name]))
    print("| Work | Synapse Kernel | Plain PySpark | Times faster |\n|---|--:|--:|--:|")
    for name in ours:
        medians = " | ".join(f"{statistics.median(timings[name]):.2f} s" for timings in (ours, peer))
        print(f"| {name} | {medians} | {compute_speedup(ours[name], peer[name]):.1f} |")


if __name__ == "__main__":
    main()

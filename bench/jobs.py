"""The job commands against spark-submit, standard tools, and the SageMaker SDK on the same fake, in one run."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness.fakes import start_fake
from harness.paths import BINARY, ROOT, get_tool_python
from harness.user import User

SDK_SCRIPT = ROOT / "tests" / "jobs" / "sagemaker_sdk.py"
SPARK_SCRIPT = """import sys
from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate().range(1000).write.mode("overwrite").parquet(f"out/{sys.argv[1]}")
"""
# With this as Java, a run costs only what surrounds the JVM. The driver prints the file $DRIVER_LOG.
STUB_JAVA = r"""#!/bin/sh
case "$*" in
-fullversion) echo 'openjdk full version "21.0.1"' ;;
*launcher.Main*) printf '\0\n%s\0-cp\0none\0org.apache.spark.deploy.SparkSubmit\0' "$0" ;;
*) [ -z "$DRIVER_LOG" ] || exec cat "$DRIVER_LOG" ;;
esac
"""
LOG_LINES = """\
27/01/08 21:00:00 INFO TaskSetManager: Starting task {0}.0 in stage 3.0 (TID {0}) (10.0.0.4,executor driver, 9923 bytes)
27/01/08 21:00:00 INFO FileScanRDD: Reading File path: abfss://data@lake.dfs.core.windows.net/sales/part-{0:05}.parquet
27/01/08 21:00:01 INFO Executor: Finished task {0}.0 in stage 3.0 (TID {0}). 2673 bytes result sent to driver
"""


def measure_medians(ours: Callable[[], object], peer: Callable[[], object], rounds: int) -> tuple[float, float]:
    """Alternates the commands, so that a change in machine load affects both."""
    seconds: dict[Callable[[], object], list[float]] = {ours: [], peer: []}
    for run in [ours, peer] * rounds:
        start_time = time.perf_counter()
        run()
        seconds[run].append(time.perf_counter() - start_time)
    return statistics.median(seconds[ours]), statistics.median(seconds[peer])


def print_row(description: str, peer_name: str, ours: float, peer: float) -> None:
    print(f"| {description} | {ours:.3f} s | {peer_name} | {peer:.3f} s | {peer / ours:.2f}x |", flush=True)


def write_job(user: User, script: str, module_count: int = 0) -> None:
    package = user.working_directory / "src" / "library"
    package.mkdir(parents=True, exist_ok=True)
    (package.parent / "main.py").write_text(script)
    for number in range(module_count):
        functions = (f"def step_{number}_{line}(value):\n    return value * {line}\n" for line in range(40))
        (package / f"module_{number}.py").write_text("\n".join(functions))
    (user.working_directory / "job.yaml").write_text(
        "code: src\nentry: {file: main.py}\nconf: {spark.executor.cores: 2}\ninputs: {day: 0}\nargs: ${{inputs.day}}\n"
    )


def create_user(directory: Path, script: str | None) -> User:
    """Without a script, the user has STUB_JAVA."""
    user = User(directory)
    user.env["JAVA_TOOL_OPTIONS"] = "-Xshare:auto"  # The JVM's defaults, and no class archive.
    write_job(user, script or "")
    if script is None:
        user.class_cache.unlink()  # The stub compiles no class.
        java = user.home / "bin" / "java"
        java.parent.mkdir()
        java.write_text(STUB_JAVA)
        java.chmod(0o755)
        user.env["JAVA_HOME"] = str(user.home)
    return user


def bind_shell(user: User, command: str) -> Callable[[], object]:
    """Returns a function that runs the command, with its output in a file. `$0` is synapse-kernel."""
    return partial(user.run_program, "sh", "-ec", f"exec >output 2>&1; {command}", BINARY)


def measure_backfill(user: User, run_count: int, kind: str) -> None:
    backfill = bind_shell(user, f'"$0" job run job.yaml --for day=1..{run_count}')
    days = f"for day in $(seq {run_count}); do"
    loop = f"{days} spark-submit --conf spark.log.level=WARN src/main.py $day; touch done-$day; done"
    description = f"A backfill of {run_count} runs, {kind}"
    print_row(description, "A loop of spark-submit", *measure_medians(backfill, bind_shell(user, loop), 1))
    repeated_loop = bind_shell(user, f"{days} test -e done-$day; done")
    print_row("Its repeat", "A loop over marker files", *measure_medians(backfill, repeated_loop, 3))


def measure_commands(user: User, description: str, peer_of: dict[str, str]) -> None:
    for command, peer in peer_of.items():
        times = measure_medians(bind_shell(user, f'"$0" job {command}'), bind_shell(user, peer), 3)
        print_row(f"`job {command}`, {description}", f"`{peer}`", *times)


def measure_logs(user: User, megabytes: float) -> None:
    block = "".join(map(LOG_LINES.format, range(100)))
    log = user.working_directory / "driver.log"
    log.write_text(block * round(megabytes * 1e6 / len(block)))
    user.env["DRIVER_LOG"] = str(log)
    peer_of = {
        "run job.yaml": "spark-submit src/main.py 0",
        "logs": "cat driver.log",
        "status": "tail driver.log",
        "report -o report.html": "tail driver.log",
    }
    measure_commands(user, f"a log of {megabytes} MB", peer_of)


def measure_listing(user: User, record_count: int) -> None:
    user.run("job", "run", "job.yaml", "--name", "first")
    (record,) = user.home.rglob("first/record.json")
    (user.working_directory / "jobs").symlink_to(record.parents[1])
    for number in range(1, record_count):
        (directory := record.parents[1] / f"job-{number}").mkdir()
        shutil.copy(record, directory)
    peer_of = {"list": "ls -t jobs/", "list --all": "cat jobs/*/record.json"}
    measure_commands(user, f"{record_count:,} jobs", peer_of)


def measure_sagemaker(user: User, role: str, module_count: int) -> tuple[float, float]:
    """Times submission until the job is accepted. The SDK gets the modules as one zip, its fastest option."""
    write_job(user, "import library", module_count)
    settings = {"role": role, "framework_version": "3.5", "instance_type": "ml.m5.xlarge", "instance_count": 2}
    run = {
        "submit_app": "src/main.py",
        "arguments": ["0"],
        "submit_py_files": ["library.zip"] if module_count else [],
        "configuration": [{"Classification": "spark-defaults", "Properties": {"spark.executor.cores": "2"}}],
        "spark_event_logs_s3_uri": "s3://staging/events",
    }

    def submit_with_sdk() -> None:
        if module_count:
            user.run_program(get_tool_python("vendors"), "-m", "zipfile", "-c", "library.zip", "src/library")
        user.run_program(get_tool_python("vendors"), SDK_SCRIPT, json.dumps(["PySparkProcessor", settings, run]))

    return measure_medians(lambda: user.run("job", "run", "job.yaml", "-c", "aws", "--detach"), submit_with_sdk, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["backfill", "spark", "logs", "list", "sagemaker"]
    parser.add_argument("parts", nargs="*", choices=parts, help="by default, all")
    parser.add_argument("--runs", type=int, default=20, help="the size of the smaller backfill")
    options = parser.parse_args()
    parts = options.parts or parts
    print("| What | Synapse Kernel | Peer | Its time | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        for run_count in (options.runs, 10 * options.runs) if "backfill" in parts else ():
            measure_backfill(create_user(root / f"backfill-{run_count}", None), run_count, "with no JVM")
        if "spark" in parts:
            measure_backfill(create_user(root / "spark", SPARK_SCRIPT), 2, "on Spark")
        for megabytes in (0.1, 5, 50) if "logs" in parts else ():
            measure_logs(create_user(root / "logs", None), megabytes)
            shutil.rmtree(root / "logs")
        for record_count in (1000, 10_000) if "list" in parts else ():
            measure_listing(create_user(root / f"list-{record_count}", None), record_count)
        if "sagemaker" in parts:
            user = create_user(root / "sagemaker", "")
            # The jobs stay queued, so that no Spark competes with the commands.
            with start_fake("sagemaker", user, "--start-delay", "1h") as aws:
                aws.list("s3://staging/")  # This starts moto.
                for description, module_count in (("1 file", 0), ("2,000 files", 1999)):
                    times = measure_sagemaker(user, aws.details["role"], module_count)
                    print_row(f"To an accepted SageMaker job, {description}", "SageMaker SDK", *times)


if __name__ == "__main__":
    main()

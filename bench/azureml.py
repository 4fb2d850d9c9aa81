"""From command to accepted job on the Azure ML fake: `job run --detach` against azure-ai-ml, in one run."""

import argparse
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path[:0] = [str(TESTS), str(TESTS / "azureml")]

from azureml_workspace import TEST_DIRECTORY, start_workspace  # noqa: E402
from harness.paths import BINARY, get_tool_python  # noqa: E402

JOB = """
type: spark
code: ./code
entry: {file: module_0.py}
conf: {spark.driver.cores: 1, spark.driver.memory: 2g, spark.executor.cores: 2, spark.executor.memory: 2g,
       spark.executor.instances: 2}
resources: {instance_type: standard_e4s_v3, runtime_version: "3.5"}
"""
COMMANDS = [[BINARY, "job", "run", "--detach"], [get_tool_python("vendors"), TEST_DIRECTORY / "sdk_submit.py"]]


def write_code(directory: Path, file_count: int) -> None:
    """Writes unique content, so that no earlier snapshot matches its hash."""
    unique_id = uuid.uuid4()
    for index in range(file_count):
        path = directory / (f"package_{index % 40}" if index else "") / f"module_{index}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = '{unique_id} {index}'\n" * 20)


def measure(ml: Any, file_count: int, changed: bool, rounds: int) -> list[float]:
    seconds: list[list[float]] = [[], []]
    for _ in range(rounds):
        for command, durations in zip(COMMANDS, seconds, strict=True):
            if changed:
                write_code(ml.user.working_directory / "code", file_count)
            start_time = time.perf_counter()
            ml.user.run_program(*command, "bench.yaml")
            durations.append(time.perf_counter() - start_time)
    return [statistics.median(durations) for durations in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", default="0ms", help="time added to each call to Azure ML; storage gets none")
    options = parser.parse_args()
    # The jobs stay in the queue, so that no Spark competes for the processor.
    with tempfile.TemporaryDirectory() as directory:  # noqa: SIM117
        with start_workspace(Path(directory), "--start-delay", "1h", "--delay", options.delay) as ml:
            (ml.user.working_directory / "bench.yaml").write_text(JOB)
            measure(ml, 1, True, 1)  # Starts Azurite, and compiles the SDK.
            print("| From command to accepted job | Synapse Kernel | azure-ai-ml | Ratio |\n|---|---|---|---|")
            for file_count, changed, rounds in [(1, True, 3), (2000, True, 1), (2000, False, 3)]:
                ours, peer = measure(ml, file_count, changed, rounds)
                case = f"{file_count:,} file{'s' * (file_count > 1)}, {'new' if changed else 'unchanged'}"
                print(f"| {case} | {ours:.2f} s | {peer:.2f} s | {peer / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()

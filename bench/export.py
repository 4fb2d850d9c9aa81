"""`export` against `jupyter nbconvert --to script`, on the same notebooks in one run."""

import base64
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness.paths import BINARY
from harness.user import User

# The cells repeat in this order, with {index} the cell's number.
CELLS = [
    ("markdown", "## Step {index}\nWhat the next cells do, and why."),
    ("code", "minimum_{index} = {index}\nlabels_{index} = [f'group {{n}}' for n in range(minimum_{index})]"),
    (
        "code",
        "%%synapse -i minimum_{before}\n"
        "frame_{index} = spark.read.option('header', True).csv('abfss://raw@lake.dfs.core.windows.net/table_{index}')\n"
        "frame_{index} = (\n    frame_{index}.where(F.col('amount') > minimum_{before})\n"
        "    .withColumn('share', F.col('amount') / F.lit({index}))\n    .groupBy('region').agg(F.sum('share'))\n)\n"
        "frame_{index}.createOrReplaceTempView('view_{index}')\ndisplay(frame_{index})",
    ),
    ("code", "%%synapse sql\nselect region, count(*) from view_{before} where day = :day group by region"),
    (
        "code",
        "%%synapse\nspark.table('totals').write.mode('overwrite').parquet(f's3://clean/table_{index}/dt={{day}}')",
    ),
]
INITIAL_CELLS = ["day = '2024-01-01'", "%synapse start", "%%synapse -i day\nfrom pyspark.sql import functions as F"]


def write_notebook(path: Path, cell_count: int, output_bytes: int) -> None:
    """Half of the saved outputs are images, and half are tables of many short lines."""
    generator, bytes_per_output = random.Random(0), output_bytes * 5 // (4 * cell_count)
    sources = [("code", source) for source in INITIAL_CELLS]
    for index in range(cell_count - len(INITIAL_CELLS)):
        kind, source = CELLS[index % len(CELLS)]
        sources.append((kind, source.format(index=index, before=index - 1)))
    cells: list[dict[str, Any]] = []
    for index, (kind, source) in enumerate(sources):
        tags = [] if index else ["parameters"]
        cells.append(
            {"cell_type": kind, "id": f"c{index}", "metadata": {"tags": tags}, "source": source.splitlines(True)}
        )
        if kind == "code":
            image = {"image/png": base64.b64encode(generator.randbytes(bytes_per_output * 3 // 4)).decode()}
            table = {
                "text/html": [
                    f'<tr><td class="n">{generator.random():.15f}</td></tr>\n' for _ in range(bytes_per_output // 58)
                ]
            }
            output = {"output_type": "display_data", "metadata": {}, "data": image if index % 2 else table}
            cells[-1].update(execution_count=index, outputs=[output])
    language = {"name": "python", "file_extension": ".py", "nbconvert_exporter": "python"}
    notebook = {"cells": cells, "metadata": {"language_info": language}, "nbformat": 4, "nbformat_minor": 5}
    path.write_text(json.dumps(notebook, indent=1))


def main() -> None:
    print("| Export | Ours | nbconvert | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        user = User(Path(directory))
        for cell_count, output_bytes in [(20, 100_000), (1000, 50_000_000)]:
            path = user.working_directory / f"cells_{cell_count}.ipynb"
            write_notebook(path, cell_count, output_bytes)
            seconds: list[list[float]] = [[], []]
            for round_index in range(5):
                ours = [BINARY, "export", path, "-o", f"job_{cell_count}_{round_index}"]
                peer = [user.python.with_name("jupyter"), "nbconvert", "--to", "script", path]
                for command, durations in zip([ours, peer], seconds, strict=True):
                    start_time = time.perf_counter()
                    user.run_program(*command)
                    durations.append(time.perf_counter() - start_time)
            our_time, peer_time = map(statistics.median, seconds)
            size = path.stat().st_size / 1e6
            case = f"{cell_count:,} cells, {size:.1f} MB"
            print(f"| {case} | {our_time:.2f} s | {peer_time:.2f} s | {peer_time / our_time:.1f}x |")


if __name__ == "__main__":
    main()

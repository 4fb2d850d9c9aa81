"""Notebooks as text: a line `--- TAG...` begins each cell, and the tag `markdown` sets its type."""

import re
import shutil
from pathlib import Path

import nbformat
import pyarrow.orc
import pyarrow.parquet

SAMPLES = Path(__file__).parent / "testdata" / "samples"
HOSTED_SAMPLES = {"hosted", "sparkmagic"}


def parse_notebook(text, kernel="synapse"):
    parts = re.split(r"(?m)^---(.*)\n", text)[1:]
    cells = []
    for heading, source in zip(parts[::2], parts[1::2], strict=True):
        tags = heading.split()
        create_cell = nbformat.v4.new_markdown_cell if "markdown" in tags else nbformat.v4.new_code_cell
        cells.append(create_cell(source.rstrip("\n"), metadata={"tags": tags}))
    kernelspec = {"name": kernel, "display_name": kernel, "language": "python"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec})


def write_notebook(path, text, kernel="synapse"):
    nbformat.write(parse_notebook(text, kernel), path)


def get_kernel_name(sample_name):
    return "synapse-spark" if sample_name in HOSTED_SAMPLES else "synapse"


def copy_samples(directory):
    """Writes the sample notebooks, and the files that they use, to `directory`."""
    shutil.copytree(SAMPLES, directory, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.txt", "__pycache__"))
    for sample in SAMPLES.glob("*.txt"):
        text = sample.read_text(encoding="utf-8")
        write_notebook(directory / f"{sample.stem}.ipynb", text, get_kernel_name(sample.stem))


def read_data(directory, is_included=lambda path: True):
    """Returns the lines or rows of each file. The part files of a Spark output are merged and sorted."""
    data = {}
    for file in directory.rglob("[!._]*"):
        path = file.relative_to(directory)
        if file.is_file() and is_included(path):
            reader = {".parquet": pyarrow.parquet, ".orc": pyarrow.orc}.get(file.suffix)
            rows = map(repr, reader.read_table(file).to_pylist()) if reader else file.read_text("utf-8").splitlines()
            if file.name.startswith("part-"):
                data[path.parent.as_posix()] = sorted([*data.get(path.parent.as_posix(), []), *rows])
            else:
                data[path.as_posix()] = list(rows)
    return data

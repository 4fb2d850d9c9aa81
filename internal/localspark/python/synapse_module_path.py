"""Removes the slow archives that Spark puts on the module path of its Python workers and of a job's driver."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path


def remove_spark_archives() -> None:
    """Has no effect unless this interpreter's own PySpark is the one in SPARK_HOME, as after `pip install pyspark`.

    Python caches no bytecode for a zip file, so every process would compile PySpark and py4j. The jar has no Python
    module, but its index would be read again whenever the module path changes.
    """
    if not (home := os.environ.get("SPARK_HOME")):
        return
    patterns = ("python/lib/pyspark.zip", "python/lib/py4j-*-src.zip", "jars/spark-core_*.jar")
    archives = {os.path.realpath(path) for pattern in patterns for path in Path(home).glob(pattern)}
    remaining_entries = [entry for entry in sys.path if os.path.realpath(entry) not in archives]
    pyspark, py4j = (_find_package(name, remaining_entries) for name in ("pyspark", "py4j"))
    if pyspark and py4j and pyspark.resolve() == Path(home).resolve() and py4j.parent == pyspark.parent:
        sys.path[:] = remaining_entries


def _find_package(name: str, entries: list[str]) -> Path | None:
    spec = PathFinder.find_spec(name, entries)
    return Path(spec.origin).parent if spec and spec.origin else None

"""Turns a frame's columns into rows, so that one expression for each type serves any number of columns.

With an expression for each column, Spark generates a Java method that grows with the column count. From about a dozen
columns the JVM no longer compiles it, and the query takes several times as long.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from pyspark.sql import functions as F

# Up to this many columns, each has its own lane.
_MAX_UNGROUPED_COUNT = 5


class Lane(NamedTuple):
    """A column that holds the values of one or more of the frame's columns, which have one type."""

    name: str
    header: dict[str, str]
    column_indexes: list[int]


def group_columns(headers: list[dict[str, str]], column_indexes: list[int]) -> list[Lane]:
    groups = defaultdict(list)
    for index in column_indexes:
        groups[headers[index]["type"] if len(column_indexes) > _MAX_UNGROUPED_COUNT else str(index)].append(index)
    return [Lane(f"lane_{number}", headers[group[0]], group) for number, group in enumerate(groups.values())]


def count_positions(lanes: list[Lane]) -> int:
    return max(len(lane.column_indexes) for lane in lanes)


def zip_lanes(frame: Any, references: list[str], lanes: list[Lane]) -> Any:
    """A row of `frame` becomes one for each pos, with the value of the column at each lane's column_indexes[pos]."""
    return _zip_arrays(frame, lanes, [[references[index] for index in lane.column_indexes] for lane in lanes])


def aggregate_lanes(frame: Any, references: list[str], lanes: list[Lane], aggregate_sql: list[str]) -> Any:
    """A row of the result has pos, and the aggregates of the column at each lane's column_indexes[pos], if any."""
    zipped = zip_lanes(frame, references, lanes)
    if count_positions(lanes) == 1:
        return zipped.selectExpr("0", *aggregate_sql)
    return zipped.groupBy("pos").agg(*map(F.expr, aggregate_sql))


def chain_lanes(frame: Any, references: list[str], lanes: list[Lane]) -> Any:
    """A row of the result has one value, of the column at `list_chained_indexes`[pos]. The other lanes are null."""
    arrays: list[list[str]] = []
    for lane in lanes:
        padding = ["null"] * (len(arrays[-1]) if arrays else 0)
        arrays.append(padding + [references[index] for index in lane.column_indexes])
    return _zip_arrays(frame, lanes, arrays)


def list_chained_indexes(lanes: list[Lane]) -> list[int]:
    return [index for lane in lanes for index in lane.column_indexes]


def build_lookup_sql(values: Any) -> str:
    """Returns SQL for values[pos], which is an integer or a double."""
    literals = (f"{value!r}D" if isinstance(value, float) else str(value) for value in values)
    return f"array({', '.join(literals)})[pos]"


def _zip_arrays(frame: Any, lanes: list[Lane], arrays: list[list[str]]) -> Any:
    if max(map(len, arrays)) == 1:
        return frame.selectExpr("0 as pos", *(f"{value} as {lane.name}" for lane, (value,) in zip(lanes, arrays)))
    frame = frame.selectExpr(*(f"array({', '.join(array)}) as {lane.name}" for lane, array in zip(lanes, arrays)))
    return frame.selectExpr(f"posexplode(arrays_zip({', '.join(lane.name for lane in lanes)}))").select("pos", "col.*")

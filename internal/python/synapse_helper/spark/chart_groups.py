"""Aggregates y for each pair of x and series, and merges the smaller groups into one."""

from __future__ import annotations

import dataclasses
import decimal
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Union

from pyspark.sql import functions as F

from ..codec.tables import truncate
from . import bins, tables

AGGREGATES = ("sum", "mean", "min", "max", "count", "count_distinct")
MAX_SERIES = 8
# Up to this many cells are merged in Python, which saves a second pass over the frame.
_MAX_CELLS = 8192
_MAX_LABEL_LENGTH = 200
# The significant digits of a sum or a mean, by the type of y. Later ones are mostly rounding error.
_FLOAT_DIGITS, _DOUBLE_DIGITS = 7, 12
_MIN_DECIMAL_PLACES = 2
_EXACT = decimal.Context(prec=60, traps=[])


class Rest:
    """The key of the merged groups."""


REST = Rest()
# The text of a group's value, None for null, or REST.
Key = Union[str, None, Rest]


@dataclasses.dataclass
class Cell:
    x: Key
    series: Key
    coordinate: float | None
    row_count: int
    # The rows whose y is aggregated.
    value_count: int
    value: Decimal | None
    is_float: bool
    # None if a float is a value of y, which is not rounded.
    significant_digits: int | None

    def format_value(self) -> str:
        if not self.is_float:
            return format(self.value, "f")
        value = self.value or Decimal(0)
        if self.significant_digits is None:
            return repr(float(value))
        return repr(round(float(value), max(self.significant_digits - 1 - value.adjusted(), _MIN_DECIMAL_PLACES)))

    def get_sort_key(self, kind: str) -> tuple[int, Any]:
        """Orders by x, with NaN, null and REST last."""
        if not isinstance(self.x, str):
            return (3 if self.x is REST else 2), 0
        if kind != "number":
            return 0, self.x if kind == "text" else self.coordinate
        return (1, 0) if self.x == "NaN" else (0, Decimal(self.x))


def format_group(key: Key) -> dict[str, Any]:
    if isinstance(key, Rest):
        return {"label": "(other)", "is_rest": True}
    return {"label": key}


@dataclasses.dataclass
class Grouping:
    """`frame` has the columns x, y and series, which the headers describe. A header of None means a constant."""

    frame: Any
    x: dict[str, str]
    y: dict[str, str] | None
    series: dict[str, str] | None
    aggregate: str
    # Whether `frame` also has the columns is_x_rest and is_series_rest.
    is_merged: bool = False

    def replace_x(self, sql: str, header: dict[str, str]) -> Grouping:
        return dataclasses.replace(self, frame=self.frame.withColumn("x", F.expr(sql)), x=header)

    def merge_groups(self, x_keys: list[Key] | None, series_keys: list[Key]) -> Grouping:
        """In each list that has REST, that key replaces the values that are not listed."""
        columns = {}
        for name, keys in (("x", x_keys or []), ("series", series_keys)):
            is_rest = F.lit(False)
            if REST in keys:
                is_rest = ~F.coalesce(self._match_keys(name, keys), F.lit(None in keys))
                columns[name] = F.when(~is_rest, F.col(name))
            columns[f"is_{name}_rest"] = is_rest
        return dataclasses.replace(self, frame=self.frame.withColumns(columns), is_merged=True)

    def _match_keys(self, name: str, keys: list[Key]) -> Any:
        header, texts = getattr(self, name), [key for key in keys if isinstance(key, str)]
        if header["kind"] == "number":  # A key's exponent is expanded, so its text differs from Spark's.
            return F.col(name).isin([F.lit(text).cast(header["type"]) for text in texts])
        text = f"string({name})"
        label = f"if(length({text}) > {_MAX_LABEL_LENGTH}, concat(left({text}, {_MAX_LABEL_LENGTH}), '…'), {text})"
        return F.expr(label).isin(texts)

    def build_key_sql(self, name: str) -> list[str]:
        """Returns SQL for the arguments of `parse_key`."""
        is_rest = f"string(is_{name}_rest)" if self.is_merged else "'false'"
        return [is_rest, f"left(string({name}), {_MAX_LABEL_LENGTH + 1})"]

    def parse_key(self, name: str, is_rest: str, text: str | None) -> Key:
        header = getattr(self, name)
        if is_rest == "true" or not header:
            return REST if header else None
        return truncate(tables.expand_exponent(text, header["type"]), _MAX_LABEL_LENGTH)

    def collect_cells(self, keys: tuple[str, ...] = ("x", "series")) -> list[Cell]:
        """Groups by `keys`, and returns the largest cells first. Use `is_complete` on the result."""
        y_type = self.y["type"] if self.y else "int"
        is_count = self.aggregate.startswith("count")
        y = (tables.build_not_nan_sql if is_count else tables.build_finite_sql)("y", {"type": y_type})
        value = f"count(distinct {y})" if self.aggregate == "count_distinct" else f"{self.aggregate}({y})"
        texts = ["string(value)"]
        aggregates = ["count(1) as row_count", f"count({y}) as value_count", f"{value} as value"]
        if self.aggregate == "sum" and y_type == "bigint":  # On overflow, the sum is approximate.
            aggregates[-1:] = ["try_sum(y) as exact_value", "sum(double(y)) as value"]
            texts = ["coalesce(string(exact_value), string(value))"]
        texts += ["string(row_count)", "string(value_count)"]
        texts += [f"string({bins.build_coordinate_sql('x', self.x)})" if "x" in keys else "null"]
        for name in ("x", "series"):
            texts += self.build_key_sql(name) if name in keys else ["null", "null"]
        flags = [f"is_{name}_rest" for name in keys if self.is_merged]
        grouped = self.frame.groupBy(*keys, *flags).agg(*map(F.expr, aggregates))
        ranked = grouped.orderBy(F.expr("abs(double(value))").desc(), *keys)
        is_float = self.aggregate == "mean" or (not is_count and y_type in tables.FLOAT_TYPES)
        digits = _FLOAT_DIGITS if y_type == "float" else _DOUBLE_DIGITS
        return [
            Cell(
                x=self.parse_key("x", *row[4:6]),
                series=self.parse_key("series", *row[6:]),
                coordinate=row[3] and float(row[3]),
                row_count=int(row[1]),
                value_count=int(row[2]),
                value=row[0] and Decimal(row[0]),
                is_float=is_float,
                significant_digits=digits if self.aggregate in ("sum", "mean") else None,
            )
            for row in tables.fetch_texts(ranked, texts, _MAX_CELLS + 1)
        ]

    @staticmethod
    def is_complete(cells: list[Cell]) -> bool:
        return len(cells) <= _MAX_CELLS

    def rank_series(self, cells: list[Cell] | None = None) -> list[Key]:
        """Returns the largest series. Numbers and times are in ascending order, followed by null and REST."""
        if not self.series:
            return [None]
        keys = self.rank_keys(self.collect_cells(("series",)) if cells is None else cells, "series", MAX_SERIES)
        if self.series["kind"] not in ("number", "time"):
            return keys
        values = [key for key in keys if isinstance(key, str) and key != "NaN"]
        values.sort(key=Decimal if self.series["kind"] == "number" else str)
        return [*values, *(key for key in keys if key not in values)]

    def rank_keys(self, cells: list[Cell], name: str, max_count: int | None) -> list[Key]:
        """Returns the keys by descending value. Beyond `max_count`, the smallest in magnitude become one REST."""
        members = defaultdict(list)
        for cell in cells:
            members[getattr(cell, name)].append(cell)
        values = {key: self.merge_cells(group).value for key, group in members.items()}
        keys = sorted(values, key=lambda key: (values[key] is None, -abs(float(values[key] or 0))))
        rest = [REST] if max_count and len(keys) > max_count else []
        keys = keys[: max_count - 1] if max_count and rest else keys
        return [*sorted(keys, key=lambda key: (values[key] is None, -float(values[key] or 0))), *rest]

    def merge_cells(self, cells: list[Cell]) -> Cell:
        """For count_distinct, the value is only an upper bound."""
        weighted = [(cell.value, cell.value_count) for cell in cells if cell.value is not None]
        value_count = sum(cell.value_count for cell in cells)
        if len(cells) == 1 or not weighted:
            value = cells[0].value
        elif self.aggregate in ("min", "max"):
            value = (min if self.aggregate == "min" else max)(value for value, _ in weighted)
        elif self.aggregate == "mean":
            value = _sum_exactly(_EXACT.multiply(value, count) for value, count in weighted) / value_count
        else:
            value = _sum_exactly(value for value, _ in weighted)
        row_count = sum(cell.row_count for cell in cells)
        return dataclasses.replace(cells[0], row_count=row_count, value_count=value_count, value=value)


def _sum_exactly(values: Iterable[Decimal]) -> Decimal:
    with decimal.localcontext(_EXACT):
        return sum(values, Decimal(0))


def select_groups(grouping: Grouping, max_x_count: int | None) -> tuple[list[Cell], list[Key], list[Key]]:
    """Returns the cells, and the ranked keys of x and of the series.

    Without `max_x_count`, x is never merged, so the cells are incomplete if it has over 1,024 values.
    """
    cells = grouping.collect_cells()
    is_complete, is_mergeable = grouping.is_complete(cells), grouping.aggregate != "count_distinct"
    needs_totals = grouping.series and not (is_complete and is_mergeable)
    x_totals = grouping.collect_cells(("x",)) if needs_totals and max_x_count else cells
    x_keys = grouping.rank_keys(x_totals, "x", max_x_count)
    series_keys = grouping.rank_series(None if needs_totals else cells)
    if (REST in x_keys or REST in series_keys) and not (is_complete and is_mergeable):
        cells = grouping.merge_groups(x_keys, series_keys).collect_cells()
    members, retained_x = defaultdict(list), set(x_keys)
    for cell in cells:
        cell.x = cell.x if cell.x in retained_x or REST not in retained_x else REST
        cell.series = cell.series if cell.series in series_keys else REST
        members[cell.x, cell.series].append(cell)
    return list(map(grouping.merge_cells, members.values())), x_keys, series_keys

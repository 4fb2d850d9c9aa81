"""Describes every column of a frame over all its rows: nulls, distinct values, range and histogram."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from typing import Any, Callable

from ..codec.tables import build_header, format_cell, get_null_mask, truncate
from . import bins, lanes, memory_counts, tables, value_counts
from .lanes import Lane
from .value_counts import BLANK_CHARACTERS, BLANK_PATTERN, MAX_LENGTH, TOP_VALUE_COUNT, ValueGroup

_BIN_COUNT = 16
_STATISTICS_BIN_COUNT = 24
_TEXT_HEADER = {"type": "string", "kind": "text"}

_BuildBinSql = Callable[[list[Lane]], str]


def _choose_bin_count(low: float, high: float, is_integer: bool) -> int:
    """Integers with a small range get a bin each, which avoids empty bins that the data does not explain."""
    return 1 if low == high else int(high - low) + 1 if is_integer and high - low < 2 * _BIN_COUNT else _BIN_COUNT


def _select_top_values(counts: Any) -> list[dict[str, Any]]:
    ranked = sorted(counts, key=lambda pair: (-pair[1], pair[0]))[:TOP_VALUE_COUNT]
    return [{"value": truncate(text, MAX_LENGTH), "count": int(count)} for text, count in ranked]


def profile_spark_frame(frame: Any) -> dict[str, Any]:
    """Reads the frame for its row count and ranges, and then for the exact count of every value."""
    profiler = _Profiler(frame, has_spread=False)
    for index, (low, high) in profiler.ranges.items():
        profile = profiler.profiles[index]
        profile["bins"] = [0] * _choose_bin_count(float(low), float(high), profile["type"].endswith("int"))

    def build_bin_sql(value_lanes: list[Lane]) -> str:
        indexes = lanes.list_chained_indexes(value_lanes)
        lows, highs = ([float(profiler.ranges[index][end]) for index in indexes] for end in (0, 1))
        counts = [len(profiler.profiles[index]["bins"]) for index in indexes]
        coordinates = ", ".join(bins.build_coordinate_sql(lane.name, lane.header) for lane in value_lanes)
        return bins.build_equal_bin_sql(f"coalesce({coordinates})", *map(lanes.build_lookup_sql, (lows, highs, counts)))

    profiler.count_values(build_bin_sql)
    return {"rows": profiler.row_count, "columns": profiler.profiles}


def compute_statistics(frame: Any) -> dict[str, Any]:
    """Profiles the frame's only column, with quartiles, and with bins whose edges are round values."""
    profiler = _Profiler(frame, has_spread=True)
    (profile,) = profiler.profiles
    low, high = profiler.ranges.get(0, (None, None))
    histogram = bins.Histogram(profile, low, high, _STATISTICS_BIN_COUNT)
    profile["bins"] = [0] * len(histogram.bins)
    profiler.count_values(lambda value_lanes: histogram.build_index_sql(value_lanes[0].name))
    profile["histogram"] = [
        {"label": item.label, "bounds": item.bounds, "count": count}
        for item, count in zip(histogram.bins, profile["bins"])
    ]
    return {**profile, "row_count": profiler.row_count, "blank_pattern": BLANK_PATTERN}


class _Profiler:
    def __init__(self, frame: Any, has_spread: bool) -> None:
        """Computes the row count, and the profiles without their value counts."""
        self._frame, self._headers, self._references, self._text_sql = tables.describe_columns(frame)
        self.profiles = [{**header, **_create_counts(), "min": None, "max": None} for header in self._headers]
        # The results of `bins.build_range_sql`, by the index of each number or time column that has a finite value.
        self.ranges: dict[int, tuple[str, str]] = {}
        self._mostly_distinct_indexes: set[int] = set()
        # An aggregate of strings is ten times as slow, so their extremes are found among the distinct values.
        indexes = [
            index
            for index, header in enumerate(self._headers)
            if header["kind"] != "text" or header["type"].startswith(("string ", "boolean", "interval "))
        ]
        self.row_count = 0 if indexes else self._frame.count()
        if indexes:
            self._summarize_lanes(lanes.group_columns(self._headers, indexes), has_spread)

    def _summarize_lanes(self, value_lanes: list[Lane], has_spread: bool) -> None:
        aggregates = [_list_aggregates(lane, has_spread) for lane in value_lanes]
        texts = [f"left(string({sql}), {MAX_LENGTH + 1})" for named in aggregates for sql in named.values()]
        aggregate_sql = ["count(1)", f"array({', '.join(texts)})"]
        rows = lanes.aggregate_lanes(self._frame, self._references, value_lanes, aggregate_sql).collect()
        for position, row_count, row in rows:
            self.row_count, results = row_count, iter(row)
            for lane, named in zip(value_lanes, aggregates):
                summary = dict(zip(named, results))
                if position < len(lane.column_indexes):
                    self._add_summary(lane.column_indexes[position], summary)

    def _add_summary(self, index: int, summary: dict[str, Any]) -> None:
        profile = self.profiles[index]
        profile.update(nulls=self.row_count - int(summary["non_null"]), nans=int(summary.get("nans", 0)))
        profile["mean"] = _parse_finite(summary.get("mean"))
        for key in ("min", "max"):
            profile[key] = truncate(tables.expand_exponent(summary[key], profile["type"]), MAX_LENGTH)
        if summary.get("low") is None:
            return
        self.ranges[index] = summary["low"], summary["high"]
        if value_counts.is_mostly_distinct(int(summary["min_hash"]), self.row_count):
            self._mostly_distinct_indexes.add(index)
        if "deviation" in summary:
            profile["standard_deviation"] = _parse_finite(summary["deviation"])
            profile["quartiles"] = [tables.expand_exponent(summary[f"q{i}"], profile["type"]) for i in range(3)]

    def count_values(self, build_bin_sql: _BuildBinSql) -> None:
        """Completes the profiles. Each column in `ranges` has its bins already. Any other is counted by its text."""
        text_sql = {index: text for index, text in enumerate(self._text_sql) if index not in self.ranges}
        for index in text_sql:
            if self._headers[index]["type"] in tables.FLOAT_TYPES:
                text_sql[index] = f"string({tables.build_not_nan_sql(self._references[index], self._headers[index])})"
        groups = defaultdict(list)
        for group in self._count_in_memory(build_bin_sql, text_sql) or self._count_on_spark(build_bin_sql, text_sql):
            groups[group.column_index].append(group)
        for index, profile in enumerate(self.profiles):
            _add_groups(profile, groups[index])

    def _count_in_memory(self, build_bin_sql: _BuildBinSql, text_sql: dict[int, str]) -> list[ValueGroup] | None:
        headers = [_TEXT_HEADER if index in text_sql else header for index, header in enumerate(self._headers)]
        value_lanes = lanes.group_columns(headers, list(range(len(headers))))
        value_count = len(value_lanes) and len(value_lanes) * lanes.count_positions(value_lanes) * self.row_count
        if not value_count or not memory_counts.is_supported(self._frame.sparkSession, value_count):
            return None

        def build_sql(lane: Lane) -> list[str]:
            if lane.header is _TEXT_HEADER:
                return [value_counts.build_short_text_sql(lane.name)]
            return [_build_key_sql(lane), f"tinyint({build_bin_sql([lane])})"]

        references = [text_sql.get(index, reference) for index, reference in enumerate(self._references)]
        zipped = lanes.zip_lanes(self._frame, references, value_lanes)
        return memory_counts.count_values(zipped, [(lane, build_sql(lane)) for lane in value_lanes])

    def _count_on_spark(self, build_bin_sql: _BuildBinSql, text_sql: dict[int, str]) -> list[ValueGroup]:
        queries = []
        for is_mostly_distinct in (True, False):
            indexes = [i for i in sorted(self.ranges) if (i in self._mostly_distinct_indexes) == is_mostly_distinct]
            if value_lanes := lanes.group_columns(self._headers, indexes):
                values = lanes.chain_lanes(self._frame, self._references, value_lanes).selectExpr(
                    f"{lanes.build_lookup_sql(lanes.list_chained_indexes(value_lanes))} as column_index",
                    f"{build_bin_sql(value_lanes)} as bin_index",
                    f"coalesce({', '.join(map(_build_key_sql, value_lanes))}) as key",
                )
                queries.append(value_counts.count_keys(values, is_mostly_distinct))
        if text_sql:
            queries.append(value_counts.count_texts(self._frame, text_sql))
        return value_counts.collect_groups(queries)


def _parse_finite(text: str | None) -> float | None:
    return float(text) if text is not None and math.isfinite(float(text)) else None


def _build_key_sql(lane: Lane) -> str:
    return value_counts.build_key_sql(tables.build_not_nan_sql(lane.name, lane.header), lane.header["type"])


def _list_aggregates(lane: Lane, has_spread: bool) -> dict[str, str]:
    name, header, _ = lane
    value = tables.build_not_nan_sql(name, header)
    aggregates = {"non_null": f"count({name})", "min": f"min({value})", "max": f"max({value})"}
    if header["type"] in tables.FLOAT_TYPES:
        aggregates["nans"] = f"count_if(isnan({name}))"
    if header["kind"] != "text":
        aggregates["low"], aggregates["high"] = bins.build_range_sql(name, header)
        aggregates["min_hash"] = value_counts.build_min_hash_sql(_build_key_sql(lane))
    if header["kind"] == "number":
        aggregates["mean"] = f"avg({bins.build_coordinate_sql(name, header)})"
    if header["kind"] == "number" and has_spread:
        finite = tables.build_finite_sql(name, header)
        aggregates["deviation"] = f"stddev({finite})"
        aggregates.update({f"q{i}": f"percentile_approx({finite}, array(0.25, 0.5, 0.75))[{i}]" for i in range(3)})
    return aggregates


def _create_counts() -> dict[str, Any]:
    return {"nulls": 0, "nans": 0, "empty": 0, "blank": 0, "distinct": 0, "bins": [], "common": []}


def _add_groups(profile: dict[str, Any], groups: list[ValueGroup]) -> None:
    frequencies = {}
    for group in groups:
        if group.bin_index == value_counts.NULL:  # The text of NaN is null too.
            profile["nulls"] = max(group.row_count - profile["nans"], 0)
            continue
        profile["distinct"] += group.distinct_count
        if group.bin_index >= 0:
            profile["bins"][group.bin_index] += group.row_count
        elif group.bin_index != value_counts.OTHER:
            profile["empty" if group.bin_index == value_counts.EMPTY else "blank"] += group.row_count
        elif group.frequency:
            frequencies.update({group.low: group.frequency, group.high: group.frequency})
    profile["common"] = _select_top_values(frequencies.items())
    extremes = [text for group in groups for text in (group.low, group.high) if text is not None]
    if extremes and profile["type"] == "string":
        profile.update(min=truncate(min(extremes), MAX_LENGTH), max=truncate(max(extremes), MAX_LENGTH))


def profile_pandas_frame(value: Any) -> dict[str, Any]:
    frame = value.to_frame() if value.ndim == 1 else value
    columns = [
        _profile_pandas_column(name, column, get_null_mask(frame, name, column)) for name, column in frame.items()
    ]
    return {"rows": len(frame), "columns": columns}


def _profile_pandas_column(name: Any, column: Any, null_mask: Any) -> dict[str, Any]:
    import numpy as np
    import pandas as pd

    profile: dict[str, Any] = {**build_header(name, column), **_create_counts(), "nulls": int(null_mask.sum())}
    non_null = column[~null_mask]
    if column.dtype.kind == "f":
        nan_mask = np.isnan(non_null.to_numpy("f8"))
        profile["nans"], non_null = int(nan_mask.sum()), non_null[~nan_mask]
    try:
        profile["distinct"] = int(non_null.nunique())
    except TypeError:
        # Lists and dicts are compared by their text.
        non_null = non_null.map(format_cell)
        profile["distinct"] = int(non_null.nunique())
    else:
        # Values of mixed types, and unordered categories, have no range.
        with contextlib.suppress(TypeError):
            if len(non_null):
                profile["min"] = truncate(format_cell(non_null.min()), MAX_LENGTH)
                profile["max"] = truncate(format_cell(non_null.max()), MAX_LENGTH)
    if profile["kind"] == "text":
        common: list[tuple[str | None, int]] = []
        for item, count in non_null.value_counts().items():
            if isinstance(item, str) and not item.strip(BLANK_CHARACTERS):
                profile["blank" if item else "empty"] += int(count)
            elif count and len(common) < TOP_VALUE_COUNT:
                common.append((format_cell(item), count))
        profile["common"] = _select_top_values(common)
        return profile
    if profile["kind"] == "number":
        coordinates = non_null.to_numpy("f8")
    elif non_null.dtype == object:
        coordinates = np.array([item.toordinal() for item in non_null], "f8")
    else:
        coordinates = pd.DatetimeIndex(non_null).asi8.astype("f8")
    coordinates = coordinates[np.isfinite(coordinates)]
    if len(coordinates):
        low, high = coordinates.min(), coordinates.max()
        count = _choose_bin_count(low, high, column.dtype.kind in "iu")
        bin_indexes = ((coordinates / 2 - low / 2) / (high / 2 - low / 2 or 1.0) * count).astype(int).clip(0, count - 1)
        profile["bins"] = np.bincount(bin_indexes, minlength=count).tolist()
        if profile["kind"] == "number":
            profile["mean"] = float((coordinates / len(coordinates)).sum())
    return profile

"""Counts the distinct values of many columns exactly, with their histograms or their most frequent values."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from pyspark.sql import functions as F

from . import lanes

MAX_LENGTH = 100
TOP_VALUE_COUNT = 8
BLANK_CHARACTERS = " \t\n\r\v\f\x85\xa0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"
BLANK_PATTERN = "^[" + "".join(f"\\u{ord(character):04x}" for character in BLANK_CHARACTERS) + "]+$"
# The bin indexes of the values that are in no histogram bin.
OTHER, EMPTY, BLANK, NULL = -1, -2, -3, -4
# Texts that are equally frequent are divided into this many groups, and only each group's extremes are ranked.
_GROUP_COUNT = 1024
# A block is 64 consecutive keys, whose presence one bigint records. Dense integers then need few rows.
_BLOCK_SQL = "shiftright({}, 6)"


class ValueGroup(NamedTuple):
    """Values of one column and one bin."""

    column_index: int
    bin_index: int
    row_count: int
    distinct_count: int
    # The extremes of a group of texts. A text that is longer than MAX_LENGTH has a hash in place of its end.
    low: str | None = None
    high: str | None = None
    # If not None, each of the group's texts has this many rows, and no text of an unranked group has more.
    frequency: int | None = None


def build_key_sql(value_sql: str, sql_type: str) -> str:
    """Returns SQL for a bigint that identifies a number or time. The hash is injective for values of up to 64 bits."""
    if sql_type.endswith("int"):
        return f"bigint({value_sql})"
    return f"if({value_sql} is null, null, xxhash64({value_sql}))"


def build_short_text_sql(reference: str) -> str:
    """Returns SQL for the text or, if it is long, for its prefix and hash."""
    is_long = f"octet_length({reference}) > {MAX_LENGTH} and length({reference}) > {MAX_LENGTH}"
    return f"if({is_long}, concat(left({reference}, {MAX_LENGTH}), md5({reference})), {reference})"


def build_min_hash_sql(key_sql: str) -> str:
    """Returns an aggregate for `is_mostly_distinct`. Unlike approx_count_distinct, it permits code generation."""
    return f"min(xxhash64({_BLOCK_SQL.format(key_sql)}))"


def is_mostly_distinct(min_hash: int, row_count: int) -> bool:
    """A guess, which affects only speed. The minimum of n uniform hashes is at about 1/n of their range."""
    return (min_hash + 2**63) * row_count < 8 * 2**64


def collect_groups(queries: list[Any]) -> list[ValueGroup]:
    """Runs results of `count_keys` and `count_texts` concurrently."""
    rows = functools.reduce(lambda left, right: left.union(right), queries).collect() if queries else []
    return [ValueGroup(*row) for row in rows]


def _aggregate(frame: Any, keys: list[Any], *aggregates: str) -> Any:
    return frame.groupBy(*keys).agg(*map(F.expr, aggregates))


def count_keys(values: Any, is_mostly_distinct: bool) -> Any:
    """`values` has a column_index, a bin_index and a key. Returns a frame of ValueGroups, without the null keys."""
    values, keys = values.where("key is not null"), ["column_index", "bin_index"]
    if is_mostly_distinct:  # An aggregation before the shuffle would remove few rows.
        counts = _aggregate(values.repartition("key"), [*keys, "key"], "count(1) as frequency")
        distinct_sql = "count(1)"
    else:
        bits_sql = "bit_or(shiftleft(1L, int(key & 63))) as bits"
        counts = _aggregate(values, [*keys, F.expr(_BLOCK_SQL.format("key"))], "count(1) as frequency", bits_sql)
        distinct_sql = "sum(bit_count(bits))"
    groups = _aggregate(counts, keys, "sum(frequency) as row_count", f"{distinct_sql} as n")
    return groups.selectExpr(
        "column_index", f"coalesce(bin_index, {OTHER})", "row_count", "n", "null as low", "null as high", "null"
    )


def count_texts(frame: Any, text_sql: dict[int, str]) -> Any:
    """`text_sql` is by column index. Returns the frame of a few ValueGroups for each column."""
    texts = frame.selectExpr(f"posexplode(array({', '.join(text_sql.values())}))")
    values = texts.selectExpr("pos", f"{build_short_text_sql('col')} as value")
    bin_sql = f"case when value is null then {NULL} when octet_length(value) = 0 then {EMPTY} "
    bin_sql += f"when value rlike r'{BLANK_PATTERN}' then {BLANK} else {OTHER} end"
    counts = _aggregate(values, ["pos", "value"], "count(1) as frequency").selectExpr(
        "*",
        f"pos * {_GROUP_COUNT} + pmod(hash(value), {_GROUP_COUNT}) as group_index",
        f"{bin_sql} as bin_index",
    )
    # Spark sorts the rows for an aggregate of strings, which is fastest if the first key distinguishes most of them.
    keys = ["group_index", "pos", "bin_index", "frequency"]
    groups = _aggregate(counts, keys, "count(1) as n", "min(value) as low", "max(value) as high")
    rank = "row_number() over (partition by pos, bin_index order by frequency desc, low)"
    ranked = groups.selectExpr("*", f"if({rank} <= {TOP_VALUE_COUNT}, {rank}, null) as rank")
    results = ["sum(n * frequency) as row_count", "sum(n) as n", "min(low) as low", "max(high) as high"]
    return _aggregate(ranked, ["pos", "bin_index", "rank"], *results, "max(frequency) as frequency").selectExpr(
        lanes.build_lookup_sql(list(text_sql)),
        "bin_index",
        "row_count",
        "n",
        "low",
        "high",
        "if(rank > 0, frequency, null)",
    )

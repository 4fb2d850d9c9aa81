"""What the driver sends for a table or a profile."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from synapse_helper.codec import tables
from synapse_helper.spark.frame_outputs import build_frame_bundle
from synapse_helper.spark.frames import make_names_unique

BUNDLE_CODE = """
from unittest import mock
from synapse_helper.spark import memory_counts, value_counts
with mock.patch.multiple(memory_counts, **limits):
    with mock.patch.object(value_counts, "collect_groups", wraps=value_counts.collect_groups) as collect_groups:
        bundle = build_frame_bundle(spark.sql(sql), summary)
[*bundle.values(), collect_groups.called]
"""


def fetch_content(driver, sql, summary=False):
    """A profile is counted in memory and on Spark, which must agree."""
    content, is_on_spark = driver.pull(BUNDLE_CODE, sql=sql, summary=summary, limits={"MAX_VALUE_COUNT": 10**6})
    if summary and content["rows"]:
        assert not is_on_spark
        assert driver.pull(BUNDLE_CODE, sql=sql, summary=True, limits={"MAX_VALUE_COUNT": 0}) == [content, True]
    return content


def test_table_has_the_exact_text_of_each_value(driver):
    expected = {
        "9007199254740993": "9007199254740993",
        "12345678901234567890.123456789012345678": "12345678901234567890.123456789012345678",
        "cast(0 as decimal(38, 8))": "0.00000000",
        "12345678.5D": "12345678.5",
        "double('NaN')": "NaN",
        "'00123'": "00123",
        r"'a\n\"], [日本😀\\'": 'a\n"], [日本😀\\',
        "'null'": "null",
        "null": None,
        "X'00ff'": "0x00FF",
        "timestamp'2020-06-01 12:00:00Z'": "2020-06-01 08:00:00",
        "named_struct('a', array(1, null), 'b', null)": '{"a":[1,null],"b":null}',
    }
    table = fetch_content(driver, "select " + ", ".join(f"{sql} as x" for sql in expected))
    assert table["rows"] == [list(expected.values())]
    assert table["columns"][1] == {"name": "x", "type": "decimal(38,18)", "kind": "number"}
    assert (table["more"], table["total"]) == (False, 1)


def test_table_reports_that_it_is_truncated(driver):
    for rows, more in [(0, False), (1000, False), (10**12, True)]:
        table = fetch_content(driver, f"select id from range({rows}) where id >= 0")
        assert [row[0] for row in table["rows"]] == list(map(str, range(min(rows, 1000))))
        assert (table["columns"][0]["name"], table["more"]) == ("id", more)


def test_table_has_fewer_rows_if_it_is_wide():
    (table,) = build_frame_bundle(pd.DataFrame(np.zeros((600, 200)))).values()
    assert (len(table["rows"]), table["more"], table["total"]) == (500, True, 600)


def test_build_pulled_bundle_uses_spark_types_in_the_header(driver):
    (table,) = tables.build_pulled_bundle(driver.query("select 1.50 d, array('a') a")).values()
    assert [column["type"] for column in table["columns"]] == ["decimal(3,2)", "array<string>"]
    assert tables.build_pulled_bundle(driver.query("create or replace temp view nothing as select 1")) is None


def test_table_limits_the_size_of_long_values(driver):
    table = fetch_content(
        driver, "select repeat('x', 5000) a, repeat('y', 5000) b, repeat('z', 5000) c from range(900)"
    )
    assert table["rows"][0][0] == "x" * 1000 + "…"
    assert sum(len(cell) for row in table["rows"] for cell in row) <= 2_000_000
    assert (table["more"], table["total"]) == (True, 900)


def test_profile_is_exact_and_the_same_for_pandas(driver):
    sql = """select if(id % 10 = 0, null, id) n, id % 4 k, if(id % 4 = 0, 'b', 'a') s,
                    date_add('2020-01-01', int(id % 32)) d from range(3200)"""
    profile = fetch_content(driver, sql, summary=True)
    n, k, s, d = profile["columns"]
    assert profile["rows"] == 3200
    assert (n["nulls"], n["distinct"], n["min"], n["max"], n["mean"]) == (320, 2880, "1", "3199", 1600)
    assert n["bins"] == [180] * 16
    assert k["bins"] == [800] * 4
    assert s["common"] == [{"value": "a", "count": 2400}, {"value": "b", "count": 800}]
    assert (d["min"], d["max"], sum(d["bins"])) == ("2020-01-01", "2020-02-01", 3200)

    (local,) = build_frame_bundle(driver.query(sql), summary=True).values()
    for key in ("nulls", "distinct", "min", "max", "bins", "common"):
        assert [column[key] for column in local["columns"]] == [column[key] for column in profile["columns"]]


@pytest.mark.extended
def test_profile_of_many_columns_is_the_same_for_pandas(driver):
    """Columns of one type share a lane, and keys are counted in two ways, depending on how many are distinct."""
    sql = """select id - 1500 dense, xxhash64(id) sparse, nullif(id % 3, 0) few, hash(id) / 7D fraction,
                    concat('v', if(id < 40, id % 4, id)) name, id % 50 / 4D quarter, int(null) absent, id % 3 = 0 flag,
                    tinyint(id % 9 - 4) small, date_add('1969-12-01', int(id % 65)) day, string(id % 2) parity
             from range(0, 3001, 1, 3)"""
    columns = fetch_content(driver, sql, summary=True)["columns"]
    (local,) = build_frame_bundle(driver.query(sql), summary=True).values()
    for key in ("nulls", "distinct", "bins"):
        assert [column[key] for column in columns] == [column[key] for column in local["columns"]], key
    dense, name = columns[0], columns[4]
    assert (dense["min"], dense["max"], dense["mean"], name["min"], name["max"]) == ("-1500", "1500", 0, "v0", "v999")
    assert name["common"][:4] == [{"value": f"v{i}", "count": 10} for i in range(4)]
    assert [item["count"] for item in name["common"][4:]] == [1] * 4
    empty = fetch_content(driver, sql + " where id < 0", summary=True)
    assert (empty["rows"], {column["distinct"] for column in empty["columns"]}) == (0, {0})


def test_profile_handles_non_finite_null_and_nested_columns(driver):
    sql = """values (double('inf'), null, map(1, 2), X'00', true, 1.7e308D),
                    (double('NaN'), null, map(1, 2), null, false, -1.7e308D)"""
    columns = fetch_content(driver, sql, summary=True)["columns"]
    assert [(column["nulls"], column["distinct"]) for column in columns] == [
        (0, 1),
        (2, 0),
        (0, 1),
        (1, 1),
        (0, 2),
        (0, 2),
    ]
    assert fetch_content(driver, "select 1 a where false", summary=True)["rows"] == 0


def test_profile_counts_null_nan_empty_and_blank_separately(driver):
    sql = """values (null, null), (double('NaN'), ''), (double('NaN'), ' '), (1D, ' \\t'), (3D, 'a')"""
    for profile in (fetch_content(driver, sql, True), *build_frame_bundle(driver.query(sql), summary=True).values()):
        x, s = profile["columns"]
        assert (x["nulls"], x["nans"], x["distinct"], x["max"], x["mean"]) == (1, 2, 2, "3.0", 2)
        assert (s["nulls"], s["empty"], s["blank"], s["common"]) == (1, 1, 2, [{"value": "a", "count": 1}])


def test_profile_handles_every_kind_of_text_and_key(driver):
    sql = r"""select * from values
        (repeat('é', 100) || 'a', cast(X'ff' as string), '\u3000\u00a0', 1e37BD, 0D, timestamp'1960-01-01 00:00:00'),
        (repeat('é', 100) || 'b', 'z', '%', 1e37BD + 1, -0D, timestamp'2020-03-08 03:00:00.000001'),
        (repeat('é', 100) || 'b', '😀', '', null, null, timestamp'2020-03-08 03:00:00')"""
    columns = fetch_content(driver, sql, summary=True)["columns"]
    assert [column["distinct"] for column in columns] == [2, 3, 3, 2, 1, 3]
    assert (columns[2]["blank"], columns[2]["empty"], columns[2]["common"]) == (1, 1, [{"value": "%", "count": 1}])


def test_profile_is_counted_on_spark_if_its_values_exceed_the_memory_limit(driver):
    sql = "select string(id % 7) s from range(5000)"
    profile, is_on_spark = driver.pull(BUNDLE_CODE, sql=sql, summary=True, limits={"MAX_BYTES": 6000})
    assert (is_on_spark, profile["columns"][0]["distinct"]) == (True, 7)


def test_pulled_table_distinguishes_null_from_nan(driver):
    pulled = driver.query("values (double('NaN'), double('NaN')), (1D, null)")
    (table,) = tables.build_pulled_bundle(pulled).values()
    assert table["rows"] == [["NaN", "NaN"], ["1.0", None]]


def test_pandas_table_keeps_the_index_and_shows_nan_as_null():
    frame = pd.DataFrame(
        {
            "f": [np.nan, 1.5],
            "i": pd.array([None, 2**62], "Int64"),
            "o": [None, Decimal("1E-8")],
            "t": [pd.NaT, dt.datetime(2020, 1, 1)],
        },
        index=pd.Index(["a", "b"], name="key"),
    )
    (table,) = build_frame_bundle(frame).values()
    assert [column["kind"] for column in table["columns"]] == ["text", "number", "number", "number", "time"]
    assert table["rows"] == [
        ["a", None, None, None, None],
        ["b", "1.5", str(2**62), "0.00000001", "2020-01-01 00:00:00"],
    ]


def test_make_names_unique_never_takes_the_name_of_another_column():
    names = ["", "index", "a", "A", "a_2", "${x}"]
    assert make_names_unique(names) == ["index_2", "index", "a", "A_3", "a_2", "$_{x}"]

"""A bound value reaches Spark as that value, in any statement."""

import datetime as dt
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from random_frames import STRINGS, normalize_columns, normalize_value
from synapse_helper.spark import sqlbind

VALUES = [
    *(None, True, -(2**63), 2**63 - 1, 0.1, math.nan, -math.inf, Decimal("-0.000000012345678901234567890")),
    *(*STRINGS, "' or 1=1 --", b"\0\xff", dt.date(1, 1, 1), dt.timedelta(-3, 5, 7), [1, None], {"a": [1.5]}),
    dt.datetime(2023, 11, 5, 6, 30, 0, 1, dt.UTC),
]


def run_statement(driver, sql, *bound):
    return driver.pull("sqlbind.run_statement(spark, parts, bound)", parts=sql.split("?"), bound=bound)


@pytest.mark.parametrize("escaped_literals", ["true", "false"])
def test_run_statement_preserves_values(driver, escaped_literals):
    driver.query(f"set spark.sql.parser.escapedStringLiterals = {escaped_literals}")
    try:
        row = run_statement(driver, "select " + ", ".join("?" * len(VALUES)), *VALUES)
    finally:
        driver.query("reset spark.sql.parser.escapedStringLiterals")
    assert normalize_columns(row) == [[normalize_value(value)] for value in VALUES]


def test_run_statement_binds_in_views_and_lists(driver):
    run_statement(driver, "create or replace temp view v as select id from range(6) where id > 1-?", -1)
    sql = """select count_if(id in (?)), count_if(id in ?), count_if(id in (5, ?)), count_if(id in (?))
             from v where id not in (?)"""
    assert list(run_statement(driver, sql, [0, 3, 4], {5}, np.array([3, 4]), pd.Series([4]), []).iloc[0]) == [
        2,
        1,
        3,
        1,
    ]


@pytest.mark.parametrize("value", [object(), pd.DataFrame({"a": [1]}), 10**38, Decimal("NaN")])
def test_bind_values_rejects_what_sql_cannot_represent(value):
    with pytest.raises((TypeError, ValueError), match="cannot be bound in SQL"):
        sqlbind.bind_values(["select ", ""], [value])


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("a in /* ( /* nested */ ( */ ?", "(1, 2)"),
        ("a in (/* /* */ ) */ ?)", "1, 2"),
        ("a in ($tag$ ) $$ ) $tag$, ?)", "1, 2"),
        ("a in ('/*', -- )\n ?)", "1, 2"),
        ("size(?) /* unterminated", "array(1, 2)"),
    ],
)
def test_bind_values_ignores_parentheses_in_comments_and_strings(sql, expected):
    assert sqlbind.bind_values(sql.split("?"), [[1, 2]]) == sql.replace("?", f" {expected} ")


@pytest.mark.parametrize(
    ("sql", "value", "expected"),
    [
        ("set test.key = ?", "Asia/Tokyo", "Asia/Tokyo"),
        ("/* a = b */ -- c\nSET `test.key`=? \n", " a'b\"; `c` \\ = -- /* \n$", " a'b\"; `c` \\ = -- /* \n$"),
        ("set test.key = ?", "", ""),
        ("set test.key = ?", np.float64(0.5), "0.5"),
        ("set test.key = ?", True, "true"),
        ("set test.key = /data/?/x", dt.date(2024, 2, 29), "/data/2024-02-29/x"),
    ],
)
def test_run_statement_sets_conf_to_the_value_itself(driver, sql, value, expected):
    run_statement(driver, sql, value)
    assert driver.pull("spark.conf.get('test.key')") == expected


def test_bind_values_treats_only_set_of_a_conf_key_as_raw_text():
    assert sqlbind.bind_values(["set var name =", ""], ["a"]) == "set var name = 'a' "
    assert sqlbind.bind_values(["set time zone", ""], ["UTC"]) == "set time zone 'UTC' "
    for value in (None, [1], "${env:HOME}"):
        with pytest.raises(ValueError, match="Use spark.conf.set"):
            sqlbind.bind_values(["set key = ", ""], [value])

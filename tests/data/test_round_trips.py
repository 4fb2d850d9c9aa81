"""Every Spark type converts to pandas and back without loss."""

import datetime as dt
from decimal import Decimal
from random import Random

import numpy as np
import pandas as pd
import pytest
from drivers import ZONE, DriverError, both_paths
from random_frames import generate_query, normalize_columns, normalize_value

SOAK_SEEDS = [pytest.param(seed, marks=pytest.mark.soak) for seed in range(3, 30)]


@pytest.mark.parametrize("seed", [0, 1, 2, *SOAK_SEEDS])
def test_pull_and_push_preserve_random_frames(driver, seed):
    sql, columns = generate_query(Random(seed), driver.version)
    types, pulled = driver.pull("frame = spark.sql(sql)\nframe._jdf.schema().catalogString(), frame", sql=sql)
    assert normalize_columns(pulled) == normalize_value(columns)
    assert normalize_columns(driver.pull("frame", use_files=True)) == normalize_value(columns)

    for use_files in (False, True):
        driver.push_frame(pulled, use_files)
        pushed_types, round_tripped = driver.pull("frame._jdf.schema().catalogString(), frame")
        assert pushed_types == types
        assert normalize_columns(round_tripped) == normalize_value(columns)

    # The driver's own pandas, which may be another release, as the receiver.
    decoded_on_driver = driver.pull("values.decode_value(b''.join(from_spark.encode_value(frame, None, 1 << 30)))")
    string_columns = decoded_on_driver.select_dtypes("string").columns  # In pandas 3, NaN is their null.
    decoded_on_driver[string_columns] = decoded_on_driver[string_columns].astype("string")
    assert normalize_columns(decoded_on_driver) == normalize_value(columns)

    (table,) = driver.pull("build_frame_bundle(frame)").values()
    assert [[cell is None for cell in column] for column in zip(*table["rows"], strict=False)] == [
        [value is None for value in column] for column in columns
    ]


def test_pull_uses_default_dtypes_where_they_are_exact(driver):
    pulled = driver.query(
        """values (9007199254740993L, 9007199254740993L, double('NaN'), double('NaN'), '00123', null,
                   timestamp'2020-06-01'),
                  (1L, null, 1.5D, null, '2020', null, null)"""
    )
    assert list(map(str, pulled.dtypes)) == [
        *("int64", "Int64", "float64", "Float64", "object", "object", f"datetime64[ns, {ZONE}]")
    ]
    assert pulled.col2[0] == 2**53 + 1
    assert list(pulled.col4.isna()) == [False, True]
    assert list(pulled.col5) == ["00123", "2020"]
    assert str(pulled.col7[0]) == "2020-06-01 00:00:00-04:00"


def test_pull_applies_the_session_time_zone_to_distant_timestamps(driver):
    pulled = driver.query("select timestamp'1500-07-01 12:00' a, timestamp'2100-07-01 12:00' b")
    assert [time.hour for _, column in pulled.items() for time in column] == [12, 12]


@both_paths
def test_pull_keeps_the_columns_of_an_empty_result(driver, use_files):
    pulled = driver.query("select 1 a, null b, 'x' a, array(1) `c.d` where false", use_files=use_files)
    assert list(pulled.columns) == ["a", "b", "a", "c.d"]
    assert len(pulled) == 0
    assert driver.pull("to_spark.create_dataframe(spark, pulled).dtypes[3]", pulled=pulled) == ("c.d", "array<int>")
    assert driver.pull("spark.range(3).select()", use_files=use_files).shape == (3, 0)


@both_paths
def test_pull_preserves_values_outside_the_range_of_python(driver, use_files):
    sql = "select string(X'ff61') s, date'+12000-01-01' d, map(array(1), 2) m, named_struct('a', 1, 'a', 2) r"
    pulled = driver.query(sql, use_files=use_files)
    assert list(pulled.iloc[0]) == ["\udcffa", np.datetime64("12000-01-01"), [([1], 2)], (1, 2)]
    code = "to_spark.create_dataframe(spark, pulled).selectExpr('hex(s)', 'string(d)', 'm[array(1)]').first()[:]"
    assert driver.pull(code, pulled=pulled) == ("FF61", "+12000-01-01", 2)


def test_pull_converts_types_without_an_arrow_layout_to_text(driver):
    columns = {"make_interval(0, 1, 0, 2)": "1 months 2 days", "array(make_interval(1))": ["1 years"]}
    if driver.version >= (4, 0):
        columns |= {"""parse_json('{"a":[1]}')""": '{"a":[1]}', "'a' collate utf8_lcase": "a", "'b' collate de": "b"}
    pulled, bundle = driver.pull(
        "frame = spark.sql(sql)\nframe, build_frame_bundle(frame)", sql="select " + ",".join(columns)
    )
    assert list(pulled.iloc[0]) == list(columns.values())
    assert [*bundle.values()][0]["rows"][0][0] == "1 months 2 days"


@both_paths
def test_pull_and_push_preserve_vectors(driver, use_files):
    from pyspark.ml.linalg import Vectors

    vectors = [Vectors.dense(1.5, 2), Vectors.sparse(3, [1], [4.0]), None]
    driver.push_frame(pd.DataFrame({"v": pd.Series(vectors, dtype=object)}), use_files)
    types, pulled, bundle = driver.pull("frame.dtypes, frame, build_frame_bundle(frame)", use_files=use_files)
    assert types == [("v", "vector")]
    assert list(map(repr, pulled.v)) == list(map(repr, vectors))
    assert [*bundle.values()][0]["rows"] == [["[1.5,2.0]"], ["(3,[1],[4.0])"], [None]]


@both_paths
def test_create_dataframe_infers_exact_types(driver, use_files):
    columns = {
        "bigint": pd.array([2**63 - 1, None], "Int64"),
        "smallint": np.array([255, 0], "u1"),
        "decimal(38,0)": np.array([2**64 - 1, 0], "u8"),
        "decimal(38,3)": [Decimal("1.125"), 7],
        "double": [1.5, np.nan],
        "string": pd.Categorical(["a", None]),
        "date": [dt.date(2024, 2, 29), None],
        "timestamp": pd.to_datetime(["2024-01-01 12:00", None]).tz_localize("Asia/Tokyo"),
        "timestamp_ntz": pd.to_datetime(["2024-03-10 02:30", None]),
        "array<double>": [np.array([1.5]), [1, None]],
        "struct<a:bigint,b:string>": [{"a": 1, "b": "x"}, {"b": None, "a": 2}],
        "map<string,bigint>": [{"a": 1}, {}],
        "void": [None, None],
    }
    local = pd.DataFrame(columns, index=pd.Index([True, False], name="boolean"))
    driver.push_frame(local, use_files)
    types, pulled = driver.pull("frame.dtypes, frame")
    assert types == [(name, name) for name in ["boolean", *columns]]
    first = pulled.to_dict("records")[0]
    assert first == {**local.reset_index().to_dict("records")[0], "array<double>": [1.5]}
    nulls = pulled.columns[pulled.iloc[1].isna()]
    assert list(nulls) == ["bigint", "double", "string", "date", "timestamp", "timestamp_ntz", "void"]


def test_create_dataframe_widens_a_pulled_type_for_edited_values(driver):
    pulled = driver.query("select 1.5BD d, array(1Y) a, array(1.5F) f")
    pulled["d"], pulled["a"], pulled["f"] = [Decimal("1.25")], [[300]], [[0.1]]
    round_tripped = driver.pull("to_spark.create_dataframe(spark, pulled)", pulled=pulled)
    assert list(round_tripped.iloc[0]) == [Decimal("1.25"), [300], [0.1]]


@pytest.mark.parametrize(
    "column, cause",
    [
        ([1, "a"], "mixes int and str"),
        (pd.Series([2**53 + 1, 0.5], dtype=object), "9007199254740993 is not exact"),
        (pd.to_datetime([1]), "integer microseconds"),
        ([10**38], "precision"),
        ([{1}], "holds a set"),
    ],
)
def test_create_dataframe_rejects_a_column_that_would_change(driver, column, cause):
    with pytest.raises(DriverError, match=f"TransferError: The column 'x' has no exact Spark type: .*{cause}"):
        driver.pull("to_spark.create_dataframe(spark, local)", local=pd.DataFrame({"x": column}))


@both_paths
def test_pull_converts_pandas_on_spark_to_pandas(driver, use_files):
    local = pd.DataFrame(
        {"n": [1.5, 2.5], "c": pd.Categorical(["b", "a"]), "i": pd.array([1, None], "Int64")},
        index=pd.MultiIndex.from_tuples([("x", 1), ("y", 2)], names=["k", None]),
    )
    code = """
        import pyspark.pandas as ps
        frame = ps.from_pandas(local)
        frame, frame.n, frame.index, build_frame_bundle(frame)
    """
    frame, series, index, bundle = driver.pull(code, use_files=use_files, local=local)
    pd.testing.assert_frame_equal(frame, local)
    pd.testing.assert_series_equal(series, local.n)
    pd.testing.assert_index_equal(index, local.index)
    assert [*bundle.values()][0]["rows"] == [["x", "1", "1.5", "b", "1"], ["y", "2", "2.5", "a", None]]


def push_frame(driver, local):
    driver.push_frame(local)
    return driver.pull("frame")


@both_paths
def test_push_preserves_an_empty_frame_and_one_without_columns(driver, use_files):
    driver.push_frame(pd.DataFrame({"n": [1], "s": ["a"]}).astype({"s": "string"}).head(0), use_files)
    assert driver.pull("frame.dtypes, frame.count()") == ([("n", "bigint"), ("s", "string")], 0)
    driver.push_frame(pd.DataFrame(index=range(3)), use_files)
    assert driver.pull("frame.dtypes, frame.count()") == ([], 3)


@both_paths
def test_push_of_several_segments_keeps_the_order_and_makes_one_task_for_each_batch(driver, use_files):
    ids = np.arange(300_000)
    local = pd.DataFrame({"id": ids, "s": pd.Series(ids.astype(str), dtype=object).where(ids % 7 > 0, None)})
    driver.push_frame(local, use_files)
    partition_count, pulled = driver.pull("frame.rdd.getNumPartitions(), frame")
    assert partition_count == 2
    assert pulled.id.equals(local.id)
    assert pulled.s.fillna("null").tolist() == local.s.fillna("null").tolist()


@pytest.mark.parametrize(
    ("local", "expected"),
    [
        (pd.DataFrame({"x": [1.0, 3.0]}).describe().head(2), {"index": ["count", "mean"], "x": [2.0, 2.0]}),
        (pd.DataFrame({"x": [1]}, pd.to_datetime(["2024-02-29"])), {"index": [pd.Timestamp("2024-02-29")], "x": [1]}),
        (pd.DataFrame({"x": [1, 2]}, pd.Index([2020, 2021], name="year")), {"year": [2020, 2021], "x": [1, 2]}),
        (pd.DataFrame({"x": [1, 2, None, 4]}).dropna().sort_values("x", ascending=False), {"x": [4, 2, 1]}),
        (pd.DataFrame({"x": [1]}, [0.0]), {"index": [0.0], "x": [1]}),
        (pd.Series([1], ["a"], name="x"), {"index": ["a"], "x": [1]}),
        (pd.DataFrame({"Index": [1]}, ["a"]), {"index_": ["a"], "Index": [1]}),
        (pd.DataFrame({"x": [1]}, [["a"], ["b"]]).rename_axis(["k", None]), {"k": ["a"], "level_1": ["b"], "x": [1]}),
        (pd.DataFrame({"x": [5]}).set_index("x", drop=False), {"x": [5]}),
        (pd.DataFrame({"x": [5]}, pd.Index([6], name="x")), {"x_": [6], "x": [5]}),
        (pd.DataFrame({"x": [5, 6]}, [0, 1]), {"x": [5, 6]}),
    ],
)
def test_create_dataframe_omits_only_a_default_index(driver, local, expected):
    assert list(push_frame(driver, local).to_dict("list").items()) == list(expected.items())


def test_create_dataframe_omits_the_row_numbers_of_a_filtered_pulled_frame(driver):
    pulled = driver.query("select id from range(5)")
    assert push_frame(driver, pulled[pulled.id > 2].sort_values("id", ascending=False)).to_dict("list") == {
        "id": [4, 3]
    }
    assert list(push_frame(driver, pulled.describe()).columns) == ["index", "id"]


def test_create_dataframe_keeps_nan_only_in_columns_that_were_pulled_with_it(driver):
    pulled = driver.query("values (1D, 1F, double('NaN')), (3D, 3F, 1D) as t(x, y, had_nan)")
    pulled[["x", "y"]] = pulled[["x", "y"]].shift(1)
    code = (
        "to_spark.create_dataframe(spark, pulled).selectExpr('avg(x)', 'avg(y)', 'count_if(isnan(had_nan))').first()[:]"
    )
    assert driver.pull(code, pulled=pulled) == (1, 1, 1)

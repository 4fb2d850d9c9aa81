"""A pull is complete and in order, or is rejected without crashing the driver. Its heap is 1 GB."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from drivers import Driver, DriverError, both_paths

FIVE_COLUMNS = (
    "select id, id / 8 x, concat('name', id % 1000) s, timestamp_seconds(id) t, id % 2 = 0 b from range(0, {}, 1, {})"
)
LONG_ROWS = "select id, {} long from range(0, {}, 1, 2)"


def check_five_columns(pulled, row_count):
    assert np.array_equal(pulled.id, np.arange(row_count))
    assert np.array_equal(pulled.x, np.arange(row_count) / 8)
    assert pulled.s.iloc[-1] == f"name{(row_count - 1) % 1000}"


def test_pull_returns_all_rows_in_order_and_compressed(driver):
    check_five_columns(driver.query(FIVE_COLUMNS.format(200_000, 7)), 200_000)
    assert driver.reply_bytes < 200_000
    assert list(driver.query("select id from range(3000) order by -id").id) == list(range(2999, -1, -1))
    assert driver.pull("spark._jsc.getPersistentRDDs().size()") == 0


def test_pull_through_files_equals_a_streamed_pull_over_several_batches(driver):
    sql = """
        select id, if(id % 3 = 0, null, id % 5 = 0) b, nullif(repeat('é', int(id % 40)), '') s, tinyint(id % 100) t,
            decimal(-id) / 7 d, cast(-id * 1e15 as decimal(38, 2)) wide, if(id % 7 = 0, null, struct(id, null)) r,
            if(id % 11 = 0, null, map(id, array(string(id), null))) m
        from range(0, 90000, 1, 3) where id < 30000 or id >= 60000
    """
    streamed, streamed_bytes = driver.query(sql), driver.reply_bytes
    pulled = driver.query(sql, use_files=True)
    assert driver.reply_bytes < 1000 < streamed_bytes
    assert pulled.equals(streamed)
    assert driver.query(sql, use_files=True, max_rows=30001).equals(streamed.head(30001))
    pulled.loc[0] = pulled.loc[1]
    assert pulled.id[0] == 1


@both_paths
def test_pull_applies_max_bytes_to_the_returned_rows_of_all_partitions(driver, use_files):
    sql = "select id, repeat('x', 1000) from range(0, 40000, 1, {})"
    options = {"max_bytes": 3 << 20, "use_files": use_files}
    assert list(driver.query(sql.format(2), max_rows=2000, **options).id) == list(range(2000))
    for partitions, max_rows in [(20, None), (2, 10000), (1, 10**6)]:
        with pytest.raises(DriverError, match="larger than the transfer limit of 3 MiB"):
            driver.query(sql.format(partitions), max_rows=max_rows, **options)


@both_paths
def test_pull_with_max_rows_returns_the_first_rows(driver, use_files):
    check_five_columns(driver.query(FIVE_COLUMNS.format(10**12, 50), max_rows=2500, use_files=use_files), 2500)
    assert len(driver.pull("local", max_rows=2, local=pd.DataFrame({"a": range(5)}))) == 2


@pytest.mark.parametrize("value", ["repeat(string(id % 10), 30000)", "map(1, array(struct(repeat('x', 30000))))"])
@both_paths
def test_pull_neither_loses_nor_repeats_long_rows(driver, use_files, value):
    assert list(driver.query(LONG_ROWS.format(value, 1500), use_files=use_files).id) == list(range(1500))


@both_paths
@pytest.mark.extended
def test_pull_of_megabyte_rows_does_not_exhaust_the_heap(driver, use_files):
    with pytest.raises(DriverError, match="larger than the transfer limit of 100 MiB.*--limit.*--max-size"):
        driver.query(LONG_ROWS.format("repeat('x', 1000000)", 1600), max_bytes=100 << 20, use_files=use_files)
    assert len(driver.query("select 1")) == 1


@both_paths
def test_pull_rejects_an_unbounded_frame(driver, use_files):
    with pytest.raises(DriverError, match="larger than the transfer limit of 1 MiB"):
        driver.query(FIVE_COLUMNS.format(10**12, 50), max_bytes=1 << 20, use_files=use_files)
    with pytest.raises(DriverError, match="streaming DataFrame is unbounded"):
        driver.pull("spark.readStream.format('rate').load()")


@both_paths
def test_pull_raises_if_its_job_fails(driver, use_files):
    with pytest.raises(DriverError, match="the last row"):
        driver.query(
            "select id, if(id = 9999, raise_error('the last row'), 1) from range(0, 10000, 1, 4)", use_files=use_files
        )


def test_create_dataframe_rejects_a_frame_that_would_fill_the_heap(driver):
    code = (
        "import numpy, pandas\nto_spark.create_dataframe(spark, pandas.DataFrame(numpy.zeros(50_000_000), copy=False))"
    )
    with pytest.raises(DriverError, match="381 MiB, over a third of the driver's"):
        driver.pull(code)


@pytest.mark.soak
@pytest.mark.parametrize("partitions", [1, 16])
@both_paths
def test_pull_of_ten_million_rows(driver, use_files, partitions):
    check_five_columns(driver.query(FIVE_COLUMNS.format(10_000_000, partitions), use_files=use_files), 10_000_000)


@pytest.mark.soak
def test_pull_and_push_with_executors_in_other_processes(tmp_path):
    settings = {"spark.master": "local-cluster[2,1,1024]", "spark.driver.maxResultSize": "1m"}
    with closing(Driver(tmp_path, settings)) as driver:
        pulled = driver.query(FIVE_COLUMNS.format(3_000_000, 3), use_files=True)  # Which such executors cannot write.
        check_five_columns(pulled, 3_000_000)
        check_five_columns(driver.pull("to_spark.create_dataframe(spark, local)", local=pulled.head(100_000)), 100_000)

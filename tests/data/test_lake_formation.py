"""With Lake Formation, EMR Serverless rejects RDDs. The conf selects that mode, and a patch rejects them here."""

from random import Random

import pytest
from drivers import DriverError
from random_frames import generate_query, normalize_columns, normalize_value

pytestmark = pytest.mark.extended

KEY = "spark.emr-serverless.lakeformation.enabled"


@pytest.fixture
def restricted_driver(driver):
    driver.pull(f"""
        from unittest import mock
        patch = mock.patch.object(from_spark.dataframes, "stream_batches", side_effect=RuntimeError("RDD execution"))
        patch.start()
        spark.conf.set({KEY!r}, "true")""")
    yield driver
    driver.pull(f"patch.stop()\nspark.conf.unset({KEY!r})")


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 8))])
def test_pull_preserves_a_random_frame(restricted_driver, seed):
    sql, columns = generate_query(Random(seed), restricted_driver.version)
    assert normalize_columns(restricted_driver.query(sql)) == normalize_value(columns)


def test_pull_applies_the_limits(restricted_driver):
    assert list(restricted_driver.query("select id from range(100)", max_rows=3).id) == [0, 1, 2]
    assert restricted_driver.pull("spark.range(5).select()").shape == (5, 0)
    with pytest.raises(DriverError, match="--limit"):
        restricted_driver.query("select id from range(1000000000000)", max_bytes=1 << 20)

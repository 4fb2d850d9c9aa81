from contextlib import closing

import pytest
from drivers import Driver


@pytest.fixture(scope="session")
def shared_driver(tmp_path_factory):
    with closing(Driver(tmp_path_factory.mktemp("driver"))) as driver:
        yield driver


@pytest.fixture(params=[pytest.param("shared", marks=pytest.mark.xdist_group("data"))])
def driver(shared_driver):
    """The tests that use the driver run in one worker, so that only one JVM starts."""
    return shared_driver

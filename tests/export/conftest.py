import pytest
from comparison import Comparator
from harness.user import User
from shared_spark import LOCAL_POOL_CONFIG, start_shared_spark


@pytest.fixture(scope="module")
def shared_spark(tmp_path_factory):
    with start_shared_spark(tmp_path_factory.mktemp("spark")) as spark:
        yield spark


@pytest.fixture(scope="module")
def comparator(tmp_path_factory, shared_spark):
    user = User(tmp_path_factory.mktemp("comparison"))
    user.config.write_text(LOCAL_POOL_CONFIG)
    user.env["PYTHONDONTWRITEBYTECODE"] = "1"
    with user.notebook() as kernel:
        yield Comparator(user, kernel, shared_spark)

"""How a table's query is run, with no JVM."""

import time
from contextlib import closing

import pytest
from helper_client import Helper

ADD_OPERATION = """
    import time
    from synapse_helper.driver import explore_runner, explorer
    from synapse_helper.jvm import cell_jobs
    cell_jobs.set_scheduler_pool = lambda *_: None
    explore_runner.ExploreRequest = lambda task, _: task.spec["arguments"]
    explorer.OPERATIONS["sleep"] = time.sleep
"""


@pytest.mark.parametrize("thread_error", ["", "no threads"])
def test_session_is_not_idle_during_a_query(tmp_path, thread_error):
    with closing(Helper(tmp_path, idle_timeout=1, thread_error=thread_error)) as helper:
        helper.run_cell(ADD_OPERATION)
        assert "result" in helper.run_task("explore", client="table", operation="sleep", arguments=2.5).done
        assert helper.process.poll() is None
        assert helper.process.wait(30) == 0


def test_next_task_of_a_client_cancels_its_query(tmp_path):
    with closing(Helper(tmp_path)) as helper:
        helper.run_cell(ADD_OPERATION)
        for seconds in (60, 0):
            helper.start_task("explore", client="table", operation="sleep", arguments=seconds)
        deadline = time.monotonic() + 30
        while helper.evaluate("fake.cancel_count") == "0":
            assert time.monotonic() < deadline

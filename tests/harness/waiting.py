"""Polling for conditions that another process makes true."""

import time


def wait_until(condition, timeout=240):
    """Returns the first truthy result of condition()."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} was not true within {timeout} s"
        time.sleep(0.05)
    return result

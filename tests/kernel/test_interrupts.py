"""Interrupts and stop_on_error, also while the local Python is still starting."""

import pytest
from harness.protocol import send_and_get_reply


@pytest.fixture
def slow_start(installed, tmp_path, monkeypatch):
    """A kernel whose Python starts only once the returned file exists."""
    marker = tmp_path / "marker"
    startup = tmp_path / "startup.py"
    startup.write_text(f"import os, time\nwhile not os.path.exists({str(marker)!r}): time.sleep(0.01)")
    monkeypatch.setitem(installed.env, "PYTHONSTARTUP", str(startup))
    with installed.notebook() as notebook:
        yield notebook, marker


def wait_for_statuses(notebook, cells):
    return [notebook.wait_for_reply(cell).reply["status"] for cell in cells]


@pytest.mark.parametrize("mode", ["message", "signal"])
@pytest.mark.parametrize(
    "code",
    [
        "print('running', flush=True)\nwhile True: pass",
        "import subprocess; subprocess.run('echo running; exec sleep 600', shell=True)",
    ],
)
def test_interrupt_stops_the_cell_and_keeps_variables(notebook, mode, code):
    notebook.manager.kernel_spec.interrupt_mode = mode
    notebook.run(f"kept = {mode!r}")
    cell = notebook.send(code)
    notebook.read_until(lambda: "running" in cell.stdout)
    notebook.interrupt()
    assert notebook.wait_for_reply(cell).reply["ename"] == "KeyboardInterrupt"
    assert notebook.run("kept").result == repr(mode)


def test_interrupt_with_nothing_running_has_no_effect(notebook):
    notebook.run("kept = 1")
    assert send_and_get_reply(notebook.client.control_channel, "interrupt_request") == {"status": "ok"}
    assert notebook.run("kept").result == "1"


@pytest.mark.parametrize(("stop_on_error", "queued"), [(True, "aborted"), (False, "ok")])
def test_stop_on_error(notebook, stop_on_error, queued):
    cells = [notebook.send("import time; time.sleep(0.3); 1 / 0", stop_on_error=stop_on_error), notebook.send("1")]
    assert wait_for_statuses(notebook, cells) == ["error", queued]


def test_cells_sent_during_the_start_keep_their_order_and_stop_on_error(slow_start):
    notebook, marker = slow_start
    cells = [notebook.send(code) for code in ("n = 0", "time.sleep(0.3); 1 / n", "n = 1")]
    assert send_and_get_reply(notebook.client.shell_channel, "kernel_info_request")["language_info"]["name"] == "python"
    marker.touch()
    assert wait_for_statuses(notebook, cells) == ["ok", "error", "aborted"]
    assert notebook.run("n").result == "0"


def test_interrupt_during_the_start_fails_the_queued_cells(slow_start):
    notebook, marker = slow_start
    cells = [notebook.send("ran = 1"), notebook.send("ran = 2")]
    send_and_get_reply(notebook.client.shell_channel, "kernel_info_request")
    notebook.interrupt()
    assert wait_for_statuses(notebook, cells) == ["error", "aborted"]
    assert "KeyboardInterrupt" in cells[0].error
    marker.touch()
    assert notebook.run("'ran' in dir()").result == "False"

"""The local Python's exit, its failure to start, and its termination with the kernel."""

import json
import os
import signal
import sys
import venv
from pathlib import Path

import psutil
import pytest
from harness.protocol import (
    TIMEOUT_SECONDS,
    get_kernelspec_path,
    has_exited,
    launch_kernel,
    read_outputs,
    receive_message,
    send_and_get_reply,
    send_message,
)
from harness.waiting import wait_until

# Sleeps in C with the GIL held, so that none of ipykernel's threads can run.
UNRESPONSIVE_CELL = """
import ctypes, signal, subprocess
signal.signal(signal.SIGINT, signal.SIG_IGN)
subprocess.Popen(["sleep", "600"])
open({marker!r}, "w").close()
ctypes.PyDLL(None).sleep(600)
"""


def get_local_python(notebook):
    return psutil.Process(int(notebook.run("import os; os.getpid()").result))


def test_child_exit_fails_the_cell_and_aborts_the_queue(notebook):
    count = notebook.run("lost = 1").reply["execution_count"]
    fatal, queued = notebook.send("import os, time; time.sleep(0.3); os._exit(7)"), notebook.send("ran = 1")
    assert notebook.wait_for_reply(fatal).reply["status"] == "error"
    assert "exit status 7" in fatal.error and "variables are lost" in fatal.error
    assert notebook.wait_for_reply(queued).reply["status"] == "aborted"

    notebook.run("0", store_history=False)
    after = notebook.run("{'lost', 'ran'} & set(dir())")
    assert (after.result, after.stderr, after.reply["execution_count"]) == ("set()", "", count + 2)
    assert "set(dir())" in notebook.run(f"In[{count + 2}]").result


def test_child_exit_between_cells_is_reported_once_and_cleaned_up(notebook):
    notebook.run("import subprocess; subprocess.Popen(['sleep', '600'])")
    python = get_local_python(notebook)
    directory = Path(python.cmdline()[1]).parent
    assert directory.stat().st_mode & 0o777 == 0o700
    descendants = psutil.Process(notebook.pid).children(recursive=True)
    python.kill()
    wait_until(lambda: all(map(has_exited, descendants)) and not directory.exists())
    assert not psutil.Process(notebook.pid).children()
    send_and_get_reply(notebook.client.shell_channel, "is_complete_request", {"code": "1"})
    assert notebook.run("'hidden'", store_history=False).stderr == ""
    assert "variables are lost" in notebook.run("1").stderr
    assert notebook.run("1").stderr == ""


def test_child_exit_in_a_widget_callback_ends_the_busy_state(notebook):
    notebook.run(
        "import comm, os, time\n"
        "comm.get_comm_manager().register_target('fatal', lambda *_: time.sleep(0.3) or os._exit(1))"
    )
    opening = send_message(
        notebook.client.shell_channel, "comm_open", {"comm_id": "1", "target_name": "fatal", "data": {}}
    )
    assert [message["content"] for message in read_outputs(notebook.client, opening)] == [{"execution_state": "busy"}]


def test_requests_to_a_subshell_of_an_exited_child_run_in_the_main_shell(notebook):
    subshell = send_and_get_reply(notebook.client.control_channel, "create_subshell_request")["subshell_id"]
    notebook.run_expecting_error("import os; os._exit(1)")
    assert (
        send_and_get_reply(notebook.client.shell_channel, "execute_request", {"code": "1"}, subshell_id=subshell)[
            "status"
        ]
        == "ok"
    )


def test_missing_ipykernel_names_the_command_and_needs_no_restart(user, tmp_path):
    bare = tmp_path / "bare env"
    venv.create(bare, symlinks=True)
    user.python = bare / "bin" / "python"
    command = f'"{user.python}" -m pip install ipykernel'
    assert command in user.run("install", "--prefix", user.home, "--python", user.python).stderr
    with user.notebook() as notebook:
        assert command in notebook.run_expecting_error("1").error
        assert send_and_get_reply(notebook.client.shell_channel, "comm_info_request")["status"] == "error"
        (next(bare.glob("lib/*/site-packages")) / "tests.pth").write_text("\n".join(sys.path))
        assert notebook.run("1 + 1").result == "2"


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("import ipykernel; ipykernel.__version__, ipykernel.version_info = '7.1.0', (7, 1, 0)", "--upgrade ipykernel"),
        ("import ipykernel; ipykernel.__version__, ipykernel.version_info = '6.31.0', (6, 31, 0)", "has 6.31.0"),
        ("import sys; sys.version_info = (3, 10, 9, 'final', 0)", "3.11 or later"),
    ],
)
def test_unsupported_version_reports_the_fix(installed, tmp_path, monkeypatch, override, expected):
    (tmp_path / "sitecustomize.py").write_text(override)
    monkeypatch.setitem(installed.env, "PYTHONPATH", str(tmp_path))
    with installed.notebook() as notebook:
        assert expected in notebook.run_expecting_error("1").error


@pytest.mark.parametrize("python", ["/no/such/python", "false"])
def test_missing_or_broken_python_reports_the_install_command(user, installed, python):
    spec = json.loads(get_kernelspec_path(installed).read_text())
    spec["argv"][spec["argv"].index("--python") + 1] = python
    get_kernelspec_path(user).parent.mkdir(parents=True)
    get_kernelspec_path(user).write_text(json.dumps(spec))
    with user.notebook() as notebook:
        error = notebook.run_expecting_error("1").error
    assert python in error and "synapse-kernel install --python PATH" in error


def test_restart_runs_exit_handlers_and_resets_the_execution_count(notebook, tmp_path):
    old = get_local_python(notebook)
    notebook.run(f"import atexit; atexit.register(open, {str(tmp_path / 'exited')!r}, 'w')")
    notebook.restart()
    assert has_exited(old) and (tmp_path / "exited").exists()
    assert notebook.run("1").reply["execution_count"] == 1


@pytest.mark.parametrize("cause", ["shutdown", "SIGTERM", "SIGKILL", "parent exit"])
def test_kernel_exit_terminates_all_descendants(installed, tmp_path, cause):
    marker = tmp_path / "started"
    jupyter = ("sh", "-c", 'JPY_PARENT_PID=$$ "$@"; true', "jupyter") if cause == "parent exit" else ()
    with launch_kernel(installed, tmp_path / "connection.json", jupyter) as (process, client):
        client.execute(UNRESPONSIVE_CELL.format(marker=str(marker)))
        wait_until(marker.exists)
        descendants = psutil.Process(process.pid).children(recursive=True)
        assert "sleep" in [child.name() for child in descendants]
        (python,) = [child for child in descendants if child.cmdline()[0] == str(installed.python)]
        directory = Path(python.cmdline()[1]).parent
        if cause == "shutdown":
            assert receive_message(client.control_channel, client.shutdown())["content"] == {
                "status": "ok",
                "restart": False,
            }
        elif jupyter:
            process.kill()
        else:
            os.killpg(process.pid, getattr(signal, cause))
        assert process.wait(TIMEOUT_SECONDS) == (0 if cause in ("shutdown", "SIGTERM") else -signal.SIGKILL)
        wait_until(lambda: all(map(has_exited, descendants)) and not directory.exists())


def test_launch_uses_tcp_if_the_socket_path_is_too_long(installed, tmp_path, monkeypatch):
    deep = tmp_path / ("deep" * 30)
    deep.mkdir()
    monkeypatch.setitem(installed.env, "TMPDIR", str(deep))
    with installed.notebook() as notebook:
        assert notebook.run("1 + 1").result == "2"
        assert not list(deep.glob("synapse-kernel-*"))

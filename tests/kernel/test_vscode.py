"""What VS Code's Jupyter extension does to a Python kernel, in its order and with its flags.

The snippets reproduce the behaviour of the extension's own.
"""

import json
import signal

import psutil
import pytest
from harness.fakes import start_fake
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

WIDGETS_VERSION = """
import ipywidgets as _probe
print("ipywidgets", _probe.__version__)
del _probe
"""
STARTUP_CODE = """
import os as _os, sys as _sys, types as _types
_sys.modules["vscode"] = _types.ModuleType("vscode")
__vsc_ipynb_file__ = "analysis.ipynb"
%config Completer.use_jedi = False
%matplotlib inline
_os.chdir({directory!r})
del _os, _sys, _types
"""
PRINT_VARIABLES = """
_names = %who_ls
print(__import__("json").dumps({name: type(globals()[name]).__name__ for name in _names}))
del _names
"""
# The Variables view, completion and hover respond from a thread, by updating a display after the request has ended.
EVALUATE_IN_THREAD = """
def _in_background():
    import threading
    handle = display({{"application/json": {{}}}}, raw=True, display_id=True)
    threading.Timer(0.05, lambda: handle.update({{"application/json": {expression}}}, raw=True)).start()
_in_background()
del _in_background
"""
VARIABLES = "{name: repr(globals()[name]) for name in get_ipython().run_line_magic('who_ls', '')}"


def start_cell(client, code, store_history=True):
    return client.execute(code, silent=False, store_history=store_history, stop_on_error=False, allow_stdin=True)


def run_cell(client, code, store_history=False):
    """Returns the reply and the printed text."""
    request = start_cell(client, code, store_history)
    printed = "".join(message["content"].get("text", "") for message in read_outputs(client, request))
    reply = receive_message(client.shell_channel, request)["content"]
    assert reply["status"] == "ok", reply
    return reply, printed


def evaluate_in_thread(client, expression):
    start_cell(client, EVALUATE_IN_THREAD.format(expression=expression), store_history=False)
    return receive_message(client.iopub_channel, kind="update_display_data")["content"]["data"]["application/json"]


def get_completions(client, code):
    found = evaluate_in_thread(client, f"get_ipython().kernel.do_complete({code!r}, {len(code)})")
    return [code[: found["cursor_start"]] + match for match in found["matches"]]


def get_hover_text(client, code):
    return evaluate_in_thread(client, f"get_ipython().kernel.do_inspect({code!r}, {len(code)}, 0)")["data"].get(
        "text/plain"
    )


def run_startup_code(client, directory):
    for channel in (client.control_channel, client.shell_channel):
        assert send_and_get_reply(channel, "kernel_info_request")["language_info"]["name"] == "python"
    assert run_cell(client, WIDGETS_VERSION)[1].startswith("ipywidgets 8.")
    assert run_cell(client, STARTUP_CODE.format(directory=str(directory)))[1] == ""
    assert int(run_cell(client, "print(__import__('ipykernel').version_info[0])")[1]) >= 7


def test_the_spec_has_what_the_extension_reads(installed):
    spec = json.loads(get_kernelspec_path(installed).read_text())
    assert spec["metadata"]["interpreter"]["path"] == str(installed.python)
    assert (spec["language"], spec["interrupt_mode"]) == ("python", "message")
    assert "{connection_file}" in spec["argv"]


@pytest.mark.parametrize(("kernel", "local"), [("synapse", ""), ("synapse-spark", "%%local\n")])
def test_start_view_variables_complete_interrupt_and_restart(installed, tmp_path, kernel, local):
    directory = tmp_path / "my notebooks"
    directory.mkdir()
    with launch_kernel(installed, directory / "first.json", kernel=kernel) as (process, client):
        run_startup_code(client, directory)
        code = "fares = [7.25, 8.05]; print(__import__('os').getcwd())"
        reply, printed = run_cell(client, local + code, store_history=True)
        assert (reply["execution_count"], printed) == (1, f"{directory}\n")

        assert json.loads(run_cell(client, PRINT_VARIABLES)[1]) == {"fares": "list"}
        assert evaluate_in_thread(client, VARIABLES) == {"fares": "[7.25, 8.05]"}
        assert get_completions(client, local + "fare") == [local + "fares"]
        assert "8.05" in get_hover_text(client, local + "fares")
        assert get_completions(client, "%synapse sto") == ["%synapse stop"]
        assert "--conf" in get_hover_text(client, "%synapse start")
        assert get_completions(client, "%%synapse\nfare") == []

        cell = start_cell(client, local + "print('running', flush=True); __import__('time').sleep(600)")
        receive_message(client.iopub_channel, cell, "stream")
        # The extension awaits both the reply and the idle status of its interrupt request.
        interrupt = send_message(client.control_channel, "interrupt_request")
        read_outputs(client, interrupt)
        assert receive_message(client.control_channel, interrupt)["content"] == {"status": "ok"}
        reply = receive_message(client.shell_channel, cell)["content"]
        assert (reply["ename"], reply["execution_count"]) == ("KeyboardInterrupt", 2)

        # It restarts with no shutdown request: SIGTERM to every descendant, then to the kernel.
        descendants = psutil.Process(process.pid).children(recursive=True)
        for child in descendants:
            child.send_signal(signal.SIGTERM)
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == 0
        wait_until(lambda: all(map(has_exited, descendants)))

    with launch_kernel(installed, directory / "second.json", kernel=kernel) as (process, client):
        run_startup_code(client, directory)
        assert json.loads(run_cell(client, PRINT_VARIABLES)[1]) == {}


def test_hidden_code_never_starts_a_session(user, tmp_path):
    user.install()
    with start_fake("livy", user, "--create-fault", "403") as server:
        user.config.write_text(f'default_pool = "{server.pool}"\n' + user.config.read_text())
        with launch_kernel(user, tmp_path / "connection.json", kernel="synapse-spark") as (_, client):
            run_startup_code(client, tmp_path)
            assert json.loads(run_cell(client, PRINT_VARIABLES)[1]) == {}
            assert evaluate_in_thread(client, VARIABLES) == {}
            assert get_completions(client, "spark.re") == []
            assert get_hover_text(client, "spark.read") is None
            # Other front ends send these requests.
            assert (
                send_and_get_reply(client.shell_channel, "execute_request", {"code": "1", "silent": True})["status"]
                == "ok"
            )
            for kind in ("complete_request", "inspect_request", "is_complete_request"):
                send_and_get_reply(client.shell_channel, kind, {"code": "spark.read", "cursor_pos": 10})
            assert server.list_requests() == []

            # The user's first cell does request one. The pool rejects it, so Spark does not start.
            assert receive_message(client.shell_channel, start_cell(client, "1"))["content"]["status"] == "error"
            assert server.list_requests()


def test_startup_code_gets_a_reply_when_python_is_missing(user, tmp_path):
    user.python = tmp_path / "python"
    user.python.write_text("#!/bin/sh\nexit 1\n")
    user.python.chmod(0o755)
    user.install()
    user.python.unlink()
    with launch_kernel(user, tmp_path / "connection.json") as (_, client):
        request = start_cell(client, WIDGETS_VERSION, store_history=False)
        assert [message["msg_type"] for message in read_outputs(client, request)] == ["status", "error"]
        assert receive_message(client.shell_channel, request)["content"]["status"] == "error"

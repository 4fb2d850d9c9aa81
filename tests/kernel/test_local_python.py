"""Cells without the magic behave exactly as in ipykernel."""

import base64

import psutil
from harness.paths import UNINSTRUMENTED_BINARY
from harness.protocol import TIMEOUT_SECONDS, read_outputs, receive_message, send_and_get_reply, send_message
from harness.waiting import wait_until


def test_kernel_info_combines_the_childs_reply_with_the_kernels_name(notebook, installed):
    version = notebook.run("import platform; print(platform.python_version())").stdout.strip()
    for channel in (notebook.client.shell_channel, notebook.client.control_channel):
        info = send_and_get_reply(channel, "kernel_info_request")
        assert info["language_info"]["version"] == version
        assert {"debugger", "kernel subshells"} <= set(info["supported_features"])
        assert info["implementation"] == "synapse-kernel"
        assert info["implementation_version"] == installed.run("--version").stdout.split()[-1]


def test_interpreter_environment_matches_ipykernel(notebook, installed):
    (installed.working_directory / "sibling.py").write_text("NAME = '日本😀'", encoding="utf-8")
    assert notebook.run("import sibling; print(sibling.NAME, __name__)").stdout == "日本😀 __main__\n"
    assert notebook.run("import sys; print(sys.executable)").stdout.strip() == str(installed.python)
    found = notebook.run("import ipykernel; print(ipykernel.get_connection_file())").stdout.strip()
    assert found == notebook.manager.connection_file
    assert notebook.run("'connection_file' in get_ipython().config['IPKernelApp']").result == "True"


def test_subprocess_and_descriptor_output_reaches_the_cell(notebook):
    assert notebook.run("!echo shell").stdout.strip() == "shell"
    cell = notebook.send("import os, time; os.write(1, b'raw'); time.sleep(600)")
    notebook.read_until(lambda: cell.stdout == "raw", TIMEOUT_SECONDS)
    notebook.interrupt()
    notebook.wait_for_reply(cell)


def test_rich_output_and_updates(notebook):
    cell = notebook.run("from IPython.display import HTML\ndisplay(HTML('old'), display_id=True).update(HTML('new'))")
    assert [bundle["text/html"] for bundle in cell.displays] == ["new"]


def test_matplotlib(notebook):
    (figure,) = notebook.run("import matplotlib.pyplot as plt; plt.plot([1, 2]);").displays
    assert base64.b64decode(figure["image/png"]).startswith(b"\x89PNG")


def test_high_volume_output_is_complete(notebook):
    assert notebook.run("for i in range(1500): print(i, flush=True)").stdout.split() == [str(i) for i in range(1500)]
    (bundle,) = notebook.run("display({'text/plain': 'x' * 20_000_000}, raw=True)").displays
    assert len(bundle["text/plain"]) == 20_000_000


def test_memory_of_a_large_output_is_released(user):
    user.run_program(UNINSTRUMENTED_BINARY, "install", "--prefix", user.home, "--python", user.python)
    with user.notebook() as notebook:
        notebook.run("pass")
        kernel = psutil.Process(notebook.pid)
        before = kernel.memory_info().rss
        notebook.run("display({'text/plain': 'x' * 60_000_000}, raw=True)")
        wait_until(lambda: kernel.memory_info().rss < before + 10_000_000, timeout=60)


def test_widgets_synchronize_in_both_directions(notebook):
    cell = notebook.run("import ipywidgets; slider = ipywidgets.IntSlider(3); display(slider)")
    model = cell.displays[0]["application/vnd.jupyter.widget-view+json"]["model_id"]
    assert model in [content["comm_id"] for content in cell.get_contents("comm_open")]
    update = {"comm_id": model, "data": {"method": "update", "state": {"value": 7}}}
    read_outputs(notebook.client, send_message(notebook.client.shell_channel, "comm_msg", update))
    assert notebook.run("slider.value").result == "7"
    assert notebook.run("slider.value = 9").get_contents("comm_msg")[0]["data"]["state"] == {"value": 9}


def test_binary_buffers_are_relayed_in_both_directions(notebook):
    notebook.run(
        "import comm\n"
        "comm.get_comm_manager().register_target('echo', lambda peer, message: peer.send(buffers=message['buffers']))"
    )
    payload = bytes(range(256)) * 4096
    client = notebook.client
    opening = {"comm_id": "echo-1", "target_name": "echo", "data": {}}
    sent = client.session.send(client.shell_channel.socket, "comm_open", opening, buffers=[payload])
    assert receive_message(client.iopub_channel, sent["msg_id"], "comm_msg")["buffers"] == [payload]


def test_input(notebook):
    cell = notebook.send("input('Name? ')", allow_stdin=True)
    assert receive_message(notebook.client.stdin_channel, cell.id)["content"]["prompt"] == "Name? "
    notebook.client.input("Zoë")
    assert notebook.wait_for_reply(cell).result == "'Zoë'"


def test_completion_and_inspection_see_the_users_names(notebook):
    notebook.run("def total():\n    'Sums the rows.'")
    shell = notebook.client.shell_channel
    assert send_and_get_reply(shell, "complete_request", {"code": "'😀'; tot", "cursor_pos": 8})["matches"] == ["total"]
    assert (
        "Sums the rows."
        in send_and_get_reply(shell, "inspect_request", {"code": "total", "cursor_pos": 5})["data"]["text/plain"]
    )


def test_subshell_runs_concurrently_with_a_busy_cell(notebook):
    subshell = send_and_get_reply(notebook.client.control_channel, "create_subshell_request")["subshell_id"]
    notebook.run("import threading; released = threading.Event()")
    waiting = notebook.send("released.wait(60)")
    send_message(notebook.client.shell_channel, "execute_request", {"code": "released.set()"}, subshell_id=subshell)
    assert notebook.wait_for_reply(waiting).result == "True"


def test_debugger_stops_at_a_breakpoint(installed):
    with installed.notebook() as notebook:

        def send_debug_request(command, **arguments):
            request = {"type": "request", "seq": 1, "command": command, "arguments": arguments}
            reply = send_and_get_reply(notebook.client.control_channel, "debug_request", request)
            assert reply["success"], reply
            return reply.get("body")

        code = "answer = 41\nanswer += 1\nanswer"
        send_debug_request("initialize", clientID="test", adapterID="test", pathFormat="path", linesStartAt1=True)
        send_debug_request("attach")
        path = send_debug_request("dumpCell", code=code)["sourcePath"]
        send_debug_request("setBreakpoints", source={"path": path}, breakpoints=[{"line": 2}])
        send_debug_request("configurationDone")
        cell = notebook.send(code)
        while (event := receive_message(notebook.client.iopub_channel, kind="debug_event")["content"])[
            "event"
        ] != "stopped":
            pass
        thread = event["body"]["threadId"]
        frame = send_debug_request("stackTrace", threadId=thread)["stackFrames"][0]
        assert frame["line"] == 2
        assert send_debug_request("evaluate", expression="answer", frameId=frame["id"])["result"] == "41"
        send_debug_request("continue", threadId=thread)
        assert notebook.wait_for_reply(cell).result == "42"

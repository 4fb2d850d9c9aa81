"""Helpers for tests of individual Jupyter messages and of kernel processes."""

import json
import socket
import subprocess
from contextlib import contextmanager, suppress

import psutil
from jupyter_client import BlockingKernelClient
from jupyter_client.connect import write_connection_file

from .ports import choose_kernel_ports
from .waiting import wait_until

TIMEOUT_SECONDS = 60


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def send_message(channel, kind, content=None, **header):
    """Sends a message on one of a client's channels, and returns its id."""
    message = channel.session.msg(kind, content or {})
    message["header"].update(header)
    channel.send(message)
    return message["header"]["msg_id"]


def receive_message(channel, parent=None, kind=None):
    """Returns the next message with this parent and type, and discards the preceding ones."""
    while True:
        message = channel.get_msg(timeout=TIMEOUT_SECONDS)
        if parent in (None, message["parent_header"].get("msg_id")) and kind in (None, message["msg_type"]):
            return message


def send_and_get_reply(channel, kind, content=None, **header):
    return receive_message(channel, send_message(channel, kind, content, **header))["content"]


def read_outputs(client, parent):
    """Returns the IOPub messages of the request `parent`, up to its idle status."""
    messages = []
    while (message := receive_message(client.iopub_channel, parent))["content"].get("execution_state") != "idle":
        messages.append(message)
    return messages


def get_kernelspec_path(user, kernel="synapse"):
    return user.home / "share" / "jupyter" / "kernels" / kernel / "kernel.json"


@contextmanager
def launch_kernel(user, connection_file, wrapper=(), kernel="synapse"):
    """Runs the kernelspec's argv with no KernelManager, as VS Code does. Yields the process and a client."""
    _, connection = write_connection_file(
        str(connection_file), ip="127.0.0.1", key=b"test key", **choose_kernel_ports()
    )
    argv = json.loads(get_kernelspec_path(user, kernel).read_text())["argv"]
    argv = [str(connection_file) if argument == "{connection_file}" else argument for argument in argv]
    process = subprocess.Popen([*wrapper, *argv], env=user.env, cwd=user.working_directory, start_new_session=True)
    client = BlockingKernelClient(connection_file=str(connection_file))
    try:
        for port in ("shell_port", "iopub_port"):
            wait_until(lambda port=port: is_listening(connection[port]))
        client.load_connection_file()
        client.start_channels(hb=False)
        receive_message(client.iopub_channel, kind="iopub_welcome")
        yield process, client
    finally:
        client.stop_channels()
        process.kill()
        process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

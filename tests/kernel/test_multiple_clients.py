"""Several clients on one kernel, some of them faulty. zmtp's Go tests cover more kinds of malformed input."""

import json
import socket
import struct
import time
from contextlib import suppress

import pytest
import zmq
from harness.protocol import TIMEOUT_SECONDS, get_kernelspec_path, receive_message
from jupyter_client import BlockingKernelClient
from jupyter_client.connect import write_connection_file
from jupyter_client.session import Session

GREETING = (b"\xff" + bytes(8) + b"\x7f\x03\x00NULL").ljust(64, b"\x00")
READY = b"\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER"


@pytest.fixture
def connect(notebook):
    """Opens one more ZeroMQ socket to the kernel."""
    context = zmq.Context()
    opened = []

    def connect(kind, channel, **options):
        peer = context.socket(kind)
        opened.append(peer)
        for name, value in {"rcvtimeo": TIMEOUT_SECONDS * 1000, **options}.items():
            setattr(peer, name, value)
        peer.connect(f"tcp://127.0.0.1:{getattr(notebook.manager, channel + '_port')}")
        return peer

    yield connect
    context.destroy(linger=0)


def receive_reply(session, peer):
    return session.recv(peer, mode=0)[1]


def test_each_client_gets_its_own_replies_and_prompts(notebook):
    other = BlockingKernelClient(connection_file=notebook.manager.connection_file)
    other.load_connection_file()
    other.start_channels(hb=False)
    try:
        receive_message(other.iopub_channel, kind="iopub_welcome")
        request = other.execute("shared = input()", allow_stdin=True)
        receive_message(other.stdin_channel, request)
        other.input("typed")
        assert receive_message(other.shell_channel, request)["content"]["status"] == "ok"
        assert not notebook.client.stdin_channel.msg_ready() and not notebook.client.shell_channel.msg_ready()
        cell = notebook.run("shared")
        assert (
            receive_message(other.iopub_channel, cell.id, "execute_result")["content"]["data"]["text/plain"]
            == "'typed'"
        )
    finally:
        other.stop_channels()


def test_forged_and_malformed_messages_are_ignored(notebook, connect):
    peer = connect(zmq.DEALER, "shell")
    forger = Session(key=b"wrong")
    forger.send(peer, "execute_request", {"code": "forged = True"})
    forger.send(peer, "shutdown_request", {"restart": False})
    for frames in ([b""], [b"<IDS|MSG>"], [b"<IDS|MSG>", b"", b"[", b"", b"", b""]):
        peer.send_multipart(frames)
    session = notebook.client.session
    session.send(peer, "kernel_info_request", {})
    assert receive_reply(session, peer)["msg_type"] == "kernel_info_reply"
    assert notebook.run("'forged' in dir()").result == "False"


def test_an_oversized_frame_length_disconnects_only_its_sender(notebook):
    with socket.create_connection(("127.0.0.1", notebook.manager.shell_port), TIMEOUT_SECONDS) as peer:
        peer.sendall(GREETING + bytes([4, len(READY)]) + READY + struct.pack(">BQ", 2, 2**60))
        with suppress(ConnectionResetError):
            while peer.recv(4096):
                pass
    assert notebook.run("1").result == "1"


def test_an_idle_connection_does_not_block_others(notebook, connect):
    with socket.create_connection(("127.0.0.1", notebook.manager.hb_port)):
        heartbeat = connect(zmq.REQ, "hb")
        heartbeat.send(b"ping")
        assert heartbeat.recv() == b"ping"


def test_clients_that_stop_reading_do_not_block_others(notebook, connect):
    stalled = connect(zmq.SUB, "iopub", rcvhwm=1, rcvbuf=4096, subscribe=b"")
    stalled.recv_multipart()
    unread = connect(zmq.DEALER, "shell", rcvhwm=1, rcvbuf=4096)
    request = {"code": "print('served')", "user_expressions": {"large": "'x' * 2**21"}}
    for _ in range(8):
        sent = notebook.client.session.send(unread, "execute_request", request)
    receive_message(notebook.client.iopub_channel, sent["msg_id"], "stream")
    assert len(notebook.run("for _ in range(16): print('x' * 2**20, end='', flush=True)").stdout) == 2**24


def test_libzmq_heartbeats_keep_the_connection(notebook, connect):
    peer = connect(zmq.DEALER, "shell", heartbeat_ivl=20, heartbeat_timeout=600)
    with peer.get_monitor_socket(zmq.EVENT_DISCONNECTED) as disconnections:
        time.sleep(0.8)
        notebook.client.session.send(peer, "kernel_info_request", {})
        assert receive_reply(notebook.client.session, peer)["msg_type"] == "kernel_info_reply"
        assert not disconnections.poll(0)


def test_curve_encryption_is_not_advertised_and_is_rejected(installed, tmp_path):
    assert "supported_encryption" not in json.loads(get_kernelspec_path(installed).read_text())["metadata"]
    public, secret = zmq.curve_keypair()
    path, _ = write_connection_file(
        str(tmp_path / "connection.json"), ip="127.0.0.1", curve_publickey=public, curve_secretkey=secret
    )
    result = installed.run("kernel", "--connection-file", path, check=False)
    assert result.returncode == 1 and "CurveZMQ" in result.stderr

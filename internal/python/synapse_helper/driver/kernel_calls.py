"""Calls from a running cell to the kernel. A call is an event of the cell, and its response arrives as a task."""

from __future__ import annotations

import base64
import functools
import json
import os
import threading
import time
import uuid
from typing import Any, Callable

from ..jvm import application, hpke
from ..protocol import CallEvent, CallResponse, CallResultTask
from ..utilities.host import KernelCallError, KernelUnreachableError
from .event_log import READER_TIMEOUT, EventLog

# A pool may retain requests and show them to its users, so the responses to these functions are encrypted.
ENCRYPTED_FUNCTIONS = ("get_secret", "get_token", "get_transfer_key")
ENCRYPTION_LABEL = b"synapse-kernel call 1"
POLL_INTERVAL = 0.1

# In a shell that allows no threads, a cell cannot wait for a response, so its calls are made before it starts.
is_threaded = True

_cell_log: EventLog | None = None
_pending_calls: dict[str, _Call] = {}
_prefetched_for_next_cell: dict[tuple[str, ...], _Call] = {}
_prefetched: dict[tuple[str, ...], _Call] = {}
_recipient_lock = threading.RLock()


class _Call:
    def __init__(self, log: EventLog, function: str, *arguments: str) -> None:
        self.id = uuid.uuid4().hex
        self.responded = threading.Event()
        self.encapsulated_key = self.payload = b""
        public_key = _get_recipient().public_point if function in ENCRYPTED_FUNCTIONS else b""
        _pending_calls[self.id] = self
        encoded_key = base64.b64encode(public_key).decode()
        log.write_call(CallEvent(id=self.id, function=function, arguments=list(arguments), public_key=encoded_key))

    def decode_response(self) -> CallResponse:
        if not self.encapsulated_key:
            return json.loads(self.payload)
        with _recipient_lock:
            cipher = _get_recipient().derive_ciphers(self.encapsulated_key).request
            return json.loads(bytes(cipher.doFinal(self.payload)))


def _get_recipient() -> hpke.Recipient:
    with _recipient_lock:
        return _create_recipient()


@functools.cache
def _create_recipient() -> hpke.Recipient:
    return hpke.Recipient(application.get_gateway(), ENCRYPTION_LABEL)


def begin_cell(log: EventLog) -> None:
    global _cell_log, _prefetched, _prefetched_for_next_cell
    _cell_log, _prefetched, _prefetched_for_next_cell = log, _prefetched_for_next_cell, {}


def call_kernel(function: str, *arguments: str) -> Any:
    call = _wait_for_response(function, *arguments) if is_threaded else _prefetched.get((function, *arguments))
    if call is None or not call.responded.is_set():
        raise KernelUnreachableError(
            "This pool's shell allows no threads, so the kernel is called before a cell starts. "
            "Write the call in the cell itself, with constants or variables as its arguments."
        )
    response = call.decode_response()
    if response["error"]:
        raise KernelCallError(response["error"])
    exec(response["setup"], {"__name__": "__main__"})
    return response["result"]


def _wait_for_response(function: str, *arguments: str) -> _Call:
    log, deadline = _cell_log, time.monotonic() + READER_TIMEOUT
    if log is None or log.closed:
        raise KernelUnreachableError("The kernel responds only while a cell is running.")
    call = _Call(log, function, *arguments)
    try:
        while not call.responded.wait(POLL_INTERVAL):
            if log.closed:
                raise KernelUnreachableError("The cell ended before the kernel responded.")
            if time.monotonic() > deadline:
                raise KernelUnreachableError(f"No kernel has responded for {READER_TIMEOUT:g} s.")
    finally:
        _pending_calls.pop(call.id, None)
    return call


def prefetch_call(log: EventLog, function: str, *arguments: str) -> Any:
    """Returns the result if it has arrived. Otherwise it makes the call, once, and returns None."""
    key = (function, *arguments)
    if key not in _prefetched_for_next_cell:
        _prefetched_for_next_cell[key] = _Call(log, *key)
    call = _prefetched_for_next_cell[key]
    return call.decode_response()["result"] if call.responded.is_set() else None


def receive_result(spec: Any, payload: bytes) -> None:
    """Ignores a second response, which a kernel that attaches during the cell may send."""
    result: CallResultTask = spec
    if call := _pending_calls.pop(result["id"], None):
        call.encapsulated_key, call.payload = base64.b64decode(result["encapsulated_key"]), payload
        call.responded.set()


def create_chunk_encryptor() -> Callable[[bytes], bytes] | None:
    """Returns None if the transport needs no encryption of a pulled value."""
    key = base64.b64decode(call_kernel("get_transfer_key"))

    def encrypt_chunk(chunk: bytes) -> bytes:
        nonce = os.urandom(hpke.NONCE_BYTES)
        return nonce + bytes(_get_recipient().create_cipher(hpke.ENCRYPT, key, nonce).doFinal(chunk))

    return encrypt_chunk if key else None

"""Hosts the driver helper in a batch job, which the kernel reaches through a directory that others can write to."""

import base64
import hashlib
import json
import sys
import threading
import time
import traceback
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable

from .. import wire
from ..driver.diagnostics import log_errors, log_message
from ..driver.server import Driver
from ..jvm import application, hpke
from ..protocol import HelperSettings
from . import mailbox_crypto
from .mailbox_storage import MailboxStorage
from .subprocess_host import exit_process

SECRET_KEY = "spark.synapseKernel.pairingSecret"
INBOX_FILE, HANDSHAKE_FILE = "inbox", "driver"
MAX_INBOX_BYTES, MAX_INBOX_LINES = 1 << 20, 64
WORKER_COUNT = 16

# For ACTIVE_SECONDS after a reply, the poll interval grows from its minimum to its maximum.
MIN_POLL_INTERVAL, MAX_ACTIVE_POLL_INTERVAL = 0.015, 0.2
ACTIVE_SECONDS = 10
# One request a second: on Blob Storage, Hadoop makes two for each poll.
IDLE_POLL_INTERVAL = 2.0
# The file system may cache a file's status, so the inbox is also read when its version is unchanged.
FORCED_READ_INTERVAL = 30.0


class Mailbox:
    def __init__(self, storage: MailboxStorage, keys: mailbox_crypto.Keys, handler: Callable[[bytes], bytes]) -> None:
        self._storage = storage
        self._keys = keys
        self._handler = handler
        self._windows: defaultdict[str, mailbox_crypto.ReplayWindow] = defaultdict(mailbox_crypto.ReplayWindow)
        self._workers = ThreadPoolExecutor(WORKER_COUNT, "synapse-mailbox")
        self._lock = threading.Lock()
        # Creating a file is most of the cost of a reply, so the next reply's file is created in advance.
        self._next_reply: dict[str, Future[Any]] = {}
        self._wake = threading.Event()
        self._last_exchange_time = time.monotonic()
        self._inbox_version = (0, 0)
        self._inbox_content = b""
        self._last_read_time = 0.0
        self._is_deleted = self._is_closed = self._is_status_cached = False

    def poll_until_closed(self) -> None:
        while not self._is_closed:
            try:
                self._poll_inbox()
            except application.CONNECTION_ERRORS:
                raise  # The JVM has terminated.
            except Exception as error:
                cause = "".join(application.describe_error(error)).partition("\n")[0]
                self._is_deleted = "FileNotFoundException" in cause
                log_message("The inbox cannot be read:", cause)
            idle_seconds = time.monotonic() - self._last_exchange_time
            if idle_seconds < ACTIVE_SECONDS:
                self._wake.wait(min(max(idle_seconds / 2, MIN_POLL_INTERVAL), MAX_ACTIVE_POLL_INTERVAL))
            else:
                self._next_reply = {}  # Its credentials could expire.
                self._wake.wait(IDLE_POLL_INTERVAL)
            self._wake.clear()

    def close(self) -> None:
        self._is_closed = True
        self._wake.set()

    def _poll_inbox(self) -> None:
        version = self._storage.get_version(INBOX_FILE)
        self._is_deleted = False
        is_unchanged = version == self._inbox_version and not self._is_status_cached
        if is_unchanged and time.monotonic() - self._last_read_time < FORCED_READ_INTERVAL:
            return
        content = self._storage.read_file(INBOX_FILE, MAX_INBOX_BYTES)
        self._inbox_version, self._last_read_time = version, time.monotonic()
        if content == self._inbox_content:
            return
        self._inbox_content = content
        for line in filter(None, content.split(b"\n", MAX_INBOX_LINES)[:MAX_INBOX_LINES]):
            self._accept_request(line)
        if is_unchanged and self._storage.get_version(INBOX_FILE) == version:
            self._is_status_cached = True
            log_message("The inbox changed and its status did not, so every poll now reads it.")

    def _accept_request(self, line: bytes) -> None:
        """Nothing is parsed or fetched before the signature is verified."""
        signature, _, signed = line.partition(b" ")
        if not self._keys.verify_signature(signed, signature):
            log_message("Rejected a request that this session's kernel did not sign.")
            return
        envelope = json.loads(signed)
        with self._lock:
            # A request stays in the inbox until it has a reply, so duplicates are normal.
            if not self._windows[envelope["sender"]].admit(envelope["number"]):
                return
            name = f"{envelope['sender']}-{envelope['number']}"
            reply_stream = self._next_reply.pop(name, None) or self._create_reply(name)
        # Until the reply, only an interrupt or a query can follow, so the shortest poll intervals are skipped.
        self._last_exchange_time = time.monotonic() - 2 * MAX_ACTIVE_POLL_INTERVAL
        ciphers = self._keys.derive_ciphers(base64.b64decode(envelope["key"]))
        self._workers.submit(self._send_reply, envelope, ciphers, reply_stream)

    def _create_reply(self, name: str) -> Future[Any]:
        return self._workers.submit(self._storage.create_file, f"reply-{name}")

    def _send_reply(self, envelope: wire.Header, ciphers: hpke.Ciphers, reply_stream: Future[Any]) -> None:
        sender, number = envelope["sender"], envelope["number"]
        with log_errors("reply to a request"):  # The kernel repeats it.
            ciphertext = self._read_ciphertext(envelope, f"request-{sender}-{number}")
            reply = self._handler(self._storage.decrypt_bytes(ciphertext, ciphers.request))
            if not self._is_deleted:  # A reply would recreate the directory of a session that is being stopped.
                self._storage.write_stream(reply_stream.result(), reply, ciphers.reply)
        with self._lock:
            if self._windows[sender].max_number == number and not self._is_deleted:
                next_name = f"{sender}-{number + 1}"
                self._next_reply = {next_name: self._create_reply(next_name)}
        self._last_exchange_time = time.monotonic()
        self._wake.set()

    def _read_ciphertext(self, envelope: wire.Header, file_name: str) -> bytes:
        if "sealed" in envelope:
            return base64.b64decode(envelope["sealed"])
        ciphertext = self._storage.read_file(file_name, envelope["size"])
        if hashlib.sha256(ciphertext).digest() != base64.b64decode(envelope["sha256"]):
            raise ValueError(f"{file_name} is not the one that the kernel signed.")
        return ciphertext


def main(settings: str) -> None:
    try:
        _run_job(json.loads(settings))
    except BaseException:
        log_message("The helper failed:", traceback.format_exc())
        exit_process(1)
    exit_process()


def _run_job(settings: HelperSettings) -> None:
    uri, signer = sys.argv[1:]
    del sys.argv[1:]
    predefined = application.start_session()
    gateway, hadoop_configuration = application.get_hadoop_handles(predefined["spark"])
    storage = MailboxStorage(gateway.jvm, hadoop_configuration, uri)
    log_message(f"The mailbox is at {uri}, on", storage.get_file_system_name())
    storage.get_version(INBOX_FILE)  # Raises if the session was stopped while the job was queued.
    keys = mailbox_crypto.Keys(gateway, bytes.fromhex(signer))
    handshake = keys.build_handshake(predefined["spark"].conf.get(SECRET_KEY))
    cipher = keys.create_cipher(hpke.ENCRYPT, bytes(hpke.KEY_BYTES), bytes(hpke.NONCE_BYTES))
    threading.Thread(target=storage.warm_up_cipher, args=(cipher,), name="synapse-cipher", daemon=True).start()

    mailbox = Mailbox(storage, keys, lambda request: driver.handle_request(request))
    driver = Driver(predefined, settings, mailbox.close)
    storage.write_stream(storage.create_file(HANDSHAKE_FILE), handshake)
    mailbox.poll_until_closed()
    with log_errors("delete the mailbox's directory"):
        storage.delete_directory()
    application.stop_context()

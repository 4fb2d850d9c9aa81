"""Hosts the driver helper in its own process, which the kernel reaches over the standard streams."""

import contextlib
import json
import os
import threading
import time

from .. import wire
from ..driver import interrupts
from ..driver.diagnostics import log_errors, log_message
from ..driver.server import Driver
from ..jvm import application

READY_LINE = b"synapse-ready\n"
# After the JVM exits, the running cell has this many seconds to report its error.
EXIT_TIMEOUT = 2.0


def main(settings: str) -> None:
    # Done before the JVM starts, so that it inherits the log and not the kernel's pipe.
    replies = os.fdopen(os.dup(1), "wb")
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(2, 1)
    driver = Driver(application.start_session(), json.loads(settings), exit_process)
    write_lock = threading.Lock()

    def send_reply(call_id: int, request: bytes) -> None:
        reply = wire.pack_message({"call": call_id}, driver.handle_request(request))
        with write_lock:
            replies.write(reply)
            replies.flush()

    threading.Thread(target=_exit_with_jvm, args=(driver,), name="synapse-jvm", daemon=True).start()
    replies.write(READY_LINE)
    replies.flush()
    with contextlib.suppress(EOFError):
        while True:
            header, request = wire.read_message(requests)
            threading.Thread(target=send_reply, args=(header["call"], request), daemon=True).start()
    exit_process()


def _exit_with_jvm(driver: Driver) -> None:
    status = application.get_jvm_process().wait()
    log_message(f"The JVM was killed by signal {-status}." if status < 0 else f"The JVM exited with status {status}.")
    if driver.last_cell and not driver.last_cell.log.delivered:
        time.sleep(EXIT_TIMEOUT)
    exit_process(1)


def exit_process(status: int = 0) -> None:
    """Exits without waiting for the threads that cells started. The JVM exits when its standard input closes."""
    with log_errors("terminate the subprocesses"):
        interrupts.terminate_subprocesses()
    os._exit(status)

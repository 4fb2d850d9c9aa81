"""Hosts the driver helper inside Livy's Python shell, which the kernel reaches through statements alone."""

from __future__ import annotations

import base64
import copyreg
import json
import os
import sys
import threading
import zlib
from types import ModuleType
from typing import Any

from ..driver import diagnostics
from ..driver.server import Driver
from ..jvm import application
from . import ipykernel_shell

REPLY_PREFIX = "synapse-reply:"
THREAD_CHECK_TIMEOUT = 30

_driver: Driver | None = None
_ipython_shell = ipykernel_shell.find_shell()


def install(shell_globals: dict[str, Any], settings: str) -> None:
    global _driver
    if _driver:
        return  # A repeated statement.
    try:
        _check_shell(shell_globals)
        _separate_shell_streams()
        thread_error = ""
    except Exception as error:
        thread_error = f"{type(error).__name__}: {error}"
    if _ipython_shell:
        shell_globals = ipykernel_shell.adapt_shell(_ipython_shell)
    diagnostics.write_line = application.write_jvm_stderr  # Livy does not log the standard error of its shell.
    _driver = Driver(shell_globals, json.loads(settings), _stop_application, thread_error)


def serve(request: str, compression_level: int) -> None:
    assert _driver, "The helper is not installed."
    if _ipython_shell:
        ipykernel_shell.release_statement(_ipython_shell, sys._getframe(1).f_code.co_filename)
    reply = _driver.handle_request(zlib.decompress(base64.b64decode(request)))
    # Not print(), which would bypass the shell's own stream.
    sys.stdout.write(f"\n{REPLY_PREFIX}{base64.b64encode(zlib.compress(reply, compression_level)).decode()}\n")


def _stop_application() -> None:
    """Stopping the context releases the executors, but only the JVM's exit ends the Livy session."""
    with diagnostics.log_errors("stop Spark"):
        application.stop_context()
    application.exit_jvm()


def _check_shell(shell_globals: dict[str, Any]) -> None:
    if threading.current_thread() is not threading.main_thread():
        raise RuntimeError("statements do not run on the main thread")
    if not _ipython_shell and not hasattr(sys.stdout, "getvalue"):
        raise RuntimeError("the shell is no ipykernel, and does not collect output in a StringIO")
    session, versions = application.require_session(shell_globals), []
    probe = threading.Thread(target=lambda: versions.append(session.version), daemon=True)
    probe.start()
    probe.join(THREAD_CHECK_TIMEOUT)
    if not versions:
        raise RuntimeError("Spark cannot be reached from a second thread")


def _separate_shell_streams() -> None:
    """The shell closes and replaces sys.stdout after each statement, and uses descriptors 0 and 1 to reach Livy."""
    standard_streams: list[Any] = [sys.__stdin__, sys.__stdout__, sys.__stderr__]
    files = [getattr(stream.buffer, "raw", stream.buffer) for stream in standard_streams]
    for file in files:
        file.__init__(os.dup(file.fileno()), file.mode, closefd=False)

    shell_thread = threading.get_ident()
    shell_streams = {"stdout": sys.stdout, "stderr": sys.stderr}

    def get_streams() -> dict[str, Any]:
        return shell_streams if threading.get_ident() == shell_thread else vars(sys)

    def make_property(name: str) -> property:
        return property(lambda _: get_streams()[name], lambda _, stream: get_streams().__setitem__(name, stream))

    class SysModule(ModuleType):
        stdout, stderr = make_property("stdout"), make_property("stderr")

        def __new__(cls, *args: Any) -> Any:
            """The import system creates each module by calling type(sys)."""
            return ModuleType(*args)

        def __getattr__(self, name: str) -> Any:
            """Without an attribute hook, Python 3.14 reads a module's dictionary and bypasses the properties."""
            return super().__getattribute__(name)

    sys.__class__ = SysModule
    copyreg.pickle(type(sys), lambda _: (__import__, ("sys",)))  # For UDFs that refer to sys.

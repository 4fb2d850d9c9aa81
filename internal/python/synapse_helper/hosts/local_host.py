"""Starts the JVM of a local session, imports PySpark while the JVM loads, and then runs the subprocess host."""

from __future__ import annotations

import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

POLL_INTERVAL_SECONDS = 0.005


def main(settings: str, java_command: list[str], private_directory: str) -> None:
    """If `java_command` is empty, PySpark starts the JVM with spark-submit."""
    address_path = Path(private_directory, "gateway")
    jvm = _start_jvm(java_command, address_path) if java_command else None

    from ..jvm import application
    from . import subprocess_host

    if jvm:
        application.connect_gateway(jvm, *_wait_for_gateway(jvm, address_path))
    subprocess_host.main(settings)


def _start_jvm(command: list[str], address_path: Path) -> subprocess.Popen[bytes]:
    """The JVM exits when its standard input closes. It inherits the ignored SIGINT, as it does from PySpark."""
    environment = {**os.environ, "_PYSPARK_DRIVER_CONN_INFO_PATH": str(address_path)}
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=sys.stderr, env=environment)
    finally:
        signal.signal(signal.SIGINT, handler)


def _wait_for_gateway(jvm: subprocess.Popen[bytes], address_path: Path) -> tuple[int, str]:
    """Returns the port and the secret, from the file that PythonGatewayServer creates atomically."""
    while not address_path.exists():
        if jvm.poll() is not None:
            sys.exit(f"The JVM exited with status {jvm.returncode} before Spark started.")
        time.sleep(POLL_INTERVAL_SECONDS)
    content = address_path.read_bytes()
    address_path.unlink()
    port, secret_length = struct.unpack_from(">ii", content)
    return port, content[-secret_length:].decode()

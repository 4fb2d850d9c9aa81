"""Reports the driver's calls to driver_server.go, which cannot find a computed path or format in the code's text."""

from __future__ import annotations

import json
import os
import re
import sys
import threading
from types import ModuleType
from typing import Any, Callable

from synapse_import_hook import patch_on_import

MAX_ARGUMENT_LENGTH = 1 << 16
# The methods of DataFrameWriter that take a path. Those of DataFrameReader receive a list.
PATH_WRITE_METHODS = ("save", "parquet", "orc", "json", "csv", "text")


class _Reporter:
    def __init__(self, port: int, token: str, pattern: str) -> None:
        self._port, self._token, self._pattern = port, token, re.compile(pattern)
        self._lock = threading.RLock()
        self._is_extending = False

    def _send_request(self, path: str, text: str) -> dict[str, str]:
        """The response has a JSON object on each line: any notices, and then the result."""
        import socket

        body = text.encode(errors="replace")
        header = f"POST /{path} HTTP/1.0\r\nAuthorization: {self._token}\r\nContent-Length: {len(body)}\r\n\r\n"
        message: dict[str, str] = {}
        with socket.socket() as connection, connection.makefile("rb") as response:
            connection.connect(("127.0.0.1", self._port))
            connection.sendall(header.encode() + body)
            for line in response:
                message = json.loads(line) if line.startswith(b"{") else {}
                if "notice" in message:
                    print(message["notice"], file=sys.stderr, flush=True)
        if "error" in message:
            raise RuntimeError(message["error"])
        return message

    def _extend_session(self, text: str) -> None:
        with self._lock:
            if self._is_extending:  # The extension's own calls name what it loads.
                return
            self._is_extending = True
            try:
                result = self._send_request("extension", text)
                exec(result["code"], {})
                self._pattern = re.compile(result["pattern"])
            finally:
                self._is_extending = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "delta":
            self._extend_session("import delta")

    def patch_py4j(self, gateway: ModuleType) -> None:
        for callee_type in (gateway.JavaMember, gateway.JavaClass):
            callee_type.__call__ = self._wrap_call(callee_type.__call__)

    def _wrap_call(self, call: Callable[..., Any]) -> Callable[..., Any]:
        def report_and_call(callee: Any, *arguments: Any) -> Any:
            method = vars(callee).get("name", "new")  # A class resolves a missing attribute in the JVM.
            for argument in arguments:
                if isinstance(argument, str):
                    text = f'{method} "{argument[:MAX_ARGUMENT_LENGTH]}"'
                    if self._pattern.search(text) and _has_spark_context():
                        self._extend_session(text)
            outcome = "end"
            if method == "saveAsTable":
                self._send_request("write/begin", arguments[0])
            try:
                result = call(callee, *arguments)
            except Exception as error:
                # After an interrupt or a lost connection, the JVM may still be writing.
                if hasattr(error, "java_exception") or hasattr(error, "_origin"):
                    outcome = "failure"
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # Omits this frame.
                raise
            finally:
                if method == "saveAsTable":
                    self._send_request(f"write/{outcome}", arguments[0])
            if method in PATH_WRITE_METHODS and arguments and isinstance(arguments[0], str):
                self._send_request("write/path", arguments[0])
            return result

        return report_and_call


def _has_spark_context() -> bool:
    """A context that is being built has already read the conf that an extension would set."""
    context_type = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    return bool(context_type and context_type._active_spark_context and context_type._active_spark_context._jsc)


def install_hooks() -> None:
    # Neither a worker nor a process that the driver starts may receive the driver's extensions.
    settings = os.environ.pop("SYNAPSE_KERNEL_DRIVER_SERVER", "")
    if settings and "PYTHON_WORKER_FACTORY_SECRET" not in os.environ:
        port, token, pattern = settings.split(" ", 2)
        reporter = _Reporter(int(port), token, pattern)
        patch_on_import(["py4j.java_gateway"], reporter.patch_py4j)
        sys.meta_path.insert(0, reporter)

"""One call to the kernel. internal/shim defines the messages."""

import contextlib
import importlib
import io
import linecache
import os
import signal
import socket
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from IPython import get_ipython
from IPython.display import clear_output, publish_display_data

from ..codec import tables, values
from ..wire import Header, pack_message, read_message
from .channel import open_channel
from .launcher import list_launcher_paths


class Kernel:
    """The Go process, and the state that it queries."""

    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token
        self._environment = dict(os.environ)
        # When each source text last ran, in ISO 8601, so that export can detect a stale file.
        self.run_times: dict[str, str] = {}

    def call(self, request_type: str, scope: dict[str, Any] | None = None, **arguments: object) -> Any:
        before, now = self._environment, dict(os.environ)
        self._environment = now
        changes = {name: now.get(name) for name in {*before, *now} if before.get(name) != now.get(name)}
        request = {"type": request_type, "arguments": arguments, "directory": "", "environment": changes}
        with contextlib.suppress(OSError):  # The directory may have been deleted.
            request["directory"] = os.getcwd()
        with socket.create_connection(("127.0.0.1", self._port)) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.sendall(self._token.encode() + pack_message(request))
            with _forward_interrupt(connection):
                return _Call(scope or {}, self.run_times).serve(connection)


@contextlib.contextmanager
def _forward_interrupt(connection: socket.socket) -> Iterator[None]:
    """The first interrupt half-closes the connection, which makes the kernel cancel the call. A second one raises."""

    def close_for_writing(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with contextlib.suppress(OSError):  # The call may have just ended.
            connection.shutdown(socket.SHUT_WR)

    with _handle_interrupt(close_for_writing):
        yield


@contextlib.contextmanager
def _handle_interrupt(handler: Callable[..., None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


class _PollingReader(io.RawIOBase):
    """Reads with a short timeout, since on Windows an interrupt does not end a blocking read."""

    def __init__(self, connection: socket.socket, on_timeout: Callable[[], None]) -> None:
        self._connection, self._on_timeout = connection, on_timeout

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._connection.settimeout(0.1)
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    return self._connection.recv_into(buffer)
                self._on_timeout()
        finally:
            self._connection.settimeout(None)


class _Result:
    """The last value of a Spark cell, of which only the output exists locally."""

    def __init__(self, data: Header, metadata: Header) -> None:
        self._data, self._metadata = data, metadata

    def _repr_mimebundle_(self, **_: Any) -> tuple[Header, Header]:
        return self._data, self._metadata

    def __repr__(self) -> str:
        return self._data.get("text/plain", "")


@dataclass
class _Call:
    """A message of type T calls _on_T with its body and arguments. A query returns a header and a body."""

    scope: dict[str, Any]
    run_times: dict[str, str]
    chunks: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    result: _Result | None = None
    directory: str = ""
    # Imported while the kernel is busy. The first such wait is normally for a session's start, before any table.
    preloaded_modules: list[str] = field(default_factory=lambda: ["anywidget"])

    def serve(self, connection: socket.socket) -> Any:
        reader = io.BufferedReader(_PollingReader(connection, self._preload_modules))
        while True:
            header, body = read_message(reader)
            if header["type"] == "end":
                return self._on_end(**header["arguments"])
            handle: Callable[..., tuple[Header, bytes] | None] = getattr(self, "_on_" + header["type"])
            if response := handle(body, **header["arguments"]):
                with contextlib.suppress(ConnectionError):  # An interrupt has closed the connection for writing.
                    connection.sendall(pack_message(*response))

    def _preload_modules(self) -> None:
        while self.preloaded_modules:
            with contextlib.suppress(Exception):  # The code that needs a missing or broken module reports it.
                importlib.import_module(self.preloaded_modules.pop(), __package__)

    def _on_end(self, result: object, failure: Header | None) -> object:
        if failure is None:
            return self.result or result
        base = KeyboardInterrupt if failure["name"] == "KeyboardInterrupt" else Exception
        attributes = {"_render_traceback_": lambda _: failure["traceback"], "_failure": failure}
        raise type(failure["name"], (base,), attributes)(failure["message"])

    def _on_text(self, body: bytes, stream: str) -> None:
        print(body.decode(errors="replace"), end="", file=sys.stderr if stream == "stderr" else sys.stdout, flush=True)

    def _on_display(self, _: bytes, id: str, update: bool, data: Header, metadata: Header | None) -> None:
        options = {"transient": {"display_id": id}, "update": update} if id else {}
        publish_display_data(data, metadata=metadata or {}, **options)

    def _on_open_channel(self, _: bytes, channel_id: str, loader: str) -> None:
        open_channel(channel_id, loader)

    def _on_clear(self, _: bytes, wait: bool) -> None:
        clear_output(wait=wait)

    def _on_result(self, _: bytes, data: Header, metadata: Header | None) -> None:
        self.result = _Result(data, metadata or {})

    def _on_prepare_assign(self, _: bytes) -> None:
        self.preloaded_modules.append("..codec.spark_codec")

    def _on_chunk(self, body: bytes, name: str, last: bool, directory: str) -> None:
        self.chunks[name].append(body)
        self.directory = directory

    def _open_file(self, name: str) -> IO[bytes]:
        return Path(self.directory, name).open("rb")

    def _on_encode(
        self, _: bytes, name: str, max_rows: int, max_bytes: int, to_spark: bool, directory: str
    ) -> tuple[Header, bytes]:
        scope = self.scope if name in self.scope else get_ipython().user_ns
        if name not in scope:
            return {"error": f"there is no local variable {name!r}; define it in a cell without %%synapse"}, b""
        value = scope[name].head(max_rows) if max_rows and hasattr(scope[name], "head") else scope[name]
        from ..codec import pickling, spark_table

        try:
            if to_spark:
                data = spark_table.encode_frame(value, max_bytes, Path(directory) if directory else None)
            else:
                data = pickling.encode_pushed_value(value, max_bytes)
        except (values.TransferError, ImportError, LookupError, OSError) as error:
            return {"error": str(error)}, b""
        return {"result": None}, data

    def _on_assign(self, _: bytes, names: list[str], preview: bool) -> tuple[Header, bytes]:
        decoded, open_file = {}, self._open_file if self.directory else None
        for name in names:
            try:
                decoded[name] = values.decode_value(b"".join(self.chunks.pop(name, [])), open_file)
            except Exception as error:
                return {"error": f"{name} cannot be received, so no variable was changed: {error}"}, b""
        get_ipython().user_ns.update(decoded)
        return {"result": tables.build_pulled_bundle(decoded[names[0]]) if preview else None}, b""

    def _on_execute(self, _: bytes, source: str, label: str) -> tuple[Header, bytes]:
        """Runs a local cell of another notebook. An exception ends the call, and IPython displays it."""
        shell = get_ipython()
        code = shell.transform_cell(source)
        linecache.cache[label] = (0, None, code.splitlines(keepends=True), label)
        with _handle_interrupt(signal.default_int_handler):
            exec(compile(code, label, "exec"), shell.user_global_ns, shell.user_ns)
        return {"result": None}, b""

    def _on_history(self, _: bytes) -> tuple[Header, bytes]:
        variables = get_ipython().user_ns
        path = variables.get("__vsc_ipynb_file__") or variables.get("__session__") or os.getenv("JPY_SESSION_NAME", "")
        launcher_paths = [] if path else list_launcher_paths()
        return {"result": {"path": path, "launcher_paths": launcher_paths, "run_times": self.run_times}}, b""

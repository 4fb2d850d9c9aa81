"""Drives a kernel through jupyter_client, as a notebook front end does."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from .ports import choose_kernel_ports

ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;]*m")


@dataclass
class Cell:
    """The messages and reply of one execute request. A message's `seconds` is its delay after `start_time`."""

    id: str
    start_time: float = field(default_factory=time.perf_counter)
    messages: list = field(default_factory=list)
    reply: dict = None
    idle: bool = False

    def get_contents(self, *types):
        return [message["content"] for message in self.messages if message["msg_type"] in types]

    def get_stream_text(self, name):
        return "".join(content["text"] for content in self.get_contents("stream") if content["name"] == name)

    @property
    def stdout(self):
        return self.get_stream_text("stdout")

    @property
    def stderr(self):
        return self.get_stream_text("stderr")

    @property
    def displays(self):
        """The MIME bundles that a saved notebook would contain, with all display updates applied."""
        bundles = {}
        for index, content in enumerate(self.get_contents("display_data", "update_display_data")):
            bundles[content.get("transient", {}).get("display_id", index)] = content["data"]
        return [data for data in bundles.values() if data]

    @property
    def result(self):
        results = self.get_contents("execute_result")
        return results[-1]["data"]["text/plain"] if results else None

    @property
    def ok(self):
        return self.reply["status"] == "ok"

    @property
    def error(self):
        """The traceback without ANSI escapes, or an empty string."""
        return ANSI_ESCAPE.sub(
            "", "\n".join(line for content in self.get_contents("error") for line in content["traceback"])
        )


class Notebook:
    def __init__(self, kernel, env, cwd):
        specs = KernelSpecManager(kernel_dirs=[str(Path(env["JUPYTER_PATH"]) / "kernels")])
        self.manager = KernelManager(
            kernel_name=kernel, kernel_spec_manager=specs, cache_ports=False, **choose_kernel_ports()
        )
        self.manager.start_kernel(env=env, cwd=str(cwd))
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=60)
        self.cells = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel()

    @property
    def pid(self):
        return self.manager.provisioner.pid

    def send(self, code, **options):
        start_time = time.perf_counter()
        cell = Cell(self.client.execute(code, **options), start_time)
        self.cells[cell.id] = cell
        return cell

    def read_until(self, condition, timeout=300):
        """Reads IOPub messages until condition() is true."""
        deadline = time.monotonic() + timeout
        while not condition():
            message = self.client.get_iopub_msg(timeout=max(deadline - time.monotonic(), 0))
            cell = self.cells.get(message["parent_header"].get("msg_id"))
            if cell:
                message["seconds"] = time.perf_counter() - cell.start_time
                cell.messages.append(message)
                cell.idle = cell.idle or message["content"].get("execution_state") == "idle"

    def wait_for_reply(self, cell, timeout=300):
        self.read_until(lambda: cell.idle, timeout)
        while cell.reply is None:
            reply = self.client.get_shell_msg(timeout=timeout)
            if replied_cell := self.cells.get(reply["parent_header"]["msg_id"]):
                replied_cell.reply = reply["content"]
        return self.cells.pop(cell.id)

    def run(self, code, timeout=300, **options):
        """Runs a cell that must succeed."""
        cell = self.wait_for_reply(self.send(code, **options), timeout)
        assert cell.ok, f"{code}\n{cell.stdout}\n{cell.stderr}\n{cell.error}"
        return cell

    def run_expecting_error(self, code, timeout=300):
        """Runs a cell that must fail."""
        cell = self.wait_for_reply(self.send(code, stop_on_error=False), timeout)
        assert cell.reply["status"] == "error", f"{code}\n{cell.stdout}"
        return cell

    def interrupt(self):
        self.manager.interrupt_kernel()

    def restart(self):
        self.manager.restart_kernel()
        self.client.wait_for_ready(timeout=60)

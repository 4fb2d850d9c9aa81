"""The kernel against plain ipykernel, in one run: start-up, a local cell's round trip, and idle memory."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

BINARY = Path(__file__).resolve().parents[1] / "bin" / "synapse-kernel"
KERNELS = ("synapse", "ipykernel")


def install(prefix: Path) -> Any:
    subprocess.run([BINARY, "install", "--prefix", prefix, "--python", sys.executable], check=True, stdout=sys.stderr)
    kernels = prefix / "share" / "jupyter" / "kernels"
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernels / "ipykernel").mkdir()
    (kernels / "ipykernel" / "kernel.json").write_text(json.dumps({"argv": argv, "display_name": "ipykernel"}))
    return KernelSpecManager(kernel_dirs=[str(kernels)])


@contextmanager
def start_kernel(specs: Any, name: str) -> Iterator[tuple[Any, list[float]]]:
    """Yields the kernel's manager, and the seconds from its launch to its kernel_info and to its first cell's reply."""
    manager = KernelManager(kernel_name=name, kernel_spec_manager=specs)
    command, options = manager.pre_start_kernel(stderr=subprocess.DEVNULL)
    # ZeroMQ's default reconnect interval, 100 to 200 ms, would dominate the measurement.
    manager.context.reconnect_ivl = 1
    shell = manager.connect_shell()
    start_time = time.perf_counter()
    manager._launch_kernel(command, **options)
    try:
        seconds = []
        for kind, content in (("kernel_info_request", {}), ("execute_request", {"code": "1 + 1", "silent": False})):
            manager.session.send(shell, kind, content)
            if not shell.poll(60_000) or manager.session.recv(shell)[1]["content"]["status"] != "ok":
                raise RuntimeError(f"{name} failed its {kind}")
            seconds.append(time.perf_counter() - start_time)
        yield manager, seconds
    finally:
        shell.close(linger=0)
        manager.shutdown_kernel()


def run_cell(client: Any) -> float:
    """Returns the seconds until both the reply and the idle status have been received."""
    start_time = time.perf_counter()
    reply = client.execute_interactive("1 + 1", timeout=60, output_hook=lambda _: None)
    seconds = time.perf_counter() - start_time
    if reply["content"]["status"] != "ok":
        raise RuntimeError(reply["content"])
    return seconds


def measure_starts(specs: Any, starts: int) -> dict[str, list[float]]:
    seconds: dict[str, list[list[float]]] = {name: [] for name in KERNELS}
    for name in KERNELS * starts:
        with start_kernel(specs, name) as (_, ready):
            seconds[name].append(ready)
    return {name: [statistics.median(step) * 1000 for step in zip(*seconds[name], strict=True)] for name in KERNELS}


def measure_running(specs: Any, cells: int) -> tuple[dict[str, float], dict[str, float], float]:
    """Returns each kernel's milliseconds per cell and idle RSS in MB, and the RSS of Synapse Kernel's children."""
    with ExitStack() as stack:
        managers = {name: stack.enter_context(start_kernel(specs, name))[0] for name in KERNELS}
        clients = {name: manager.client() for name, manager in managers.items()}
        for client in clients.values():
            client.start_channels(hb=False)
            stack.callback(client.stop_channels)
            client.wait_for_ready(timeout=60)
            run_cell(client)
        seconds: dict[str, list[float]] = {name: [] for name in KERNELS}
        # Alternate the kernels, so that a change in machine load affects both.
        for name in KERNELS * cells:
            seconds[name].append(run_cell(clients[name]))
        processes = {name: psutil.Process(manager.provisioner.pid) for name, manager in managers.items()}
        return (
            {name: statistics.median(seconds[name]) * 1000 for name in KERNELS},
            {name: process.memory_info().rss / 1e6 for name, process in processes.items()},
            sum(child.memory_info().rss for child in processes["synapse"].children(recursive=True)) / 1e6,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=9)
    parser.add_argument("--cells", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as prefix:
        # Isolate both kernels and the installation from the user's settings.
        os.environ.update(HOME=prefix, XDG_CONFIG_HOME=prefix)
        specs = install(Path(prefix))
        start = measure_starts(specs, options.starts)
        cell, memory, children = measure_running(specs, options.cells)

    print("| Measure | Synapse Kernel | ipykernel | Comparison |\n|---|---|---|---|")
    ours, peer = (start[name][0] for name in KERNELS)
    print(f"| Launch to `kernel_info` | {ours:.1f} ms | {peer:.0f} ms | {peer / ours:.0f}x sooner |")
    ours, peer = (start[name][1] for name in KERNELS)
    print(f"| Launch to the first cell's reply | {ours:.0f} ms | {peer:.0f} ms | {ours - peer:+.0f} ms |")
    ours, peer = (cell[name] for name in KERNELS)
    print(f"| Local cell `1 + 1` | {ours:.2f} ms | {peer:.2f} ms | {ours - peer:+.2f} ms |")
    ours, peer = (memory[name] for name in KERNELS)
    print(f"| Idle memory (RSS) | {ours:.0f} MB | {peer:.0f} MB | plus {children:.0f} MB for the local Python |")


if __name__ == "__main__":
    main()

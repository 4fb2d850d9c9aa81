"""Starts ipykernel as the kernel's child process, and reports its ports or its error on stdout.

The bootstrap runs here and not as a hidden request, which would trigger IPython's hooks and
become the parent of background threads' output.
"""

from __future__ import annotations  # An unsupported Python must reach the version check.

import json
import os
import platform
import shutil
import sys
import traceback
from typing import Any

MIN_PYTHON = (3, 11)
MIN_IPYKERNEL = (7, 2)  # The first version that sends iopub_welcome.


def run_bootstrap(shell: Any, settings: dict[str, Any]) -> None:
    # After a restart the execution count continues, and In[n] must still be cell n.
    count = settings["execution_count"]
    shell.execution_count += count
    shell.history_manager.input_hist_parsed.extend([""] * count)
    shell.history_manager.input_hist_raw.extend([""] * count)
    namespace = {"__name__": "synapse_bootstrap", "get_ipython": shell.get_ipython}
    exec(compile(settings["bootstrap"], "<bootstrap>", "exec"), namespace)


def create_app(settings: dict[str, Any], report: dict[str, Any]) -> Any:
    """Returns the initialized application, or None if a version is unsupported. Fills in `report`."""
    if sys.version_info < MIN_PYTHON:
        report["unsupported"] = "python"
        return None
    import ipykernel

    report["ipykernel_version"] = ipykernel.__version__
    if ipykernel.version_info[:2] < MIN_IPYKERNEL:
        report["unsupported"] = "ipykernel"
        return None
    from ipykernel import kernelapp

    # tqdm and other libraries look for this class name in the shell's config.
    class IPKernelApp(kernelapp.IPKernelApp):
        def log_connection_info(self) -> None:
            # Without a parent handle, as on Windows, it would print the private ports for the user to connect to.
            self.parent_handle: int = self.parent_handle or -1
            super().log_connection_info()

        def init_extensions(self) -> None:
            # The user's extensions and startup files may depend on the bootstrap.
            run_bootstrap(self.shell, settings)
            super().init_extensions()

    app = IPKernelApp.instance()
    app.initialize()
    # %connect_info and similar tools must report the kernel's ports, not the child's.
    app.connection_file = settings["connection_file"] or app.connection_file
    for name in ("transport", "ip", "shell_port", "control_port", "stdin_port", "iopub_port"):
        report[name] = getattr(app, name)
    return app


def main() -> None:
    directory = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(directory)]
    with open(os.path.join(directory, "settings.json"), encoding="utf-8") as file:
        settings = json.load(file)

    app = None
    report: dict[str, Any] = {"python_version": platform.python_version()}
    with os.fdopen(os.dup(1), "w") as pipe:
        os.dup2(2, 1)
        try:
            app = create_app(settings, report)
        except Exception as error:
            report["error"] = traceback.format_exc()
            if isinstance(error, ModuleNotFoundError) and "ipykernel.kernelapp" not in sys.modules:
                report["missing_module"] = error.name
        pipe.write(settings["report_prefix"] + json.dumps(report) + "\n")
    if app:
        if app.transport == "tcp":
            # The directory has no sockets, and on Windows nothing else removes it if the kernel is killed.
            shutil.rmtree(directory, ignore_errors=True)
        app.start()


if __name__ == "__main__":
    main()

"""`%autoreload`: before each cell, imports again the user's modules whose files on the driver have changed."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

from ..jvm import application, workers
from ..spark import module_archive

_INSTALLED_PATH = re.compile(r"[/\\]((site|dist)-packages|[Ll]ib[/\\]python[\d.]+t?|pyspark|py4j)[/\\]")

_modification_times: dict[str, float] = {}
_last_check_time = 0.0  # Zero while reloading is off.


def set_mode(mode: str) -> None:
    global _last_check_time
    if mode in ("0", "off"):
        _last_check_time = 0.0
    elif not _last_check_time:
        _last_check_time = time.time()
        print("Edited modules are reloaded before each Spark cell. For one sent with %synapse add, run that again.")


def reload_changed_modules(namespace: dict[str, Any]) -> None:
    global _last_check_time
    if not _last_check_time:
        return
    check_time, paths, times = time.time(), _list_user_modules(), {}
    changed = set()
    for name, path in paths.items():
        times[path] = os.path.getmtime(path)
        # A module that the last cell imported has no recorded time.
        if times[path] != _modification_times.get(path, min(times[path], _last_check_time)):
            changed.add(name.partition(".")[0])
            with contextlib.suppress(OSError):  # It would be valid after an edit within the same second.
                os.remove(sys.modules[name].__spec__.cached)  # type: ignore[union-attr, arg-type]
    if changed:
        sources = {name: Path(path).read_bytes() for name, path in paths.items()}
        module_archive.reload_packages(module_archive.add_importers(sources, changed), namespace)
        workers.restart_workers(application.require_session(namespace))
    _modification_times.update(times)  # Only now, so that a failed import is repeated.
    _last_check_time = check_time


def _list_user_modules() -> dict[str, str]:
    specs = {name: getattr(module, "__dict__", {}).get("__spec__") for name, module in list(sys.modules.items())}
    paths = {name: spec.origin for name, spec in specs.items() if spec and (spec.origin or "").endswith(".py")}
    standard_library = os.path.dirname(os.__file__)
    return {
        name: path
        for name, path in paths.items()
        if not _INSTALLED_PATH.search(path) and not path.startswith(standard_library) and os.path.isfile(path)
    }

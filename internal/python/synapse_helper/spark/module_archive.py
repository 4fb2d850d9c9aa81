"""Makes local modules importable on the driver and the executors, and reloads them after an edit."""

import importlib
import importlib.util
import io
import re
import sys
import zipfile
from types import FunctionType, ModuleType
from typing import Any

from ..jvm import workers


def add_packages(session: Any, archive: bytes, packages: list[str], namespace: dict[str, Any]) -> None:
    merged, stale_packages = io.BytesIO(archive), set(packages)
    if previous_path := workers.get_archive_path(session):
        with zipfile.ZipFile(previous_path) as previous, zipfile.ZipFile(merged, "a") as target:
            retained = {path: previous.read(path) for path in previous.namelist() if _get_package(path) not in packages}
            for path, content in retained.items():
                target.writestr(path, content)
        stale_packages = add_importers(retained, stale_packages)
    # New workers take over a second to start, and no running one can have imported a new name.
    is_replacement = any(name in sys.modules or importlib.util.find_spec(name) for name in packages)
    workers.replace_archive(session, merged.getvalue())
    if is_replacement:
        workers.restart_workers(session)
    reload_packages(stale_packages, namespace)


def _get_package(name: object) -> str:
    """Returns the top-level package of a module's name, or of its path in an archive."""
    return re.split(r"[./]", str(name))[0]


def add_importers(files: dict[str, bytes], packages: set[str]) -> set[str]:
    """Returns `packages`, and the packages of `files` that import one of them, directly or not."""
    while importers := _find_importers(files, packages) - packages:
        packages = packages | importers
    return packages


def _find_importers(files: dict[str, bytes], packages: set[str]) -> set[str]:
    statement = re.compile(rf"(?m)^\s*(from\s+|import\s(.*\W)?)({'|'.join(map(re.escape, packages))})\b".encode())
    return {_get_package(path) for path, content in files.items() if statement.search(content)}


def reload_packages(packages: set[str], namespace: dict[str, Any]) -> None:
    """Also updates the variables and UDFs that refer to the packages' modules, functions and classes."""

    def reload_value(value: Any) -> Any:
        if isinstance(value, ModuleType) and _get_package(value.__name__) in packages:
            return importlib.import_module(value.__name__)
        if isinstance(value, (FunctionType, type)) and value.__module__ in old_modules:
            is_exported = getattr(old_modules[value.__module__], value.__name__, None) is value
            return getattr(importlib.import_module(value.__module__), value.__name__, value) if is_exported else value
        return value

    old_modules = {name: sys.modules.pop(name) for name in list(sys.modules) if _get_package(name) in packages}
    importlib.invalidate_caches()
    try:
        namespace.update({name: reload_value(value) for name, value in list(namespace.items())})
        workers.update_udfs(reload_value)
    except BaseException:
        sys.modules.update(old_modules)  # So that the next attempt recognizes the old functions.
        raise

"""Runs `%pip` for one Spark application: its driver and its executors."""

from __future__ import annotations

import base64
import contextlib
import importlib
import os
import re
import shlex
import site
import sys
import threading
from pathlib import Path
from typing import Any

from ..jvm import application, workers
from ..spark import module_archive, overlay_environment
from ..utilities import host
from . import shell
from .errors import UsageError

_FILE_SUFFIXES = (".whl", ".tar.gz", ".zip", ".txt")
# A comment, or shell syntax that only shortens the output.
_IGNORED_SUFFIX = re.compile(r"(\s+(#.*|[12&]?>\s*(/dev/null|&[12])|\|\s*(grep|tail|head)\b.*))+\s*$")
_SHELL_OPERATORS = ("|", "||", "&&", ";", ">", ">>")
# An option and its file in one argument. fileOptionPrefix in internal/notebookutils matches the same options.
_FILE_OPTION = re.compile(r"(--requirement=|--constraint=|-[rc])(.+)")

_lock = threading.Lock()  # Called notebooks run concurrently.
_environments_by_application: dict[str, overlay_environment.OverlayEnvironment] = {}


def run_pip(line: str) -> None:
    """`line` has pip's arguments, in which the caller's variables are expanded."""
    caller = sys._getframe(1)
    arguments = split_arguments(shell.expand_variables(line, {**caller.f_globals, **caller.f_locals}))
    session = application.require_session(caller.f_globals)
    with _lock:
        application_id = application.get_application_id(session)
        if application_id not in _environments_by_application:
            _environments_by_application[application_id] = _create_environment(session)
        environment = _environments_by_application[application_id]
        arguments = [_fetch_file(session, item) if is_missing_file(item) else item for item in arguments]
        before = _list_entries(environment.site_packages)
        try:
            environment.run_pip(arguments, overlay_environment.find_loaded_versions())
        finally:  # A failed command may have installed some of its packages.
            if changed := {name for name, _ in before ^ _list_entries(environment.site_packages)}:
                _activate_changes(session, environment.site_packages, changed, caller.f_globals)


def split_arguments(line: str) -> list[str]:
    line = _IGNORED_SUFFIX.sub("", line)
    try:
        arguments = shlex.split(line.replace("\\", "/") if os.name == "nt" else line)
    except ValueError as error:
        raise UsageError(f"The arguments of pip are invalid: {error}.") from None
    if operators := [argument for argument in arguments if argument in _SHELL_OPERATORS]:
        raise UsageError(f"pip does not run in a shell, so {operators[0]} has no effect. Put it on a line of its own.")
    return [part for argument in arguments if argument != "--user" for part in _split_file_option(argument)]


def _split_file_option(argument: str) -> list[str]:
    match = _FILE_OPTION.fullmatch(argument)
    return [match[1].rstrip("="), match[2]] if match else [argument]


def is_missing_file(argument: str) -> bool:
    is_path = argument.lower().endswith(_FILE_SUFFIXES) and "://" not in argument and not argument.startswith("-")
    return is_path and not os.path.exists(argument)


def _fetch_file(session: Any, path: str) -> str:
    """Copies a file from the kernel's machine. If there is none, pip reports that `path` is missing."""
    with contextlib.suppress(host.KernelUnreachableError):
        if (content := host.current.call_kernel("read_file", path)) is not None:
            copy = application.create_temporary_directory(session) / Path(path).name
            copy.write_bytes(base64.b64decode(content))
            return str(copy)
    return path


def _create_environment(session: Any) -> overlay_environment.OverlayEnvironment:
    environment = overlay_environment.OverlayEnvironment(application.create_temporary_directory(session))
    sys.path.insert(0, str(environment.site_packages))
    os.environ["PATH"] = os.pathsep.join([str(environment.scripts), os.environ.get("PATH", os.defpath)])
    return environment


def _list_entries(directory: Path) -> set[tuple[str, int]]:
    return {(entry.name, entry.stat().st_mtime_ns) for entry in directory.iterdir() if entry.name != "__pycache__"}


def _activate_changes(session: Any, site_packages: Path, entries: set[str], namespace: dict[str, Any]) -> None:
    site.addsitedir(str(site_packages))
    importlib.invalidate_caches()
    workers.replace_package_directory(session, site_packages)
    packages = {entry.removesuffix(".py") for entry in entries} & sys.modules.keys()
    packages -= {name.partition(".")[0] for name in overlay_environment.list_extension_modules()}
    try:
        module_archive.reload_packages(packages, namespace)
    except ImportError as error:
        print(f"The previous version of {', '.join(sorted(packages))} stays imported: {error}", file=sys.stderr)

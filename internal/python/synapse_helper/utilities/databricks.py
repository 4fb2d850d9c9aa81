"""dbutils: Databricks' signatures and results, on the implementation of notebookutils."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from . import credentials, dag, fs, notebook, session, widgets


class FileInfo(NamedTuple):
    """A directory's `path` and `name` end with a slash. `modificationTime` is in milliseconds since the epoch."""

    path: str
    name: str
    size: int
    modificationTime: int

    def isDir(self) -> bool:
        return self.name.endswith("/")

    def isFile(self) -> bool:
        return not self.isDir()

    def __reduce__(self) -> tuple[Any, ...]:
        return SimpleNamespace, (), self._asdict()  # Executors cannot import this class.


def _list_directory(dir: str) -> list[FileInfo]:
    return [
        FileInfo(entry.path + "/" * entry.isDir, entry.name + "/" * entry.isDir, entry.size, entry.modifyTime)
        for entry in fs.ls(dir)
    ]


def _read_head(file: str, max_bytes: int = 65536) -> str:
    return fs.head(file, max_bytes)


def _write_file(file: str, contents: str, overwrite: bool = False) -> bool:
    return fs.put(file, contents, overwrite)


def _copy_path(source: str, dest: str, recurse: bool = False) -> bool:
    """Unlike notebookutils, it copies a directory's entries into `dest`, and not the directory itself."""
    origin, target = fs.resolve_path(source), fs.resolve_path(dest)
    if not (recurse and origin.is_directory()):
        return fs.cp(source, dest)
    if origin.contains(target):
        raise ValueError(f"The source {origin.uri} and the target {target.uri} overlap.")
    entries = origin.list_entries()
    target.create_directories()
    return all(fs.cp(entry.path, dest, recurse=True) for entry in entries)


def _move_path(source: str, dest: str, recurse: bool = False) -> bool:
    return _copy_path(source, dest, recurse) and fs.rm(source, recurse)


def _run_notebook(path: str, timeout_seconds: float, arguments: dict[str, Any] | None = None) -> str:
    """`arguments` sets the notebook's widgets. `timeout_seconds` applies to the whole run, and 0 is no limit."""
    activity = dag.Activity(path, path, {widgets.ARGUMENTS_KEY: dict(arguments or {})}, cell_timeout=0)
    return notebook.run_activity(activity, float(timeout_seconds) or math.inf)


def _get_secret(scope: str, key: str) -> str:
    """A scope's name is not a vault's, so no Key Vault is queried."""
    return credentials.getSecret("", key)


def _set_task_value(key: str, value: Any) -> None:
    """Has no effect, as outside a Databricks workflow. No task can read the value, since `get` is not implemented."""


class _Namespace(SimpleNamespace):
    def __getattr__(self, name: str) -> NoReturn:
        members = ", ".join(sorted(vars(self)))
        raise AttributeError(f"{name} of dbutils needs Databricks. At this level, this pool has: {members}.")


# dbutilsFunctions in internal/export/validation has the same names, which tests/driver/test_utilities.py verifies.
dbutils = _Namespace(
    fs=_Namespace(
        cp=_copy_path, head=_read_head, ls=_list_directory, mkdirs=fs.mkdirs, mv=_move_path, put=_write_file, rm=fs.rm
    ),
    jobs=_Namespace(taskValues=_Namespace(set=_set_task_value)),
    library=_Namespace(restartPython=session.restartPython),
    notebook=_Namespace(exit=notebook.exit, run=_run_notebook),
    secrets=_Namespace(get=_get_secret),
    widgets=_Namespace(**{name: getattr(widgets, name) for name in widgets.__all__}),
)

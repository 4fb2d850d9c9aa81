"""notebookutils.fs. A path is resolved as Spark's readers resolve it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..jvm.hadoop_files import FileInfo, HadoopPath
from . import host

__all__ = ["append", "cp", "exists", "fastcp", "head", "ls", "mkdirs", "mv", "put", "rm"]


def ls(dir: str) -> list[FileInfo]:
    """Lists a directory, or describes a file."""
    return resolve_path(dir).list_entries()


def exists(file: str) -> bool:
    return resolve_path(file).exists()


def mkdirs(dir: str) -> bool:
    """Creates a directory and its missing parents."""
    return resolve_path(dir).create_directories()


def head(file: str, max_bytes: int = 100 * 1024) -> str:
    """Returns the first `max_bytes` bytes of a file, decoded as UTF-8."""
    return resolve_path(file).read_bytes(max_bytes).decode(errors="replace")


def put(file: str, content: str, overwrite: bool = False) -> bool:
    """Writes `content` as UTF-8, and creates the missing parent directories."""
    resolve_path(file).write_bytes(_encode_content(content), bool(overwrite))
    return True


def append(file: str, content: str, createFileIfNotExists: bool = False) -> bool:
    path, data = resolve_path(file), _encode_content(content)
    if createFileIfNotExists and not path.exists():
        path.write_bytes(data, overwrite=False)
    else:
        path.append_bytes(data)
    return True


def cp(src: str, dest: str, recurse: bool = False) -> bool:
    """Copies `src` to `dest`, or into `dest` if that is a directory. It replaces files of the same name."""
    source = resolve_path(src)
    if source.is_directory() and not recurse:
        raise IsADirectoryError(f"{source.uri} is a directory. Pass recurse=True to copy it.")
    source.copy_to(_resolve_target(source, dest))
    return True


def fastcp(src: str, dest: str, recurse: bool = True, extraConfigs: dict[str, Any] | None = None) -> bool:
    """The same as cp, except for the default of `recurse`."""
    if extraConfigs:
        raise host.HostedServiceError("The argument extraConfigs of fastcp")
    return cp(src, dest, recurse)


def mv(src: str, dest: str, create_path: bool = False, overwrite: bool = False) -> bool:
    """Moves `src` to `dest`, or into `dest` if that is a directory. `create_path` creates the parent directories."""
    source = resolve_path(src)
    source.is_directory()  # Raises for a missing source, before the target is deleted.
    _check_removable(source)
    target = _resolve_target(source, dest)
    if target.exists():
        if not overwrite:
            raise FileExistsError(f"{target.uri} exists. Pass overwrite=True to replace it.")
        _check_removable(target)
        source.replace_path(target)
        return True
    if not (parent := target.get_parent()).exists():
        if not create_path:
            raise FileNotFoundError(f"There is no directory {parent.uri}. Pass create_path=True to create it.")
        parent.create_directories()
    source.move_to(target)
    return True


def rm(dir: str, recurse: bool = False) -> bool:
    """Deletes a file or a directory. Returns False if there is none."""
    path = resolve_path(dir)
    _check_removable(path)
    return path.delete(bool(recurse))


def resolve_path(path: str) -> HadoopPath:
    return HadoopPath(host.current.get_session(), os.fspath(path))


def _resolve_target(source: HadoopPath, dest: str) -> HadoopPath:
    target = resolve_path(dest)
    if os.fspath(dest).endswith("/") and not source.is_directory() or target.exists() and target.is_directory():
        target = target.join(source.name)
    if source.contains(target) or target.contains(source):
        raise ValueError(f"The source {source.uri} and the target {target.uri} overlap.")
    return target


def _encode_content(content: str) -> bytes:
    if not isinstance(content, str):
        raise TypeError(f"content must be a str, not {type(content).__name__}.")
    return content.encode()


def _check_removable(path: HadoopPath) -> None:
    """On a hosted pool "/" and "." are a storage container, but here they can be the user's own files."""
    if path.local_path:
        resolved = Path(path.local_path).resolve()
        for protected in (Path.cwd(), Path(os.path.expanduser("~")).resolve()):
            if resolved in (protected, *protected.parents):
                raise PermissionError(
                    f"{path.uri} is not removed, because it is or contains the driver's working or home directory."
                )

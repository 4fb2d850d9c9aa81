"""File operations on any Hadoop file system, with the session's conf."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import application

# py4j holds several copies of a byte array in the JVM's heap while it transfers one.
_TRANSFER_BYTES = 1 << 20


@dataclasses.dataclass(frozen=True)
class FileInfo:
    """The attribute names are those of notebookutils. `modifyTime` is in milliseconds since the epoch."""

    path: str
    name: str
    size: int
    isDir: bool
    isFile: bool
    modifyTime: int

    def __reduce__(self) -> tuple[Any, ...]:
        return SimpleNamespace, (), vars(self)  # Executors cannot import this class.


class HadoopPath:
    """A fully qualified path."""

    def __init__(self, session: Any, text: str) -> None:
        self._session = session
        self._java = application.get_gateway().jvm
        self._conf = application.create_hadoop_conf(session)
        self._given_path = self._java.org.apache.hadoop.fs.Path(text)
        self._file_system = self._given_path.getFileSystem(self._conf)
        self._path = self._file_system.makeQualified(self._given_path)
        self.uri: str = self._path.toString()
        self.name = self.uri.rpartition("/")[2]
        self.local_path: str | None = self._path.toUri().getPath() if self.uri.startswith("file:") else None
        # The local file system would write a .crc file beside each file, and cannot append.
        self._raw_file_system = self._file_system.getRawFileSystem() if self.local_path else self._file_system

    def join(self, name: str) -> HadoopPath:
        return HadoopPath(self._session, f"{self.uri.rstrip('/')}/{name}")

    def get_parent(self) -> HadoopPath:
        return self.join("..")

    def contains(self, other: HadoopPath) -> bool:
        """Whether `other` is this path or is below it, also through a local link or in another letter case."""
        if f"{other.uri}/".startswith(self.uri.rstrip("/") + "/"):
            return True
        if not (self.local_path and other.local_path and os.path.exists(self.local_path)):
            return False
        resolved = Path(os.path.realpath(other.local_path))
        return any(os.path.exists(path) and path.samefile(self.local_path) for path in (resolved, *resolved.parents))

    def exists(self) -> bool:
        return self._file_system.exists(self._path)

    def is_directory(self) -> bool:
        """Raises the JVM's FileNotFoundException if there is no such path."""
        return self._file_system.getFileStatus(self._path).isDirectory()

    def list_entries(self) -> list[FileInfo]:
        entries = []
        # On the local pool, only a listing of the lakehouse or of Tables under that name is filtered.
        for status in self._file_system.listStatus(self._given_path):
            uri, is_directory = status.getPath().toString(), status.isDirectory()
            size = 0 if is_directory else status.getLen()
            name = uri.rpartition("/")[2]
            entries.append(FileInfo(uri, name, size, is_directory, not is_directory, status.getModificationTime()))
        return sorted(entries, key=lambda entry: entry.name)

    def create_directories(self) -> bool:
        return self._file_system.mkdirs(self._path)

    def delete(self, is_recursive: bool) -> bool:
        return self._file_system.delete(self._path, is_recursive)

    def read_bytes(self, max_bytes: int) -> bytes:
        with contextlib.closing(self._raw_file_system.open(self._path)) as stream:
            data = bytearray()
            while part := stream.readNBytes(min(max_bytes - len(data), _TRANSFER_BYTES)):
                data += part
            return bytes(data)

    def write_bytes(self, data: bytes, overwrite: bool) -> None:
        with self._create_file(overwrite) as stream:
            _write_in_parts(stream, data)

    def append_bytes(self, data: bytes) -> None:
        if not self._raw_file_system.hasPathCapability(self._path, "fs.capability.paths.append"):
            return self.write_bytes(self.read_bytes(sys.maxsize) + data, overwrite=True)  # As on S3 and Blob Storage.
        with self._write_to(self._raw_file_system.append(self._path)) as stream:
            _write_in_parts(stream, data)

    def copy_to(self, target: HadoopPath) -> None:
        """Copies a file, or merges a directory into `target`."""
        if self.is_directory():
            target.create_directories()
            for entry in self.list_entries():
                self.join(entry.name).copy_to(target.join(entry.name))
            return
        with (
            contextlib.closing(self._raw_file_system.open(self._path)) as source,
            target._create_file(overwrite=True) as stream,
        ):
            self._java.org.apache.hadoop.io.IOUtils.copyBytes(source, stream, self._conf, False)

    def move_to(self, target: HadoopPath) -> None:
        """`target` must not exist."""
        if self._file_system.getUri().equals(target._file_system.getUri()):
            is_moved = self._file_system.rename(self._path, target._path)
        else:
            self.copy_to(target)
            is_moved = self.delete(is_recursive=True)
        if not is_moved:
            raise OSError(f"The file system did not move {self.uri} to {target.uri}.")

    def replace_path(self, target: HadoopPath) -> None:
        """Moves this path to `target`, and deletes the previous `target` last, so that a failure does not lose it."""
        previous = target._generate_temporary_path()
        try:
            target.move_to(previous)  # An interrupt during a JVM call is raised after the call has taken effect.
            self.move_to(target)
        except BaseException:
            if not target.exists():  # What a failed copy has written may be the only copy of a part of the source.
                previous.move_to(target)
            elif previous.exists():
                print(f"The previous {target.uri} is now {previous.uri}.", file=sys.stderr)
            raise
        previous.delete(is_recursive=True)

    def _generate_temporary_path(self) -> HadoopPath:
        """Spark's readers skip a name that starts with a dot. A local name is limited to 255 bytes."""
        return self.get_parent().join(f".{self.name[:50]}.{uuid.uuid4().hex}")

    def _is_writable_file(self) -> bool:
        if self.local_path:  # Hadoop also reports a device as a file.
            return os.path.isfile(self.local_path) and os.access(self.local_path, os.W_OK)
        return self._file_system.isFile(self._path)

    @contextlib.contextmanager
    def _create_file(self, overwrite: bool) -> Iterator[Any]:
        """Replaces an existing file only if the block succeeds, since closing a stream commits partial content too."""
        if not (overwrite and self._is_writable_file()):
            with self._write_to(self._raw_file_system.create(self._path, overwrite)) as stream:
                yield stream
            return
        target = HadoopPath(self._session, f"file:{os.path.realpath(self.local_path)}") if self.local_path else self
        temporary = target._generate_temporary_path()
        try:
            with self._write_to(self._raw_file_system.create(temporary._path, False)) as stream:
                if target.local_path and temporary.local_path:
                    shutil.copymode(target.local_path, temporary.local_path)
                yield stream
            if target.local_path and temporary.local_path:
                os.replace(temporary.local_path, target.local_path)
            else:
                temporary.replace_path(target)
        except BaseException:
            temporary.delete(is_recursive=False)
            raise

    @contextlib.contextmanager
    def _write_to(self, stream: Any) -> Iterator[Any]:
        with contextlib.closing(stream):
            if self.local_path:  # Spark would reject the new content for the checksum of the old.
                self._raw_file_system.delete(self._file_system.getChecksumFile(self._path), False)
            yield stream


def _write_in_parts(stream: Any, data: bytes) -> None:
    for start in range(0, len(data), _TRANSFER_BYTES):
        stream.write(data[start : start + _TRANSFER_BYTES])

"""Controls the module path and the lifetime of the executors' Python workers."""

from __future__ import annotations

import gc
import os
import re
import shutil
import sys
import uuid
from pathlib import Path
from typing import Any, Callable

from pyspark import SparkFiles
from pyspark.sql.udf import UserDefinedFunction

from .application import create_temporary_directory, find_class, share_worker_settings

_ARCHIVE_PREFIX = "synapse-modules-"
_PACKAGES_VARIABLE = "SYNAPSE_INSTALLED_PACKAGES"


def get_archive_path(session: Any) -> str | None:
    # Iterating over a Java list ends with a Java exception, which PySpark takes tens of milliseconds to convert.
    includes = find_class("java.util.Objects").toString(session._sc._python_includes)
    match = re.search(rf"{_ARCHIVE_PREFIX}\w+\.zip", includes)
    return SparkFiles.get(match[0]) if match else None


def replace_archive(session: Any, archive: bytes) -> None:
    """Puts a zip archive on the module path of the driver and the executors, instead of the previous one.

    A running worker retains the modules that it has imported, until `restart_workers`.
    """
    context, previous = session._sc, get_archive_path(session)
    share_worker_settings(context)
    # Spark rejects new contents under a name that it has seen.
    path = create_temporary_directory(session) / f"{_ARCHIVE_PREFIX}{uuid.uuid4().hex}.zip"
    path.write_bytes(archive)
    context.addPyFile(str(path))
    _add_to_session(session, "file", path)
    sys.path.insert(0, SparkFiles.get(path.name))
    if previous:
        # Workers receive the includes as an unordered set, so a superseded archive could take precedence.
        context._python_includes.remove(os.path.basename(previous))
        sys.path[:] = [entry for entry in sys.path if entry != previous]


def replace_package_directory(session: Any, directory: Path) -> None:
    """Puts the current content of `directory` on the module path of the executors, instead of its previous content."""
    context, include = session._sc, str(directory)
    restart_workers(session)
    if not context._jsc.isLocal():
        # Spark unpacks an archive, whereas Python cannot import an extension module from a zip file.
        stem = create_temporary_directory(session) / f"synapse-{uuid.uuid4().hex}"
        archive = Path(shutil.make_archive(str(stem), "zip", directory))
        context.addArchive(str(archive))
        _add_to_session(session, "archive", archive)
        include = archive.name
    if previous := context.environment.get(_PACKAGES_VARIABLE):
        context._python_includes.remove(previous)
    context._python_includes.append(include)
    context.environment[_PACKAGES_VARIABLE] = include


def _add_to_session(session: Any, kind: str, path: Path) -> None:
    """If the JVM created the session, as under Livy, Spark 4 gives its queries a separate directory of files."""
    if session.conf.get("spark.sql.artifact.isolation.enabled", "true") != "false":
        session.sql(f'add {kind} "{path.as_uri()}"')


def restart_workers(session: Any) -> None:
    """Makes later tasks use new Python workers, which import every module again."""
    share_worker_settings(session._sc)
    # Executors reuse a worker unless the environment differs.
    session._sc.environment["SYNAPSE_WORKER_GENERATION"] = uuid.uuid4().hex


def update_udfs(update_function: Callable[[Any], Any]) -> None:
    """Replaces the function of every UDF object, which is pickled again at its next use."""
    for udf in gc.get_referrers(UserDefinedFunction):
        if type(udf) is UserDefinedFunction and "func" in vars(udf):
            udf.func, udf._judf_placeholder = update_function(udf.func), None

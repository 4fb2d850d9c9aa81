"""A virtual environment above this interpreter's packages. pip installs only what those lack, and never changes them.

The kernel also runs this file to build the environment of a job, so it imports nothing from its package.
"""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import re
import site
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

# pip must not replace these, whose versions have to match the JVM's.
SPARK_PACKAGES = ("pyspark", "py4j")
PIP_SETTINGS = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    "PIP_NO_WARN_SCRIPT_LOCATION": "0",  # pip inverts the variables of negative options.
    "PIP_PROGRESS_BAR": "off",
    "PIP_USER": "0",
    "PYTHONIOENCODING": "utf-8",
    "PYTHONUNBUFFERED": "1",
}


class PipError(Exception):
    pass


class OverlayEnvironment:
    def __init__(self, directory: Path) -> None:
        """Creates the environment in `directory`."""
        self._directory = directory
        venv.create(directory, symlinks=os.name != "nt")
        self.site_packages = next(directory.glob("[Ll]ib/**/site-packages"))
        self.scripts = directory / ("Scripts" if os.name == "nt" else "bin")
        base_paths = "".join(f"{entry}\n" for entry in sys.path if os.path.isabs(entry))
        # An editable installation may be an import hook, which only its site directory's .pth files add.
        for site_directory in filter(sys.path.__contains__, [site.getusersitepackages(), *site.getsitepackages()]):
            base_paths += f"import site; site.addsitedir({site_directory!a})\n"
        (self.site_packages / "synapse_base_environment.pth").write_text(base_paths, encoding="utf-8")

    def run_pip(self, arguments: list[str], pinned_versions: dict[str, str]) -> None:
        """Prints pip's output. An installation leaves each distribution in `pinned_versions` at that version."""
        versions = {**pinned_versions, **self._declare_spark_packages()}
        pins = [f"{name}=={version}" for name, version in sorted(versions.items())]
        if "install" in arguments:
            constraints = self._directory / "constraints.txt"
            constraints.write_text("\n".join(pins))
            arguments = [*arguments, "--constraint", str(constraints)]
        import_path = os.pathsep.join([str(self._directory / "declared"), *_find_pip()])
        has_conflict = False
        with subprocess.Popen(
            [self.scripts / "python", "-m", "pip", *arguments],
            env={**os.environ, **PIP_SETTINGS, "PYTHONPATH": import_path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                for line in process.stdout or ():
                    print(line, end="", flush=True)
                    has_conflict = has_conflict or "ResolutionImpossible" in line
            except BaseException:  # After an interrupt, pip would otherwise continue to change the environment.
                process.kill()
                raise
        if has_conflict and process.returncode:
            raise PipError(
                "The requirements conflict with each other, or with a package that Spark's Python has loaded: "
                f"{', '.join(pins)}. For another version of one of those, change the pool's own environment."
            )
        if process.returncode:
            raise PipError(f"pip exited with status {process.returncode}. Its output is above.")

    def _declare_spark_packages(self) -> dict[str, str]:
        """Returns their versions. A pool has them in zip files with no metadata, so pip would download them."""
        versions = {}
        for name in filter(importlib.util.find_spec, SPARK_PACKAGES):
            try:
                versions[name] = importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                versions[name] = ".".join(re.findall(r"\d+", importlib.import_module(name).__version__)[:4])
                metadata = self._directory / "declared" / f"{name}-{versions[name]}.dist-info" / "METADATA"
                metadata.parent.mkdir(parents=True, exist_ok=True)
                metadata.write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {versions[name]}\n")
        return versions


def _find_pip() -> list[str]:
    """Returns the entries that the module path needs for pip. An environment that uv made has only Python's wheel."""
    if importlib.util.find_spec("pip"):
        return []
    directories = [
        Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"),
        sysconfig.get_config_var("WHEEL_PKG_DIR"),
    ]
    for directory in filter(None, directories):
        for wheel in Path(directory).glob("pip-*.whl"):
            return [str(wheel)]
    raise PipError(f"{sys.executable} has neither pip nor ensurepip. Install pip in that environment.")


def list_extension_modules() -> list[str]:
    """Returns the names of the imported extension modules, which Python cannot unload."""
    files = ((name, getattr(module, "__dict__", {}).get("__file__")) for name, module in list(sys.modules.items()))
    return [name for name, file in files if isinstance(file, str) and file.endswith(tuple(EXTENSION_SUFFIXES))]


def find_loaded_versions() -> dict[str, str]:
    """Returns the version of each distribution that has an imported extension module."""
    module_paths = {name.replace(".", "/") for name in list_extension_modules()}
    versions: dict[str, str] = {}
    for distribution in importlib.metadata.distributions():
        record = distribution.read_text("RECORD") or ""
        if not module_paths.isdisjoint(line.partition(".")[0] for line in record.splitlines()):
            versions.setdefault(distribution.metadata["Name"], distribution.version)
    return versions


def _list_distributions() -> Iterator[str]:
    for entry in filter(os.path.isabs, sys.path):
        yield from sorted(map(str, Path(entry).glob("*-info")))


def print_fingerprint() -> None:
    """Prints all that an overlay depends on."""
    print(sys.executable, sys.version, *_list_distributions(), sep="\n")


def build_job_environment(directory: str, commands: list[list[str]]) -> None:
    environment = OverlayEnvironment(Path(directory))
    try:
        for arguments in commands:
            environment.run_pip(arguments, {})
    except PipError as error:
        sys.exit(str(error))

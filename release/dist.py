"""Builds a wheel and an archive for each platform: dist.py DIR [GOOS/GOARCH ...]."""

import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from hatchling.build import build_wheel
from hooks import PLATFORM_TAGS

ARCHIVE_MEMBERS = ("synapse-kernel", "synapse-kernel.exe", "LICENSE", "THIRD_PARTY_LICENSES")


def create_archive(wheel: Path, system: str, architecture: str) -> str:
    """Repacks the wheel's binary and licences, for users without pip."""
    name = f"synapse-kernel-{wheel.name.split('-')[1]}-{system}-{architecture}"
    with tempfile.TemporaryDirectory() as staging, zipfile.ZipFile(wheel) as contents:
        root = Path(staging, name)
        root.mkdir()
        for member in contents.infolist():
            file = root / Path(member.filename).name
            if file.name in ARCHIVE_MEMBERS:
                file.write_bytes(contents.read(member))
                file.chmod(member.external_attr >> 16 & 0o777)
        return shutil.make_archive(str(wheel.parent / name), "zip" if system == "windows" else "gztar", staging, name)


def main(directory: str, *platforms: str) -> None:
    for platform in platforms or PLATFORM_TAGS:
        if platform not in PLATFORM_TAGS:
            raise SystemExit(f"{platform} is not one of {', '.join(PLATFORM_TAGS)}")
        system, architecture = platform.split("/")
        os.environ.update(GOOS=system, GOARCH=architecture)
        wheel = Path(directory, build_wheel(directory)).resolve()
        print(wheel, create_archive(wheel, system, architecture), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Hatchling's hooks: they add the Go binary and the kernelspecs to the wheel. GOOS and GOARCH select its platform."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

# The binary is static, so it runs with any C library. Go 1.27 requires macOS 13.
PLATFORM_TAGS = {
    "linux/amd64": "manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_13_0_x86_64",
    "darwin/arm64": "macosx_13_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}
COMMAND = "./cmd/synapse-kernel"


class ExtrasHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        lines = Path(self.root, "requirements", "local.txt").read_text().splitlines()
        metadata["optional-dependencies"] = {"local": [line for line in lines if line and not line.startswith("#")]}


class BinaryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("go"):
            raise SystemExit("Building Synapse Kernel from source requires Go on PATH. Install Go, or install a wheel.")
        platform = "/".join(self.run_go("env", "GOOS", "GOARCH").split())
        if platform not in PLATFORM_TAGS:
            raise SystemExit(f"There is no wheel for {platform}. Use `go install {COMMAND}` in a checkout.")
        self.temporary_directory = tempfile.TemporaryDirectory()
        staging = Path(self.temporary_directory.name)
        script = "Scripts/synapse-kernel.exe" if platform.startswith("windows") else "bin/synapse-kernel"
        binary, kernelspecs, notices = staging / script, staging / "jupyter", staging / "THIRD_PARTY_LICENSES"

        self.run_go("build", "-ldflags=-s -w", "-o", str(binary), COMMAND)
        self.run_go("run", "./internal/tools/wheelspec", str(kernelspecs), script, GOOS="", GOARCH="")
        notices.write_text(self.read_third_party_licenses(), encoding="utf-8")

        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{PLATFORM_TAGS[platform]}"
        build_data["shared_scripts"][str(binary)] = binary.name
        # Each file is listed, because with bypass-selection hatchling ignores the content of a directory.
        for spec in kernelspecs.rglob("kernel.json"):
            build_data["shared_data"][str(spec)] = f"share/jupyter/{spec.relative_to(kernelspecs).as_posix()}"
        build_data["extra_metadata"][str(notices)] = notices.name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.temporary_directory.cleanup()

    def run_go(self, *arguments: str, **variables: str) -> str:
        environment = {**os.environ, "CGO_ENABLED": "0", **variables}
        return subprocess.check_output(["go", *arguments], cwd=self.root, env=environment, encoding="utf-8")

    def read_third_party_licenses(self) -> str:
        """The licences and notices of the modules that are linked in, which must be distributed with the binary."""
        template = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
        modules = set(self.run_go("list", "-deps", "-f", template, COMMAND).splitlines()) - {""}
        modules.add("Go " + self.run_go("env", "GOROOT").strip())
        return "\n\n".join(
            f"==== {name}: {file.name}\n\n{file.read_text(encoding='utf-8')}"
            for name, directory in (module.split(" ", 1) for module in sorted(modules))
            for file in sorted(Path(directory).iterdir())
            if file.name.upper().startswith(("LICENSE", "NOTICE", "COPYING"))
        )

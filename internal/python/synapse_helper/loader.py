"""Imports the package from memory, so that nothing is installed or written on the pool."""

from __future__ import annotations

import base64
import json
import sys
import zlib
from importlib.machinery import ModuleSpec
from types import ModuleType


class MemoryImporter:
    def __init__(self, sources_by_path: dict[str, str]) -> None:
        self._sources = {path.removesuffix(".py").replace("/", "."): text for path, text in sources_by_path.items()}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_package = f"{name}.__init__" in self._sources
        if not is_package and name not in self._sources:
            return None
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        source = self._sources[name if name in self._sources else f"{name}.__init__"]
        exec(compile(source, f"<{name}>", "exec", dont_inherit=True), vars(module))


def install_importer(compressed_sources: str) -> None:
    sys.meta_path.insert(0, MemoryImporter(json.loads(zlib.decompress(base64.b64decode(compressed_sources)))))

"""The common part of `IPython.display`, for pools that have no IPython."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any


class _DisplayObject:
    mime = "text/plain"

    def __init__(self, data: Any = None, filename: str | None = None, **metadata: Any) -> None:
        self.data = data if filename is None else Path(filename).read_text(encoding="utf-8")
        self.metadata = metadata

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return {self.mime: self.data}, {self.mime: self.metadata or None}


class HTML(_DisplayObject):
    mime = "text/html"


class Markdown(_DisplayObject):
    mime = "text/markdown"


class Latex(_DisplayObject):
    mime = "text/latex"


class SVG(_DisplayObject):
    mime = "image/svg+xml"


class JSON(_DisplayObject):
    mime = "application/json"


class Image(_DisplayObject):
    def __init__(self, data: Any = None, filename: str | None = None, **metadata: Any) -> None:
        image = data if isinstance(data, bytes) else Path(filename or data).read_bytes()
        super().__init__(image, **metadata)
        self.mime = "image/jpeg" if image.startswith(b"\xff\xd8") else "image/png"


def register_modules() -> None:
    package = module_from_spec(ModuleSpec("IPython", None, is_package=True))
    # Libraries use these attributes if they find IPython in sys.modules.
    vars(package).update(display=sys.modules[__name__], get_ipython=lambda: None, version_info=(9, 0, 0, ""))
    sys.modules.update({"IPython": package, "IPython.display": sys.modules[__name__]})

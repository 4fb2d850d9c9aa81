"""Adds the fix to the error of `import pyspark.pandas` on pandas 3. It imports neither PySpark nor pandas."""

import sys
import warnings
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, Optional


class _HintingImporter(SourceFileLoader):
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        spec = PathFinder.find_spec(name, path) if name == "pyspark.pandas" else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        try:
            super().exec_module(module)
        except (ImportError, AttributeError) as error:
            version = getattr(sys.modules.get("pandas"), "__version__", "2")
            if int(version.partition(".")[0]) < 3:
                raise
            raise ImportError(
                f"pyspark.pandas does not work with pandas {version}. Use Python 3.14 or earlier and install "
                f"'pandas<3', which has no build for Python 3.15. The cause: {error}"
            ) from None


def install_import_hint() -> None:
    # The hint replaces this warning, which PySpark gives for every UDF and conversion although those work.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    sys.meta_path.insert(0, _HintingImporter)

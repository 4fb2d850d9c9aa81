"""Pushes a value that the codec lacks, such as a model or a function, with PySpark's pickler.

Only `decode_pushed_value` unpickles, and only the driver calls it. What a pool sends goes to `values.decode_value`.
"""

from __future__ import annotations

import importlib
import io
import marshal
import pickle
import sys
import zlib
from types import CodeType
from typing import Any

from . import function_source, spark_table, values
from .stream_format import SizeLimitError, TransferError, Writer

_SIGNATURE = b"SYNP"
# For these libraries' own types, the codec's error is the better result: a pickle would depend on their versions.
_DATA_LIBRARIES = ("pandas", "pyspark")


def encode_pushed_value(value: object, max_bytes: int) -> bytes:
    """`max_bytes` limits the size before compression."""
    try:
        return b"".join(values.encode_value(value, max_bytes))
    except TransferError as error:
        if isinstance(error, SizeLimitError) or type(value).__module__.partition(".")[0] in _DATA_LIBRARIES:
            raise
    try:
        from pyspark import cloudpickle
    except ImportError:
        raise TransferError(
            f"A value of type {type(value).__qualname__} is sent with PySpark's pickler, "
            "so install pyspark in the local Python."
        ) from None

    class Pickler(cloudpickle.CloudPickler):
        def reducer_override(self, item: Any) -> Any:
            if type(item) is not CodeType:
                return super().reducer_override(item)
            return _load_code, (_get_python_version(), marshal.dumps(item), item.co_name, function_source.extract(item))

    output = _CompressedOutput(max_bytes)
    try:
        Pickler(output, protocol=4).dump(value)
    except TransferError:
        raise
    except Exception as error:
        raise TransferError(f"A value of type {type(value).__qualname__} cannot be pickled: {error}") from None
    return output.finish()


class _CompressedOutput:
    def __init__(self, max_bytes: int) -> None:
        self._counter = Writer(max_bytes, lambda *_: None)
        self._compressor = zlib.compressobj(1)
        self._parts = [_SIGNATURE]

    def write(self, data: bytes) -> None:
        self._counter.add_size(len(data))
        self._parts.append(self._compressor.compress(data))

    def finish(self) -> bytes:
        return b"".join([*self._parts, self._compressor.flush()])


def decode_pushed_value(data: bytes) -> object:
    if data.startswith(spark_table.SIGNATURE):
        return spark_table.decode_table(data)
    if not data.startswith(_SIGNATURE):
        return values.decode_value(data)
    try:
        return _Unpickler(io.BytesIO(zlib.decompress(memoryview(data)[len(_SIGNATURE) :]))).load()
    except (TransferError, MemoryError):
        raise
    except ModuleNotFoundError as error:
        raise TransferError(
            f"It needs the module {error.name}, which the pool lacks. "
            "Install it with %pip install in a Spark cell, or send your own code with %synapse add."
        ) from None
    except Exception as error:
        raise TransferError(
            f"The pool cannot unpickle it ({type(error).__name__}: {error}). "
            "Use the same versions of its libraries here and on the pool."
        ) from error


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "pyspark.cloudpickle.cloudpickle" and not hasattr(importlib.import_module(module), name):
            module += "_fast"  # Where Spark 3.5 defines some of the functions that Spark 4 refers to.
        return super().find_class(module, name)


def _get_python_version() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def _load_code(python_version: str, bytecode: bytes, name: str, source: str | None) -> CodeType:
    """Bytecode of another Python version would crash the driver, so that case compiles `source`."""
    if python_version == _get_python_version():
        return marshal.loads(bytecode)
    reason = "its source is not available"
    if source is not None:
        try:
            return function_source.compile_extracted(source, name)
        except SyntaxError as error:
            reason = f"its source is invalid there ({error.msg})"
    raise TransferError(
        f"The function {name} is from Python {python_version}, the pool has Python {_get_python_version()}, "
        f"and {reason}. Define it in a Spark cell, or send its module with %synapse add."
    )

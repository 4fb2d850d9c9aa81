"""Encodes builtin and NumPy values as JSON. A type that JSON lacks becomes an object whose only key names it."""

from __future__ import annotations

import base64
import collections
import datetime as dt
import decimal
import fractions
import importlib
import re
import sys
import uuid
from typing import Any, Callable

from .spark_types import LINALG_UDTS
from .stream_format import TransferError, Writer, require_modules

_FACTORIES = {cls.__name__: cls for cls in (bool, int, float, str, list, set, dict)}
_NUMPY_KINDS = "biufcmMSU"


def _flatten_items(mapping: Any) -> list[Any]:
    return [item for pair in mapping.items() for item in pair]


def _build_dict(items: Any) -> dict[Any, Any]:
    return dict(zip(items[::2], items[1::2]))


def _get_time_fields(value: Any) -> list[Any]:
    return [value.hour, value.minute, value.second, value.microsecond, value.fold, value.tzinfo, value.utcoffset()]


def _build_time(cls: Any, *fields: Any) -> Any:
    *numbers, fold, zone, offset = fields
    if hasattr(zone, "localize") and offset is not None:
        # A pytz zone has an object for each of its offsets, and ignores `fold`.
        zone = (cls(*numbers) - offset).replace(tzinfo=dt.timezone.utc).astimezone(zone).tzinfo
    value = cls(*numbers, tzinfo=zone, fold=fold)
    # The two machines' time zone databases may differ, so the instant takes precedence.
    return value if offset is None or value.utcoffset() == offset else value.replace(tzinfo=dt.timezone(offset))


def _flatten_defaultdict(value: Any) -> list[Any]:
    if value.default_factory not in (None, *_FACTORIES.values()):
        raise TransferError("A defaultdict with a custom factory cannot be transferred. Convert it with dict().")
    return [getattr(value.default_factory, "__name__", None), *_flatten_items(value)]


# For each type: a function that decomposes a value into simpler ones, and its inverse.
_TYPES: dict[type, tuple[Callable[[Any], Any], Callable[..., Any]]] = {
    int: (lambda value: [hex(value)], lambda text: int(text, 16)),
    complex: (lambda value: [value.real, value.imag], complex),
    decimal.Decimal: (lambda value: [str(value)], decimal.Decimal),
    fractions.Fraction: (lambda value: [value.numerator, value.denominator], fractions.Fraction),
    bytearray: (lambda value: [bytes(value)], lambda data: bytearray(memoryview(data))),
    uuid.UUID: (lambda value: [value.hex], uuid.UUID),
    range: (lambda value: [value.start, value.stop, value.step], range),
    tuple: (iter, lambda *items: items),
    set: (iter, lambda *items: set(items)),
    frozenset: (iter, lambda *items: frozenset(items)),
    dict: (_flatten_items, lambda *items: _build_dict(items)),
    collections.OrderedDict: (_flatten_items, lambda *items: collections.OrderedDict(_build_dict(items))),
    collections.Counter: (_flatten_items, lambda *items: collections.Counter(_build_dict(items))),
    collections.defaultdict: (
        _flatten_defaultdict,
        lambda factory, *items: collections.defaultdict(_FACTORIES.get(factory), _build_dict(items)),
    ),
    dt.date: (lambda value: [value.toordinal()], dt.date.fromordinal),
    dt.time: (_get_time_fields, lambda *fields: _build_time(dt.time, *fields)),
    dt.datetime: (
        lambda value: [value.year, value.month, value.day, *_get_time_fields(value)],
        lambda *fields: _build_time(dt.datetime, *fields),
    ),
    dt.timedelta: (lambda value: [value.days, value.seconds, value.microseconds], dt.timedelta),
    dt.timezone: (lambda value: value.__getinitargs__(), dt.timezone),
}


def pack_value(value: Any, writer: Writer) -> Any:
    cls = type(value)
    writer.add_size(8 + len(value) if cls is str or cls is bytes else 8)
    if value is None or cls is str or cls is float or cls is bool or (cls is int and value.bit_length() <= 64):
        return value
    if cls is list or cls.__name__ == "SList":  # The result of `x = !command`.
        return [pack_value(item, writer) for item in value]
    if cls is bytes:
        return {"bytes": [base64.b64encode(value).decode()]}
    if cls in _TYPES:
        return _pack_node(cls.__name__, _TYPES[cls][0](value), writer)
    tree = writer.pack_frame(value, writer) or _pack_library_value(value, writer)
    if tree is None:
        raise TransferError(
            f"A value of type {cls.__module__}.{cls.__qualname__} cannot be transferred. Convert it to a DataFrame, a "
            "NumPy array or a builtin value: None, a number, a string, bytes, a date or time, or a list, tuple, set or "
            "dict of them."
        )
    return tree


def _pack_node(tag: str, fields: Any, writer: Writer) -> dict[str, Any]:
    return {tag: [pack_value(field, writer) for field in fields]}


def _pack_library_value(value: Any, writer: Writer) -> Any:
    library = type(value).__module__.partition(".")[0]
    if isinstance(value, dt.tzinfo):
        return _pack_zone(value, library, writer)
    if library == "numpy":
        return _pack_numpy(value, writer)
    if library == "pyspark" and isinstance(value, tuple):
        return _pack_node("row", [getattr(value, "__fields__", None), *value], writer)
    udt = getattr(value, "__UDT__", None) if library == "pyspark" else None
    name = f"{type(udt).__module__}.{type(udt).__name__}"
    if udt is not None and name in LINALG_UDTS:
        return _pack_node("linalg", [name, *udt.serialize(value)], writer)
    return None


def _pack_zone(zone: Any, library: str, writer: Writer) -> Any:
    # The name is `key` in zoneinfo, `zone` in pytz, and part of a path in dateutil.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    name = name or getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    if name and not name.startswith("/"):
        return _pack_node("zone", [name, library], writer)
    offset = zone.utcoffset(None)
    return None if offset is None else pack_value(dt.timezone(offset), writer)


def find_time_zone(name: str, library: str = "zoneinfo") -> Any:
    """Returns the time zone `name`, from `library` if that is installed."""
    factories = {
        "zoneinfo": ("zoneinfo", "ZoneInfo"),
        "pytz": ("pytz", "timezone"),
        "dateutil": ("dateutil.tz", "gettz"),
    }
    if re.fullmatch(r"\w[\w+/-]*", name):
        for module, function in (factories.get(library, factories["zoneinfo"]), *factories.values()):
            try:
                zone = getattr(importlib.import_module(module), function)(name)
            except (ImportError, KeyError):
                continue
            if zone is not None:
                return zone
    raise TransferError(f"The time zone {name!r} is not installed. Install or upgrade the tzdata package.")


def _pack_numpy(value: Any, writer: Writer) -> Any:
    np = sys.modules["numpy"]
    is_array = type(value) is np.ndarray
    if is_array and value.dtype.kind == "O":
        return _pack_node("objects", [value.shape, list(value.flat)], writer)
    if not (is_array or isinstance(value, np.generic)) or value.dtype.kind not in _NUMPY_KINDS:
        return None
    writer.check_size(value.nbytes)
    array = np.asarray(value)
    return _pack_node("numpy", [array.dtype.str, array.shape if is_array else None, array.tobytes()], writer)


def parse_dtype(name: str) -> Any:
    """Accepts only dtypes that hold no pointers, so that any bytes are safe in them."""
    require_modules("numpy")
    dtype = sys.modules["numpy"].dtype(name)
    if dtype.kind not in _NUMPY_KINDS:
        raise ValueError(f"unexpected dtype {name!r}")
    return dtype


def _build_numpy(name: str, shape: Any, data: bytes) -> Any:
    dtype = parse_dtype(name)
    array = sys.modules["numpy"].frombuffer(bytearray(memoryview(data)), dtype)
    return array[0] if shape is None else array.reshape(shape)


def make_object_array(items: list[Any]) -> Any:
    """Returns a one-dimensional array, even if the items are sequences."""
    require_modules("numpy")
    array = sys.modules["numpy"].empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array


def _build_row(names: list[str] | None, *items: Any) -> Any:
    try:
        from pyspark.sql import Row
    except ImportError:
        return dict(zip(names, items)) if names and len(set(names)) == len(items) else items
    return Row(*items) if names is None else Row(*names)(*items)


def find_linalg_udt(name: str) -> Any:
    """Returns PySpark's converter for a vector or matrix, or None for other types and without PySpark."""
    if name not in LINALG_UDTS:
        return None
    module, _, cls = name.rpartition(".")
    try:
        return getattr(importlib.import_module(module), cls)()
    except ImportError:
        return None


def _build_linalg(name: str, *fields: Any) -> Any:
    udt = find_linalg_udt(name)
    return fields if udt is None else udt.deserialize(fields)


BUILDERS: dict[str, Callable[..., Any]] = {
    **{cls.__name__: build for cls, (_, build) in _TYPES.items()},
    "bytes": base64.b64decode,
    "zone": find_time_zone,
    "numpy": _build_numpy,
    "objects": lambda shape, items: make_object_array(items).reshape(shape),
    "row": _build_row,
    "linalg": _build_linalg,
}

"""Infers the Spark type of Python values, and converts them to its storage form without loss."""

import datetime as dt
import decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from . import spark_types

CONVERSION_ERRORS = (TypeError, ValueError, ArithmeticError)
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_MAX_DIGITS = 38
_INTEGER_TYPES = ("byte", "short", "integer", "long", "interval year to month")
# A class comes before those that it inherits from.
_CLASSES: list[tuple[Any, str]] = [
    (str, "string"),
    ((bool, np.bool_), "boolean"),
    ((dt.timedelta, np.timedelta64), "interval day to second"),
    ((int, np.integer), "long"),
    ((float, np.floating), "double"),
    (decimal.Decimal, "decimal"),
    ((bytes, bytearray), "binary"),
    (dt.date, "date"),
    (dt.time, "time(6)"),
    (dict, "map"),
    ((list, tuple, np.ndarray), "array"),
]


def _get_family(value: Any) -> str:
    if isinstance(value, dt.datetime):
        return "timestamp_ntz" if value.tzinfo is None else "timestamp"
    if isinstance(value, np.datetime64):
        return "date" if value.dtype == "M8[D]" else "timestamp_ntz"
    for classes, family in _CLASSES:
        if isinstance(value, classes):
            return "map" if hasattr(value, "__fields__") else family
    if hasattr(value, "__UDT__"):
        return "udt"
    raise TypeError(f"it holds a {type(value).__name__}")


def _is_null(value: Any) -> bool:
    return value is None or value is pd.NA or value is pd.NaT


def _convert_row(value: Any) -> Any:
    return value.asDict() if hasattr(value, "__fields__") else value


def infer_type(values: list[Any]) -> Any:
    non_null = [value for value in values if not _is_null(value)]
    families = set(map(_get_family, non_null)) or {"void"}
    if families == {"long", "double"}:
        return "double"
    if families == {"long"} and -(2**63) <= min(non_null) <= max(non_null) < 2**63:
        return "long"
    if families <= {"long", "decimal"}:
        scales = [
            -value.as_tuple().exponent for value in non_null if _get_family(value) == "decimal" and value.is_finite()
        ]
        return f"decimal({_MAX_DIGITS},{min(max([0, *scales]), _MAX_DIGITS)})"
    if len(families) > 1:
        raise TypeError(f"it mixes {' and '.join(sorted({type(value).__name__ for value in non_null}))}")
    (family,) = families
    if family == "udt":
        return non_null[0].__UDT__.jsonValue()
    if family == "array":
        return spark_types.make_container_type("array", [infer_type([item for value in non_null for item in value])])
    if family != "map":
        return family
    mappings = list(map(_convert_row, non_null))
    keys = [key for mapping in mappings for key in mapping]
    names = list(mappings[0])
    if names and all(isinstance(name, str) for name in names) and all(set(item) == set(names) for item in mappings):
        return spark_types.make_container_type(
            "struct", [infer_type([mapping[name] for mapping in mappings]) for name in names], names
        )
    items = [item for mapping in mappings for item in mapping.values()]
    return spark_types.make_container_type("map", [infer_type(keys) if keys else "string", infer_type(items)])


def convert_to_arrow(values: list[Any], data_type: Any) -> Any:
    """Raises one of CONVERSION_ERRORS unless the type holds every value exactly."""
    return pa.array([_convert_value(value, data_type) for value in values], spark_types.get_arrow_type(data_type))


def convert_to_microseconds(times: Any) -> Any:
    micros = times.astype(times.dtype.str[:3] + "[us]")
    if ((micros.astype(times.dtype) != times) & ~np.isnat(times)).any():
        raise ValueError("Spark stores times as integer microseconds, which .dt.floor('us') gives")
    return micros.view("i8")


def _convert_value(value: Any, data_type: Any) -> Any:
    if _is_null(value):
        return None
    if not isinstance(data_type, str):
        return _convert_container(_convert_row(value), data_type)
    family = _get_family(value)
    if family == "long" and data_type in _INTEGER_TYPES:
        return int(value)
    if family in ("long", "decimal") and data_type.startswith("decimal"):
        return value if family == "decimal" else decimal.Decimal(int(value))
    if family in ("long", "double") and data_type in ("float", "double"):
        with np.errstate(over="ignore"):
            number = float(np.float32(value) if data_type == "float" else value)
        if number == (int(value) if family == "long" else float(value)) or number != number:
            return number
    if family != data_type or family == "double":
        raise ValueError(f"{value!r:.60} is not exact as {data_type}")
    if data_type == "string":
        return value.encode("utf-8", "surrogateescape")
    if data_type == "date":
        return int(value.astype("i8")) if isinstance(value, np.datetime64) else (value - _EPOCH.date()).days
    if isinstance(value, (np.datetime64, np.timedelta64, pd.Timestamp, pd.Timedelta)):
        return int(convert_to_microseconds(np.array([getattr(value, "asm8", value)]))[0])
    if data_type.startswith("timestamp"):
        return (value - _EPOCH.replace(tzinfo=value.tzinfo and dt.timezone.utc)) // _MICROSECOND
    if data_type.startswith("time"):
        return (dt.datetime.combine(_EPOCH, value) - _EPOCH) // _MICROSECOND * 1000
    return value // _MICROSECOND if data_type.startswith("interval") else value


def _convert_container(value: Any, data_type: Any) -> Any:
    name, children = spark_types.get_name(data_type), spark_types.get_children(data_type)
    if name == "udt":
        return _convert_value(value.__UDT__.serialize(value) if hasattr(value, "__UDT__") else value, children[0])
    if name == "struct":
        names = [field["name"] for field in data_type["fields"]]
        if isinstance(value, dict) and set(value) == set(names):
            value = tuple(value[field] for field in names)
        if isinstance(value, tuple) and len(value) == len(names):
            return {f"c{i}": _convert_value(item, child) for i, (item, child) in enumerate(zip(value, children))}
    elif name == "map" and isinstance(value, (dict, list)):
        pairs = value.items() if isinstance(value, dict) else value
        if all(isinstance(pair, tuple) and not _is_null(pair[0]) for pair in pairs):
            return [
                {"c0": _convert_value(key, children[0]), "c1": _convert_value(item, children[1])} for key, item in pairs
            ]
    elif name == "array" and _get_family(value) == "array":
        return [_convert_value(item, children[0]) for item in value]
    raise ValueError(f"{value!r:.60} is not a {name}")

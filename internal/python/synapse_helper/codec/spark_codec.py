"""Builds a pandas object from a Spark DataFrame's columns, in the default dtypes where those are exact."""

from __future__ import annotations

import contextlib
import datetime as dt
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from . import builtin_codec, columns, pandas_codec, partition_files, spark_types
from .stream_format import Reader

_EPOCH = dt.datetime(1970, 1, 1)
_NANOSECOND_RANGE = (2**63 - 1) // 1000 - 86_400_000_000
_PYTHON_RANGE = (np.datetime64("0001-01-02", "us").astype("i8"), np.datetime64("9999-12-31", "us").astype("i8"))


def build_frame(reader: Reader, source: Any, schema: str, zone: str | int, row_count: int, layout: Any) -> Any:
    """`source` is the number of the stream's first column, or a list of partition files with their row counts.

    `zone` is a name or an offset in seconds. `layout` is None, or describes a pandas-on-Spark object.
    """
    tzinfo = builtin_codec.find_time_zone(zone) if isinstance(zone, str) else dt.timezone(dt.timedelta(seconds=zone))
    struct_type = json.loads(schema)
    fields, arrays = struct_type["fields"], _read_columns(reader, source, spark_types.get_arrow_type(struct_type))
    data = [_convert_column(chunks, field["type"], tzinfo) for chunks, field in zip(arrays, fields)]
    if layout is None:
        names = pd.Index([field["name"] for field in fields])
        types = json.dumps({field["name"]: spark_types.widen_type(field["type"]) for field in fields})
        attrs: dict[str, Any] = {spark_types.TYPES_ATTRIBUTE: types}
        if nan_columns := [name for name, values in zip(names, data) if _contains_nan(values)]:
            attrs[spark_types.NAN_COLUMNS_ATTRIBUTE] = nan_columns
        return pandas_codec.build_frame(data, pd.RangeIndex(row_count), names, attrs)
    return _restore_layout(data, *layout)


def _read_columns(reader: Reader, source: Any, struct_type: Any) -> Iterator[Any]:
    """The iterator yields chunked arrays, and retains none, so that each is freed once it has been converted."""
    if isinstance(source, int):
        return (columns.read_array(reader, column, field.type) for column, field in enumerate(struct_type, source))
    if reader.open_file is None:
        raise ValueError("the stream refers to files")
    return partition_files.read_columns(source, reader.open_file, struct_type)


def _contains_nan(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind == "f" and bool(np.isnan(values).any())


def _restore_layout(data: list[Any], shape: str, names: list[Any], labels: Any, samples: list[Any]) -> Any:
    """The index comes first in `data`. A sample is an empty array of a dtype that Spark does not record."""
    for column, sample in enumerate(samples):
        if isinstance(sample, pd.Categorical):
            codes = pd.Series(data[column]).fillna(-1).astype("i8")
            data[column] = pd.Categorical.from_codes(codes, dtype=sample.dtype)
        elif sample is not None:
            data[column] = pd.Series(data[column]).astype(sample.dtype).array
    levels = [pd.Index(values, name=name, tupleize_cols=False) for values, name in zip(data, names)]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    if shape == "index":
        return index
    result = pandas_codec.build_frame(data[len(names) :], index, labels, {})
    return result.iloc[:, 0] if shape == "series" else result


def _convert_column(chunks: Any, data_type: Any, zone: Any) -> Any:
    name = spark_types.get_name(data_type)
    if name.startswith("timestamp") or _is_duration(name):
        times = _convert_times(chunks, name, zone)
        if times is not None:
            return times
    elif name in ("boolean", "byte", "short", "integer", "long", "float", "double") or name.startswith("interval"):
        if not chunks.null_count:
            return chunks.to_numpy()
        values = chunks.fill_null(False if name == "boolean" else 0).to_numpy()
        return pandas_codec.build_masked(np.require(values, requirements="W"), chunks.is_null().to_numpy())
    elif _is_string(data_type):
        # Spark lets a string hold bytes that are not UTF-8. Those are converted one by one, below.
        with contextlib.suppress(pa.ArrowInvalid):
            return chunks.cast(pa.string()).to_pandas().values
    elif name == "date":
        # Dates repeat, so each is built once.
        encoded = chunks.combine_chunks().dictionary_encode() if len(chunks) else None
        if encoded is not None:
            dates = builtin_codec.make_object_array([*_convert_to_objects(encoded.dictionary, data_type, zone), None])
            return dates[encoded.indices.fill_null(-1).to_numpy()]
    items = [item for chunk in chunks.chunks for item in _convert_to_objects(chunk, data_type, zone)]
    return builtin_codec.make_object_array(items)


def _is_string(data_type: Any) -> bool:
    return isinstance(data_type, str) and spark_types.get_storage_type(data_type) == "string"


def _is_duration(name: str) -> bool:
    return name.startswith("interval") and spark_types.get_storage_type(name) == "long"


def _convert_times(chunks: Any, name: str, zone: Any) -> Any:
    """Returns a datetime64 or timedelta64 array, or None if neither can hold the values."""
    micros = np.require(chunks.fill_null(0).to_numpy(), requirements="W")
    minimum, maximum = (int(micros.min()), int(micros.max())) if len(micros) else (0, 0)
    if minimum == -(2**63):  # The bit pattern of NaT.
        return None
    code = "m8" if _is_duration(name) else "M8"
    use_nanoseconds = pandas_codec.PANDAS_MAJOR < 3 and max(-minimum, maximum) < _NANOSECOND_RANGE
    times = (micros * 1000).view(f"{code}[ns]") if use_nanoseconds else micros.view(f"{code}[us]")
    if chunks.null_count:
        times[chunks.is_null().to_numpy()] = "NaT"
    return pandas_codec.build_zoned(times, _choose_zone(minimum, maximum, zone)) if name == "timestamp" else times


def _choose_zone(minimum: int, maximum: int, zone: Any) -> Any:
    """Returns the form of `zone` that pandas applies correctly to this range of microseconds."""
    if not _PYTHON_RANGE[0] <= minimum <= maximum < _PYTHON_RANGE[1]:
        return dt.timezone.utc
    # pandas 2 is much faster with pytz, whose rules cover only the 32-bit seconds.
    if pandas_codec.PANDAS_MAJOR < 3 and hasattr(zone, "key") and -(2**31) * 10**6 < minimum <= maximum < 2**31 * 10**6:
        return builtin_codec.find_time_zone(zone.key, "pytz")
    return zone


def _convert_to_objects(array: Any, data_type: Any, zone: Any) -> list[Any]:
    """Returns the values as Python objects, with None for null."""
    if array.null_count == len(array):
        return [None] * len(array)
    if array.null_count:
        valid = array.is_valid()
        non_null = iter(_convert_to_objects(array.filter(valid), data_type, zone))
        return [next(non_null) if is_valid else None for is_valid in valid.to_numpy(zero_copy_only=False)]
    name, children = spark_types.get_name(data_type), spark_types.get_children(data_type)
    if name == "udt":
        udt = builtin_codec.find_linalg_udt(data_type.get("pyClass"))
        stored = _convert_to_objects(array, children[0], zone)
        return stored if udt is None else [udt.deserialize(tuple(fields.values())) for fields in stored]
    if name == "struct":
        names = [field["name"] for field in data_type["fields"]]
        rows = zip(*(_convert_to_objects(field, child, zone) for field, child in zip(array.flatten(), children)))
        if len(set(names)) < len(names):
            return list(rows)
        return [dict(zip(names, row)) for row in rows] if names else [{} for _ in range(len(array))]
    if name in ("array", "map"):
        offsets = array.offsets.to_numpy()
        bounds = (offsets - offsets[0]).tolist()
        if name == "array":
            items = _convert_to_objects(array.flatten(), children[0], zone)
            return [items[start:end] for start, end in zip(bounds, bounds[1:])]
        keys, items = array.flatten().flatten()
        pairs = list(zip(_convert_to_objects(keys, children[0], zone), _convert_to_objects(items, children[1], zone)))
        return [_build_map(pairs[start:end]) for start, end in zip(bounds, bounds[1:])]
    values = array.to_numpy(zero_copy_only=False).tolist()
    if _is_string(data_type):
        return [value.decode("utf-8", "surrogateescape") for value in values]
    if name == "date" or name.startswith("time") or _is_duration(name):
        return [_convert_temporal(value, name, zone) for value in values]
    return values


def _build_map(pairs: list[Any]) -> Any:
    """Returns a dict, unless Python cannot hash or distinguish the keys."""
    with contextlib.suppress(TypeError):
        mapping = dict(pairs)
        if len(mapping) == len(pairs):
            return mapping
    return pairs


def _convert_temporal(number: int, name: str, zone: Any) -> Any:
    """Returns a date, time or duration, with a NumPy type if it is out of Python's range."""
    if name.startswith("interval"):
        return dt.timedelta(microseconds=number)
    if name.startswith("time("):
        micros, nanos = divmod(number, 1000)
        return np.timedelta64(number, "ns") if nanos else (_EPOCH + dt.timedelta(microseconds=micros)).time()
    try:
        if name == "date":
            return _EPOCH.date() + dt.timedelta(number)
        timestamp = _EPOCH + dt.timedelta(microseconds=number)
        return timestamp.replace(tzinfo=dt.timezone.utc).astimezone(zone) if name == "timestamp" else timestamp
    except OverflowError:
        return np.datetime64(number, "D" if name == "date" else "us")

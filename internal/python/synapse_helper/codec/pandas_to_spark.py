"""Converts the columns of a pandas frame to Spark's types and storage layout.

`createDataFrame` infers types from the first rows, turns integers with nulls into doubles, and by default converts
row by row. Here a value that would change is rejected.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from . import python_types, spark_types
from .stream_format import TransferError
from .tables import format_cell, format_label

_NUMBER_TYPES = {
    **{"b1": "boolean", "i1": "byte", "i2": "short", "i4": "integer", "i8": "long"},
    **{"u1": "short", "u2": "integer", "u4": "long", "f2": "float", "f4": "float", "f8": "double"},
}


def convert_columns(value: Any, allow_text: bool) -> Iterator[tuple[str, Any, Any]]:
    """Yields the name, the Spark type and the Arrow array of each column of a pandas frame or series."""
    pulled_types = json.loads(value.attrs.get(spark_types.TYPES_ATTRIBUTE, "{}"))
    nan_columns = value.attrs.get(spark_types.NAN_COLUMNS_ATTRIBUTE, [])
    for name, column in _list_columns(value.to_frame() if value.ndim == 1 else value):
        try:
            data_type, array = _convert_column(column, pulled_types.get(name), keep_nan=name in nan_columns)
        except python_types.CONVERSION_ERRORS as error:
            if not allow_text:
                raise TransferError(
                    f"The column {name!r} has no exact Spark type: {error}. Convert it first, as with astype(str)."
                ) from None
            texts = [None if is_null else format_cell(item) for item, is_null in zip(column.array, column.isna())]
            data_type, array = "string", pa.array(texts, pa.binary())
        yield name, data_type, array


def _list_columns(frame: Any) -> list[tuple[str, Any]]:
    """Returns the index levels and then the columns, by name. An index of row numbers is omitted."""
    columns, index = [(format_label(name), column) for name, column in frame.items()], frame.index
    # After a filter or a sort, the default index has any integers. The schema must not depend on which rows remain.
    if index.names == [None] and index.dtype.kind == "i":
        return columns
    for level, label in reversed(list(enumerate(index.names))):
        values = pd.Series(index.get_level_values(level))
        name = format_label(label) if label is not None else "index" if index.nlevels == 1 else f"level_{level}"
        if not any(name == other and values.equals(column.reset_index(drop=True)) for other, column in columns):
            while any(name.lower() == other.lower() for other, _ in columns):
                name += "_"
            columns.insert(0, (name, values))
    return columns


def _convert_column(column: Any, pulled_type: Any, keep_nan: bool) -> tuple[Any, Any]:
    """Returns the column's Spark type, and its values as Spark stores them."""
    dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
    if (strings := _convert_strings(column)) is not None:
        return "string", strings
    null_mask = column.isna().to_numpy(bool)
    data_type = _NUMBER_TYPES.get(dtype.str[1:]) if isinstance(dtype, np.dtype) else None
    if data_type:
        is_numpy = column.dtype is dtype
        if data_type == "integer" and pulled_type == "interval year to month":
            data_type = pulled_type
        values = column.to_numpy() if is_numpy else column.to_numpy(dtype, na_value=dtype.type(0))
        arrow_type = spark_types.get_arrow_type(data_type)
        values = values.astype(arrow_type.to_pandas_dtype(), copy=False)
        has_nulls = null_mask.any() and not (is_numpy and keep_nan)
        return data_type, pa.array(values, arrow_type, mask=null_mask if has_nulls else None)
    if column.dtype.kind in "mM" and not hasattr(column.dtype, "pyarrow_dtype"):
        has_zone = isinstance(dtype, pd.DatetimeTZDtype)
        data_type = "interval day to second" if dtype.kind == "m" else "timestamp" if has_zone else "timestamp_ntz"
        times = (column.dt.tz_convert(None) if has_zone else column).to_numpy()
        return data_type, pa.array(python_types.convert_to_microseconds(times), mask=null_mask)
    values = column.to_numpy(object)
    items = [None if is_null else item for item, is_null in zip(values, null_mask)]
    if pulled_type:
        with contextlib.suppress(*python_types.CONVERSION_ERRORS):
            return pulled_type, python_types.convert_to_arrow(items, pulled_type)
    data_type = "string" if isinstance(dtype, pd.StringDtype) else python_types.infer_type(items)
    return data_type, python_types.convert_to_arrow(items, data_type)


def _convert_strings(column: Any) -> Any:
    """Returns None unless the column has strings, and otherwise only nulls."""
    if column.dtype.kind not in "OU":
        return None
    values, null_mask = column.to_numpy(object), None
    if pd.api.types.infer_dtype(values, skipna=False) != "string":
        null_mask = column.isna().to_numpy(bool)
        if pd.api.types.infer_dtype(values[~null_mask], skipna=False) != "string":
            return None
    with contextlib.suppress(UnicodeError):  # Strings with surrogate escapes are converted one by one.
        return pa.array(values, pa.binary(), mask=null_mask)
    return None

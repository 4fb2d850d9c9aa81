"""Converts any displayed frame to a Spark DataFrame that has the columns of its table."""

from __future__ import annotations

from typing import Any

from pyspark.sql import SparkSession

from ..codec import spark_types, tables
from ..codec.values import is_instance
from ..jvm import dataframes
from . import tables as spark_tables
from . import to_spark


def get_library(value: Any) -> str:
    """Returns an empty string unless `value` is a frame."""
    if is_instance(value, "pyspark.sql", "DataFrame"):
        return "spark"
    if is_instance(value, "pyspark.pandas", "DataFrame", "Series"):
        return "pandas_on_spark"
    return "pandas" if is_instance(value, "pandas", "DataFrame", "Series") else ""


def convert_to_spark(value: Any, has_index: bool) -> Any:
    """With `has_index`, a pandas index becomes the first columns. The NaN of pandas becomes null."""
    library = get_library(value)
    if library == "spark":
        return value
    frame = value.to_frame() if value.ndim == 1 else value
    labels = [*(["" if name is None else name for name in frame.index.names] if has_index else []), *frame.columns]
    convert = _convert_pandas if library == "pandas" else _convert_pandas_on_spark
    return convert(frame, has_index).toDF(*map(tables.format_label, labels))


def has_non_float_nulls(value: Any, has_index: bool) -> bool:
    """Whether a pandas frame has a missing value in a column whose type is not a float, a time or a duration."""
    columns = tables.list_columns(value.to_frame() if value.ndim == 1 else value, has_index)
    return any(column.dtype.kind not in "fmM" and column.hasnans for _, column in columns)


def list_column_names(frame: Any) -> list[str]:
    return [field["name"] for field in dataframes.get_schema(frame)["fields"]]


def make_names_unique(names: list[str]) -> list[str]:
    """Returns names that SQL can refer to. Spark would substitute a variable for `${…}`, even inside backticks."""
    reserved, used, unique_names = {name.lower() for name in names}, set(), []
    for name in names:
        stem = unique_name = name.replace("${", "$_{") or "index"
        suffix = 2
        while unique_name.lower() in used or (unique_name != name and unique_name.lower() in reserved):
            unique_name, suffix = f"{stem}_{suffix}", suffix + 1
        used.add(unique_name.lower())
        unique_names.append(unique_name)
    return unique_names


def _convert_pandas_on_spark(frame: Any, has_index: bool) -> Any:
    internal = frame._internal
    selected = internal.spark_frame.select(
        (internal.index_spark_columns if has_index else []) + internal.data_spark_columns
    )
    selected, headers, references, _ = spark_tables.describe_columns(selected)
    return selected.selectExpr(*map(spark_tables.build_not_nan_sql, references, headers))


def _convert_pandas(frame: Any, has_index: bool) -> Any:
    import pandas as pd

    columns = tables.list_columns(frame, has_index)
    names = make_names_unique([tables.format_label(label) for label, _ in columns])
    arrays = (column.array for _, column in columns)
    # Spark has no nanoseconds.
    arrays = (array.as_unit("us") if hasattr(array, "as_unit") else array for array in arrays)
    flat = pd.DataFrame(dict(zip(names, arrays)), index=pd.RangeIndex(len(frame)), copy=False)
    keys = (spark_types.TYPES_ATTRIBUTE, spark_types.NAN_COLUMNS_ATTRIBUTE)
    flat.attrs = {key: frame.attrs[key] for key in keys if key in frame.attrs}
    return to_spark.create_dataframe(SparkSession.active(), flat, allow_text=True)

"""Introspects the session's values for completion and inspection. It reads attributes, and evaluates no call."""

from __future__ import annotations

import builtins
import contextlib
import inspect
import keyword
import re
import sys
from collections import ChainMap
from collections.abc import Iterator
from typing import Any

import pyspark.sql
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql.types import StructType

from ..jvm import application
from ..spark.tables import quote_name

MAX_DOCUMENTATION_LENGTH = 20_000


def _resolve_path(path: str, namespace: dict[str, Any]) -> Any:
    """Follows a path such as `df.groupBy().avg`. After a call or a subscript, a class stands for its instance."""
    first, *steps = re.findall(r"\(\)|\[\]|[^.(\[]+", path)
    # An expression in parentheses is most often arithmetic on columns.
    value = ChainMap({"()": Column}, namespace, vars(builtins))[first]
    for step in steps:
        if step == "()":
            value = value if inspect.isclass(value) else _find_result_class(value)
        elif step == "[]":
            value = Column if isinstance(value, (DataFrame, Column)) or value is DataFrame else object
        else:
            value = getattr(value, step, Column) if value is DataFrame else getattr(value, step)
            value = _find_result_class(value.fget) if isinstance(value, property) else value
    return value


def _find_result_class(function: Any) -> type:
    """Reads the return annotation. Without one, the result is most often a DataFrame."""
    annotation = inspect.signature(function).return_annotation
    if annotation is not inspect.Signature.empty and inspect.isclass(annotation):
        return annotation
    scope = ChainMap(vars(pyspark.sql), vars(sys.modules.get(function.__module__, builtins)), vars(builtins))
    # The classic implementation's annotations are such as "ParentDataFrame".
    classes = (scope.get(name.removeprefix("Parent")) for name in re.findall(r"\w+", str(annotation)))
    return next(filter(inspect.isclass, classes), DataFrame)


def _list_column_names(value: Any) -> list[str]:
    is_frame = isinstance(value, DataFrame) or type(value).__name__ == "DataFrame"
    return [column for column in value.columns if isinstance(column, str)] if is_frame else []


def list_members(path: str, namespace: dict[str, Any]) -> list[str]:
    if not path:
        return [*dir(builtins), *keyword.kwlist]
    value = _resolve_path(path, namespace)
    return [*dir(value), *filter(str.isidentifier, _list_column_names(value))]


def list_tables(parent: list[str], namespace: dict[str, Any]) -> list[dict[str, str]]:
    session, scope = application.require_session(namespace), f" IN {_quote_path(parent)}" if parent else ""
    entries: list[dict[str, str]] = []
    # `parent` may be a schema, a catalog, or neither.
    with contextlib.suppress(AnalysisException):
        rows = session.sql("SHOW TABLES" + scope).collect()
        entries += [{"kind": "table", "name": name} for _, name, is_temporary in rows if not (is_temporary and parent)]
    with contextlib.suppress(AnalysisException):
        rows = session.sql("SHOW SCHEMAS" + scope).collect()
        entries += [{"kind": "schema", "name": name.strip("`")} for (name,) in rows]
    return entries


def list_columns(variables: list[str], tables: list[list[str]], namespace: dict[str, Any]) -> list[dict[str, str]]:
    entries: list[dict[str, str]] = []
    for variable in variables:
        if isinstance(frame := namespace.get(variable), DataFrame):
            entries += _describe_fields(frame.schema, variable)
        else:
            entries += [{"kind": "column", "name": name, "parent": variable} for name in _list_column_names(frame)]
    for path in tables:
        with contextlib.suppress(Exception):  # The table, its files or its source may be missing.
            entries += _describe_fields(
                application.require_session(namespace).table(_quote_path(path)).schema, path[-1]
            )
    return entries


def _quote_path(path: list[str]) -> str:
    return ".".join(map(quote_name, path))


def _describe_fields(struct: StructType, parent: str, kind: str = "column") -> Iterator[dict[str, str]]:
    for field in struct.fields:
        yield {"kind": kind, "name": field.name, "parent": parent, "type": field.dataType.simpleString()}
        if isinstance(field.dataType, StructType):
            yield from _describe_fields(field.dataType, field.name, "field")


def get_documentation(path: str, namespace: dict[str, Any]) -> str:
    value = _resolve_path(path, namespace)
    header = f"{path}: {type(value).__name__}"
    if isinstance(value, DataFrame):
        return "\n".join([header, *(f"  {name}: {sql_type}" for name, sql_type in value.dtypes)])
    if isinstance(value, (bool, int, float, str)):
        return f"{header} = {value!r}"[:MAX_DOCUMENTATION_LENGTH]
    with contextlib.suppress(TypeError, ValueError):
        header = f"{path}{inspect.signature(value)}"
    return f"{header}\n\n{inspect.getdoc(value) or ''}"[:MAX_DOCUMENTATION_LENGTH]

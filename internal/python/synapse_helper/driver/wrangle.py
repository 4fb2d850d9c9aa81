"""Runs the code that the kernel generates for the Wrangle tab, and finds the session's frames and generated cells."""

from __future__ import annotations

import hashlib
import json
import linecache
import re
import types
from collections.abc import Iterator
from typing import Any

from pyspark.sql import DataFrame, Window, functions

from ..codec import spark_types, tables
from ..jvm import application, dataframes
from ..spark import tables as spark_tables
from .errors import UsageError
from .explore_request import ExploreRequest


def evaluate_steps(request: ExploreRequest) -> dict[str, Any]:
    """Returns at the first schema that is not the expected one, since the code after it was generated for that."""
    arguments, namespace = request.arguments, dict(request.namespace)
    scope = {**namespace, "F": functions, "Window": Window}
    result: dict[str, Any] = {
        "schemas": [],
        "variable": request.find_variable(),
        # The names that may collide with those of the generated cell, clean_VARIABLE and VARIABLE_clean.
        "names": [name for name in namespace if "clean" in name],
    }
    try:
        for frame, expected_id in zip(_build_frames(request, namespace, scope), arguments["schema_ids"]):
            result["schemas"].append(_describe_schema(frame))
            if result["schemas"][-1]["id"] != expected_id:
                return result
        result["outputs"] = [_fetch_rows(eval(item["expression"], scope), item) for item in arguments["outputs"]]
    except Exception:
        request.send_partial(result)  # The number of schemas identifies the code that failed.
        raise
    return result


def _build_frames(request: ExploreRequest, namespace: dict[str, Any], scope: dict[str, Any]) -> Iterator[Any]:
    """Yields the frames that the steps join, the first frame, and the output of each step."""
    arguments = request.arguments
    for source in arguments["sources"]:
        if source["isTable"]:
            yield application.require_session(namespace).table(source["name"])
        else:
            scope[source["parameter"]] = _require_frame(namespace.get(source["name"]), source["name"])
            yield scope[source["parameter"]]
    # The table's own frame may have other column names than the one that the cell receives.
    displayed = request.source if isinstance(request.source, DataFrame) else request.frame
    scope["df"] = eval(arguments["source"], namespace) if arguments["source"] else displayed
    frames = scope["_wrangle_frames"] = []
    for code in ["", *arguments["steps"]]:
        exec(compile(code, "<step>", "exec", dont_inherit=True), scope)
        frames.append(_require_frame(scope.get("df"), "df"))
        yield frames[-1]


def _require_frame(value: object, name: str) -> Any:
    if not isinstance(value, DataFrame):
        actual = "None or not defined" if value is None else f"a {type(value).__module__}.{type(value).__name__}"
        raise UsageError(f"{name} must be a Spark DataFrame, but it is {actual}.")
    return value


def _describe_schema(frame: Any) -> dict[str, Any]:
    columns = []
    for field in dataframes.get_schema(frame)["fields"]:
        children = field["type"]["fields"] if spark_types.get_name(field["type"]) == "struct" else []
        sql_type = spark_types.format_type(field["type"])
        columns.append({"name": field["name"], "type": sql_type, "fields": [child["name"] for child in children]})
    return {"id": hashlib.sha256(json.dumps(columns).encode()).hexdigest(), "columns": columns}


def _fetch_rows(frame: Any, output: dict[str, Any]) -> list[list[str | None]]:
    frame, headers, _, text_sql = spark_tables.describe_columns(frame)
    max_length = output["max_length"]
    cells = [f"substring({text}, 1, {max_length + 1})" for text in text_sql]
    return [
        [tables.truncate(spark_tables.expand_exponent(text, h["type"]), max_length) for text, h in zip(row, headers)]
        for row in spark_tables.fetch_texts(frame, cells, output["max_rows"])
    ]


def find_origin(request: ExploreRequest) -> dict[str, list[str]]:
    """Returns the frame's names, and each cell that defines a function and assigns its result to one of them."""
    variables, cells = request.list_variables(), []
    for name, value in dict(request.namespace).items():
        if type(value) is types.FunctionType and value.__globals__ is request.namespace:
            code = "".join(linecache.getlines(value.__code__.co_filename))
            if any(re.search(rf"^{variable} *= *{name}\(", code, re.MULTILINE) for variable in variables):
                cells.append(code)
    return {"variables": variables, "cells": cells}


def list_sources(request: ExploreRequest) -> list[str]:
    """Returns the names of the session's tables or Spark DataFrames."""
    namespace = dict(request.namespace)
    if request.arguments["isTable"]:
        return [row.tableName for row in application.require_session(namespace).sql("SHOW TABLES").collect()]
    return sorted(name for name, value in namespace.items() if isinstance(value, DataFrame) and name[:1] != "_")


OPERATIONS = {"wrangle_evaluate": evaluate_steps, "wrangle_origin": find_origin, "wrangle_sources": list_sources}

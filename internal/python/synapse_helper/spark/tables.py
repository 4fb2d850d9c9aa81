"""Formats the first rows of a Spark DataFrame as text, for the kernel to render as a table."""

from __future__ import annotations

import decimal
import re
from typing import Any, Optional

from ..codec import spark_types, tables
from ..jvm import dataframes

FLOAT_TYPES = ("float", "double")
_JSON_OPTIONS = (
    "map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS', "
    "'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
)
FetchedRows = list[list[Optional[str]]]


def build_table(frame: Any) -> dict[str, Any]:
    return format_table(*fetch_first_rows(frame))


def fetch_first_rows(frame: Any, row_count: int = 0) -> tuple[list[dict[str, str]], FetchedRows]:
    """Returns the headers and `row_count` rows: by default, one more than a table holds."""
    frame, headers, _, text_sql = describe_columns(frame)
    if not headers:
        return [], []
    row_count = row_count or tables.get_table_limits(len(headers))[0] + 1
    return headers, fetch_texts(frame, build_cell_sql(text_sql), row_count)


def fetch_texts(frame: Any, expressions: list[str], row_count: int) -> list[Any]:
    """Returns the first rows of `expressions`, each of which is SQL for a string."""
    return dataframes.collect_json(frame.selectExpr(f"to_json(array({', '.join(expressions)}))"), row_count)


def build_cell_sql(text_sql: list[str]) -> list[str]:
    """Limits each text to one character more than a table's cell holds."""
    max_length = tables.get_table_limits(len(text_sql))[1]
    return [f"substring({text}, 1, {max_length + 1})" for text in text_sql]


def format_table(headers: list[dict[str, str]], fetched: FetchedRows, offset: int = 0) -> dict[str, Any]:
    """`fetched` starts at row `offset`. It has more rows than a table holds, unless it includes the last row."""
    max_rows, max_length = tables.get_table_limits(len(headers))
    types = [header["type"] for header in headers]
    rows = (
        [tables.truncate(expand_exponent(*pair), max_length) for pair in zip(row, types)] for row in fetched[:max_rows]
    )
    has_last_row = len(fetched) <= max_rows and (fetched or not offset)
    return tables.assemble_table(headers, rows, len(fetched), offset + len(fetched) if has_last_row else None)


def describe_columns(frame: Any) -> tuple[Any, list[dict[str, str]], list[str], list[str]]:
    """Returns the frame with unambiguous column names, and each column's header, SQL reference and SQL for its text."""
    fields = dataframes.get_schema(frame)["fields"]
    names = [field["name"] for field in fields]
    if len({name.lower() for name in names}) < len(names) or not all(re.fullmatch(r"\w+", name) for name in names):
        names = [f"c{i}" for i in range(len(names))]
        frame = frame.toDF(*names)
    headers = [_build_header(field["name"], spark_types.format_type(field["type"])) for field in fields]
    references = list(map(quote_name, names))
    return frame, headers, references, [build_text_sql(name, field["type"]) for name, field in zip(references, fields)]


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def expand_exponent(text: str | None, sql_type: str) -> str | None:
    """Spark formats ten million as 1.0E7, and a decimal zero as 0E-18."""
    if text is None or "E" not in text:
        return text
    if sql_type.startswith("decimal"):
        return format(decimal.Decimal(text), "f")
    return repr(float(text)) if sql_type in FLOAT_TYPES else text


def is_orderable(header: dict[str, str]) -> bool:
    """Whether Spark can sort and group by the column itself."""
    return not re.search(r"\b(map<|variant\b|geometry|geography|interval(?! ))", header["type"])


def build_not_nan_sql(reference: str, header: dict[str, str]) -> str:
    """Returns SQL for the column with null in place of NaN."""
    return f"if(isnan({reference}), null, {reference})" if header["type"] in FLOAT_TYPES else reference


def build_finite_sql(reference: str, header: dict[str, str]) -> str:
    """Returns SQL for the column with null in place of NaN and infinity."""
    if header["type"] not in FLOAT_TYPES:
        return reference
    return f"if(abs({reference}) < double('inf'), {reference}, null)"


def _build_header(name: str, sql_type: str) -> dict[str, str]:
    is_number = re.fullmatch(r"(tiny|small|big)?int|float|double|decimal\(.*", sql_type)
    kind = "number" if is_number else "time" if re.fullmatch(r"date|timestamp.*", sql_type) else "text"
    return {"name": name, "type": sql_type, "kind": kind}


def build_text_sql(column: str, data_type: Any) -> str:
    """Spark formats the value itself, so numbers are exact and timestamps are in the session's time zone."""
    name = spark_types.get_name(data_type)
    if name == "binary":
        return f"concat('0x', hex({column}))"
    if name.startswith(("geometry", "geography")):
        return f"concat('0x', hex(st_asbinary({column})))"
    if name in ("array", "map", "struct", "variant") and _supports_json(data_type):
        return f"to_json({column}, {_JSON_OPTIONS})"
    return f"cast({column} as string)"


def _supports_json(data_type: Any) -> bool:
    name, children = spark_types.get_name(data_type), spark_types.get_children(data_type)
    if name == "map" and children[0] not in ("string", "byte", "short", "integer", "long"):
        return False  # JSON would show the key in Spark's internal form.
    return name != "udt" and all(map(_supports_json, children))

"""Formats the result of `fs.ls` as a table, with no Spark job."""

from __future__ import annotations

from typing import Any

from ..codec import tables

# The attributes of notebookutils' FileInfo, and of dbutils'. A hosted pool has its own class of that name.
_LAYOUTS = (("path", "name", "size", "isDir", "isFile", "modifyTime"), ("path", "name", "size", "modificationTime"))
_SQL_TYPES = {str: "string", int: "bigint", bool: "boolean"}


def build_listing_bundle(value: Any) -> dict[str, Any] | None:
    """Returns None unless `value` is a list of one or more FileInfo."""
    if not (isinstance(value, list) and value and all(type(entry).__name__ == "FileInfo" for entry in value)):
        return None
    for names in _LAYOUTS:
        if all(hasattr(entry, name) for entry in value for name in names):
            headers = [_build_header(name, getattr(value[0], name)) for name in names]
            rows = ([_format_cell(getattr(entry, name)) for name in names] for entry in value[: tables.MAX_ROWS])
            return {tables.TABLE_MIME_TYPE: tables.assemble_table(headers, rows, len(value), len(value))}
    return None


def _build_header(name: str, sample: object) -> dict[str, str]:
    sql_type = _SQL_TYPES.get(type(sample), "string")
    return {"name": name, "type": sql_type, "kind": "number" if sql_type == "bigint" else "text"}


def _format_cell(value: object) -> str | None:
    return str(value).lower() if isinstance(value, bool) else tables.format_cell(value)

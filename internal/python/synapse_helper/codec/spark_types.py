"""The Arrow layout of each Spark type. A `data_type` is a type as it appears in a schema's JSON.

Only the storage matters here: timestamps are integers, strings are bytes and a map is a list of pairs. That layout is
the same in every release of Spark, and has no value that Arrow would reject.
"""

import re
from collections.abc import Iterable
from typing import Any

# The keys in a pulled frame's `attrs` for its columns' Spark types, and for the float columns that contained NaN.
TYPES_ATTRIBUTE, NAN_COLUMNS_ATTRIBUTE = "spark_types", "spark_nan_columns"
LINALG_UDTS = {f"pyspark.{library}.linalg.{name}UDT" for library in ("ml", "mllib") for name in ("Vector", "Matrix")}
# A pattern for a type's name, and the type that Spark stores it as.
_STORAGE_TYPES = [
    (r"void|boolean|byte|short|integer|long|float|double|binary|decimal\(.*", None),
    (r"string.*|(var)?char\(.*", "string"),
    (r"date|interval (year|month).*", "integer"),
    (r"timestamp|timestamp_ntz|time\(\d\)|interval (day|hour|minute|second).*", "long"),
]
_ARROW = {"void": "null", "byte": "int8", "short": "int16", "integer": "int32", "long": "int64", "string": "binary"}
_SQL_NAMES = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}


def get_name(data_type: Any) -> str:
    return data_type if isinstance(data_type, str) else data_type["type"]


def get_children(data_type: Any) -> list[Any]:
    if get_name(data_type) == "struct":
        return [field["type"] for field in data_type["fields"]]
    keys = {"array": ["elementType"], "map": ["keyType", "valueType"], "udt": ["sqlType"]}
    return [data_type[key] for key in keys.get(get_name(data_type), [])]


def format_type(data_type: Any) -> str:
    """Returns the type in SQL syntax."""
    if isinstance(data_type, str):
        return _SQL_NAMES.get(data_type, data_type)
    if data_type["type"] == "udt":
        return (data_type.get("class") or data_type["pyClass"]).rpartition(".")[2].replace("UDT", "").lower()
    if data_type["type"] == "struct":
        return f"struct<{','.join(field['name'] + ':' + format_type(field['type']) for field in data_type['fields'])}>"
    return f"{data_type['type']}<{','.join(map(format_type, get_children(data_type)))}>"


def has_arrow_layout(data_type: Any) -> bool:
    if isinstance(data_type, str):
        return any(re.fullmatch(pattern, data_type) for pattern, _ in _STORAGE_TYPES)
    return all(map(has_arrow_layout, get_children(data_type)))


def get_storage_type(data_type: Any) -> Any:
    """Returns the simplest Spark type that has the same internal form."""
    if isinstance(data_type, str):
        return next(storage or data_type for pattern, storage in _STORAGE_TYPES if re.fullmatch(pattern, data_type))
    name, children = data_type["type"], list(map(get_storage_type, get_children(data_type)))
    return (
        children[0] if name == "udt" else make_container_type(name, children, (f"c{i}" for i in range(len(children))))
    )


def widen_type(data_type: Any) -> Any:
    """Removes the constraints that edited values could violate: nullability, lengths and interval fields."""
    if isinstance(data_type, str):
        if data_type.startswith("interval"):
            return "interval day to second" if get_storage_type(data_type) == "long" else "interval year to month"
        return "string" if get_storage_type(data_type) == "string" else data_type
    children = list(map(widen_type, get_children(data_type)))
    if data_type["type"] == "udt":
        return {**data_type, "sqlType": children[0]} if data_type.get("pyClass") in LINALG_UDTS else children[0]
    return make_container_type(data_type["type"], children, [field["name"] for field in data_type.get("fields", [])])


def make_container_type(container: str, children: list[Any], names: Iterable[str] = ()) -> Any:
    if container == "array":
        return {"type": "array", "elementType": children[0], "containsNull": True}
    if container == "map":
        return {"type": "map", "keyType": children[0], "valueType": children[1], "valueContainsNull": True}
    fields = [{"name": name, "type": child, "nullable": True, "metadata": {}} for name, child in zip(names, children)]
    return {"type": "struct", "fields": fields}


def get_arrow_type(data_type: Any) -> Any:
    import pyarrow as pa

    if isinstance(data_type, str):
        if digits := re.fullmatch(r"decimal\((\d+), ?(-?\d+)\)", data_type):
            return pa.decimal128(*map(int, digits.groups()))
        return pa.type_for_alias(
            "bool" if data_type == "boolean" else _ARROW.get(get_storage_type(data_type), data_type)
        )
    name, children = data_type["type"], list(map(get_arrow_type, get_children(data_type)))
    if name == "udt":
        return children[0]
    if name == "array":
        return pa.list_(children[0])
    fields = pa.struct([(f"c{i}", child) for i, child in enumerate(children)])
    return pa.list_(fields) if name == "map" else fields

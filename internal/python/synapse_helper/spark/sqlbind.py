"""Binds Python values to the :name markers of a Spark SQL statement.

Spark's own parameters take no list for IN, and before 4.1 fail in statements such as CREATE VIEW. So each value is
written as a literal, in a form that every parser setting reads the same.

Exported jobs include this file, so it imports nothing from its package.
"""

from __future__ import annotations

import datetime as dt
import decimal
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

# Quotes and backslashes depend on spark.sql.parser.escapedStringLiterals, and ${...} is replaced
# even inside a literal under spark.sql.variable.substitute.
_UNSAFE_TEXT = re.compile(r"['\\$\x00-\x1f]")
_TOKEN = re.compile(
    r"""--[^\n]*|/\*|[rR]'[^']*'|[rR]"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|(\$\w*\$).*?\1|\w+|\S""",
    re.DOTALL,
)
_COMMENT_DELIMITER = re.compile(r"/\*|\*/|\Z")
# `SET key =`, but not `SET VARIABLE name =`. Spark reads the rest of that statement as raw text.
_SET_CONF = re.compile(r"(?is)(?:\s|--[^\n]*\n|/\*(?:(?!\*/).)*\*/)*set\s+(?!var(?:iable)?\s+[^\s=])[^=]+=")
_COLLECTIONS = (list, tuple, set, frozenset, range)
_MAX_DIGITS = 38


def run_statement(session: Any, parts: Sequence[str], values: Sequence[Any]) -> Any:
    """Runs the statement that has one of `values` between each two `parts`."""
    return session.sql(bind_values(parts, values))


def bind_values(parts: Sequence[str], values: Sequence[Any]) -> str:
    if len(parts) != len(values) + 1:
        raise ValueError(f"The statement has {len(parts) - 1} markers, but {len(values)} values were given.")
    if values and (prefix := _SET_CONF.match(parts[0])):
        return prefix[0] + _format_conf_value([parts[0][prefix.end() :], *parts[1:]], values)
    text, last_token = [], ""
    openers: list[str] = []  # The token before each parenthesis that is still open.
    for part, value in zip(parts, map(_convert_to_builtin, values)):
        for token in _tokenize(part):
            if token == "(":
                openers.append(last_token)
            elif token == ")":
                del openers[-1:]
            last_token = token
        in_list = last_token in ("(", ",") and openers and openers[-1] in ("in", "any", "all")
        if isinstance(value, _COLLECTIONS) and (in_list or last_token == "in"):
            literal = _format_list(value) if in_list else f"({_format_list(value)})"
        else:
            literal = _format_literal(value)
        text += [part, " ", literal, " "]  # The spaces keep "1-:n" with a negative n from becoming a comment.
        last_token = ""
    return "".join([*text, parts[-1]])


def _format_conf_value(parts: list[str], values: Sequence[Any]) -> str:
    parts[0], parts[-1] = parts[0].lstrip(), parts[-1].rstrip()
    text = parts[0]
    for value, part in zip(map(_convert_to_builtin, values), parts[1:]):
        if not isinstance(value, (str, int, float, decimal.Decimal, dt.date)) or "${" in str(value):
            raise ValueError("SET can bind only a number, a date or a string without ${. Use spark.conf.set instead.")
        text += (str(value).lower() if isinstance(value, bool) else str(value)) + part
    return f"`{text.replace('`', '``')}`"


def _tokenize(sql: str) -> Iterator[str]:
    """Yields lower-case tokens, and skips comments. Block comments can be nested."""
    position = comment_depth = 0
    while match := (_COMMENT_DELIMITER if comment_depth else _TOKEN).search(sql, position):
        position = match.end()
        if comment_depth or match[0] == "/*":
            comment_depth += 1 if match[0] == "/*" else -1
        elif not match[0].startswith("--"):
            yield match[0].lower()


def _format_list(values: Any) -> str:
    # SQL has no empty list, and IN (NULL) would make NOT IN match nothing.
    return ", ".join(map(_format_literal, values)) if len(values) else "SELECT NULL WHERE FALSE"


def _convert_to_builtin(value: Any) -> Any:
    """Returns the builtin form of a NumPy or pandas value."""
    if type(value).__module__.partition(".")[0] not in ("numpy", "pandas"):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if getattr(value, "ndim", 0) == 1:
        return list(value)
    dtype = str(getattr(value, "dtype", ""))
    if dtype.startswith(("datetime64", "timedelta64")) and dtype != "datetime64[D]":
        # In nanoseconds these would turn into integers.
        value = value.astype(dtype.partition("[")[0] + "[us]")
    return value.tolist() if hasattr(value, "tolist") else value


def _format_literal(value: Any) -> str:
    value = _convert_to_builtin(value)
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int):
        return int.__repr__(value) if -(2**63) <= value < 2**63 else _format_decimal(decimal.Decimal(value))
    if isinstance(value, float):
        if math.isfinite(value):
            return float.__repr__(value) + "D"
        return f"CAST('{decimal.Decimal(value)}' AS DOUBLE)"
    if isinstance(value, decimal.Decimal):
        return _format_decimal(value)
    if isinstance(value, str):
        if _UNSAFE_TEXT.search(value):
            return f"CAST({_format_literal(value.encode())} AS STRING)"
        return "".join(["'", value, "'"])
    if isinstance(value, (bytes, bytearray)):
        return f"X'{value.hex()}'"
    if isinstance(value, (dt.date, dt.time, dt.timedelta)):
        return _format_temporal(value)
    if isinstance(value, dict):
        return f"map({', '.join(_format_literal(item) for pair in value.items() for item in pair)})"
    if isinstance(value, tuple) and len(value) == 1 and hasattr(value, "__fields__"):
        # A row of one column, as collect() gives, is bound as its value.
        return _format_literal(value[0])
    if isinstance(value, _COLLECTIONS):
        return f"{'struct' if isinstance(value, tuple) else 'array'}({', '.join(map(_format_literal, value))})"
    raise TypeError(
        f"A value of type {type(value).__name__} cannot be bound in SQL. Use None, a number, a string, bytes, a date "
        "or time, or a list or dict of them. To query a DataFrame, call its createOrReplaceTempView()."
    )


def _format_decimal(value: decimal.Decimal) -> str:
    text = format(value, "f")
    if not value.is_finite() or len(text.lstrip("-0").replace(".", "")) > _MAX_DIGITS:
        raise ValueError(f"{value} cannot be bound in SQL: a Spark decimal is finite and has at most 38 digits.")
    return text + "BD"


def _format_temporal(value: dt.date | dt.time | dt.timedelta) -> str:
    if isinstance(value, dt.timedelta):
        sign = "-" if value < dt.timedelta() else ""
        duration = abs(value)
        time_of_day = (dt.datetime.min + dt.timedelta(0, duration.seconds, duration.microseconds)).time()
        return f"INTERVAL '{sign}{duration.days} {time_of_day}' DAY TO SECOND"
    if isinstance(value, dt.datetime):
        return f"TIMESTAMP '{dt.datetime.isoformat(value, ' ')}'"
    return f"{'DATE' if isinstance(value, dt.date) else 'TIME'} '{value.isoformat()}'"

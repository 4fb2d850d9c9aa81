"""What a notebook's kernel gave its cells, for the job exported from it."""

from __future__ import annotations

import argparse
import ast
import datetime as dt
import decimal
import json
import os
import re
import subprocess
import sys
from typing import Any, NoReturn

_LARGEST_PULL = 8 << 30

# Arguments


def joined_arguments() -> list[str]:
    """Turns `--name value` into `--name=value`, the only form in which a value can begin with a dash."""
    words, joined = iter(sys.argv[1:]), []
    for word in words:
        value = next(words, None) if word.startswith("--") and "=" not in word else None
        joined.append(word if value is None else f"{word}={value}")
    return joined


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


def number(text: str) -> float:
    return int(text) if re.fullmatch(r"[-+]?\d+", text) else float(text)


def literal(text: str) -> Any:
    """A value written as JSON or as Python."""
    try:
        return json.loads(text)
    except ValueError:
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError):
            raise argparse.ArgumentTypeError(f"{text!r} is neither JSON nor a Python literal") from None


def scalar(text: str) -> Any:
    """True, False, None or a number, where the text is exactly that; else the text."""
    if re.fullmatch(r"True|False|None|-?(0|[1-9]\d*)(\.\d+)?", text):
        return ast.literal_eval(text)
    return text


def argument_or(text: str | None, default: Any) -> Any:
    """The default, unless an argument was given: then that, as a value of the default's type."""
    kind = type(default)
    if text is None:
        return default
    if default is None:
        return scalar(text)
    if isinstance(default, bool):
        return boolean(text)
    if isinstance(default, (dt.date, dt.time)):
        return kind.fromisoformat(text)
    if isinstance(default, (list, tuple, set, dict)):
        value = literal(text)
        if isinstance(value, (list, tuple, set, dict)):
            return kind(value)
    elif isinstance(default, (str, int, float, decimal.Decimal, os.PathLike)):
        return kind(text)
    raise SystemExit(f"The argument {text!r} cannot stand for a value of type {kind.__name__}.")


def with_slash(path: str) -> str:
    return path if path.endswith(("/", os.sep)) else path + "/"


def from_job_folder(path: str) -> str:
    """A path as job.yaml has it, for a run of the script by hand."""
    whole = os.path.abspath(os.path.join(os.path.dirname(sys.argv[0]), os.pardir, path))
    return with_slash(whole) if path.endswith("/") else whole


# Output


HTML = Markdown = str


def display(*values: Any, summary: bool = False, **_: Any) -> None:
    for value in values:
        if _is_spark_frame(value) and not value.isStreaming:
            (value.summary() if summary else value).show(truncate=False)
        else:
            print(value)


def displayHTML(html: str) -> None:
    print(html)


def clear_output(wait: bool = False) -> None:
    """A log keeps all that was printed."""


def exit_notebook(value: object = "") -> NoReturn:
    print(value)
    sys.exit(0)


def run_shell(command: str) -> None:
    subprocess.run(command, shell=True, check=True)


# SQL


def bind_sql(spark: Any, statement: str, /, **values: Any) -> Any:
    """Runs a statement with a value for each :name in it."""
    import sqlbind

    pieces = re.split(rf"(?<![\w:`)\]]):({'|'.join(values)})\b", statement)
    return sqlbind.run(spark, pieces[::2], [values[name] for name in pieces[1::2]])


def sql_name(text: str) -> str:
    """Text that is safe between backticks."""
    return text.replace("`", "``")


def sql_text(text: str) -> str:
    """Text that is safe between quotes."""
    return re.sub(r"""['"\\]""", r"\\\g<0>", text)


# Values that moved between the local cells and Spark. synapse_helper is the kernel's own code for that.


def pull(value: Any, limit: int | None = None, fraction: float | None = None) -> Any:
    """A copy of the value, with each DataFrame as pandas."""
    from synapse_helper import frames, values

    if fraction and _is_spark_frame(value):
        value = value.sample(fraction)
    return values.decode(b"".join(frames.encode(value, limit, _LARGEST_PULL)))


def to_spark(spark: Any, value: Any) -> Any:
    from synapse_helper.to_spark import frame

    return frame(spark, value)


def _is_spark_frame(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pyspark.sql"), "DataFrame", ()))

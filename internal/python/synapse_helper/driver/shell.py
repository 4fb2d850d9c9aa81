"""Runs `!command` lines. Exported jobs include this file, so it imports nothing from its package."""

from __future__ import annotations

import builtins
import functools
import os
import re
import subprocess
import sys
from typing import Any

_DOLLAR = r"(?P<escape>\$\$(?=\w))|\$(?P<path>[^\W\d]\w*(?:\.\w+)*)|\$\{(?P<braced>[^{}]*)\}"
_BRACES = r"|(?P<doubled>\{\{|\}\})|\{(?P<expression>[^{}]*?)(?:!(?P<conversion>[rsa]))?\}"
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*(?:"|$)""")


class SList(list[str]):
    """The lines of a command's output, with the attributes of IPython's class of this name."""

    l = property(list)  # noqa: E741
    n = property("\n".join)
    s = property(" ".join)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # Executors cannot import this class.


def run_shell(command: str, variables: dict[str, Any] | None = None) -> None:
    """`variables` defaults to those of the caller."""
    subprocess.run(expand_variables(command, _get_variables(variables)), shell=True, check=True)


def capture_shell(command: str, variables: dict[str, Any] | None = None) -> SList:
    """Returns standard output and error for any exit status, as IPython does for `lines = !command`."""
    return SList(subprocess.getoutput(expand_variables(command, _get_variables(variables))).splitlines())


def _get_variables(variables: dict[str, Any] | None) -> dict[str, Any]:
    caller = sys._getframe(2)
    return {**caller.f_globals, **caller.f_locals} if variables is None else dict(variables)


def expand_variables(command: str, variables: dict[str, Any]) -> str:
    """Expands $name, $name.attribute and {expression}, with $$ and doubled braces as escapes.

    As in IPython, all braces belong to the shell if one pair is not valid Python. Unlike in IPython, a $name of the
    shell does not prevent the expansion of the others.
    """
    replace = functools.partial(_expand_field, variables)
    try:
        return re.sub(_DOLLAR + _BRACES, replace, command)
    except Exception:
        return re.sub(_DOLLAR, replace, command)


def _expand_field(variables: dict[str, Any], match: re.Match[str]) -> str:
    field, command = match.groupdict(), match.string
    if field["escape"] or field.get("doubled"):
        return match[0][0]
    if (expression := field.get("expression")) is not None:
        if expression.strip() in vars(builtins).keys() - variables.keys():
            raise NameError(expression)  # As in awk '{print}'.
        return f"{{!{field['conversion'] or 's'}}}".format(eval(expression, variables))
    if "'" in _QUOTED.sub("", command[: match.start()]):
        return match[0]
    name, *attributes = field["path"].split(".") if field["path"] else [field["braced"]]
    if name in variables:
        value = variables[name]
        while attributes and hasattr(value, attributes[0]):
            value = getattr(value, attributes.pop(0))
        return ".".join([str(value), *attributes])
    # The shell would turn $name/cache into /cache.
    is_prefix = name.isidentifier() and command[match.end() :].lstrip('"').startswith("/")
    if (
        is_prefix
        and name not in {*os.environ, "PWD", "OLDPWD"}
        and not re.search(rf"(?<![\w${{/]){name}[=\s;]", command)
    ):
        raise NameError(f"name {name!r} is not defined in Python or in the environment, so the command was not run")
    return match[0]

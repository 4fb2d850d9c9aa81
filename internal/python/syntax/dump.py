"""Reports the syntax trees of Python sources. It runs none of them.

Each line of input is a JSON list of sources, and each line of output a JSON list of reports. A tree is a
flat list, parents first, of [kind, field, text, detail, start, end, child_count]; offsets count UTF-8 bytes.
"""

import ast
import gc
import itertools
import json
import re
import sys
import warnings
from typing import Any

MAGIC = re.compile(rb"(\s*(?:[\w.,\s]+=\s*(?=[%!]))?)([%!?].*|[\w.*]+\?\??\s*)")
DEBUG_SPECIFIER = re.compile(rb"[\s)]*=")
CONSTANT_KINDS = {str: "Str", int: "Int", float: "Float", bool: "Bool", type(None): "None", bytes: "Bytes"}
TEXT_FIELDS = {"id", "attr", "name", "arg", "module", "rest"}
NO_SPAN = (-1, -1)


class Tree:
    def __init__(self, source: str) -> None:
        self.source = source.encode("utf-8", "replace")
        lines = self.source.split(b"\n")
        self.line_starts = [0, 0, *itertools.accumulate(len(line) + 1 for line in lines)]
        self.magic_ends: dict[int, int] = {}
        self.rows: list[list[Any]] = []
        self.add_node(self.parse_lines(lines), "", (0, len(self.source)))

    def parse_lines(self, lines: list[bytes]) -> ast.Module:
        """Only a line that Python rejects can be a magic. A number, padded to the same length, replaces it."""
        while True:
            try:
                return ast.parse(b"\n".join(lines).decode())
            except SyntaxError as error:
                number = error.lineno or 0
                found = MAGIC.fullmatch(lines[number - 1]) if 0 < number <= len(lines) else None
                if not found:
                    raise
            start, placeholder = self.line_starts[number] + found.start(2), found[1] + b"0"
            while True:
                line, lines[number - 1] = lines[number - 1], placeholder.ljust(len(lines[number - 1]))
                if not line.endswith(b"\\") or number == len(lines):
                    break
                number, placeholder = number + 1, b""
            self.magic_ends[start] = self.line_starts[number] + len(line)

    def get_span(self, node: Any) -> tuple[int, int]:
        start = self.line_starts[node.lineno] + node.col_offset
        if decorators := getattr(node, "decorator_list", None):
            start = self.source.rindex(b"@", 0, self.get_span(decorators[0])[0])
        return start, self.line_starts[node.end_lineno] + node.end_col_offset

    def is_editable(self, expression: ast.expr) -> bool:
        """For an f-string's field: f"{x=}" shows its own source, and Python 3.11 can report a wrong position."""
        try:
            start, end = self.get_span(expression)
            return not DEBUG_SPECIFIER.match(self.source, end) and (
                sys.version_info >= (3, 12)
                or ast.dump(ast.parse(b"(%s)" % self.source[start:end], mode="eval").body) == ast.dump(expression)
            )
        except (SyntaxError, IndexError, ValueError):
            return False

    def add_node(self, node: Any, field: str, span: tuple[int, int]) -> None:
        """Appends the rows of node. span is its parent's, and NO_SPAN is inherited."""
        if isinstance(node, str):  # A name in a global or nonlocal statement.
            self.rows.append(["Name", field, node, "", *span, 0])
            return
        if node is None:
            self.rows.append(["Missing", field, "", "", *NO_SPAN, 0])
            return
        if span != NO_SPAN and getattr(node, "end_lineno", None):
            span = self.get_span(node)
        row: list[Any] = [type(node).__name__, field, "", "", *span, 0]
        self.rows.append(row)
        if isinstance(node, ast.Constant):
            row[0], row[2] = CONSTANT_KINDS.get(type(node.value), "Constant"), str(node.value)
            if end := self.magic_ends.get(span[0]):
                row[0], row[2], row[5] = "Magic", self.source[span[0] : end].decode(), end
            return
        if row[0] in ("FormattedValue", "Interpolation"):
            row[3] = "" if node.conversion < 0 else chr(node.conversion)
            span = span if self.is_editable(node.value) else NO_SPAN
        for name, value in ast.iter_fields(node):
            if name in ("ctx", "op"):
                row[3] = type(value).__name__
            elif name == "ops":
                row[3] = " ".join(type(operator).__name__ for operator in value)
            elif name in TEXT_FIELDS and isinstance(value, str):
                row[2] = value
            elif isinstance(value, list | ast.AST) and name != "kwd_attrs":
                for child in value if isinstance(value, list) else [value]:
                    row[6] += 1
                    self.add_node(child, name, span)
        if isinstance(node, ast.ImportFrom):
            row[2] = "." * node.level + row[2]
        elif row[2] and not isinstance(node, ast.Name | ast.Attribute | ast.keyword | ast.arg):
            # An import, def, class, `except ... as`, pattern or type parameter: `ast` has no node for the bound name.
            row[3] = getattr(node, "asname", None) or ""
            row[6] += 1
            self.rows.append(["Name", "name", row[3] or row[2].partition(".")[0], "Store", *span, 0])


def build_report(source: str) -> dict[str, Any]:
    try:
        return {"rows": Tree(source).rows}
    except SyntaxError as error:
        return {"error": error.msg, "line": error.lineno or 1}
    except (ValueError, RecursionError, MemoryError) as error:
        return {"error": str(error) or "the code is too complex to parse", "line": 1}


def main() -> None:
    gc.disable()  # Trees have no cycles.
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(5000)
    for line in sys.stdin.buffer:
        print(json.dumps([build_report(source) for source in json.loads(line)], separators=(",", ":")), flush=True)


if __name__ == "__main__":
    main()

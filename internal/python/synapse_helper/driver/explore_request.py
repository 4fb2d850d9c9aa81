"""The argument of each operation of the explorer."""

from __future__ import annotations

import re
from typing import Any

from . import handles
from .task import Task

# The variables to which a shell assigns the results of cells: _, __, ___, _1 and so on.
_RESULT_VARIABLE = re.compile(r"_+\d*")


class ExploreRequest:
    def __init__(self, task: Task, namespace: dict[str, Any]) -> None:
        self.handle_id: str = task.spec["handle"]
        self.handle = handles.get_handle(self.handle_id)
        self.frame = self.handle.get_frame()
        # The displayed object, or None if nothing else refers to it.
        self.source = self.handle.get_source()
        self.namespace = namespace
        self.arguments = task.spec["arguments"]
        self._log = task.log

    def list_variables(self) -> list[str]:
        """Returns the names of the displayed frame, other than those that hold the results of cells."""
        variables = {} if self.source is None else dict(self.namespace)
        names = (name for name, value in variables.items() if value is self.source)
        return [name for name in names if name.isidentifier() and not _RESULT_VARIABLE.fullmatch(name)]

    def find_variable(self) -> str:
        """Returns an empty string if no variable holds the displayed frame."""
        return next(iter(self.list_variables()), "")

    def send_partial(self, result: object) -> None:
        self._log.write_event("partial", {"result": result})

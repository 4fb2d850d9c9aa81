"""What differs between a session and a job."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable

from pyspark.sql import SparkSession

from ..jvm import application


class KernelCallError(RuntimeError):
    """The kernel returned an error for a call."""


class KernelUnreachableError(KernelCallError):
    """No kernel can receive the call. The message gives the reason."""


class HostedServiceError(NotImplementedError):
    def __init__(self, subject: str) -> None:
        super().__init__(
            f"{subject} needs the hosted service: run this code on a Synapse or Fabric pool. "
            "notebookutils.help() lists the functions that work on this one."
        )


@dataclasses.dataclass
class Host:
    # Takes a function of package notebookutils in the kernel, and its string arguments.
    call_kernel: Callable[..., Any]
    # Takes a cell's source, its label, the number of its first line, and its globals.
    run_python: Callable[[str, str, int, dict[str, Any]], object]
    # The variables that a notebook has before its first cell. Those of Spark may be absent.
    predefined: dict[str, Any]
    is_job: bool
    is_threaded: bool = True

    def get_session(self) -> Any:
        """A job may use the utilities before it builds its session."""
        if self.is_job and application.find_session(self.predefined) is None:
            self.predefined["spark"] = SparkSession.builder.getOrCreate()
        return application.require_session(self.predefined)


current: Host

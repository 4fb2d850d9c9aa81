"""Describes an exception as data. The kernel decides what to display."""

import time
import traceback

from ..jvm import application
from ..protocol import DoneEvent, ExceptionInfo, Frame
from .diagnostics import log_errors

MAX_CHAIN_LENGTH = 10
MAX_FRAMES = 60
MAX_TEXT_LENGTH = 200_000
# After a task's OutOfMemoryError, a local JVM reports the failure and only then begins to exit.
JVM_EXIT_DELAY = 0.5


class UsageError(Exception):
    def __init__(self, message: str, missing_variable: str = "") -> None:
        super().__init__(message)
        self.missing_variable = missing_variable


def describe_chain(error: BaseException) -> list[ExceptionInfo]:
    """Returns the causes of `error`, and then `error`."""
    chain: list[ExceptionInfo] = []
    current: BaseException | None = error
    while current is not None and len(chain) < MAX_CHAIN_LENGTH:
        chain.insert(0, _describe_exception(current))
        current = current.__cause__ or (None if current.__suppress_context__ else current.__context__)
    return chain


def describe_failure(error: BaseException, statement_number: int = 0) -> DoneEvent:
    chain = describe_chain(error)
    chain[-1]["statement"] = statement_number
    done = DoneEvent(exceptions=chain)
    if "java.lang.OutOfMemoryError" in chain[-1]["jvm_trace"]:
        time.sleep(JVM_EXIT_DELAY)
    with log_errors("check the JVM"):
        done["jvm_terminated"] = application.is_jvm_terminated()
    return done


def _describe_exception(error: BaseException) -> ExceptionInfo:
    frames = traceback.extract_tb(error.__traceback__)
    if len(frames) > MAX_FRAMES:
        del frames[MAX_FRAMES // 2 : -MAX_FRAMES // 2]
    message = jvm_trace = excerpt = ""
    with log_errors("format an exception"):  # Formatting a JVM error calls the JVM, which may have terminated.
        if isinstance(error, SyntaxError):
            message, excerpt = error.msg or "", "".join(traceback.format_exception_only(type(error), error)[:-1])
        else:
            message, jvm_trace = application.describe_error(error)
            message = message and "\n".join([message, *getattr(error, "__notes__", [])])
    return ExceptionInfo(
        name=type(error).__name__,
        message=str(message)[:MAX_TEXT_LENGTH],
        source_excerpt=excerpt[:MAX_TEXT_LENGTH],
        jvm_trace=jvm_trace[:MAX_TEXT_LENGTH],
        explicit_cause=error.__cause__ is not None,
        frames=[Frame(file=file, line=line or 0, function=name, code=code or "") for file, line, name, code in frames],
        missing_variable=error.missing_variable if isinstance(error, UsageError) else "",
    )

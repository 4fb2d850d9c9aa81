"""What each kind of task does on the cell thread: receive inputs, run code, and send outputs."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, Callable

from ..codec import redaction, values
from ..codec.stream_format import TransferError
from ..jvm import application, dataframes
from ..protocol import AddPackagesTask, PrefetchCallsTask, PythonTask, SQLTask, TransferTask
from ..spark import from_spark, module_archive, sqlbind, to_spark
from ..utilities import widgets
from . import autoreload, cells, display, handles, kernel_calls, library_adapters
from .errors import UsageError
from .task import Task


def _run_python(task: Task, spec: PythonTask, namespace: dict[str, Any]) -> None:
    _receive_inputs(task, spec, namespace)
    autoreload.reload_changed_modules(namespace)
    try:
        result = cells.run_cell(spec["code"], spec["label"], spec["first_line"], namespace)
        event = None if result is None else display.format_value(result)
    finally:
        library_adapters.show_open_figures()
    if event:
        namespace["_"] = result
        display.emit_event("result", event)
    _send_outputs(task, spec, {name: _get_variable(name, namespace) for name in spec["outputs"]})


def _run_sql(task: Task, spec: SQLTask, namespace: dict[str, Any]) -> None:
    _receive_inputs(task, spec, namespace)
    session, statements = application.require_session(namespace), spec["statements"]
    # All values are bound first, so that a misspelt name in the last statement fails before an earlier INSERT runs.
    texts, variables = [], {**widgets.getAll(), **namespace}
    for task.statement_number, statement in enumerate(statements, 1):
        parts = [widgets.substitute_widgets(part) for part in statement["parts"]]
        text = sqlbind.bind_values(parts, [_get_variable(name, variables) for name in statement["names"]])
        # The blank lines make Spark report the line numbers of the cell.
        texts.append("\n" * (spec["first_line"] - 1 + statement["line"]) + text)
    for task.statement_number, text in enumerate(texts, 1):
        frame = session.sql(text)
    handles.statements[frame] = text
    if not spec["quiet"] and (fields := dataframes.get_schema(frame)["fields"]):
        if statements[-1]["is_text"] and len(fields) == 1:
            print(*(str(row[0]).rstrip("\n") for row in frame.collect()), sep="\n")
        else:
            display.display(frame)
    _send_outputs(task, spec, dict.fromkeys(spec["outputs"], frame))


def _run_transfer(task: Task, spec: TransferTask, namespace: dict[str, Any]) -> None:
    _receive_inputs(task, spec, namespace)
    _send_outputs(task, spec, {name: _get_variable(name, namespace) for name in spec["outputs"]})


def _add_packages(task: Task, spec: AddPackagesTask, namespace: dict[str, Any]) -> None:
    kernel_calls.begin_cell(task.log)
    module_archive.add_packages(application.require_session(namespace), task.payload, spec["packages"], namespace)


def _prefetch_calls(task: Task, spec: PrefetchCallsTask, namespace: dict[str, Any]) -> None:
    from . import call_prefetch

    call_prefetch.prefetch_calls(task.log, spec, namespace)


def _receive_inputs(task: Task, spec: TransferTask, namespace: dict[str, Any]) -> None:
    """Assigns all the inputs, or none."""
    kernel_calls.begin_cell(task.log)
    received, offset = {}, 0
    for variable in spec["inputs"]:
        from ..codec import pickling

        with _name_failed_variable(variable["name"]):
            value = pickling.decode_pushed_value(task.payload[offset : offset + variable["size"]])
            if isinstance(value, FunctionType) and value.__module__ == "__main__":
                value.__globals__.setdefault("spark", namespace.get("spark"))
            if variable["to_spark"]:
                value = to_spark.create_dataframe(application.require_session(namespace), value)
        received[variable["name"]] = value
        offset += variable["size"]
    task.payload = b""
    namespace.update(received)


def _send_outputs(task: Task, spec: TransferTask, outputs: dict[str, Any]) -> None:
    encrypt = kernel_calls.create_chunk_encryptor() if outputs and redaction.has_secrets() else None
    event_type = "encrypted_chunk" if encrypt else "chunk"
    directory = Path(spec["transfer_directory"]) if spec.get("transfer_directory") else None
    for name, value in outputs.items():
        if spec["sample_fraction"] and values.is_instance(value, "pyspark.sql", "DataFrame"):
            value = value.sample(float(spec["sample_fraction"]))
        chunks = from_spark.encode_value(value, spec["max_rows"] or None, spec["max_bytes"], directory)
        if task.spec["kind"] == "sql":
            chunks = handles.register_pulled_result(value, spec["max_rows"], chunks, directory, task.log)
        with _name_failed_variable(name):
            for chunk in chunks:
                task.log.write_chunk(name, encrypt(chunk) if encrypt else chunk, task.scope is not None, event_type)
        task.log.write_chunk(name, b"", wait_for_reader=False)


@contextlib.contextmanager
def _name_failed_variable(name: str) -> Iterator[None]:
    try:
        yield
    except TransferError as error:
        error.args = (f"Cannot transfer {name!r}. {error}",)
        raise
    except Exception as error:
        vars(error).setdefault("__notes__", []).append(f"Raised during the transfer of {name!r}.")
        raise


def _get_variable(name: str, namespace: dict[str, Any]) -> Any:
    if name not in namespace:
        hint = f"Define it in a Spark cell, or send it with -i {name}."
        raise UsageError(f"The Spark session has no variable {name!r}. {hint}", missing_variable=name)
    return namespace[name]


ACTIONS: dict[str, Callable[[Task, Any, dict[str, Any]], None]] = {
    "python": _run_python,
    "sql": _run_sql,
    "transfer": _run_transfer,
    "add_packages": _add_packages,
    "prefetch_calls": _prefetch_calls,
}

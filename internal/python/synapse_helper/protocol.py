"""The messages of the driver protocol. The Go package internal/protocol defines and documents them."""

from __future__ import annotations

from typing import Any, TypedDict

VERSION = 3


class HelperSettings(TypedDict):
    idle_timeout_seconds: float
    partition_writer_source: str


class Request(TypedDict):
    client: str
    number: int
    part_offset: int
    task_bytes: int
    interrupt: bool
    event_offset: int
    max_reply_bytes: int
    poll_seconds: float
    batch_seconds: float


class Reply(TypedDict, total=False):
    event_offset: int
    superseded: bool


class Input(TypedDict):
    name: str
    size: int
    to_spark: bool


class TransferTask(TypedDict):
    label: str
    inputs: list[Input]
    outputs: list[str]
    max_rows: int
    sample_fraction: float
    max_bytes: int
    transfer_directory: str


class PythonTask(TransferTask):
    code: str
    first_line: int


class Statement(TypedDict):
    parts: list[str]
    names: list[str]
    line: int
    is_text: bool


class SQLTask(TransferTask):
    statements: list[Statement]
    first_line: int
    quiet: bool


class AddPackagesTask(TypedDict):
    label: str
    packages: list[str]


class ExploreQuery(TypedDict):
    handle: str
    operation: str
    arguments: Any


class CallEvent(TypedDict):
    id: str
    function: str
    arguments: list[str]
    public_key: str


class CallResultTask(TypedDict):
    id: str
    encapsulated_key: str


class PrefetchCallsTask(TypedDict):
    label: str
    code: str
    has_outputs: bool


class CallResponse(TypedDict):
    result: Any
    error: str
    setup: str


class CalledCell(TypedDict):
    label: str
    code: str
    first_line: int
    statements: list[Statement]
    quiet: bool
    is_parameters: bool


class CalledNotebook(TypedDict):
    name: str
    path: str
    cells: list[CalledCell]


class DriverInfo(TypedDict, total=False):
    spark_version: str
    python_version: str
    application_id: str
    ui_url: str
    time_zone: str
    ansi: bool
    heap_bytes: int
    thread_error: str
    idle_timeout_enforced: bool
    shares_files: bool


class Status(DriverInfo, total=False):
    protocol_version: int
    names: list[str]
    unread: dict[str, object] | None


class ResultEvent(TypedDict):
    data: dict[str, Any]
    metadata: dict[str, Any]


class DisplayEvent(ResultEvent):
    id: str
    update: bool


class Stage(TypedDict):
    id: int
    name: str
    done: int
    running: int
    failed: int
    total: int


class Job(TypedDict):
    id: int
    status: str
    stages: list[Stage]


class ProgressEvent(TypedDict):
    jobs: list[Job]
    job_count: int


class StageMetrics(TypedDict):
    id: int
    tasks: int
    total_seconds: float
    median_seconds: float
    max_seconds: float
    total_rows: int
    max_rows: int
    memory_spilled_bytes: int
    disk_spilled_bytes: int


class FileMetrics(TypedDict):
    is_write: bool
    count: str
    size: str


class MetricsEvent(TypedDict):
    cores: int
    stages: list[StageMetrics]
    files: list[FileMetrics]


class Frame(TypedDict):
    file: str
    line: int
    function: str
    code: str


class ExceptionInfo(TypedDict, total=False):
    name: str
    message: str
    source_excerpt: str
    jvm_trace: str
    explicit_cause: bool
    frames: list[Frame]
    missing_variable: str
    statement: int


class DoneEvent(TypedDict, total=False):
    exceptions: list[ExceptionInfo]
    interrupted: bool
    jvm_terminated: bool
    abandoned_cells: list[str]
    names: list[str]
    result: object

"""Makes a Spark DataFrame from a pandas one. The rows are transferred as Arrow."""

from typing import Any

from ..codec import spark_types
from ..codec.spark_table import SparkTable, convert_frame
from ..codec.stream_format import TransferError
from ..jvm import application, dataframes

# Each batch becomes a task of every query on the frame, and a task costs as much as reading a megabyte. The heap holds
# several copies of each running task's batch, so the size depends on the heap.
_MIN_BATCH_BYTES, _MAX_BATCH_BYTES, _BATCHES_PER_HEAP = 4 << 20, 16 << 20, 256


def create_dataframe(session: Any, value: Any, allow_text: bool = False) -> Any:
    """`value` is a SparkTable, or else it and `allow_text` are the arguments of `convert_frame`."""
    table = value if isinstance(value, SparkTable) else convert_frame(value, allow_text)
    if not table.arrays:
        return session.range(table.row_count).select()
    batches = _split_table(table, application.get_parallelism(session))
    return dataframes.create_dataframe(session, batches, spark_types.get_storage_type(table.schema), table.schema)


def _split_table(table: SparkTable, parallelism: int) -> list[Any]:
    import pyarrow as pa

    rows = pa.Table.from_arrays(table.arrays, [field["name"] for field in table.schema["fields"]])
    heap_bytes = application.get_heap_bytes()
    if rows.nbytes > heap_bytes // 3:  # Spark retains the batches in the driver's heap.
        raise TransferError(
            f"The frame takes {rows.nbytes >> 20} MiB, over a third of the driver's {heap_bytes >> 20} MiB. "
            "Write it to storage and read it with Spark, or start the session with more --driver-memory."
        )
    batch_bytes = min(max(heap_bytes // _BATCHES_PER_HEAP, _MIN_BATCH_BYTES), _MAX_BATCH_BYTES)
    batch_rows = min(max(len(rows) * batch_bytes // max(rows.nbytes, 1), 1), len(rows) // parallelism + 1)
    slices = (rows.slice(start, batch_rows).combine_chunks() for start in range(0, len(rows), batch_rows))
    batches = [batch for rows_slice in slices for batch in rows_slice.to_batches()]
    return batches or [pa.record_batch([pa.array([], field.type) for field in rows.schema], rows.column_names)]

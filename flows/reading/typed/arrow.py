"""Arrow IPC, in its file or its stream form."""

from collections.abc import Iterator

import pyarrow as pa

from ...errors import FileError
from ..rows import Opener, Request, Rows
from .arrow_sizes import batch_sizes
from .columns import check_values, parts_of, read_with_polars, typed_rows

MAX_STORED_BATCH_BYTES = 2 << 30


def read(open_stream: Opener, request: Request) -> Rows:
    """Open Arrow IPC."""
    is_file = open_stream().read(6) == b"ARROW1"
    sizes = batch_sizes(open_stream(), has_footer=is_file) if request.is_detecting else []
    if any(size > MAX_STORED_BATCH_BYTES for size in sizes):
        raise FileError(
            f"a batch decompresses to more than the limit of {MAX_STORED_BATCH_BYTES >> 30} GiB; "
            "write it in smaller batches, or as Parquet"
        )
    open_reader = pa.ipc.open_file if is_file else pa.ipc.open_stream
    try:
        schema = open_reader(open_stream()).schema
    except pa.ArrowNotImplementedError:
        return read_with_polars("scan_ipc" if is_file else "read_ipc_stream", open_stream, request)
    except pa.ArrowInvalid as error:
        raise FileError(
            "it is cut short, or is not Arrow IPC (Feather 2); copy or export it again"
        ) from error

    def stored() -> Iterator[pa.RecordBatch]:
        reader = open_reader(stream := open_stream())
        yield from map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
        if not is_file and stream.read(8).strip(b"\0"):
            raise FileError(
                "more data follows the end of its Arrow stream; put each stream in its own file"
            )

    lengths = []

    def checked(batch: pa.RecordBatch) -> pa.RecordBatch:
        batch.validate()
        for column, name in zip(batch.columns, schema.names, strict=True):
            check_values(column, name)
        lengths.append(len(batch))
        return batch

    parts = parts_of(map(checked, stored()))
    return typed_rows(schema, lambda: sum(lengths or map(len, stored())), lambda _: parts, request)

"""Arrow IPC, in its file or its stream form."""

from collections.abc import Iterator

import pyarrow as pa

from ...errors import FileError, describe, printable
from ..rows import Opener, Request, Rows
from .arrow_sizes import batch_sizes
from .columns import Part, read_with_polars, rows_that_fit, typed_rows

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

    def parts(n_index: int) -> Iterator[Part]:
        held: list[pa.RecordBatch] = []
        for batch in stored():
            _validate(batch)
            lengths.append(len(batch))
            size = rows_that_fit(len(batch), batch.get_total_buffer_size())
            for start in range(0, len(batch), size):
                held.append(batch.slice(start, size))
                # Small batches are put together, as few rows make a poor row group.
                if 4 * sum(map(len, held)) >= size or len(held) >= 256:
                    yield Part.of(*held)
                    held = []
        if held:
            yield Part.of(*held)

    return typed_rows(schema, lambda: sum(lengths or map(len, stored())), parts, request)


def _validate(batch: pa.RecordBatch) -> None:
    """Check offsets and values, which PyArrow's reader does not check."""
    batch.validate()
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        try:
            column.validate(full=True)
        except pa.ArrowException as error:
            raise FileError(
                f"the column {printable(name, 60)!r} is not valid Arrow ({describe(error)}); "
                "export the file again"
            ) from None

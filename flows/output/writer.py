"""Write one Parquet file: aside, on its own thread, and sealed with its provenance."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import storage_for
from ..storage.checksum import Digest
from .footer import Provenance

ROW_GROUP_ROWS = 1 << 18
ROW_GROUP_BYTES = 24 << 20
"""A row group is written as soon as it has this many rows or bytes."""

_SAMPLE_ROWS = 1 << 14


class _HashingFile:
    """Passes writes on, and keeps their hash."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.digest, self.size = file, Digest(), 0

    def write(self, data: bytes) -> None:
        self.digest.update(data)
        self.size += len(data)
        self._file.write(data)


class ParquetDraft(ExitStack):
    """A file that appears at ``path`` only on `publish`, and is gone if its block ends before.

    Batches are collected into row groups. One is encoded while the next is being made.
    """

    def __init__(self, path: str, output: str, schema: pa.Schema) -> None:
        super().__init__()
        file, self.publish = self.enter_context(storage_for(path).draft(path, output))
        self.callback(self._abandon)
        self._pool = self.enter_context(ThreadPoolExecutor(1))
        self._sink, self._schema = _HashingFile(file), schema
        self._writer: pq.ParquetWriter | None = None
        self._writing: Future[pq.ParquetWriter] | None = None
        self._batches: list[pa.RecordBatch] = []
        self._rows = self._bytes = 0

    def write(self, batch: pa.RecordBatch) -> None:
        self._batches.append(batch)
        self._rows += len(batch)
        self._bytes += batch.get_total_buffer_size()
        if self._rows >= ROW_GROUP_ROWS or self._bytes >= ROW_GROUP_BYTES:
            self._writing = self._pool.submit(self._write_group, self._next_group())

    def seal(self, provenance: Provenance) -> int:
        """Write the rest and the footer, and return the count of rows in the file."""
        writer = self._write_group(self._next_group())
        writer.add_key_value_metadata(
            provenance.footer(self._sink.size, self._sink.digest.hexdigest())
        )
        writer.close()
        return int(writer.writer.metadata.num_rows)

    def _abandon(self) -> None:
        if self._writer is not None:
            with suppress(Exception):  # the error that got us here says more
                self._writer.close()
            self._writer.is_open = False

    def _next_group(self) -> pa.Table:
        if self._writing:
            self._writing.result()
        group = pa.Table.from_batches(self._batches, self._schema)
        self._batches, self._rows, self._bytes = [], 0, 0
        return group

    def _write_group(self, group: pa.Table) -> pq.ParquetWriter:
        if self._writer is None:
            self._writer = pq.ParquetWriter(self._sink, self._schema, **_encodings(group))
        if len(group):
            self._writer.write_table(group, row_group_size=len(group))
        return self._writer


def _encodings(group: pa.Table) -> dict[str, Any]:
    """Choose encodings from the first row group. Writing takes most of a run's time.

    A dictionary pays only where values repeat. Other integers are smallest and quickest as deltas.
    The bounds of text that never repeats cost a fifth of its writing, and seldom help a query.
    """
    options: dict[str, Any] = {"compression": "zstd", "compression_level": 1}
    if len(group) < _SAMPLE_ROWS // 16:
        return options
    dictionary, deltas, statistics = [], {}, []
    for field, column in zip(group.schema, group.columns, strict=True):
        if pa.types.is_nested(field.type) or isinstance(field.type, pa.BaseExtensionType):
            continue
        sample = column.slice(0, _SAMPLE_ROWS)
        if pa.types.is_dictionary(field.type):
            dictionary.append(field.name)
            continue
        repeats = len(sample.unique()) < 0.8 * (len(sample) - sample.null_count)
        if repeats or field.type not in (pa.string(), pa.large_string()):
            statistics.append(field.name)
        if repeats:
            dictionary.append(field.name)
        elif pa.types.is_integer(field.type) or pa.types.is_temporal(field.type):
            deltas[field.name] = "DELTA_BINARY_PACKED"
    return options | {
        "use_dictionary": dictionary,
        "column_encoding": deltas,
        "write_statistics": statistics,
        "max_rows_per_page": 1 << 17,
        "write_batch_size": 1 << 13,
    }

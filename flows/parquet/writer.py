"""Write a Parquet file from column chunks, each encoded on any thread or copied from an input."""

from collections.abc import Callable, Container, Mapping
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from ..storage.checksum import Digest
from .chunks import Chunk, StoredColumn, byte_range, chunks_in
from .metadata import (
    MAGIC,
    ColumnChunk,
    KeyValue,
    Leaf,
    RowGroup,
    footer_bytes,
    leaves_by_column,
    parse_footer,
)
from .plan import can_copy, has_statistics, is_text, plan_column

_WRITING = {
    "compression": "zstd",
    "compression_level": 1,
    "store_decimal_as_integer": True,
    # With plain and dictionary encoding, which are the defaults, this is what all readers share.
    "data_page_version": "1.0",
    "data_page_size": 1 << 18,
    "max_rows_per_page": 1 << 17,
    "write_batch_size": 1 << 13,
}
_NUMBER_DICTIONARY_BYTES = 1 << 20
_TEXT_DICTIONARY_BYTES = 1 << 30
"""Large enough that no chunk of text gives up its dictionary halfway."""

Chunks = dict[int, list[Chunk]]
"""Some columns of one row group, by index. A nested column has a chunk for each leaf."""


class StoredRowGroup(Protocol):
    """One row group of a Parquet input."""

    def chunks(self, column: int) -> list[Chunk] | None:
        """Return a column's chunks, or None if its dictionary repeats a value."""

    def verify(self, columns: list[int]) -> None:
        """Decode some columns, only to raise an error if they are damaged."""


class EncodedRows(NamedTuple):
    """A row group that is ready to be written."""

    rows: int
    chunks: Chunks


class RowGroupEncoder:
    """Plans the columns of one file, and makes its row groups. Threads may share one."""

    def __init__(
        self,
        schema: pa.Schema,
        stored: Mapping[int, StoredColumn] = {},
        sample: Callable[[int], pa.Array | None] = lambda column: None,
        repeating: Container[int] = (),
    ) -> None:
        """``stored`` has the columns that come unchanged from a Parquet input.

        ``sample`` returns the first values of any other column, if they are known.
        ``repeating`` has the columns that are known to have few different values.
        """
        sink = pa.BufferOutputStream()
        pq.ParquetWriter(sink, schema, **_WRITING).close()
        self.schema = schema
        self.footer = parse_footer(memoryview(sink.getvalue()))
        self.leaves = leaves_by_column(self.footer)
        self.plans = []
        for index, field in enumerate(schema):
            plan = plan_column(field, self.leaves[index], stored.get(index), partial(sample, index))
            self.plans.append(plan._replace(dictionary=True) if index in repeating else plan)
        for index, column in stored.items():
            _keep_time_zones(column.leaves, self.leaves[index])

    def copy(self, row_group: StoredRowGroup) -> Chunks:
        """Return the input's chunks that can go into the file as they are."""
        copied = {}
        for index, plan in enumerate(self.plans):
            chunks = row_group.chunks(index) if plan.copy else None
            if chunks and all(map(partial(can_copy, plan=plan), chunks, self.leaves[index])):
                copied[index] = chunks
        row_group.verify(list(copied))
        return copied

    def encode(self, columns: Mapping[int, pa.Array]) -> Chunks:
        """Encode some columns of a row group. A dictionary array must not repeat a value."""
        by_limit: dict[int, dict[int, pa.Array]] = {}
        for index, column in columns.items():
            may_give_up = self.plans[index].dictionary and not any(map(is_text, self.leaves[index]))
            limit = _NUMBER_DICTIONARY_BYTES if may_give_up else _TEXT_DICTIONARY_BYTES
            by_limit.setdefault(limit, {})[index] = column
        encoded = {}
        for limit, some in by_limit.items():
            chunks = iter(chunks_in(self._write_with_pyarrow(some, limit)))
            for index in some:
                encoded[index] = [next(chunks) for _ in self.leaves[index]]
        return encoded

    def _write_with_pyarrow(self, columns: dict[int, pa.Array], limit: int) -> memoryview:
        """Return a Parquet file of one row group, with these columns."""
        fields = []
        with_dictionary = []
        with_statistics = []
        for index, column in columns.items():
            # PyArrow takes its options by column name, and the real names may repeat.
            fields.append(self.schema.field(index).with_name(f"c{index}").with_type(column.type))
            paths = [b".".join([b"c%d" % index, *leaf.path[1:]]) for leaf in self.leaves[index]]
            if self.plans[index].dictionary:
                with_dictionary += paths
            if self.plans[index].statistics:
                with_statistics += paths
        table = pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields))
        sink = pa.BufferOutputStream()
        pq.write_table(
            table,
            sink,
            row_group_size=len(table),
            store_schema=False,
            use_dictionary=with_dictionary,
            write_statistics=with_statistics,
            dictionary_pagesize_limit=limit,
            **_WRITING,
        )
        return memoryview(sink.getvalue()).cast("B")


def _keep_time_zones(theirs: list[Leaf], ours: list[Leaf]) -> None:
    """Keep the mark that a time of day is in UTC, for which Arrow has no type."""
    for their_leaf, our_leaf in zip(theirs, ours, strict=True):
        their_type = their_leaf.element.logical_type
        our_type = our_leaf.element.logical_type
        if their_type and their_type.time and our_type and our_type.time:
            our_type.time.in_utc = their_type.time.in_utc
            our_leaf.element.converted_type = their_leaf.element.converted_type


class FileWriter:
    """One Parquet file, written a row group at a time."""

    def __init__(
        self, write: Callable[[bytes | memoryview], object], encoder: RowGroupEncoder
    ) -> None:
        self._sink = write
        self._encoder = encoder
        self._row_groups: list[Any] = []
        self.rows = 0
        self.data_bytes = 0
        self.data_hash = Digest()
        """The hash of all that comes before the footer."""
        self._write(MAGIC)

    def _write(self, data: bytes | memoryview) -> None:
        self.data_hash.update(data)
        self.data_bytes += len(data)
        self._sink(data)

    def add(self, encoded: EncodedRows) -> None:
        """Write a row group. Its chunks stay together, as readers may fetch it as one range."""
        columns = []
        for index, leaves in enumerate(self._encoder.leaves):
            for leaf, (metadata, pages) in zip(leaves, encoded.chunks[index], strict=True):
                shift = self.data_bytes - byte_range(metadata).start
                metadata.path = leaf.path
                metadata.data_offset += shift
                dictionary = metadata.dictionary_offset
                metadata.dictionary_offset = dictionary + shift if dictionary else None
                metadata.sizes = None
                if not self._encoder.plans[index].statistics:
                    metadata.statistics = None
                columns.append(ColumnChunk(offset=0, metadata=metadata))
                self._write(pages)
        size = sum(column.metadata.uncompressed_bytes for column in columns)
        row_group = RowGroup(columns=columns, uncompressed_bytes=size, rows=encoded.rows)
        self._row_groups.append(row_group)
        self.rows += encoded.rows

    def finish(self, key_values: Mapping[bytes, bytes] = {}) -> None:
        """Write the footer, with more key-value entries."""
        # PyArrow omits the bounds of very long text, even where the plan asks for them.
        for chunks in zip(*(row_group.columns for row_group in self._row_groups), strict=True):
            if not all(has_statistics(chunk.metadata) for chunk in chunks):
                for chunk in chunks:
                    chunk.metadata.statistics = None
        footer = copy(self._encoder.footer)
        footer.rows = self.rows
        footer.row_groups = self._row_groups
        added = [KeyValue(key=key, value=value) for key, value in key_values.items()]
        footer.key_values = [*footer.key_values, *added]
        self._sink(footer_bytes(footer))

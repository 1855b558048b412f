"""Assemble Parquet from column chunks, each encoded on any thread or copied from an input."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..chunks import (
    MAGIC,
    Chunk,
    Code,
    ColumnChunk,
    Leaf,
    RowGroup,
    byte_range,
    chunks_of,
    footer_bytes,
    leaves_by_column,
    parse_footer,
)
from ..reading.arrays import take
from ..storage.checksum import Digest
from .labels import label_chunk

_WRITING = {
    "compression": "zstd",
    "compression_level": 1,
    "store_decimal_as_integer": True,
    # With plain and dictionary encoding, which are the defaults, this is what all readers share.
    "data_page_version": "1.0",
    # fastparquet reads text as null from where a chunk gives up its dictionary, so none may.
    "dictionary_pagesize_limit": 1 << 30,
    "data_page_size": 1 << 18,
    "max_rows_per_page": 1 << 17,
    "write_batch_size": 1 << 13,
}
_SAMPLE_ROWS = 1024


class Group(NamedTuple):
    """A row group that is ready to be written."""

    rows: int
    chunks: Mapping[int, list[Chunk]]
    """By column."""


class Encoder:
    """Makes row groups for one schema. Threads may share one.

    ``stored`` has the leaves of each column that comes unchanged from a Parquet input.
    """

    def __init__(self, schema: pa.Schema, stored: Mapping[int, list[Leaf]] = {}) -> None:
        pq.ParquetWriter(sink := pa.BufferOutputStream(), schema, **_WRITING).close()
        self.schema, self.footer = schema, parse_footer(memoryview(sink.getvalue()))
        self.leaves = leaves_by_column(self.footer)
        self.copyable = {
            column
            for column, theirs in stored.items()
            if list(map(_layout, theirs)) == list(map(_layout, self.leaves[column]))
        }
        """The columns that the input stores just as PyArrow would."""

    def encode(self, columns: Mapping[int, pa.Array]) -> dict[int, list[Chunk]]:
        """Encode some columns of a row group. Text may come dictionary-encoded or not."""
        chunks, others = {}, {}
        for index, column in columns.items():
            repeats, is_long = _repeats(column), len(column) > _SAMPLE_ROWS
            if repeats and is_long and column.type == pa.string():
                column = column.dictionary_encode()
            if is_long and (chunk := label_chunk(column, self.leaves[index][0])):
                chunks[index] = [chunk]
            else:
                others[index] = column, repeats
        return chunks | self._with_pyarrow(others) if others else chunks

    def _with_pyarrow(self, columns: dict[int, tuple[pa.Array, bool]]) -> dict[int, list[Chunk]]:
        """Encode columns, each given with whether its values repeat."""
        fields, dictionaries, statistics = [], [], []
        for index, (column, repeats) in columns.items():
            fields.append(self.schema.field(index).with_name(f"c{index}").with_type(column.type))
            paths = [b".".join([b"c%d" % index, *leaf.path[1:]]) for leaf in self.leaves[index]]
            dictionaries += paths * repeats
            # The bounds of text cost a fifth of its writing, and seldom help a query.
            statistics += paths * (self.leaves[index][0].element.type != Code.BYTE_ARRAY)
        table = pa.table([column for column, _ in columns.values()], schema=pa.schema(fields))
        choices = {"use_dictionary": dictionaries, "write_statistics": statistics}
        chunks = chunks_of(table, **choices, **_WRITING)
        return {index: [next(chunks) for _ in self.leaves[index]] for index in columns}


def _layout(leaf: Leaf) -> tuple[Any, ...]:
    """Return what decides a chunk's bytes, given that the Arrow types are the same."""
    element = leaf.element
    return element.type, element.type == Code.FIXED_LENGTH and element.type_length, leaf.repetitions


def _repeats(column: pa.Array) -> bool:
    """Return whether a dictionary would pay. Trying one in vain can double a column's cost."""
    kind = column.type
    if len(column) < _SAMPLE_ROWS // 4 or "dictionary" in str(kind):
        return True
    if kind.num_fields:
        parts = column.flatten() if pa.types.is_struct(kind) else [column.values]
        return all(map(_repeats, parts))
    if isinstance(kind, pa.BaseExtensionType):
        return False
    sample = take(column, np.arange(0, len(column), max(len(column) // _SAMPLE_ROWS, 4)))
    return bool(len(sample.unique()) <= 0.95 * (len(sample) - sample.null_count) + 1)


class Assembly:
    """One Parquet file, written a row group at a time."""

    def __init__(self, write: Callable[[bytes | memoryview], object], encoder: Encoder) -> None:
        self._sink, self._encoder, self._groups = write, encoder, list[Any]()
        self.digest, self.size, self.rows = Digest(), 0, 0
        """Of all that comes before the footer."""
        self._write(MAGIC)

    def _write(self, data: bytes | memoryview) -> None:
        self.digest.update(data)
        self.size += len(data)
        self._sink(data)

    def add(self, group: Group) -> None:
        columns = []
        for index, leaves in enumerate(self._encoder.leaves):
            for leaf, (metadata, pages) in zip(leaves, group.chunks[index], strict=True):
                shift = self.size - byte_range(metadata).start
                metadata.path, metadata.data_offset = leaf.path, metadata.data_offset + shift
                dictionary = metadata.dictionary_offset
                metadata.dictionary_offset = dictionary + shift if dictionary else None
                metadata.sizes = None
                columns.append(ColumnChunk(offset=0, metadata=metadata))
                self._write(pages)
        unpacked = sum(column.metadata.unpacked_bytes for column in columns)
        self._groups.append(RowGroup(columns=columns, unpacked_bytes=unpacked, rows=group.rows))
        self.rows += group.rows

    def finish(self, *entries: Any) -> None:
        """Write the footer, with more key-value entries."""
        footer = copy(self._encoder.footer)
        footer.rows, footer.row_groups = self.rows, self._groups
        footer.key_values = [*footer.key_values, *entries]
        self._sink(footer_bytes(footer))

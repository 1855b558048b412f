"""Write a Parquet file from column chunks, each encoded on any thread or copied from an input."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from functools import cache, lru_cache, partial
from pickle import PickleBuffer
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import OUR_FAULT, FileError
from ..storage.checksum import Digest
from .chunks import Chunk, StoredColumn, byte_range, chunks_in
from .column_plan import (
    ColumnPlan,
    bytes_a_value,
    can_copy,
    has_statistics,
    plan_column,
    try_compression,
)
from .compression import choose_efforts
from .descriptions import gather_descriptions
from .flat import CodedText, FlatColumn, Integers, as_flat, is_flat_type
from .metadata import (
    MAGIC,
    ColumnChunk,
    KeyValue,
    Leaf,
    Repetition,
    RowGroup,
    footer_bytes,
    leaves_by_column,
    parse_footer,
)
from .pages import PAGE_ROWS, encode_chunk
from .spans import Column

_PYARROW_OPTIONS = {
    "compression": "zstd",
    "compression_level": 1,
    "store_decimal_as_integer": True,
    # With plain and dictionary encoding, which are the defaults, this is what all readers share.
    "data_page_version": "1.0",
    "data_page_size": 1 << 17,  # zstd looks for shorter repeats in a page this small
    "max_rows_per_page": PAGE_ROWS,
    "write_batch_size": 1 << 13,
    "dictionary_pagesize_limit": 1 << 30,  # so that no chunk gives up its dictionary halfway
}

_MEASURED_ROWS = 1 << 12

Chunks = dict[int, list[Chunk]]
"""Some columns of one row group, by index. A nested column has a chunk for each leaf."""


class StoredRowGroup(Protocol):
    """One row group of a Parquet input."""

    def chunks(self, column: int) -> list[Chunk] | None:
        """Return a column's chunks, or None if its dictionary repeats a value."""

    def verify(self, column: int) -> None:
        """Decode a column, only to raise an error if it is damaged."""


def plan_file(
    schema: pa.Schema,
    stored: Mapping[int, StoredColumn] | None = None,
    sample: Callable[[int], Column | None] | None = None,
    repeating: Collection[int] = (),
    *,
    has_bad_rows: bool = False,
) -> "FilePlan":
    """Decide how each column of a file is written.

    ``stored`` has the columns that come unchanged from a Parquet input. ``sample`` returns the
    first values of a column. ``repeating`` has those that are known to have few values. With
    ``has_bad_rows``, stored columns are likely to be encoded again.
    """
    if stored or sample:
        return _planned(schema, stored or {}, sample, repeating, has_bad_rows)
    return _plan_from_schema(schema.serialize().to_pybytes(), tuple(repeating))


@lru_cache(maxsize=16)
def _plan_from_schema(schema: bytes, repeating: tuple[int, ...]) -> "FilePlan":
    """Many small files share one schema, and then one plan."""
    return _planned(pa.ipc.read_schema(pa.py_buffer(schema)), {}, None, repeating)


def _planned(
    schema: pa.Schema,
    stored: Mapping[int, StoredColumn],
    sample: Callable[[int], Column | None] | None,
    repeating: Collection[int],
    has_bad_rows: bool = False,
) -> "FilePlan":
    schema = gather_descriptions(schema)
    empty_file = pa.BufferOutputStream()
    pq.ParquetWriter(empty_file, schema, **_PYARROW_OPTIONS).close()
    footer = parse_footer(empty_file.getvalue())
    columns = []
    trials = {}
    others = {}
    other_bytes = 0.0
    for index, leaves in enumerate(leaves_by_column(footer)):
        field = schema.field(index)
        first_values = cache(partial(sample, index)) if sample else lambda: None
        plan = plan_column(field, leaves, stored.get(index), first_values)
        if index in repeating:
            plan = plan._replace(dictionary=True)
        columns.append(plan)
        has_plain_pages = is_flat_type(field.type) and not plan.dictionary
        is_copied = plan.copy and not has_bad_rows
        if has_plain_pages and not is_copied and (trial := try_compression(leaves, first_values())):
            trials[index] = trial
        elif plan.copy:
            other_bytes += bytes_a_value(stored[index])
        elif (values := first_values()) is not None and len(values) >= _MEASURED_ROWS:
            others[index] = values[:_MEASURED_ROWS]
        if index in stored:
            _keep_time_zones(stored[index].leaves, leaves)
    with_columns = partial(_shared_plan, schema.serialize().to_pybytes(), footer_bytes(footer))
    if trials and others:
        other_bytes += _data_bytes(with_columns(tuple(columns)).encode(others)) / _MEASURED_ROWS
    for index, effort in choose_efforts(trials, other_bytes).items():
        columns[index] = columns[index]._replace(effort=effort)
    return with_columns(tuple(columns))


def _data_bytes(chunks: Chunks) -> int:
    """Return the size of some chunks without their dictionaries, which more rows would share."""
    all_metadata = (chunk.metadata for leaves in chunks.values() for chunk in leaves)
    return sum(byte_range(metadata).stop - metadata.data_offset for metadata in all_metadata)


@lru_cache(maxsize=16)
def _shared_plan(schema: bytes, footer: bytes, columns: tuple[ColumnPlan, ...]) -> "FilePlan":
    return FilePlan(schema, footer, columns)


def _unpickled_plan(schema: bytes, footer: bytes, columns: tuple[ColumnPlan, ...]) -> "FilePlan":
    return _shared_plan(bytes(schema), bytes(footer), columns)


class FilePlan:
    """The schema and the column plans of one file, by which any thread can make its row groups."""

    def __init__(self, schema: bytes, footer: bytes, columns: tuple[ColumnPlan, ...]) -> None:
        self._arguments = schema, footer, columns
        self.schema = pa.ipc.read_schema(pa.py_buffer(schema))
        self.footer = parse_footer(footer)
        self.leaves = leaves_by_column(self.footer)
        self.columns = list(map(ColumnPlan._make, columns))
        self._options = lru_cache(maxsize=8)(self._pyarrow_options)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the large parts as buffers, which staging can keep out of memory."""
        schema, footer, columns = self._arguments
        return _unpickled_plan, (
            PickleBuffer(schema),
            PickleBuffer(footer),
            tuple(map(tuple, columns)),
        )

    def copy(self, row_group: StoredRowGroup) -> Chunks:
        """Return the input's chunks that can go into the file as they are."""
        copied = {}
        for index, plan in enumerate(self.columns):
            chunks = row_group.chunks(index) if plan.copy else None
            if chunks and all(map(partial(can_copy, plan=plan), chunks, self.leaves[index])):
                row_group.verify(index)
                copied[index] = chunks
        return copied

    def encode(self, columns: Mapping[int, Column | CodedText | Integers]) -> Chunks:
        """Encode some columns of a row group. A dictionary array must not repeat a value."""
        chunks = {}
        other_types = {}
        for index, column in columns.items():
            if not len(column):
                continue
            if flat := as_flat(column):
                chunks[index] = [self._flat_chunk(index, flat)]
            else:
                other_types[index] = column
        return chunks | self._encode_with_pyarrow(other_types) if other_types else chunks

    def _flat_chunk(self, index: int, column: FlatColumn) -> Chunk:
        plan = self.columns[index]
        (leaf,) = self.leaves[index]
        return encode_chunk(
            column,
            nullable=leaf.element.repetition == Repetition.OPTIONAL,
            dictionary=plan.dictionary,
            statistics=plan.statistics,
            effort=plan.effort,
        )

    def _encode_with_pyarrow(self, columns: Mapping[int, pa.Array]) -> Chunks:
        """Write a file in memory, and take its chunks out again."""
        arrays = list(columns.values())
        fields, options = self._options(tuple(columns))
        # Nested text may come dictionary-encoded or not, whatever the schema says.
        schema = pa.schema(map(pa.Field.with_type, fields, (array.type for array in arrays)))
        table = pa.Table.from_arrays(arrays, schema=schema)
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, len(table), **options)
        chunks = chunks_in(memoryview(sink.getvalue()).cast("B"))
        return {index: [next(chunks) for _ in self.leaves[index]] for index in columns}

    def _pyarrow_options(self, indices: tuple[int, ...]) -> tuple[list[pa.Field], dict[str, Any]]:
        """Return the fields and the options with which PyArrow writes these columns."""
        fields = []
        with_dictionary = []
        with_statistics = []
        for index in indices:
            # PyArrow takes its options by column name, and the real names may repeat.
            fields.append(self.schema.field(index).with_name(f"c{index}"))
            paths = [b".".join([b"c%d" % index, *leaf.path[1:]]) for leaf in self.leaves[index]]
            if self.columns[index].dictionary:
                with_dictionary += paths
            if self.columns[index].statistics:
                with_statistics += paths
        options = {"use_dictionary": with_dictionary, "write_statistics": with_statistics}
        return fields, _PYARROW_OPTIONS | options | {"store_schema": False}

    def row_group(self, columns: list[Column]) -> Chunks:
        """Encode all columns of a row group."""
        return self.encode(dict(enumerate(columns)))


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

    def __init__(self, write: Callable[[bytes | memoryview], object], plan: FilePlan) -> None:
        self._sink = write
        self._plan = plan
        self._row_groups: list[RowGroup] = []
        self.rows = 0
        self.data_bytes = 0
        self.data_hash = Digest()
        """The hash of all that comes before the footer."""
        self._write(MAGIC)

    def _write(self, data: bytes | memoryview) -> None:
        self.data_hash.update(data)
        self.data_bytes += len(data)
        self._sink(data)

    def add(self, chunks: Chunks) -> None:
        """Write a row group, unless it is empty. Its rows are counted from the chunks' values."""
        if not chunks:
            return
        lengths = set()
        columns = []
        for index, leaves in enumerate(self._plan.leaves):
            for leaf, (metadata, pages) in zip(leaves, chunks[index], strict=True):
                if Repetition.REPEATED not in leaf.repetitions:
                    lengths.add(metadata.values)
                shift = self.data_bytes - byte_range(metadata).start
                metadata.path = leaf.path
                metadata.data_offset += shift
                dictionary = metadata.dictionary_offset
                metadata.dictionary_offset = dictionary + shift if dictionary else None
                metadata.sizes = None
                if not self._plan.columns[index].statistics:
                    metadata.statistics = None
                columns.append(ColumnChunk(offset=0, metadata=metadata))
                self._write(pages)
        if len(lengths) != 1:
            raise FileError(f"the columns of a row group differ in length. {OUR_FAULT}")
        rows = lengths.pop()
        size = sum(column.metadata.uncompressed_bytes for column in columns)
        row_group = RowGroup(columns=columns, uncompressed_bytes=size, rows=rows)
        self._row_groups.append(row_group)
        self.rows += rows

    def finish(self, key_values: Mapping[bytes, bytes] | None = None) -> None:
        """Write the footer, with more key-value entries."""
        # The bounds of very long text are left out, even where the plan asks for them.
        for chunks in zip(*(row_group.columns for row_group in self._row_groups), strict=True):
            if not all(has_statistics(chunk.metadata) for chunk in chunks):
                for chunk in chunks:
                    chunk.metadata.statistics = None
        footer = copy(self._plan.footer)
        footer.rows = self.rows
        footer.row_groups = self._row_groups
        added = [KeyValue(key=key, value=value) for key, value in (key_values or {}).items()]
        footer.key_values = [*(footer.key_values or []), *added]
        self._sink(footer_bytes(footer))

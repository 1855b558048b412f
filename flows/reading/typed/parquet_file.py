"""Decode a Parquet input with PyArrow, and correct what PyArrow would get wrong."""

import io
from base64 import b64encode
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import accumulate, pairwise, starmap
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ...arrays import leaf_arrays
from ...errors import FileError, describe
from ...parquet.chunks import (
    PORTABLE_ENCODINGS,
    StoredColumn,
    byte_range,
    has_dictionary,
    text_bytes,
)
from ...parquet.column_plan import may_expand
from ...parquet.metadata import (
    ENCRYPTED_MAGIC,
    MAGIC,
    ChunkMetadata,
    Codec,
    ConvertedType,
    Footer,
    KeyValue,
    Leaf,
    PhysicalType,
    footer_bytes,
    leaves_by_column,
    page_headers,
    read_footer,
)
from ...storage.retry import is_transient
from .arrow_types import converted, with_leaves
from .columns import check_values

_ENCRYPTED = "it is encrypted Parquet; decrypt it with the tool that wrote it"
_MANY_VALUES = 1 << 14
_PAGE_HEADER_BYTES = 256
"""More than the header of a dictionary page takes."""


class ParquetInput:
    """An open Parquet file. Columns are counted as in `schema`."""

    def __init__(self, stream: BinaryIO, int96_unit: str) -> None:
        self.stream = stream
        self.footer = _checked_footer(stream)
        self.options = {
            "page_checksum_verification": True,
            "coerce_int96_timestamp_unit": int96_unit,
            "pre_buffer": False,
        }
        self._is_from_fastparquet = b"fastparquet" in (self.footer.created_by or b"")
        self._int96_type = pa.timestamp(int96_unit, "UTC")
        try:
            opened = pq.ParquetFile(stream, **self.options)
        except pa.ArrowInvalid as error:
            raise FileError(
                f"it is Parquet that PyArrow cannot read ({describe(error)}); rewrite it with "
                "another tool, such as DuckDB"
            ) from error
        self.groups = [index for index, group in enumerate(self.footer.row_groups) if group.rows]
        """The row groups that are not empty."""
        self.leaves = leaves_by_column(self.footer)
        starts = accumulate(map(len, self.leaves), initial=0)
        self.leaf_numbers = list(starmap(range, pairwise(starts)))
        """For each column, the positions of its leaves among a row group's chunks."""
        self.int96_columns = [
            column
            for column, leaves in enumerate(self.leaves)
            if any(leaf.element.type == PhysicalType.INT96 for leaf in leaves)
        ]
        as_read = opened.schema_arrow
        fields = [
            field.with_type(self.true_type(column, field.type))
            for column, field in enumerate(as_read)
        ]
        self.schema = pa.schema(fields, opened.metadata.metadata)
        self.categorical = {
            column for column, field in enumerate(fields) if "dictionary<" in str(field.type)
        }
        self.metadata = self._without_dictionaries(as_read) if self.categorical else opened.metadata

    def _without_dictionaries(self, schema: pa.Schema) -> Any:
        """Return a footer that lets `Decoder` choose what is decoded to a dictionary array."""

        def plain(kind: pa.DataType) -> pa.DataType:
            return kind.value_type if pa.types.is_dictionary(kind) else kind

        schema = pa.schema(field.with_type(with_leaves(field.type, plain)) for field in schema)
        footer = copy(self.footer)
        footer.key_values = [KeyValue(key=b"ARROW:schema", value=b64encode(schema.serialize()))]
        return pq.read_metadata(pa.BufferReader(MAGIC + footer_bytes(footer)))

    def chunks(
        self, groups: Sequence[int], columns: Sequence[int]
    ) -> Iterator[tuple[int, ChunkMetadata]]:
        """Yield the leaf number and the metadata of each chunk of these columns."""
        for group in groups:
            for column in columns:
                for leaf in self.leaf_numbers[column]:
                    yield leaf, self.footer.row_groups[group].columns[leaf].metadata

    def count_rows(self, groups: Sequence[int]) -> int:
        return sum(self.footer.row_groups[group].rows for group in groups)

    def stored_columns(self) -> list[StoredColumn]:
        has_sort_order = bool(self.footer.column_orders)
        stored = []
        for column, leaves in enumerate(self.leaves):
            chunks = [chunk for _, chunk in self.chunks(self.groups, [column])]
            stored.append(StoredColumn(leaves, chunks, has_sort_order))
        return stored

    def _true_leaf(self, leaf: Leaf) -> pa.DataType | None:
        """Return a leaf's type, where PyArrow would take it for a local time or for bytes."""
        converted_type = leaf.element.converted_type
        if leaf.element.type == PhysicalType.INT96:
            return self._int96_type
        if converted_type == ConvertedType.TIME_MICROS and self._is_from_fastparquet:
            return pa.duration("us")  # it has no time of day, and stores a timedelta as one
        # Intervals become text, as Polars and Spark open no file that has one.
        if converted_type in (ConvertedType.ENUM, ConvertedType.INTERVAL):
            return pa.string()
        return None

    def true_type(self, column: int, kind: pa.DataType) -> pa.DataType:
        """Return the type of a column that PyArrow has read as ``kind``."""
        true_leaves = list(map(self._true_leaf, self.leaves[column]))
        if not any(true_leaves):
            return kind
        return with_leaves(kind, lambda as_read: true_leaves.pop(0) or as_read)


class Decoder:
    """Decodes some columns of some row groups. ``source`` has their bytes."""

    def __init__(
        self,
        file: ParquetInput,
        source: Any,
        groups: Sequence[int],
        columns: Sequence[int],
        buffer_size: int = 0,
    ) -> None:
        self._file = file
        self._source = source
        self._groups = groups
        self._buffer_size = buffer_size
        self._in_dictionary = {
            leaf
            for column in columns
            for leaf, chunk in file.chunks(groups, [column])
            if column in file.categorical or stays_in_dictionary(chunk)
        }
        self._reader = self._open()
        self.repeating = {
            leaf
            for group in groups
            for leaf, chunk in file.chunks([group], columns)
            if leaf in self._in_dictionary and self._repeats_a_value(group, leaf, chunk)
        }
        """The leaves with a dictionary page that has a value twice. They are decoded to text."""
        if self.repeating:
            self._in_dictionary -= self.repeating
            self._reader = self._open()

    def _open(self) -> Any:
        reader = pq.ParquetReader()
        reader.open(
            self._source,
            metadata=self._file.metadata,
            read_dictionary=self._in_dictionary,
            buffer_size=self._buffer_size,
            **self._file.options,
        )
        return reader

    def _repeats_a_value(self, group: int, leaf: int, chunk: ChunkMetadata) -> bool:
        """Return whether a chunk's dictionary is shorter once it is decoded than its page says.

        PyArrow drops a repeat when it decodes to a dictionary array, and gives rows the wrong text.
        """
        if chunk.type != PhysicalType.BYTE_ARRAY or not has_dictionary(chunk):
            return False
        self._source.seek(byte_range(chunk).start)
        page = next(page_headers(self._source.read(_PAGE_HEADER_BYTES))).dictionary
        (values,) = leaf_arrays(next(self._read(1, [group], [leaf])).column(0))
        return bool(page and len(getattr(values, "dictionary", ())) < page.values)

    def _read(self, batch_rows: int, groups: Sequence[int], leaves: list[int]) -> Iterator[Any]:
        try:
            # A row group that is read through a buffer is too large to leave to one thread.
            yield from self._reader.iter_batches(batch_rows, groups, leaves, self._buffer_size > 0)
        except OSError as error:
            chunks = self._file.footer.row_groups[groups[0]].columns
            if chunks[leaves[0]].metadata.codec == Codec.HADOOP_LZ4 and not is_transient(error):
                raise FileError(
                    "PyArrow cannot read its lz4 compression, which is Hadoop's and Spark's; "
                    "write it with snappy, zstd or lz4_raw"
                ) from error
            raise

    def batches(self, columns: Sequence[int], batch_rows: int) -> Iterator[list[pa.Array]]:
        """Yield columns in their true types, and check their values and that no row is missing."""
        file = self._file
        leaves = [leaf for column in columns for leaf in file.leaf_numbers[column]]
        # Each row group has a dictionary of its own, and PyArrow cannot join nested ones.
        has_dictionaries = self._in_dictionary.intersection(leaves)
        runs = [[group] for group in self._groups] if has_dictionaries else [self._groups]
        count = 0
        for groups in runs:
            for batch in self._read(batch_rows, groups, leaves):
                count += len(batch)
                yield list(map(self._checked, columns, batch.columns))
        expected = file.count_rows(self._groups)
        if count != expected:
            raise FileError(
                f"it is damaged: a row group has {count:,} rows, and not {expected:,}; export it "
                "again"
            )

    def _checked(self, column: int, array: pa.Array) -> pa.Array:
        true_type = self._file.true_type(column, array.type)
        if true_type != array.type:
            array = converted(array, true_type)
        check_values(array, self._file.schema.field(column).name)
        return array


def stays_in_dictionary(chunk: ChunkMetadata) -> bool:
    """Return whether a chunk is decoded to a dictionary array, to save memory or time."""
    if chunk.type != PhysicalType.BYTE_ARRAY or not has_dictionary(chunk):
        return False
    if not set(chunk.encodings) <= PORTABLE_ENCODINGS:
        return False
    is_known_to_be_small = 0 < (text_bytes(chunk) or 0) <= chunk.uncompressed_bytes
    return may_expand(chunk) or (chunk.values >= _MANY_VALUES and not is_known_to_be_small)


def _checked_footer(stream: BinaryIO) -> Footer:
    """Return the footer. PyArrow aborts the process on an encrypted column, so this looks first."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(max(size - len(MAGIC), 0))
    magic = stream.read()
    if magic == ENCRYPTED_MAGIC:
        raise FileError(_ENCRYPTED)
    try:
        footer = read_footer(stream) if magic == MAGIC else None
    except Exception as error:  # Thrift raises many types of error for a bad footer
        if is_transient(error):
            raise
        footer = None
    if footer is None or not footer.schema or footer.row_groups is None:
        raise FileError("it is cut short, or is not Parquet; copy or export it again")
    if footer.encryption:
        raise FileError(_ENCRYPTED)
    return footer

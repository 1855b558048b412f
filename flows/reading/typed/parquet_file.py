"""Decode a Parquet input with PyArrow, and correct what PyArrow would get wrong."""

import io
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import FileError, describe, printable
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
    Codec,
    ConvertedType,
    Leaf,
    PhysicalType,
    footer_bytes,
    leaves_by_column,
    page_headers,
    read_footer,
)
from ...storage.retry import is_transient
from .arrow_types import converted, with_leaves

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
        self._int96_type = pa.timestamp(int96_unit, "UTC")
        try:
            opened = pq.ParquetFile(stream, **self.options)
        except pa.ArrowInvalid as error:
            raise FileError(
                f"it is Parquet that PyArrow cannot read ({describe(error)}); rewrite it with "
                "another tool, such as DuckDB"
            ) from error
        self.metadata = opened.metadata
        self.leaves = leaves_by_column(self.footer)
        self.leaf_numbers: list[range] = []
        """For each column, the positions of its leaves among a row group's chunks."""
        count = 0
        for leaves in self.leaves:
            self.leaf_numbers.append(range(count, count + len(leaves)))
            count += len(leaves)
        self._misread = {
            column for column, leaves in enumerate(self.leaves) if any(map(self._true_leaf, leaves))
        }
        fields = [
            field.with_type(self._true_type(column, field.type))
            for column, field in enumerate(opened.schema_arrow)
        ]
        self.schema = pa.schema(fields, opened.schema_arrow.metadata)
        self.categorical = {
            column for column, field in enumerate(fields) if "dictionary<" in str(field.type)
        }

    @property
    def int96_columns(self) -> list[int]:
        return [
            column
            for column, leaves in enumerate(self.leaves)
            if any(leaf.element.type == PhysicalType.INT96 for leaf in leaves)
        ]

    def name(self, column: int) -> str:
        """Return a column's name, quoted and safe to print."""
        return repr(printable(self.schema.field(column).name, 60))

    def chunks(self, groups: Sequence[int], columns: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """Yield the leaf number and the metadata of each chunk of these columns."""
        for group in groups:
            for column in columns:
                for leaf in self.leaf_numbers[column]:
                    yield leaf, self.footer.row_groups[group].columns[leaf].metadata

    def stored_columns(self) -> list[StoredColumn]:
        groups = [index for index, group in enumerate(self.footer.row_groups) if group.rows]
        has_sort_order = bool(self.footer.column_orders)
        stored = []
        for column, leaves in enumerate(self.leaves):
            chunks = [chunk for _, chunk in self.chunks(groups, [column])]
            stored.append(StoredColumn(leaves, chunks, has_sort_order))
        return stored

    def _true_leaf(self, leaf: Leaf) -> pa.DataType | None:
        """Return a leaf's type, where PyArrow would take it for a local time or for bytes."""
        if leaf.element.type == PhysicalType.INT96:
            return self._int96_type
        # Intervals become text, as Polars and Spark open no file that has one.
        if leaf.element.converted_type in (ConvertedType.ENUM, ConvertedType.INTERVAL):
            return pa.string()
        return None

    def _true_type(self, column: int, kind: pa.DataType) -> pa.DataType:
        if column not in self._misread:
            return kind
        leaves = iter(self.leaves[column])
        return with_leaves(kind, lambda as_read: self._true_leaf(next(leaves)) or as_read)

    def checked(self, column: int, array: pa.Array) -> pa.Array:
        """Return a decoded column in its true type. Fail if another reader could not read it."""
        try:
            array.validate(full=True)
            if column in self._misread:
                return converted(array, self._true_type(column, array.type))
        except pa.ArrowInvalid as error:
            cause = f"the column {self.name(column)} is damaged ({error}); export the file again"
            raise FileError(cause) from None
        return array

    def dictionary_leaves(self, groups: Sequence[int], columns: Sequence[int]) -> set[int]:
        """Return the leaves that are decoded to dictionary arrays."""
        leaves = {
            leaf for leaf, chunk in self.chunks(groups, columns) if stays_in_dictionary(chunk)
        }
        for column in self.categorical.intersection(columns):
            leaves.update(self.leaf_numbers[column])
        return leaves

    def with_repeating_dictionary(
        self, source: Any, groups: Sequence[int], columns: Sequence[int]
    ) -> set[int]:
        """Return the columns with a dictionary page that has a value twice.

        PyArrow drops the repeat when it decodes to a dictionary array, and so gives rows the wrong
        text. The array's dictionary is then shorter than the page says.
        """
        leaves = self.dictionary_leaves(groups, columns)
        if not leaves:
            return set()
        reader = self._reader(source, self.metadata, leaves, 1 << 16)

        def repeats(group: int, leaf: int, chunk: Any) -> bool:
            if leaf not in leaves or chunk.type != PhysicalType.BYTE_ARRAY:
                return False
            source.seek(byte_range(chunk).start)
            page = next(page_headers(source.read(_PAGE_HEADER_BYTES))).dictionary
            first_row = next(reader.iter_batches(1, [group], [leaf], use_threads=False)).column(0)
            return bool(page and _dictionary_length(first_row) < page.values)

        return {
            column
            for column in columns
            for group in groups
            for leaf, chunk in self.chunks([group], [column])
            if has_dictionary(chunk) and chunk.codec != Codec.HADOOP_LZ4
            if repeats(group, leaf, chunk)
        }

    def decoder(
        self,
        source: Any,
        groups: Sequence[int],
        columns: Sequence[int],
        expanded: set[int],
        buffer_size: int = 0,
    ) -> "Decoder":
        """Prepare to decode some columns. The text of the ``expanded`` ones gets no dictionary."""
        others = [column for column in columns if column not in expanded]
        leaves = self.dictionary_leaves(groups, others)
        usual = self._reader(source, self.metadata, leaves, buffer_size)
        if not expanded & self.categorical:
            return Decoder(self, usual, None, set())
        # PyArrow follows the Arrow schema in the footer, so these need a footer without it.
        footer = copy(self.footer)
        footer.key_values = None
        metadata = pq.read_metadata(pa.BufferReader(MAGIC + footer_bytes(footer)))
        plain = self._reader(source, metadata, set(), buffer_size)
        return Decoder(self, usual, plain, expanded & self.categorical)

    def _reader(self, source: Any, metadata: Any, dictionaries: set[int], buffer_size: int) -> Any:
        reader = pq.ParquetReader()
        reader.open(
            source,
            metadata=metadata,
            read_dictionary=dictionaries,
            buffer_size=buffer_size,
            **self.options,
        )
        return reader


class Decoder(NamedTuple):
    """PyArrow's readers of a file: the usual one, and one that ignores the Arrow schema."""

    file: ParquetInput
    usual: Any
    plain: Any
    plain_columns: set[int]

    def batches(
        self,
        groups: Sequence[int],
        columns: Sequence[int],
        batch_rows: int,
        *,
        use_threads: bool = False,
    ) -> Iterator[dict[int, pa.Array]]:
        """Yield columns of these row groups in batches, and check that no row is missing."""
        file = self.file

        def read(reader: Any, chosen: list[int]) -> Iterator[dict[int, pa.Array]]:
            leaves = [leaf for leaf, _ in file.chunks(groups[:1], chosen)]
            for batch in reader.iter_batches(batch_rows, groups, leaves, use_threads=use_threads):
                yield dict(zip(chosen, batch.columns, strict=True))

        usual = [column for column in columns if column not in self.plain_columns]
        plain = [column for column in columns if column in self.plain_columns]
        streams = [read(self.usual, usual)] if usual else []
        streams += [read(self.plain, plain)] if plain else []
        count = 0
        try:
            for pieces in zip(*streams, strict=True):
                arrays = {column: array for piece in pieces for column, array in piece.items()}
                count += len(arrays[columns[0]])
                yield arrays
        except OSError as error:
            codecs = {chunk.codec for _, chunk in file.chunks(groups, columns)}
            if Codec.HADOOP_LZ4 in codecs and not is_transient(error):
                raise FileError(
                    "PyArrow cannot read its lz4 compression, which is Hadoop's and Spark's; "
                    "write it with snappy, zstd or lz4_raw"
                ) from error
            raise
        expected = sum(file.footer.row_groups[group].rows for group in groups)
        if count != expected:
            raise FileError(
                f"it is damaged: a row group has {count:,} rows, and not {expected:,}; export it "
                "again"
            )


def stays_in_dictionary(chunk: Any) -> bool:
    """Return whether a chunk is decoded to a dictionary array, to save memory or time."""
    if chunk.type != PhysicalType.BYTE_ARRAY or not has_dictionary(chunk):
        return False
    if not set(chunk.encodings) <= PORTABLE_ENCODINGS or chunk.codec == Codec.HADOOP_LZ4:
        return False
    is_known_to_be_small = 0 < (text_bytes(chunk) or 0) <= chunk.uncompressed_bytes
    return may_expand(chunk) or (chunk.values >= _MANY_VALUES and not is_known_to_be_small)


def _dictionary_length(array: pa.Array) -> int:
    """Return the length of the dictionary in an array with one leaf, or 0 if it has none."""
    while array.type.num_fields:
        array = array.field(0) if pa.types.is_struct(array.type) else array.values
    return len(array.dictionary) if pa.types.is_dictionary(array.type) else 0


def _checked_footer(stream: BinaryIO) -> Any:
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

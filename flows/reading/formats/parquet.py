"""Parquet. A row group of a usual size is fetched in one piece, to be copied as it is."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ...chunks import Chunk, Code, Leaf, byte_range, leaves_by_column, read_footer
from ...errors import FileError, printable
from ..arrow_types import converted, with_leaves
from ..rows import Opener, Request, Rows, Stored
from .parquet_copies import DICTIONARY_ENCODINGS, SHARED_ENCODINGS, copy_of
from .typed import BATCH_BYTES, Part, joined, read_with_polars, rows_that_fit, typed_rows

MAX_GROUP_BYTES = 256 << 20
"""A row group that decodes to more than this is read page by page, and encoded anew."""

_FEW_ROWS, _FEW_BYTES = 1 << 14, 1 << 20
"""Row groups below both are merged."""

_COLUMNS_AT_A_TIME = 32
"""Each column that is being decoded holds a page and a decompressor."""

_READING = {
    "page_checksum_verification": True,
    "coerce_int96_timestamp_unit": "us",  # in nanoseconds, Spark's 9999-12-31 wraps around
    "pre_buffer": False,
}


def read_parquet(open_stream: Opener, request: Request) -> Rows:
    """Open a Parquet file."""
    try:
        file = _File(open_stream())
    except pa.ArrowNotImplementedError:
        return read_with_polars("scan_parquet", open_stream, request)
    except pa.ArrowInvalid as error:
        raise FileError("it is cut short, or is not Parquet") from error

    def parts(n_index: int) -> Iterator[Part]:
        every = range(len(file.leaves))
        return file.parts(every[min(n_index, every[-1]) :][:1] if request.only_n else every)

    rows = typed_rows(file.schema, lambda: file.metadata.num_rows, parts, request)
    rows.leaves, kind = file.leaves, rows.schema.field(rows.n_index).type
    if request.only_n and rows.n_index < len(file.leaves) and pa.types.is_signed_integer(kind):
        rows.ceilings = _ceilings(file.metadata, file.numbers[rows.n_index][0])
    return rows


def _ceilings(metadata: pq.FileMetaData, leaf: int) -> list[tuple[int, int]] | None:
    """Return each row group's largest N and rows, if the statistics rule out bad values."""
    ceilings = []
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        known = group.column(leaf).statistics
        if known is None or not known.has_min_max or known.min < 0 or known.null_count != 0:
            return None
        ceilings.append((max(known.max, 0), group.num_rows))
    return ceilings


class _Window(io.RawIOBase):
    """Some bytes of a file, at the offsets that they have there."""

    def __init__(self, data: memoryview, start: int) -> None:
        self._data, self._start, self._at = data, start, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (self._start + len(self._data) if whence == io.SEEK_END else 0)
        return self._at

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def read(self, size: int = -1) -> Any:
        return self._data[self._at - self._start :][:size]


class _File:
    def __init__(self, stream: BinaryIO) -> None:
        opened = pq.ParquetFile(stream, **_READING)
        self._stream, self.metadata = stream, opened.metadata
        footer = read_footer(stream)
        self._groups, self.leaves = footer.row_groups, leaves_by_column(footer)
        self.numbers, count = list[range](), 0
        """Of each column's leaves, among a row group's chunks."""
        for leaves in self.leaves:
            self.numbers.append(range(count, count := count + len(leaves)))
        self._misread = {
            column for column, leaves in enumerate(self.leaves) if any(map(_is_misread, leaves))
        }
        fields = [
            field.with_type(self._true_type(column, field.type))
            for column, field in enumerate(opened.schema_arrow)
        ]
        self.schema = pa.schema(fields, opened.schema_arrow.metadata)

    def _true_type(self, column: int, kind: pa.DataType) -> pa.DataType:
        """PyArrow takes Spark's INT96 instants for local times, and DuckDB's intervals for bytes.

        Intervals become text, as Polars and Spark open no file that has one.
        """
        elements = (leaf.element for leaf in self.leaves[column])

        def true_leaf(leaf: pa.DataType) -> pa.DataType:
            if (element := next(elements)).type == Code.INT96:
                return pa.timestamp("us", "UTC")
            return pa.string() if element.converted_type == Code.INTERVAL else leaf

        return with_leaves(kind, true_leaf) if column in self._misread else kind

    def parts(self, columns: range) -> Iterator[Part]:
        """Yield the file's rows, with only these columns at hand."""
        leaves = [leaf for column in columns for leaf in self.numbers[column]]
        small: list[int] = []
        small_rows = small_bytes = 0
        for index, group in enumerate(self._groups):
            size = sum(_decoded_bytes(group.columns[leaf].metadata) for leaf in leaves)
            is_small = group.rows < _FEW_ROWS and size < _FEW_BYTES
            has_enough = small_rows >= 8 * _FEW_ROWS or small_bytes >= BATCH_BYTES
            if small and (has_enough or not is_small):
                yield self._fetch(small, columns)
                small, small_rows, small_bytes = [], 0, 0
            if is_small and group.rows:
                small.append(index)
                small_rows, small_bytes = small_rows + group.rows, small_bytes + size
            elif max(size, 32 * group.rows) > MAX_GROUP_BYTES:
                yield from self._stream_group(index, columns, rows_that_fit(group.rows, size))
            elif group.rows:
                yield self._fetch([index], columns)
        if small:
            yield self._fetch(small, columns)

    def _chunks(self, groups: Sequence[int], columns: Sequence[int]) -> Iterator[tuple[int, Any]]:
        for group in groups:
            for column in columns:
                for leaf in self.numbers[column]:
                    yield leaf, self._groups[group].columns[leaf].metadata

    def _reader(
        self, source: Any, groups: Sequence[int], columns: Sequence[int], **more: Any
    ) -> Any:
        """Open the file anew. Text that a dictionary has shrunk stays in it, to take as little."""
        packed = {leaf for leaf, chunk in self._chunks(groups, columns) if _stays_packed(chunk)}
        reader = pq.ParquetReader()
        reader.open(source, metadata=self.metadata, read_dictionary=packed, **_READING, **more)
        return reader

    def _stream_group(self, group: int, columns: range, rows: int) -> Iterator[Part]:
        def columns_of(arrays: dict[int, pa.Array], chosen: Sequence[int]) -> list[pa.Array]:
            return [joined([array]) for array in self._checked(arrays, chosen)]

        reader = self._reader(
            self._stream, [group], columns, buffer_size=min(1 << 20, BATCH_BYTES // len(columns))
        )
        for arrays in self._batches(reader, group, columns, rows, use_threads=True):
            yield Part(len(arrays[columns[0]]), partial(columns_of, arrays))

    def _checked(self, arrays: dict[int, pa.Array], columns: Sequence[int]) -> list[pa.Array]:
        """Return decoded columns, unless they hold what would stop another reader."""
        checked = []
        for column in columns:
            try:
                (array := arrays[column]).validate(full=True)
            except pa.ArrowInvalid as error:
                name = printable(self.schema.names[column], 60)
                raise FileError(f"the column {name!r} is damaged: {error}") from None
            if column in self._misread:
                array = converted(array, self._true_type(column, array.type))
            checked.append(array)
        return checked

    def _batches(
        self, reader: Any, group: int, columns: Sequence[int], batch_rows: int, use_threads: bool
    ) -> Iterator[dict[int, pa.Array]]:
        """Yield a row group's columns, some rows at a time, and prove that none is missing."""
        leaves, count = [leaf for leaf, _ in self._chunks([group], columns)], 0
        for batch in reader.iter_batches(batch_rows, [group], leaves, use_threads=use_threads):
            count += len(batch)
            yield dict(zip(columns, batch.columns, strict=True))
        if count != (rows := self._groups[group].rows):
            raise FileError(f"it is damaged: a row group has {count:,} rows, and not {rows:,}")

    def _fetch(self, groups: list[int], at_hand: range) -> Part:
        places = [byte_range(chunk) for _, chunk in self._chunks(groups, at_hand)]
        start, stop = min(place.start for place in places), max(place.stop for place in places)
        self._stream.seek(start)
        # For a few files of old, PyArrow reads up to 100 bytes past a chunk.
        data = memoryview(self._stream.read(stop - start + 100))
        rows, decoded = sum(self._groups[group].rows for group in groups), dict[int, pa.Array]()

        def decode(columns: Sequence[int], batch_rows: int) -> Iterator[tuple[int, pa.Array]]:
            """Yield the pieces of the columns that are not decoded yet."""
            if not (missing := sorted(set(columns) - decoded.keys())):
                return
            reader = self._reader(_Window(data, start), groups, missing)
            for first in range(0, len(missing), _COLUMNS_AT_A_TIME):
                some = missing[first : first + _COLUMNS_AT_A_TIME]
                for group in groups:
                    for arrays in self._batches(reader, group, some, batch_rows, use_threads=False):
                        yield from zip(some, self._checked(arrays, some), strict=True)

        def read(columns: Sequence[int]) -> list[pa.Array]:
            pieces = defaultdict(list)
            for column, piece in decode(columns, rows):
                pieces[column].append(piece)
            decoded.update({column: joined(pieces.pop(column)) for column in list(pieces)})
            return [decoded[column] for column in columns]

        def prove(columns: Sequence[int]) -> None:
            for _ in decode(columns, 1 << 16):
                pass

        def chunks(column: int) -> list[Chunk] | None:
            copies, found = [], self._chunks(groups, [column])
            for (_, stored), leaf in zip(found, self.leaves[column], strict=True):
                pages = data[byte_range(stored).start - start :][: stored.stored_bytes]
                if not (copy := copy_of(Chunk(stored, pages), leaf, lambda: read([column])[0])):
                    return None
                copies.append(copy)
            return copies

        return Part(rows, read, Stored(chunks, prove) if len(groups) == 1 else None)


def _is_misread(leaf: Leaf) -> bool:
    return bool(leaf.element.type == Code.INT96 or leaf.element.converted_type == Code.INTERVAL)


def _text_bytes(chunk: Any) -> int | None:
    return chunk.sizes and chunk.sizes.text_bytes  # type: ignore[no-any-return]


def _stays_packed(chunk: Any) -> bool:
    encodings = set(chunk.encodings)
    known_to_be_small = 0 < (_text_bytes(chunk) or 0) <= chunk.unpacked_bytes
    has_dictionary = chunk.type == Code.BYTE_ARRAY and bool(encodings & DICTIONARY_ENCODINGS)
    return has_dictionary and encodings <= SHARED_ENCODINGS and not known_to_be_small


def _decoded_bytes(chunk: Any) -> int:
    """Estimate what a chunk takes in memory. Text stored as differences can take any amount."""
    if chunk.type != Code.BYTE_ARRAY:
        return int(max(chunk.unpacked_bytes, 8 * chunk.values))
    unknown = 256 * chunk.values if Code.DELTA_BYTE_ARRAY in chunk.encodings else 0
    text = 0 if _stays_packed(chunk) else _text_bytes(chunk) or unknown
    return int(max(chunk.unpacked_bytes, text) + 4 * chunk.values)

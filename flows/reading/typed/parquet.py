"""Parquet. A row group of a usual size is fetched whole, so that it can be copied."""

import io
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, BinaryIO

import pyarrow as pa

from ...parquet.chunks import Chunk, byte_range, text_bytes
from ...parquet.metadata import ChunkMetadata, Encoding, PhysicalType
from ..rows import Opener, Request, Rows
from .columns import BATCH_BYTES, Part, joined, read_with_polars, rows_that_fit, runs, typed_rows
from .parquet_file import Decoder, ParquetInput, stays_in_dictionary
from .parquet_types import choose_int96_unit, type_notes

MAX_GROUP_BYTES = 256 << 20
"""A row group that decodes to more than this is read page by page, and encoded again."""

_FETCH_BYTES = 24 << 20
"""Malloc reuses pieces of this size. For much larger ones, the system must clear new memory."""

# Row groups below both of these are merged.
_FEW_ROWS = 1 << 14
_FEW_BYTES = 1 << 20


def read(open_stream: Opener, request: Request) -> Rows:
    """Open a Parquet file."""
    int96_unit = request.detected.int96_unit
    try:
        file = ParquetInput(open_stream(), int96_unit or "us")
    except pa.ArrowNotImplementedError:
        return read_with_polars("scan_parquet", open_stream, request)
    notes = list(type_notes(file)) if request.is_detecting else []
    if request.is_detecting and file.int96_columns:
        int96_unit, lost = choose_int96_unit(file)
        file = ParquetInput(open_stream(), int96_unit)
        notes += lost

    def parts(n_index: int) -> Iterator[Part]:
        columns = range(len(file.leaves))
        if request.only_n:
            stored_n = min(n_index, columns[-1])  # a pandas index may be in the metadata alone
            columns = range(stored_n, stored_n + 1)
        return _parts(file, columns)

    rows = typed_rows(file.schema, lambda: file.footer.rows, parts, request, notes)
    rows.detected = rows.detected._replace(int96_unit=int96_unit)
    rows.stored = file.stored_columns()
    n_type = rows.schema.field(rows.n_index).type
    if request.only_n and rows.n_index < len(file.leaves) and pa.types.is_signed_integer(n_type):
        rows.ceilings = _ceilings(file, file.leaf_numbers[rows.n_index][0])
    return rows


def _ceilings(file: ParquetInput, leaf: int) -> list[tuple[int, int]] | None:
    """Return each row group's largest N and row count, if the statistics rule out bad values."""
    ceilings = []
    for row_group in map(file.metadata.row_group, range(file.metadata.num_row_groups)):
        known = row_group.column(leaf).statistics
        if known is None or not known.has_min_max or known.min < 0 or known.null_count != 0:
            return None
        ceilings.append((max(known.max, 0), row_group.num_rows))
    return ceilings


def _parts(file: ParquetInput, columns: range) -> Iterator[Part]:
    """Yield the file's rows. Only these columns can be read from the parts."""
    sizes = {
        group: sum(_decoded_bytes(chunk) for _, chunk in file.chunks([group], columns))
        for group in file.groups
    }

    def share(group: int) -> float:
        rows = file.count_rows([group])
        is_small = rows < _FEW_ROWS and sizes[group] < _FEW_BYTES
        return max(rows / (8 * _FEW_ROWS), sizes[group] / BATCH_BYTES) if is_small else 2

    for groups in runs(file.groups, share):
        rows = file.count_rows(groups)
        size = sum(sizes[group] for group in groups)
        if max(size, 32 * rows) > MAX_GROUP_BYTES:
            yield from _streamed(file, groups, columns, rows_that_fit(rows, size))
        else:
            fetched = _Fetched(file, groups, columns)
            yield Part(rows, size, fetched.column, fetched if len(groups) == 1 else None)


def _decoded_bytes(chunk: ChunkMetadata) -> int:
    """Estimate what a chunk takes in memory. Delta-encoded text can take any amount."""
    if chunk.type != PhysicalType.BYTE_ARRAY:
        return max(chunk.uncompressed_bytes, 8 * chunk.values)
    unknown = 256 * chunk.values if Encoding.DELTA_BYTE_ARRAY in chunk.encodings else 0
    text = 0 if stays_in_dictionary(chunk) else text_bytes(chunk) or unknown
    return max(chunk.uncompressed_bytes, text) + 4 * chunk.values


def _streamed(file: ParquetInput, groups: list[int], columns: range, rows: int) -> Iterator[Part]:
    """Yield a large row group, some rows at a time."""

    def read(arrays: list[pa.Array], column: int) -> pa.Array:
        return joined([arrays[columns.index(column)]])

    buffer_size = min(1 << 20, BATCH_BYTES // len(columns))
    for arrays in Decoder(file, file.stream, groups, columns, buffer_size).batches(columns, rows):
        yield Part(len(arrays[0]), BATCH_BYTES, partial(read, arrays))


class _Fetched:
    """One or more row groups in memory, which any one thread may decode."""

    def __init__(self, file: ParquetInput, groups: list[int], columns: range) -> None:
        places = [byte_range(chunk) for _, chunk in file.chunks(groups, columns)]
        self._window = _Window(file.stream, places)
        self._file = file
        self._groups = groups
        self._decoder = cache(partial(Decoder, file, self._window, groups, columns))
        self._decoded: dict[int, pa.Array] = {}

    def column(self, column: int) -> pa.Array:
        if column not in self._decoded:
            batches = self._decoder().batches([column], self._file.count_rows(self._groups))
            self._decoded[column] = joined(piece for (piece,) in batches)
        return self._decoded[column]

    def verify(self, column: int) -> None:
        if column not in self._decoded:
            deque(self._decoder().batches([column], 1 << 16), maxlen=0)

    def chunks(self, column: int) -> list[Chunk] | None:
        if self._decoder().repeating.intersection(self._file.leaf_numbers[column]):
            return None
        chunks = self._file.chunks(self._groups, [column])
        return [Chunk(metadata, self._window.view(byte_range(metadata))) for _, metadata in chunks]


class _Window(io.RawIOBase):
    """Some bytes of a file, which are read at the offsets that they have in that file."""

    def __init__(self, stream: BinaryIO, places: list[range]) -> None:
        """Fetch these places, some neighbours at a time."""
        self._starts = []
        self._pieces = []
        in_order = sorted(places, key=lambda place: place.start)
        for run in runs(in_order, lambda place: len(place) / _FETCH_BYTES):
            start = run[0].start
            stream.seek(start)
            # In files from some old writers, PyArrow reads up to 100 bytes past a chunk.
            size = max(place.stop for place in run) - start + 100
            self._starts.append(start)
            self._pieces.append(memoryview(stream.read(size)))
        self._position = 0

    def view(self, place: range) -> memoryview:
        piece = bisect_right(self._starts, place.start) - 1
        start = self._starts[piece]
        return self._pieces[piece][place.start - start : place.stop - start]

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        end = self._starts[-1] + len(self._pieces[-1])
        self._position = offset + end if whence == io.SEEK_END else offset
        return self._position

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> Any:
        return self.view(range(self._position, self._position + size))

"""Parquet. A row group of a usual size is fetched in one piece, so that it can be copied."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from ...errors import FileError
from ...parquet.chunks import Chunk, byte_range, text_bytes
from ...parquet.metadata import Encoding, PhysicalType
from ..rows import Opener, Request, Rows
from .columns import BATCH_BYTES, Part, joined, read_with_polars, rows_that_fit, typed_rows
from .parquet_file import ParquetInput, stays_in_dictionary
from .parquet_types import choose_int96_unit, kept_metadata, type_notes

MAX_GROUP_BYTES = 256 << 20
"""A row group that decodes to more than this is read page by page, and encoded again."""

# Row groups below both of these are merged.
_FEW_ROWS = 1 << 14
_FEW_BYTES = 1 << 20

_COLUMNS_AT_A_TIME = 32
"""Each column that is being decoded holds a page and a decompressor."""


def read(open_stream: Opener, request: Request) -> Rows:
    """Open a Parquet file."""
    int96_unit = request.detected.int96_unit
    try:
        file = ParquetInput(open_stream(), int96_unit or "us")
    except pa.ArrowNotImplementedError:
        return read_with_polars("scan_parquet", open_stream, request)
    notes = type_notes(file) if request.is_detecting else []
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

    rows = typed_rows(file.schema, lambda: file.footer.rows, parts, request)
    rows.schema = rows.schema.with_metadata(kept_metadata(file))
    rows.detected = replace(
        rows.detected, int96_unit=int96_unit, notes=(*rows.detected.notes, *notes)
    )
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
    small: list[int] = []
    small_rows = 0
    small_bytes = 0
    for index, row_group in enumerate(file.footer.row_groups):
        size = sum(_decoded_bytes(chunk) for _, chunk in file.chunks([index], columns))
        is_small = row_group.rows < _FEW_ROWS and size < _FEW_BYTES
        has_enough = small_rows >= 8 * _FEW_ROWS or small_bytes >= BATCH_BYTES
        if small and (has_enough or not is_small):
            yield _Fetched(file, small, columns).as_part(small_bytes)
            small = []
            small_rows = 0
            small_bytes = 0
        if not row_group.rows:
            continue
        if is_small:
            small.append(index)
            small_rows += row_group.rows
            small_bytes += size
        elif max(size, 32 * row_group.rows) > MAX_GROUP_BYTES:
            yield from _streamed(file, index, columns, rows_that_fit(row_group.rows, size))
        else:
            yield _Fetched(file, [index], columns).as_part(size)
    if small:
        yield _Fetched(file, small, columns).as_part(small_bytes)


def _decoded_bytes(chunk: Any) -> int:
    """Estimate what a chunk takes in memory. Delta-encoded text can take any amount."""
    if chunk.type != PhysicalType.BYTE_ARRAY:
        return int(max(chunk.uncompressed_bytes, 8 * chunk.values))
    unknown = 256 * chunk.values if Encoding.DELTA_BYTE_ARRAY in chunk.encodings else 0
    text = 0 if stays_in_dictionary(chunk) else text_bytes(chunk) or unknown
    return int(max(chunk.uncompressed_bytes, text) + 4 * chunk.values)


def _streamed(file: ParquetInput, group: int, columns: range, rows: int) -> Iterator[Part]:
    """Yield a large row group, some rows at a time."""

    def read(arrays: dict[int, pa.Array], chosen: Sequence[int]) -> list[pa.Array]:
        return [joined([file.checked(column, arrays[column])]) for column in chosen]

    buffer_size = min(1 << 20, BATCH_BYTES // len(columns))
    repeating = file.with_repeating_dictionary(file.stream, [group], columns)
    decoder = file.decoder(file.stream, [group], columns, repeating, buffer_size)
    for arrays in decoder.batches([group], columns, rows, use_threads=True):
        yield Part(len(arrays[columns[0]]), BATCH_BYTES, partial(read, arrays))


class _Fetched:
    """One or more row groups in memory, which any one thread may decode."""

    def __init__(self, file: ParquetInput, groups: list[int], columns: range) -> None:
        places = [byte_range(chunk) for _, chunk in file.chunks(groups, columns)]
        start = min(place.start for place in places)
        stop = max(place.stop for place in places)
        file.stream.seek(start)
        # In files from some old writers, PyArrow reads up to 100 bytes past a chunk.
        self._window = _Window(file.stream.read(stop - start + 100), start)
        self._file = file
        self._groups = groups
        self._rows = sum(file.footer.row_groups[group].rows for group in groups)
        self._decoded: dict[int, pa.Array] = {}
        self._repeats: dict[int, bool] = {}

    def as_part(self, size: int) -> Part:
        return Part(self._rows, size, self.columns, self if len(self._groups) == 1 else None)

    def columns(self, columns: Sequence[int]) -> list[pa.Array]:
        pieces: dict[int, list[pa.Array]] = {}
        for column, piece in self._decode(columns, self._rows):
            pieces.setdefault(column, []).append(piece)
        for column in list(pieces):
            self._decoded[column] = joined(pieces.pop(column))
        return [self._decoded[column] for column in columns]

    def verify(self, columns: list[int]) -> None:
        # The values are not used here, so a dictionary is checked for repeats only if decoding
        # fails.
        try:
            deque(self._decode(columns, 1 << 16, may_repeat=False), maxlen=0)
        except FileError:
            deque(self._decode(columns, 1 << 16), maxlen=0)

    def chunks(self, column: int) -> list[Chunk] | None:
        if column in self._file.categorical and self._repeats_a_value(column):
            return None
        found = self._file.chunks(self._groups, [column])
        return [Chunk(metadata, self._window.view(byte_range(metadata))) for _, metadata in found]

    def _repeats_a_value(self, column: int) -> bool:
        if column not in self._repeats:
            found = self._file.with_repeating_dictionary(self._window, self._groups, [column])
            self._repeats[column] = bool(found)
        return self._repeats[column]

    def _decode(
        self, columns: Sequence[int], batch_rows: int, *, may_repeat: bool = True
    ) -> Iterator[tuple[int, pa.Array]]:
        """Yield the pieces of those columns that have not been decoded yet."""
        missing = sorted(set(columns) - self._decoded.keys())
        if not missing:
            return
        repeating = set(filter(self._repeats_a_value, missing)) if may_repeat else set()
        decoder = self._file.decoder(self._window, self._groups, missing, repeating)
        for first in range(0, len(missing), _COLUMNS_AT_A_TIME):
            some = missing[first : first + _COLUMNS_AT_A_TIME]
            # Each row group has a dictionary of its own, and PyArrow cannot join nested ones.
            has_dictionary = self._file.dictionary_leaves(self._groups, some)
            runs = [[group] for group in self._groups] if has_dictionary else [self._groups]
            for groups in runs:
                for arrays in decoder.batches(groups, some, batch_rows):
                    for column, array in arrays.items():
                        yield column, self._file.checked(column, array)


class _Window(io.RawIOBase):
    """Some bytes of a file, which are read at the offsets that they have in that file."""

    def __init__(self, data: bytes, start: int) -> None:
        self._data = memoryview(data)
        self._start = start
        self._position = 0

    def view(self, place: range) -> memoryview:
        return self._data[place.start - self._start : place.stop - self._start]

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        end = self._start + len(self._data)
        self._position = offset + end if whence == io.SEEK_END else offset
        return self._position

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> Any:
        return self.view(range(self._position, self._position + size))

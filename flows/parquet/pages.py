"""Encode a flat column as a column chunk.

divsub makes these pages itself because text can then go into them from where it lies in the input.
PyArrow needs it copied into an array first, and only gives a chunk back inside a whole file.

The pages are of the kinds that every reader knows: version 1, with plain values or with the codes
of a dictionary. A data page of a nullable column starts with its definition levels, which are a bit
for each row that says whether it has a value. The values follow, without the nulls.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from solver.kernels import Bytes

from ..errors import FileError
from .chunks import Chunk
from .compression import Effort, compress
from .flat import Dictionary, FlatColumn, Values
from .kernels import NULL_CODE, bit_packed
from .metadata import MAGIC, ChunkMetadata, Codec, Encoding, PageCount, PageType

PAGE_BYTES = 1 << 20
"""A page ends with the value that takes it to this size. Smaller ones compress less well."""
PAGE_ROWS = 1 << 17

MAX_PAGE_BYTES = 2_000_000_000
"""A page's sizes have 31 bits, and compression may add a little."""


class Page(NamedTuple):
    """A page before it is compressed."""

    content: bytes | memoryview
    rows: int


def encode_chunk(
    column: FlatColumn, *, nullable: bool, dictionary: bool, statistics: bool, effort: Effort
) -> Chunk:
    """Encode a column that has rows. Its offsets are those of a file's first chunk."""
    chunk = _Pages(effort)
    encodings = [Encoding.PLAIN, Encoding.RLE]
    start = len(MAGIC)
    data_offset = start
    if dictionary:
        coded = column.as_dictionary()
        values = Page(coded.values.encoded, coded.values.rows)
        chunk.add(PageType.DICTIONARY, Encoding.PLAIN, [values])
        data_offset += chunk.compressed_bytes
        rows = chunk.add(PageType.DATA, Encoding.RLE_DICTIONARY, _coded_pages(coded, nullable))
        encodings.append(Encoding.RLE_DICTIONARY)
    else:
        rows = chunk.add(PageType.DATA, Encoding.PLAIN, plain_pages(column, nullable))
    metadata = ChunkMetadata(
        type=column.physical_type,
        encodings=encodings,
        codec=Codec.ZSTD,
        values=rows,
        uncompressed_bytes=chunk.uncompressed_bytes,
        compressed_bytes=chunk.compressed_bytes,
        data_offset=data_offset,
        dictionary_offset=start if dictionary else None,
        statistics=column.statistics() if statistics else None,
        pages=chunk.counts,
    )
    return Chunk(metadata, memoryview(b"".join(chunk.pieces)))


def plain_pages(column: FlatColumn, nullable: bool) -> Iterator[Page]:
    """Yield the data pages of a column that is written without a dictionary."""
    for values in column.plain(PAGE_ROWS, PAGE_BYTES):
        yield _data_page(values, nullable)


def _coded_pages(dictionary: Dictionary, nullable: bool) -> Iterator[Page]:
    """Yield data pages whose values are the width of a code in bits, and then the codes."""
    width = max(dictionary.values.rows - 1, 1).bit_length()
    for start in range(0, len(dictionary.codes), PAGE_ROWS):
        codes = dictionary.codes[start : start + PAGE_ROWS]
        packed, count = bit_packed(codes, width)
        run = _bit_packed_run(packed, count) if count else b""
        present = None if count == len(codes) else codes != NULL_CODE
        yield _data_page(Values(memoryview(bytes([width]) + run), len(codes), present), nullable)


def _data_page(values: Values, nullable: bool) -> Page:
    if not nullable:
        if values.present is not None and not values.present.all():
            raise FileError("a column that is declared as required has nulls; export it again")
        return Page(values.encoded, values.rows)
    if values.present is None:
        levels = _run_of_ones(values.rows)
    else:
        levels = _bit_packed_run(np.packbits(values.present, bitorder="little"), values.rows)
    return Page(b"".join([len(levels).to_bytes(4, "little"), levels, values.encoded]), values.rows)


@lru_cache(maxsize=256)
def _run_of_ones(count: int) -> bytes:
    return _varint(count << 1) + b"\x01"


def _bit_packed_run(packed: Bytes, count: int) -> bytes:
    groups_of_eight = (count + 7) // 8
    return _varint(groups_of_eight << 1 | 1) + packed.tobytes()


def _varint(number: int) -> bytes:
    """Return a number in groups of seven bits, the lowest first."""
    groups = []
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)


@lru_cache(maxsize=8192)  # the pages of small files have few sizes
def _next_field(number: int) -> bytes:
    """Return the next field of a Thrift struct, which is a 32-bit number and is not negative."""
    return b"\x15" + _varint(number << 1)


# A page's header has its type and its two sizes, and then a struct: field 5 for a data page, or
# field 7 for a dictionary. The Thrift library would take longer over this than a small page takes.
_STRUCT_STARTS = {PageType.DATA: b"\x2c", PageType.DICTIONARY: b"\x4c"}
_LEVEL_ENCODINGS = {PageType.DATA: 2 * _next_field(Encoding.RLE), PageType.DICTIONARY: b""}
_ENDS_OF_BOTH_STRUCTS = b"\0\0"


def _page_header(kind: int, encoding: int, page: Page, compressed_bytes: int) -> bytes:
    parts = [
        _next_field(kind),
        _next_field(len(page.content)),
        _next_field(compressed_bytes),
        _STRUCT_STARTS[kind],
        _next_field(page.rows),
        _next_field(encoding),
        _LEVEL_ENCODINGS[kind],
        _ENDS_OF_BOTH_STRUCTS,
    ]
    return b"".join(parts)


class _Pages:
    """The pages of a chunk so far, each compressed and with its header."""

    def __init__(self, effort: Effort) -> None:
        self._effort = effort
        self.pieces: list[bytes] = []
        self.counts: list[PageCount] = []
        self.compressed_bytes = 0
        self.uncompressed_bytes = 0

    def add(self, kind: int, encoding: int, pages: Iterable[Page]) -> int:
        """Add pages of one kind, and return their rows."""
        count = 0
        rows = 0
        for page in pages:
            if len(page.content) > MAX_PAGE_BYTES:
                raise FileError("a column's dictionary is past the limit of 2 GB; shorten its text")
            compressed = compress(page.content, self._effort)
            header = _page_header(kind, encoding, page, len(compressed))
            self.pieces += [header, compressed]
            self.compressed_bytes += len(header) + len(compressed)
            self.uncompressed_bytes += len(header) + len(page.content)
            count += 1
            rows += page.rows
        self.counts.append(PageCount(type=kind, encoding=encoding, count=count))
        return rows

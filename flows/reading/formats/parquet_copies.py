"""Which chunks of a Parquet input may go into a result: those that all readers get right.

fastparquet, for one, trips on run-length booleans, on nulls in version 2 pages, and on text that
starts with a dictionary and goes on without.
"""

from collections.abc import Callable
from itertools import takewhile

import pyarrow as pa

from ...chunks import Chunk, Code, Leaf, byte_range, chunks_of, data_pages

DICTIONARY_ENCODINGS = {Code.PLAIN_DICTIONARY, Code.RLE_DICTIONARY}
SHARED_ENCODINGS = {Code.PLAIN, Code.RLE, Code.BIT_PACKED, *DICTIONARY_ENCODINGS}
_SHARED_CODECS = {
    Code.UNCOMPRESSED: "none",
    Code.SNAPPY: "snappy",
    Code.GZIP: "gzip",
    Code.ZSTD: "zstd",
}
_VERSION_1_PAGE = b"\x15\x00"
"""How its header starts. The footer does not tell: PyArrow lists both versions alike."""


def copy_of(chunk: Chunk, leaf: Leaf, decode: Callable[[], pa.Array]) -> Chunk | None:
    """Return the chunk for a result, or None if its column has to be encoded anew."""
    found, is_flat = chunk.metadata, leaf.repetitions in ([Code.REQUIRED], [Code.OPTIONAL])
    if not set(found.encodings) <= SHARED_ENCODINGS or found.codec not in _SHARED_CODECS:
        return None
    if found.type == Code.BOOLEAN and Code.PLAIN not in found.encodings:
        return None
    first_page = chunk.pages[found.data_offset - byte_range(found).start :]
    is_version_1 = bytes(first_page[:2]) == _VERSION_1_PAGE
    no_nulls = leaf.repetitions == [Code.REQUIRED] or (
        found.statistics and found.statistics.nulls == 0
    )
    if not (is_version_1 or (is_flat and no_nulls)):
        return None
    encodings = {page.encoding for page in found.pages or [] if page.type != Code.DICTIONARY_PAGE}
    if found.type == Code.BYTE_ARRAY and len(encodings) > 1:
        version = "1.0" if is_version_1 else "2.0"
        return _without_dictionary(chunk, leaf, decode(), version) if is_flat else None
    return chunk


def _without_dictionary(chunk: Chunk, leaf: Leaf, text: pa.Array, version: str) -> Chunk | None:
    """Encode the rows that use the dictionary anew, and keep the plain pages after them.

    PyArrow writes such a chunk for any long column of keys, and most of it is plain.
    """
    if pa.types.is_dictionary(text.type):  # it repeats too much to be spelled out
        return None
    plain = list(takewhile(lambda page: page.encoding == Code.PLAIN, data_pages(chunk)[::-1]))
    first_rows = text[: len(text) - sum(page.values for page in plain)]
    if not 0 < 4 * len(first_rows) <= len(text):
        return None
    field = pa.field("text", pa.large_binary(), nullable=leaf.repetitions == [Code.OPTIONAL])
    table = pa.table([first_rows.cast(field.type)], schema=pa.schema([field]))
    alike = {"compression": _SHARED_CODECS[chunk.metadata.codec], "data_page_version": version}
    (head,) = chunks_of(table, use_dictionary=False, write_statistics=False, **alike)
    joined = b"".join([head.pages, chunk.pages[plain[-1].start :]])

    metadata = head.metadata
    metadata.values, metadata.statistics = chunk.metadata.values, chunk.metadata.statistics
    metadata.unpacked_bytes += sum(page.unpacked_bytes for page in plain)
    metadata.stored_bytes, metadata.pages = len(joined), None
    return Chunk(metadata, memoryview(joined))

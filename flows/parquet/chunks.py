"""Column chunks: one column of one row group, as stored bytes."""

from collections.abc import Iterator
from pickle import PickleBuffer
from typing import NamedTuple

from .metadata import ChunkMetadata, Encoding, Leaf, PageType, parse_footer

DICTIONARY_ENCODINGS = {Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY}
PORTABLE_ENCODINGS = {Encoding.PLAIN, Encoding.RLE, Encoding.BIT_PACKED, *DICTIONARY_ENCODINGS}
"""The encodings that old and new readers share."""


class Chunk(NamedTuple):
    """The pages of one leaf in one row group. The offsets are those of the file it came from."""

    metadata: ChunkMetadata
    pages: memoryview

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the pages as a buffer, which staging can keep out of memory."""
        return _unpickled_chunk, (self.metadata, PickleBuffer(self.pages))


def _unpickled_chunk(metadata: ChunkMetadata, pages: bytes) -> Chunk:
    return Chunk(metadata, memoryview(pages))


class StoredColumn(NamedTuple):
    """How a Parquet input stores one of its columns, according to its footer."""

    leaves: list[Leaf]
    chunks: list[ChunkMetadata]
    """The metadata of each leaf's chunk in each row group."""
    has_sort_order: bool
    """Whether the footer says how minimum and maximum were compared."""


def byte_range(metadata: ChunkMetadata) -> range:
    """Return where a chunk lies. Some writers give 0 for an offset that does not apply."""
    start = min(filter(None, (metadata.dictionary_offset, metadata.data_offset)), default=0)
    return range(start, start + metadata.compressed_bytes)


def chunks_in(file: memoryview) -> Iterator[Chunk]:
    """Yield the chunks of a Parquet file that has one row group."""
    (row_group,) = parse_footer(file).row_groups
    for column in row_group.columns:
        place = byte_range(column.metadata)
        yield Chunk(column.metadata, file[place.start : place.stop])


def has_dictionary(metadata: ChunkMetadata) -> bool:
    """Return whether a chunk starts with a dictionary."""
    return not DICTIONARY_ENCODINGS.isdisjoint(metadata.encodings)


def outgrew_dictionary(metadata: ChunkMetadata) -> bool:
    """Return whether the footer says that a chunk starts with a dictionary and goes on without."""
    data_pages = [page for page in metadata.pages or [] if page.type != PageType.DICTIONARY]
    return len({page.encoding for page in data_pages}) > 1


def text_bytes(metadata: ChunkMetadata) -> int | None:
    """Return the size of a chunk's text once it is expanded, if the footer gives it."""
    return metadata.sizes.text_bytes if metadata.sizes else None

"""Encode a column of few different texts, such as ``winner``, as one Parquet chunk.

PyArrow searches such a column for runs, value by value, which takes five times as long as to pack
its indices whole and leave the repeats to zstd.
"""

import numpy as np
import pyarrow as pa

from ..chunks import Chunk, ChunkMetadata, Code, Leaf, page_header
from ..reading.arrays import string_parts, to_numpy

_MOST_LABELS = 1 << 16


def label_chunk(column: pa.Array, leaf: Leaf) -> Chunk | None:
    """Return the chunk of dictionary-encoded text without nulls, or None for any other column."""
    if column.type != pa.dictionary(pa.int32(), pa.string()) or column.null_count:
        return None
    rows, labels, indices = len(column), len(column.dictionary), to_numpy(column.indices)
    if labels > _MOST_LABELS:
        return None
    # The dictionary has each text behind its length.
    data, offsets = string_parts(column.dictionary)
    lengths = np.diff(offsets).astype("<u4").view(np.uint8)
    text, starts = data[offsets[0] : offsets[-1]], offsets[:-1] - offsets[0]
    dictionary = np.insert(text, np.repeat(starts, 4), lengths).tobytes()

    # The indices are one bit-packed run, which counts in eights.
    eights = -(-rows // 8)
    if labels <= 2:
        bits, packed = 1, np.packbits(indices != 0, bitorder="little")
    else:
        packed = indices.astype("<u1" if labels <= 256 else "<u2")
        bits = 8 * packed.itemsize
    values = bytes([bits]) + _varint(eights << 1 | 1) + packed.tobytes().ljust(eights * bits, b"\0")
    if leaf.repetitions != [Code.REQUIRED]:  # one run says that no row is null
        levels = _varint(rows << 1) + b"\1"
        values = len(levels).to_bytes(4, "little") + levels + values

    pages, unpacked = [], 0
    for content, count, is_dictionary in [(dictionary, labels, True), (values, rows, False)]:
        stored = pa.Codec("zstd", 1).compress(content, asbytes=True)
        header = page_header(len(content), len(stored), count, is_dictionary=is_dictionary)
        pages.append(header + stored)
        unpacked += len(header) + len(content)
    metadata = ChunkMetadata(
        type=Code.BYTE_ARRAY,
        encodings=[Code.PLAIN, Code.RLE, Code.RLE_DICTIONARY],
        codec=Code.ZSTD,
        values=rows,
        unpacked_bytes=unpacked,
        stored_bytes=sum(map(len, pages)),
        dictionary_offset=1,
        data_offset=1 + len(pages[0]),
    )
    return Chunk(metadata, memoryview(b"".join(pages)))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)

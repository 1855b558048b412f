"""Decide, once for a file, how each of its columns is written.

Some readers give wrong answers, without an error, when row groups differ:

- fastparquet reads plain text as null if other text in the column uses a dictionary.
- DataFusion takes the bounds of some row groups for those of the whole column.
- DuckDB, DataFusion and Spark skip a row group with NaN if its bounds leave NaN out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import leaf_arrays, take
from .chunks import (
    DICTIONARY_ENCODINGS,
    PORTABLE_ENCODINGS,
    Chunk,
    StoredColumn,
    byte_range,
    has_dictionary,
    outgrew_dictionary,
    text_bytes,
)
from .compression import Effort, Trial
from .flat import FlatColumn, as_flat
from .kernels import NULL_CODE
from .metadata import ChunkMetadata, Codec, Encoding, Leaf, PhysicalType, Repetition, page_headers
from .pages import plain_pages
from .spans import Column, TextSpans

_PORTABLE_CODECS = {Codec.UNCOMPRESSED, Codec.SNAPPY, Codec.GZIP, Codec.ZSTD}
_SAMPLE_ROWS = 1024
_SAFE_TO_EXPAND = 32 << 20
"""The bytes to which one chunk's text may expand if it is written without a dictionary."""

_VERSION_1_PAGE = b"\x15\x00"
"""The first bytes of such a page's header. PyArrow's footers list both versions alike."""


class ColumnPlan(NamedTuple):
    """How one column is written in every row group of a file."""

    copy: bool
    """Whether the input's chunks are copied, where `can_copy` finds that they follow the plan."""
    dictionary: bool
    statistics: bool
    effort: Effort = Effort.ALL_REPEATS
    """How hard its pages are compressed, if it is a flat column."""


def plan_column(
    field: pa.Field,
    leaves: list[Leaf],
    stored: StoredColumn | None,
    sample: Callable[[], Column | None],
) -> ColumnPlan:
    """Plan a column from how a Parquet input stores it, or else from a sample of its values."""
    has_text = any(map(is_text, leaves))
    has_floats = any(map(_is_float, leaves))
    # fastparquet reads a map as null unless its text is in a dictionary.
    needs_dictionary = "dictionary<" in str(field.type) or pa.types.is_map(field.type)
    # Finding the bounds of text costs a fifth of the time to write it, and seldom helps a query.
    statistics = not has_text and not has_floats
    may_have_dictionary = not pa.types.is_boolean(field.type)
    if stored is None:
        dictionary = needs_dictionary or (may_have_dictionary and _values_repeat(sample()))
        return ColumnPlan(False, dictionary, statistics)

    copy = _has_same_layout(stored.leaves, leaves) and all(map(_is_portable, stored.chunks))
    dictionary = needs_dictionary or (may_have_dictionary and _keeps_dictionary(stored, copy))
    if copy:
        has_bounds = stored.has_sort_order and all(map(has_statistics, stored.chunks))
        statistics = has_bounds and not has_floats
    return ColumnPlan(copy, dictionary, statistics)


def try_compression(leaves: list[Leaf], sample: Column | None) -> Trial | None:
    """Compress one page of a flat column in each way, if its sample has enough rows to tell.

    The page has at most an eighth of the sample, so that the trial costs less than it can save.
    """
    if sample is None or len(sample) < _SAMPLE_ROWS:
        return None
    column = as_flat(sample)
    if column is None or column.physical_type != leaves[0].element.type:
        return None  # `annotate` samples a declared column as it is in the input
    last_rows = np.arange(len(sample) - len(sample) // 8, len(sample))
    page = next(plain_pages(column.take(last_rows), nullable=True))
    return Trial.of(page.content, page.rows)


def bytes_a_value(stored: StoredColumn) -> float:
    """Return what a value of a column takes in its input."""
    values = sum(chunk.values for chunk in stored.chunks)
    return sum(chunk.compressed_bytes for chunk in stored.chunks) / max(values, 1)


def can_copy(chunk: Chunk, leaf: Leaf, plan: ColumnPlan) -> bool:
    """Return whether an input's chunk follows the plan, in pages that all readers get right."""
    metadata = chunk.metadata
    if leaf.element.type != PhysicalType.BOOLEAN and has_dictionary(metadata) != plan.dictionary:
        return False
    if has_dictionary(metadata):
        if not 0 < (metadata.dictionary_offset or 0) < metadata.data_offset:
            return False  # old writers give both the same offset, which ClickHouse misreads
        if is_text(leaf) and not metadata.pages and _has_plain_page(chunk):
            return False
    first_page = chunk.pages[metadata.data_offset - byte_range(metadata).start :]
    if first_page[:2] == _VERSION_1_PAGE:
        return True
    # fastparquet misreads nulls and nesting in version 2 pages.
    if leaf.repetitions == [Repetition.OPTIONAL]:
        return bool(metadata.statistics and metadata.statistics.nulls == 0)
    return leaf.repetitions == [Repetition.REQUIRED]


def has_statistics(metadata: ChunkMetadata) -> bool:
    """Return whether a chunk gives its count of nulls, and its bounds if it has any value."""
    statistics = metadata.statistics
    if statistics is None or statistics.nulls is None:
        return False
    has_bounds = statistics.min is not None and statistics.max is not None
    return has_bounds or statistics.nulls == metadata.values


def is_text(leaf: Leaf) -> bool:
    """Return whether a leaf holds text or binary values of any length."""
    return leaf.element.type == PhysicalType.BYTE_ARRAY


def may_expand(metadata: ChunkMetadata) -> bool:
    """Return whether a chunk's text could take far more memory without its dictionary."""
    if metadata.type != PhysicalType.BYTE_ARRAY or not has_dictionary(metadata):
        return False
    expanded = text_bytes(metadata) or metadata.values * metadata.uncompressed_bytes
    return expanded > max(2 * metadata.uncompressed_bytes, _SAFE_TO_EXPAND)


def _is_float(leaf: Leaf) -> bool:
    logical_type = leaf.element.logical_type
    is_float16 = bool(logical_type and logical_type.float16)
    return is_float16 or leaf.element.type in (PhysicalType.FLOAT, PhysicalType.DOUBLE)


def _has_same_layout(theirs: list[Leaf], ours: list[Leaf]) -> bool:
    """Return whether two columns of the same Arrow type are stored in the same way."""

    def layout(leaf: Leaf) -> tuple[object, ...]:
        element = leaf.element
        length = element.type_length if element.type == PhysicalType.FIXED_LENGTH else None
        return element.type, length, leaf.repetitions

    return list(map(layout, theirs)) == list(map(layout, ours))


def _is_portable(metadata: ChunkMetadata) -> bool:
    if metadata.codec not in _PORTABLE_CODECS or not set(metadata.encodings) <= PORTABLE_ENCODINGS:
        return False
    if metadata.type == PhysicalType.BOOLEAN:
        return Encoding.PLAIN in metadata.encodings  # fastparquet misreads run-length booleans
    return metadata.type != PhysicalType.BYTE_ARRAY or not outgrew_dictionary(metadata)


def _has_plain_page(chunk: Chunk) -> bool:
    data_pages = (header.data or header.data_2 for header in page_headers(chunk.pages))
    return any(page.encoding not in DICTIONARY_ENCODINGS for page in data_pages if page)


def _keeps_dictionary(stored: StoredColumn, copy: bool) -> bool:
    """Follow most of the input's values, unless some text must stay in a dictionary to fit."""
    with_dictionary = 0
    for chunk in stored.chunks:
        if may_expand(chunk):
            return True
        if has_dictionary(chunk) and (copy or not outgrew_dictionary(chunk)):
            with_dictionary += chunk.values
    return 2 * with_dictionary > sum(chunk.values for chunk in stored.chunks)


def _values_repeat(column: Column | None) -> bool:
    """Return whether a dictionary would pay. Trying one in vain can double a column's cost."""
    if column is None:
        return False
    leaves = [column] if isinstance(column, TextSpans) else leaf_arrays(column)
    return all(map(_leaf_repeats, leaves))


def _leaf_repeats(leaf: Column) -> bool:
    if len(leaf) < _SAMPLE_ROWS or isinstance(leaf, pa.ExtensionArray):
        return False
    if isinstance(leaf, pa.DictionaryArray | pa.BooleanArray):
        return True
    rows = np.arange(0, len(leaf), max(len(leaf) // _SAMPLE_ROWS, 4))
    if flat := as_flat(leaf):
        # A few common values can make a sample repeat, as with names, so the whole batch decides.
        return _distinct_share(flat.take(rows)) <= 0.95 and _distinct_share(flat) <= 0.5
    sample = take(leaf, rows).drop_null()
    return len(sample.unique()) <= 0.95 * len(sample) + 1


def _distinct_share(column: FlatColumn) -> float:
    dictionary = column.as_dictionary()
    values = int(np.count_nonzero(dictionary.codes != NULL_CODE))
    return dictionary.values.rows / (values + 1)

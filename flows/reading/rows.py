"""What every reader is asked for and what it returns, whatever the format."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import Indices, Mask, to_arrow
from ..execution.batches import map_batches
from ..parquet.chunks import StoredColumn
from ..parquet.spans import Column, TextSpans
from ..parquet.writer import StoredRowGroup
from ..settings.options import ReadingOptions
from .evidence import DetectedFormat, Evidence
from .numbers.decimal_marks import Marks

_T = TypeVar("_T")


Opener = Callable[[], BinaryIO]
"""Opens the input again, decompressed. The reader need not close it."""

BATCH_CELLS = 1 << 21
"""The most cells that a reader of text puts in one batch."""


class Reason(IntEnum):
    """Why a row is not solved. A good row has the reason 0."""

    EMPTY = 1
    NOT_A_NUMBER = 2
    NEGATIVE = 3
    FRACTIONAL = 4
    TOO_LARGE = 5
    AMBIGUOUS = 6
    POSSIBLY_ROUNDED = 7
    TOO_MANY_FIELDS = 8
    TOO_FEW_FIELDS = 9
    MALFORMED_JSON = 10
    REPEATED_HEADER = 11
    POSSIBLE_TOTAL = 12
    TOTAL = 13
    """Not a reject: the row is skipped, as it only adds up other rows."""
    WRONG_TYPE = 14
    """This stays last, as each declared column has wording of its own that follows it."""

    @property
    def label(self) -> str:
        """The words in the ``reason`` column."""
        return self.name.lower().replace("_", " ").replace("json", "JSON")


class Notation(NamedTuple):
    """How a file writes its numbers."""

    marks: Marks = Marks()
    spaces_group: bool = True
    """Whether ``100 200`` can only be one number."""
    floats_exact_below: int = 2**53
    """The size from which a value that the format stores as a float may have been rounded."""
    is_sheet: bool = False
    """Whether all stored numbers are floats, whole ones too, of which 15 digits count."""


class Request(NamedTuple):
    """What a reader is asked for."""

    options: ReadingOptions
    detected: DetectedFormat
    """What has been decided so far. The reader adds what the start of the file shows."""
    is_detecting: bool = False
    """Whether the file is still being validated. If not, ``detected`` is complete."""
    only_n: bool = False
    """Whether the caller will ask for no column but N."""
    is_result: bool = False
    """Whether the file is one of divsub's own results, to which no limit on inputs applies."""


@dataclass
class Batch:
    """Consecutive rows of an input, without the wholly empty ones.

    Making a batch is quick. The work is in its functions, which any thread may call.
    """

    columns: Callable[[Sequence[int]], list[pa.Array]]
    """Return some columns, by index. Text may come dictionary-encoded."""
    lines: Callable[[Indices], Indices]
    """Return the line or row numbers of some rows."""
    records: Callable[[Indices], pa.Array]
    """Return the original text of some rows."""
    size: int
    """Roughly the bytes that it takes while it is worked on."""
    faults: NDArray[np.uint8] | None = None
    """What is wrong with each row as a whole, such as too many fields."""
    numeric: Callable[[int], Mask | None] = lambda column: None
    """Return which cells of a text column the format stores as numbers."""
    evidence: Callable[[], Evidence] = Evidence
    empty_rows: int = 0
    spans: Callable[[int], TextSpans] | None = None
    """Return a column where it lies in the input's text, which is quicker than `columns`."""

    def to_write(self, index: int) -> Column:
        """Return a column in the form that is quickest to write."""
        return self.spans(index) if self.spans else self.columns([index])[0]


@dataclass(kw_only=True)
class GridBatch(Batch):
    """Rows of CSV or of a sheet, among which people also put totals and further headers."""

    cells: Callable[[int], list[str]]
    """Return all cells of one row."""
    after_gap: Callable[[], Mask]
    """Return which rows follow an empty row."""
    short_rows: int = 0
    """How many rows were padded with nulls."""


@dataclass(kw_only=True)
class SheetBatch(GridBatch):
    """Rows of a sheet."""

    values: Callable[[int], dict[int, Any]]
    """Return the cells of a column that are numbers, dates, times or booleans, by their row."""
    table_cells: Callable[[int], list[str]]
    """Return the cells of one row, with those of notes and other tables beside it left empty."""
    label_beside: Callable[[int], str | None]
    """Return a total's label that a row has outside every table that is known."""


@dataclass(kw_only=True)
class RowGroupBatch(Batch):
    """One whole row group of a Parquet file, whose chunks can be copied."""

    stored: StoredRowGroup


@dataclass
class Rows:
    """An open input."""

    schema: pa.Schema
    n_index: int
    batches: Iterator[Batch]
    count: Callable[[], int]
    """Return how many rows the batches must have held, once they have all been read.

    This comes from the input's lines or its footer, so that a lost batch shows.
    """
    detected: DetectedFormat
    format_notation: Notation = field(default_factory=Notation)
    """How the format itself writes numbers, before anything is detected."""
    ceilings: list[tuple[int, int]] | None = None
    """Each row group's largest N and row count, if Parquet statistics show that all N are valid."""
    stored: list[StoredColumn] | None = None
    """How a Parquet file stores each column."""
    sum_lines: Set[int] = frozenset()
    """The rows of a sheet whose N is a formula that sums its own column."""
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    """The value of each ``key=value`` folder above the input."""
    _first: list[Batch] | None = None

    @property
    def notation(self) -> Notation:
        return self.format_notation._replace(marks=self.detected.marks)

    def map(self, work: Callable[[Batch], _T]) -> Generator[_T]:
        """Yield ``work`` of each batch in order, using all threads."""
        return map_batches(work, self.batches, lambda batch: batch.size)

    def first_batch(self) -> Batch | None:
        """Return the first batch, which `batches` still yields. Call this before that is used."""
        if self._first is None:
            self._first = list(islice(self.batches, 1))
            self.batches = chain(_emptying(self._first), self.batches)
        return self._first[0] if self._first else None

    def sample(self, index: int) -> Column | None:
        """Return a column of `first_batch`, if there is such a column."""
        batch = self.first_batch()
        return batch.to_write(index) if batch and index < len(self.schema) else None


def _emptying(batches: list[Batch]) -> Iterator[Batch]:
    """Yield batches, and take each from the list so that its memory can be freed."""
    while batches:
        yield batches.pop(0)


OpenRows = Callable[[Request], AbstractContextManager[Rows]]
"""Opens one input from its start, as often as it is called."""


def text_schema(names: Sequence[str]) -> pa.Schema:
    """Return the schema of a format without column types: all text, whatever the values."""
    return _text_schema(tuple(names))


@lru_cache(maxsize=1)  # many small files have the same columns
def _text_schema(names: tuple[str, ...]) -> pa.Schema:
    return pa.schema([(name, pa.string()) for name in names])


def only_where(column: pa.Array, is_kept: Mask) -> pa.Array:
    """Return a column with null in all other rows."""
    return column if is_kept.all() else column.take(to_arrow(np.arange(len(column)), is_kept))

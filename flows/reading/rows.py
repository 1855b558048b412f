"""What every reader is asked for and hands on, whatever the format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import Indices, Mask
from ..parquet.chunks import StoredColumn
from ..parquet.writer import StoredRowGroup
from ..settings import ReadingOptions

Reasons = NDArray[np.uint8]

Opener = Callable[[], BinaryIO]
"""Opens the input anew, unpacked. The caller of the reader closes it."""

BATCH_CELLS = 1 << 21
"""The most cells that a reader of text puts in one batch."""


class Reason(IntEnum):
    """Why a row is not solved. 0 stands for a good row."""

    EMPTY = 1
    NOT_A_NUMBER = 2
    NEGATIVE = 3
    FRACTIONAL = 4
    TOO_LARGE = 5
    AMBIGUOUS = 6
    POSSIBLY_ROUNDED = 7
    TOO_MANY_FIELDS = 8
    BROKEN_LINE = 9
    MALFORMED_JSON = 10
    WRONG_TYPE = 11
    TOTAL = 12
    """No reject: the row is passed over, as it only adds up others."""

    @property
    def label(self) -> str:
        """The words in the ``reason`` column."""
        return self.name.lower().replace("_", " ").replace("json", "JSON")


class Notation(NamedTuple):
    """How a file writes its numbers."""

    decimal_mark: str | None = None
    spaces_group: bool = True
    """Whether ``100 200`` can only be one number."""
    floats_exact_below: int = 2**53
    """From here on, a value that the format holds as a float may have been rounded."""
    integers_are_floats: bool = False


@dataclass
class Findings:
    """What only a pass over the whole file can show. The first fills it in, for the second."""

    encoding: str | None = None
    backslash_escapes: bool = False
    usual_fields: int = 0
    """More than the header has, if most rows end in further empty ones."""
    lines_are_broken: bool = False
    """Whether the file's short lines are pieces of rows, and not rows that lack cells."""
    keys: dict[str, None] = field(default_factory=dict)
    """Of JSON, in their order."""
    decimal_mark: str | None = None
    int96_unit: str | None = None
    mark_decided: bool = False
    """Whether the decimal mark decided how a value is read."""
    totals: list[int] = field(default_factory=list)
    """The lines of total rows."""


class ReadAgainError(Exception):
    """A finding has changed how the rows so far should have been read."""


class Request(NamedTuple):
    """What a reader is asked for."""

    options: ReadingOptions
    findings: Findings
    first_pass: bool
    only_n: bool
    """Whether no other column will be asked for."""


@dataclass
class Batch:
    """Consecutive rows of an input, without the wholly empty ones.

    Making one is quick. The work is in its functions, which any thread may call.
    """

    columns: Callable[[Sequence[int]], list[pa.Array]]
    """Return some columns, by index. Text may come dictionary-encoded."""
    lines: Callable[[Indices], Indices]
    """Return the line or row numbers of some rows."""
    records: Callable[[Indices], pa.Array]
    """Return the original text of some rows."""
    faults: Reasons | None = None
    """What is wrong with each row, apart from its cells."""
    numeric: Callable[[int], Mask | None] = lambda column: None
    """Return where a column's text stands for what the format itself holds as a number."""
    cells: Callable[[int], list[str]] | None = None
    """Return all that one row holds, in the formats that people lay out by hand."""
    after_gap: Callable[[], Mask] | None = None
    """In those formats, return where a row follows an empty one."""
    empty_rows: int = 0
    short_rows: int = 0
    stored: StoredRowGroup | None = None


@dataclass
class Rows:
    """An input, opened."""

    schema: pa.Schema
    n_index: int
    batches: Iterator[Batch]
    notes: list[str] = field(default_factory=list)
    """What the reader took for granted or passed over."""
    details: dict[str, str | int | None] = field(default_factory=dict)
    """How the file is read, for ``divsub inspect``."""
    notation: Notation = field(default_factory=Notation)
    ceilings: list[tuple[int, int]] | None = None
    """The largest N and the row count of each part of the file, if it vouches for all its N."""
    stored: list[StoredColumn] | None = None
    """How a Parquet file stores each column."""
    _first: list[Batch] | None = None

    def sample(self, index: int) -> pa.Array | None:
        """Return a column of the first batch. Call this before `batches` is used."""
        if self._first is None:
            self._first = list(islice(self.batches, 1))
            self.batches = chain(self._first, self.batches)
        if not self._first or index >= len(self.schema):
            return None
        return self._first[0].columns([index])[0]


def text_schema(names: Sequence[str]) -> pa.Schema:
    """Return the schema of a format without column types: all text, whatever the values."""
    return pa.schema([(name, pa.string()) for name in names])

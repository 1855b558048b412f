"""What every reader hands on, whatever the format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .arrays import Mask

Indices = NDArray[np.int64]
Reasons = NDArray[np.uint8]

Opener = Callable[[], BinaryIO]
"""Opens the input anew, unpacked. The caller of the reader closes it."""

BATCH_CELLS = 1 << 20
"""The most cells that a reader of text puts in one batch."""


class Reason(IntEnum):
    """Why a row is rejected. 0 stands for a good row."""

    EMPTY = 1
    NOT_A_NUMBER = 2
    NEGATIVE = 3
    FRACTIONAL = 4
    TOO_LARGE = 5
    AMBIGUOUS = 6
    POSSIBLY_ROUNDED = 7
    TOO_MANY_FIELDS = 8
    MALFORMED_JSON = 9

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
    """From here on, a number that the format marks as one, with a point or an exponent, may
    have been rounded."""


class Request(NamedTuple):
    """What a reader is asked for."""

    column: str | None
    sheet: str | None
    encoding: str | None
    only_n: bool = False
    """Whether the other columns may be left unread."""
    names: list[str] | None = None
    """The column names, if an earlier pass has found them."""


@dataclass
class Batch:
    """Consecutive rows of an input, without the wholly empty ones. Parts are cut on demand."""

    n: Callable[[], pa.Array]
    """Return the N column, as the file has it."""
    columns: Callable[[], list[pa.Array]]
    """Return all the other columns."""
    lines: Callable[[Indices], Indices]
    """Return the line or row numbers of some rows."""
    records: Callable[[Indices], pa.Array]
    """Return the original text of some rows."""
    faults: Reasons | None = None
    """What is wrong with each row, apart from its N."""
    numeric: Mask | None = None
    """Where a text in ``n`` stands for a number that the format itself marks as one."""
    empty_rows: int = 0


@dataclass
class Rows:
    """An input, opened."""

    schema: pa.Schema
    """Under ``only_n``, complete once the batches are read."""
    n_index: int
    batches: Iterator[Batch]
    notes: list[str] = field(default_factory=list)
    """What the reader took for granted or passed over. Complete once the batches are read."""
    notation: Notation = field(default_factory=Notation)
    ceilings: list[tuple[int, int]] | None = None
    """The largest N and the row count of each part of the file, if it vouches for all its N."""
    one_column_text: bool = False
    """Whether lines were left unsplit, so that a delimiter in a bad N means a further field."""


def text_schema(names: list[str]) -> pa.Schema:
    """Return the schema of a format without column types: all text, whatever the values."""
    return pa.schema([(name, pa.string()) for name in names])

"""Divide the rows of a batch into good ones and rejects, and count them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from solver.rules import Positions

from ..arrays import Indices, Mask, matches, take, texts, to_arrow
from ..errors import FileError, printable
from ..settings.options import ReadingOptions
from ..settings.types import Declared, parse_types
from .headers.header import columns_named
from .numbers.decimal_marks import Clue
from .numbers.values import read_values
from .rows import Batch, GridBatch, Reason, Reasons, Rows
from .typed.arrow_types import as_text

SHOWN_REJECTS = 5


class Misfits(NamedTuple):
    """The rows that are rejected because one column does not fit its declared type."""

    column: int
    declared: Declared
    rows: Indices


@dataclass
class ValidatedBatch:
    """A batch, divided into good and bad rows."""

    batch: Batch
    n_index: int
    positions: Positions
    """The N of the good rows."""
    reasons: Reasons
    bad: Indices
    """The rejects. A total row is neither good nor bad."""
    clues: frozenset[Clue]
    converted: dict[int, pa.Array]
    """The columns of ``--types``, by index."""
    misfits: list[Misfits]

    @property
    def good(self) -> Indices:
        return np.flatnonzero(self.reasons == 0)

    def columns(self, indices: Sequence[int]) -> list[pa.Array]:
        """Return all rows of some columns, in their declared types."""
        as_read = iter(self.batch.columns([at for at in indices if at not in self.converted]))
        return [self.converted[at] if at in self.converted else next(as_read) for at in indices]

    def reason_texts(self, rows: Indices) -> pa.Array:
        """Return the reasons of some rows, in words. A good row has null."""
        codes = self.reasons.astype(np.int64)
        labels = [None, *(reason.label for reason in Reason)]
        for misfits in self.misfits:
            codes[misfits.rows] = len(labels)
            labels.append(f"{misfits.declared.name} is not {misfits.declared.spelling}")
        return take(texts(labels), codes[rows])

    def values(self, rows: Indices) -> pa.Array:
        """Return the cell that is at fault in each of some rows: N, or one that did not fit."""
        columns = self.batch.columns([self.n_index, *(each.column for each in self.misfits)])
        cells = pa.concat_arrays([as_text(take(column, rows)) for column in columns])
        chosen = np.arange(len(rows))
        for order, misfits in enumerate(self.misfits, 1):
            chosen[np.isin(rows, misfits.rows)] += order * len(rows)
        return take(cells, chosen)


class Validator:
    """Validates the batches of one input, on any thread."""

    def __init__(self, rows: Rows, options: ReadingOptions) -> None:
        self._rows = rows
        self._notation = rows.notation
        self._total_lines = np.array(rows.detected.total_lines, np.int64)
        self.declared: dict[int, Declared] = {}
        """The entries of ``--types``, by the index of their column."""
        self.missing: list[Declared] = []
        """The entries for which the input has no column."""
        for entry in parse_types(options.types):
            self._declare(entry)

    @property
    def missing_columns(self) -> list[str]:
        return [entry.name for entry in self.missing]

    def _declare(self, entry: Declared) -> None:
        indices = columns_named(self._rows.schema.names, [entry.name])
        name = printable(entry.name, 60)
        if len(indices) > 1:
            raise FileError(f"--types declares {name!r}, and several columns have that name")
        if not indices:
            self.missing.append(entry)
        elif indices != [self._rows.n_index]:
            self.declared[indices[0]] = entry
        elif entry.kind != "int":
            raise FileError(f"{name!r} is the N column, and is always int; remove it from --types")

    def validate(self, batch: Batch) -> ValidatedBatch:
        n_index = self._rows.n_index
        is_broken = batch.faults != 0 if batch.faults is not None and batch.faults.any() else None
        n_column = _column(batch, n_index, is_broken)
        positions, reasons, clues = read_values(n_column, self._notation, batch.numeric(n_index))
        if batch.faults is not None and is_broken is not None:
            reasons = np.where(is_broken, batch.faults, reasons)
        self._mark_unsplit_fields(batch, reasons)
        self._mark_repeated_headers(batch, positions, reasons)

        converted = {}
        misfits = []
        for index, entry in self.declared.items():
            from .numbers.declared import convert

            column = _column(batch, index, is_broken)
            typed = convert(column, entry, batch.numeric(index), self._notation)
            converted[index] = typed.values
            clues |= typed.clues
            if typed.misfits.any():
                unfit = np.flatnonzero(typed.misfits & (reasons == 0))
                reasons[unfit] = Reason.WRONG_TYPE
                misfits.append(Misfits(index, entry, unfit))

        if len(self._total_lines):
            lines = batch.lines(np.arange(len(reasons)))
            reasons[np.isin(lines, self._total_lines)] = Reason.TOTAL
        bad = np.empty(0, np.int64)
        if reasons.any():
            positions = positions[reasons == 0]
            bad = np.flatnonzero((reasons != 0) & (reasons != Reason.TOTAL))
        return ValidatedBatch(batch, n_index, positions, reasons, bad, clues, converted, misfits)

    def _mark_unsplit_fields(self, batch: Batch, reasons: Reasons) -> None:
        """In a one-column file, a bad N with a delimiter in it counts as too many fields."""
        detected = self._rows.detected
        if detected.layout and not detected.character("delimiter") and reasons.any():
            rows = np.flatnonzero(reasons == Reason.NOT_A_NUMBER)
            has_more = matches(batch.records(rows), r'^("[^"]*")?[^"]*[,;\t|]')
            reasons[rows[has_more]] = Reason.TOO_MANY_FIELDS

    def _mark_repeated_headers(self, batch: Batch, positions: Positions, reasons: Reasons) -> None:
        """Reject repeats of the header, which look valid if N's column is named, say, 2025."""
        header = self._rows.detected.header
        if not (header and header.cells and isinstance(batch, GridBatch)):
            return
        name = header.names[header.n_index]
        if not name[0].isdigit() and name[0] not in "+.,":
            return
        as_number = read_values(texts([name]), self._notation).positions[0]
        rows = np.flatnonzero((positions == as_number) & (reasons == 0))
        words = re.findall(r"\w+", " ".join(header.cells))
        longest_word = max(words, key=lambda word: (not word.isdigit(), len(word)), default="")
        for row in rows[matches(batch.records(rows), f"(?i){longest_word}")].tolist():
            if header.is_repeated_in(batch.cells(row)):
                reasons[row] = Reason.REPEATED_HEADER


def _column(batch: Batch, index: int, is_broken: Mask | None) -> pa.Array:
    """Return a column, with null in broken rows: their cells may belong to other columns."""
    (column,) = batch.columns([index])
    if is_broken is None:
        return column
    return column.take(to_arrow(np.arange(len(column)), ~is_broken))


@dataclass
class RowCounts:
    """The counts of rows in some validated batches."""

    good: int = 0
    empty: int = 0
    short: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    first_rejects: list[dict[str, Any]] = field(default_factory=list)
    first_record: str = ""
    """The start of the first reject, as it is written."""
    total_lines: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, validated: ValidatedBatch) -> "RowCounts":
        batch = validated.batch
        counts = cls(len(validated.positions), batch.empty_rows)
        if isinstance(batch, GridBatch):
            counts.short = batch.short_rows
        if len(validated.positions) + len(validated.bad) < len(validated.reasons):
            totals = np.flatnonzero(validated.reasons == Reason.TOTAL)
            counts.total_lines = batch.lines(totals).tolist()
        if not len(validated.bad):
            return counts
        labels = validated.reason_texts(validated.bad)
        for label in labels.value_counts().to_pylist():
            counts.reasons[label["values"]] = label["counts"]
        first = validated.bad[:SHOWN_REJECTS]
        lines = batch.lines(first).tolist()
        values = validated.values(first).to_pylist()
        counts.first_rejects = [
            {"line": line, "value": (value or "")[:100], "reason": reason.as_py()}
            for line, value, reason in zip(lines, values, labels, strict=False)
        ]
        if batch.faults is not None and batch.faults[first[0]]:
            counts.first_record = batch.records(first[:1])[0].as_py()[:100_000]
        return counts

    def add(self, later: "RowCounts") -> None:
        """Add the counts of the rows that follow."""
        if not self.first_rejects:
            self.first_record = later.first_record
        self.good += later.good
        self.empty += later.empty
        self.short += later.short
        self.reasons.update(later.reasons)
        self.first_rejects = (self.first_rejects + later.first_rejects)[:SHOWN_REJECTS]
        self.total_lines += later.total_lines

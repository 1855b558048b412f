"""Divide the rows of a batch into good ones and rejects, and count them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.rules import Positions

from ..arrays import Indices, Mask, matches, take, texts
from ..errors import FileError, printable
from ..parquet.spans import Column, TextSpans
from ..settings.options import ReadingOptions
from ..settings.types import Declared, parse_types
from .headers.header import columns_named
from .numbers.decimal_marks import Clues, Marks
from .numbers.numerals import read_if_plain
from .numbers.values import Values, read_values
from .rows import Batch, GridBatch, Notation, Reason, Rows, only_where
from .typed.arrow_types import as_text

SHOWN_REJECTS = 5
RECORDED_TOTALS = 100
_RECORDED_CHARACTERS = 1000


@dataclass
class ValidatedBatch:
    """A batch, divided into good and bad rows."""

    batch: Batch
    n_index: int
    positions: Positions
    """The N of the good rows."""
    reasons: NDArray[np.uint8]
    bad: Indices
    """The rejects. A total row is neither good nor bad."""
    numbers: Positions
    """The N of each row, or an arbitrary value where it has none."""
    has_n: Mask
    """Which rows have a valid N. A total or a row of a wrong type can have one too."""
    clues: Clues
    declared: dict[int, Declared]
    converted: dict[int, pa.Array]
    """The columns of ``--types``, by index."""
    misfits: Indices
    """For each row, which declared column it first fails to fit, counted from 1, or else 0."""

    @property
    def good(self) -> Indices:
        return np.flatnonzero(self.reasons == 0)

    def to_write(self, index: int) -> Column:
        """Return all rows of a column, in its declared type."""
        return self.converted[index] if index in self.converted else self.batch.to_write(index)

    def reason_texts(self, rows: Indices) -> pa.Array:
        """Return the reasons of some rows, in words. A good row has null."""
        wrong_types = (f"{entry.name} is not {entry.spelling}" for entry in self.declared.values())
        wording = texts([None, *(reason.label for reason in Reason), *wrong_types])
        return take(wording, self.reasons[rows] + self.misfits[rows])

    def values(self, rows: Indices) -> pa.Array:
        """Return the cell that is at fault in each of some rows: N, or one that did not fit."""
        columns = self.batch.columns([self.n_index, *self.declared])
        cells = pa.concat_arrays([as_text(take(column, rows)) for column in columns])
        return take(cells, self.misfits[rows] * len(rows) + np.arange(len(rows)))


class Validator:
    """Validates the batches of one input, on any thread."""

    def __init__(self, rows: Rows, options: ReadingOptions) -> None:
        self._rows = rows
        self._notation = rows.notation
        self.declared: dict[int, Declared] = {}
        """The entries of ``--types``, by the index of their column."""
        self.missing: list[Declared] = []
        """The entries for which the input has no column."""
        self.from_folders: dict[str, pa.Array] = {}
        """Those of them that a ``key=value`` folder gives, by name, each with its one value."""
        self._decimal_mark = options.decimal_mark
        for entry in parse_types(options.types):
            self._declare(entry)

    @property
    def missing_columns(self) -> list[str]:
        """The declared columns that neither the input nor a folder above it has."""
        return [entry.name for entry in self.missing if entry.name not in self.from_folders]

    def _declare(self, entry: Declared) -> None:
        indices = columns_named(self._rows.schema.names, (entry.name,))
        name = printable(entry.name, 60)
        if len(indices) > 1:
            raise FileError(f"--types declares {name!r}, and several columns have that name")
        if not indices:
            self.missing.append(entry)
            self._take_from_folder(entry)
        elif indices != [self._rows.n_index]:
            self.declared[indices[0]] = entry
        elif entry.kind != "int":
            raise FileError(f"{name!r} is the N column, and is always int; remove it from --types")

    def _take_from_folder(self, entry: Declared) -> None:
        from .numbers.declared import convert

        for key, value in self._rows.partitions.items():
            if key.strip().casefold() == entry.name.casefold():
                typed = convert(texts([value]), entry, None, Notation(Marks(self._decimal_mark)))
                if typed.misfits.any():
                    raise FileError(
                        f"the folder {printable(f'{key}={value}', 80)!r} gives a value that is not "
                        f"{entry.spelling}; rename the folder, or change --types"
                    )
                self.from_folders[entry.name] = typed.values

    def validate(self, batch: Batch) -> ValidatedBatch:
        n_index = self._rows.n_index
        numbers, reasons, clues = self._read_n(batch)
        if batch.faults is not None:
            reasons = np.where(batch.faults, batch.faults, reasons)
        self._mark_unsplit_fields(batch, reasons)
        self._mark_repeated_headers(batch, numbers, reasons)
        has_n = reasons == 0
        self._mark_totals(batch, reasons)

        converted = {}
        misfits = np.zeros(len(reasons), np.int64)
        for order, (index, entry) in enumerate(self.declared.items(), 1):
            from .numbers.declared import convert

            cells = _unbroken(batch, batch.to_write(index))
            typed = convert(cells, entry, batch.numeric(index), self._notation)
            converted[index] = typed.values
            clues |= typed.clues
            unfit = typed.misfits & (reasons == 0)
            reasons[unfit] = Reason.WRONG_TYPE
            misfits[unfit] = order

        positions = numbers
        bad = np.empty(0, np.int64)
        if reasons.any():
            positions = numbers[reasons == 0]
            bad = np.flatnonzero((reasons != 0) & (reasons != Reason.TOTAL))
        return ValidatedBatch(
            batch,
            n_index,
            positions,
            reasons,
            bad,
            numbers,
            has_n,
            clues,
            self.declared,
            converted,
            misfits,
        )

    def _read_n(self, batch: Batch) -> Values:
        index = self._rows.n_index
        if batch.spans and (plain := read_if_plain(batch.spans(index))) is not None:
            return Values(plain, np.zeros(len(plain), np.uint8))
        return read_values(
            _unbroken(batch, batch.columns([index])[0]), self._notation, batch.numeric(index)
        )

    def _mark_totals(self, batch: Batch, reasons: NDArray[np.uint8]) -> None:
        detected = self._rows.detected
        if detected.may_have_totals:
            lines = batch.lines(np.arange(len(reasons)))
            reasons[np.isin(lines, detected.total_lines)] = Reason.TOTAL
            reasons[np.isin(lines, detected.possible_total_lines)] = Reason.POSSIBLE_TOTAL

    def _mark_unsplit_fields(self, batch: Batch, reasons: NDArray[np.uint8]) -> None:
        """In a one-column file, a bad N with a delimiter in it counts as too many fields."""
        detected = self._rows.detected
        if detected.dialect and not detected.character("delimiter") and reasons.any():
            rows = np.flatnonzero(reasons == Reason.NOT_A_NUMBER)
            has_more = matches(batch.records(rows), r'^("[^"]*")?[^"]*[,;\t|]')
            reasons[rows[has_more]] = Reason.TOO_MANY_FIELDS

    def _mark_repeated_headers(
        self, batch: Batch, positions: Positions, reasons: NDArray[np.uint8]
    ) -> None:
        """Reject repeats of the header, which look valid if N's column is named, say, 2025."""
        header = self._rows.detected.header
        if not (header and header.cells and isinstance(batch, GridBatch)):
            return
        name = header.names[header.n_index]
        if not name[0].isdigit() and name[0] not in "+.,":
            return
        as_number = read_values(texts([name]), self._notation).positions[0]
        rows = np.flatnonzero((positions == as_number) & (reasons == 0))
        for row in rows.tolist():
            if header.is_repeated_in(batch.cells(row)):
                reasons[row] = Reason.REPEATED_HEADER


def _unbroken(batch: Batch, column: Column) -> Column:
    """Return a column, with null in broken rows: their cells may belong to other columns."""
    if batch.faults is None:
        return column
    if isinstance(column, TextSpans):
        return TextSpans(column.data, column.spans * (batch.faults == 0))
    return only_where(column, batch.faults == 0)


@dataclass
class RowCounts:
    """The counts of rows in some validated batches."""

    good: int = 0
    empty: int = 0
    short: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    first_rejects: list[dict[str, Any]] = field(default_factory=list)
    total_lines: list[int] = field(default_factory=list)
    first_totals: list[dict[str, Any]] = field(default_factory=list)
    """The ``line`` and the ``record`` of the first rows that are skipped as totals."""

    @classmethod
    def of(cls, validated: ValidatedBatch) -> "RowCounts":
        batch = validated.batch
        counts = cls(len(validated.positions), batch.empty_rows)
        if isinstance(batch, GridBatch):
            counts.short = batch.short_rows
        if not validated.reasons.any():
            return counts
        totals = np.flatnonzero(validated.reasons == Reason.TOTAL)
        if len(totals):
            counts.total_lines = batch.lines(totals).tolist()
            records = batch.records(totals[:RECORDED_TOTALS]).to_pylist()
            counts.first_totals = [
                {"line": line, "record": record[:_RECORDED_CHARACTERS]}
                for line, record in zip(counts.total_lines, records, strict=False)
            ]
        reasons = validated.reason_texts(validated.bad)
        for reason in reasons.value_counts().to_pylist():
            counts.reasons[reason["values"]] = reason["counts"]
        first = validated.bad[:SHOWN_REJECTS]
        lines = batch.lines(first).tolist()
        values = validated.values(first).to_pylist()
        counts.first_rejects = [
            {"line": line, "value": (value or "")[:100], "reason": reason.as_py()}
            for line, value, reason in zip(lines, values, reasons, strict=False)
        ]
        return counts

    def add(self, later: "RowCounts") -> None:
        """Add the counts of the rows that follow."""
        self.good += later.good
        self.empty += later.empty
        self.short += later.short
        self.reasons.update(later.reasons)
        self.first_rejects = (self.first_rejects + later.first_rejects)[:SHOWN_REJECTS]
        self.total_lines += later.total_lines
        self.first_totals = (self.first_totals + later.first_totals)[:RECORDED_TOTALS]

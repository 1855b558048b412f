"""Check each row of an input: what the first pass and the second both do."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from solver.rules import Positions

from ..arrays import Indices, matches, take, texts, to_arrow
from ..errors import FileError, printable
from ..types_option import Declared, parse_types
from .arrow_types import as_text
from .header import columns_named
from .rows import Batch, Reason, Reasons, Request, Rows
from .values import read_values

SHOWN_REJECTS = 5


@dataclass
class Checked:
    """A batch, divided into good and bad rows."""

    batch: Batch
    n_index: int
    positions: Positions
    """Of the good rows only."""
    reasons: Reasons
    bad: Indices
    """The rejects. A total row is neither good nor bad."""
    proved_marks: set[str]
    converted: dict[int, pa.Array]
    """The columns of ``--types``, by index."""
    misfits: list[tuple[int, Declared, Indices]]
    """Each of those columns, with the rows that it made rejects."""

    @property
    def good(self) -> Indices:
        return np.flatnonzero(self.reasons == 0)

    def columns(self, indices: Sequence[int]) -> list[pa.Array]:
        """Return all rows of some columns, in their declared types."""
        as_read = iter(self.batch.columns([at for at in indices if at not in self.converted]))
        return [self.converted[at] if at in self.converted else next(as_read) for at in indices]

    def labels(self, rows: Indices) -> pa.Array:
        """Return the reasons of some rows, in words; null for a good row."""
        codes = self.reasons.astype(np.int64)
        labels = [None, *(reason.label for reason in Reason)]
        for _, declared, misfits in self.misfits:
            codes[misfits] = len(labels)
            labels.append(f"{declared.name} is not {declared.spelling}")
        return take(texts(labels), codes[rows])

    def values(self, rows: Indices) -> pa.Array:
        """Return the cells that are at fault in some rows: N, or the one that did not fit."""
        columns = [self.n_index, *(index for index, _, _ in self.misfits)]
        cells = pa.concat_arrays([as_text(take(c, rows)) for c in self.batch.columns(columns)])
        chosen = np.arange(len(rows))
        for order, (_, _, misfits) in enumerate(self.misfits, 1):
            chosen[np.isin(rows, misfits)] += order * len(rows)
        return take(cells, chosen)


def declared_columns(rows: Rows, request: Request) -> list[tuple[int | None, Declared]]:
    """Return each entry of ``--types`` with its column's index, if the input has that column."""
    found: list[tuple[int | None, Declared]] = []
    for declared in parse_types(request.options.types):
        indices = columns_named(rows.schema.names, [declared.name])
        name = printable(declared.name, 60)
        if len(indices) > 1:
            raise FileError(f"more than one column is named {name!r}, which --types declares")
        if indices != [rows.n_index]:
            found.append((indices[0] if indices else None, declared))
        elif declared.kind != "int":
            raise FileError(f"{name!r} is the N column, and is always int; leave it out of --types")
    return found


def checker(rows: Rows, request: Request) -> Callable[[Batch], Checked]:
    """Return the function that checks a batch of ``rows``, under the findings as they then are."""
    findings, declared = request.findings, declared_columns(rows, request)
    notation = rows.notation._replace(decimal_mark=findings.decimal_mark)

    def check(batch: Batch) -> Checked:
        (column,), faults = batch.columns([rows.n_index]), batch.faults
        faults = faults if faults is not None and faults.any() else None
        if faults is not None:  # what stands in the N field of a broken row proves no decimal mark
            column = column.take(to_arrow(np.arange(len(column)), faults == 0))
        positions, reasons, marks = read_values(column, notation, batch.numeric(rows.n_index))
        if faults is not None:
            reasons = np.where(faults, faults, reasons)
        if findings.totals:
            reasons[np.isin(batch.lines(np.arange(len(reasons))), findings.totals)] = Reason.TOTAL
        if len(rows.schema) == 1 and "delimiter" in rows.details and reasons.any():
            # The lines were left unsplit, so a delimiter in a bad N means a further field.
            worded = np.flatnonzero(reasons == Reason.NOT_A_NUMBER)
            has_more = matches(batch.records(worded), r'^("[^"]*")?[^"]*[,;\t|]')
            reasons[worded[has_more]] = Reason.TOO_MANY_FIELDS
        converted, misfits = {}, []
        for index, entry in declared:
            from .declared import convert

            if index is not None:
                typed = convert(batch.columns([index])[0], entry, batch.numeric(index), notation)
                converted[index], marks = typed.values, marks | typed.proved_marks
                if len(unfit := np.flatnonzero(typed.misfits & (reasons == 0))):
                    reasons[unfit] = Reason.WRONG_TYPE
                    misfits.append((index, entry, unfit))
        bad = np.empty(0, np.int64)
        if reasons.any():
            positions = positions[reasons == 0]
            bad = np.flatnonzero((reasons != 0) & (reasons != Reason.TOTAL))
        return Checked(batch, rows.n_index, positions, reasons, bad, marks, converted, misfits)

    return check


@dataclass
class RowCounts:
    """The rows of some checked batches. Counts add up, the later to the earlier."""

    good: int = 0
    empty: int = 0
    short: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    first_rejects: list[dict[str, Any]] = field(default_factory=list)
    total_lines: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, checked: Checked) -> "RowCounts":
        batch, first = checked.batch, checked.bad[:SHOWN_REJECTS]
        counts = cls(len(checked.positions), batch.empty_rows, batch.short_rows)
        if len(checked.positions) + len(checked.bad) < len(checked.reasons):
            totals = np.flatnonzero(checked.reasons == Reason.TOTAL)
            counts.total_lines = batch.lines(totals).tolist()
        if len(first):
            labels = checked.labels(checked.bad)
            for label in labels.value_counts().to_pylist():
                counts.reasons[label["values"]] = label["counts"]
            shown = batch.lines(first).tolist(), checked.values(first).to_pylist(), labels
            counts.first_rejects = [
                {"line": line, "value": (value or "")[:100], "reason": reason.as_py()}
                for line, value, reason in zip(*shown, strict=False)
            ]
        return counts

    def add(self, later: "RowCounts") -> None:
        self.good += later.good
        self.empty += later.empty
        self.short += later.short
        self.reasons += later.reasons
        self.first_rejects = (self.first_rejects + later.first_rejects)[:SHOWN_REJECTS]
        self.total_lines += later.total_lines

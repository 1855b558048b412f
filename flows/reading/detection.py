"""Decide once how a file is read, and measure its N.

A reader finds the dialect and the header in the first rows. The rest takes a pass over the whole
file, in which blocks only return evidence. `_decide` weighs the sum of it. If that changes how
rows are read, the pass is made again.
"""

import re
from contextlib import closing
from typing import Any, NamedTuple, Protocol

from solver.plan import Spread

from ..errors import FileError, first_few, printable
from ..settings.options import ReadingOptions
from .evidence import DetectedFormat, Evidence
from .headers.header import choose_column, columns_named
from .headers.second_headers import SecondHeaderSearch
from .numbers.decimal_marks import (
    Clues,
    Marks,
    are_read_alike,
    decide_marks,
    notes_on_marks,
)
from .rows import Batch, GridBatch, OpenRows, Reason, Request, Rows
from .totals.decision import notes_on_totals, with_totals
from .totals.search import TotalSearch
from .validation import RowCounts, ValidatedBatch, Validator

_NO_NUMBER = (Reason.EMPTY, Reason.NOT_A_NUMBER, Reason.TOO_MANY_FIELDS, Reason.MALFORMED_JSON)


class Detection(NamedTuple):
    """How a file is read, and what it holds when it is read in that way."""

    format: DetectedFormat
    spread: Spread
    counts: RowCounts
    """Empty when Parquet statistics made the scan unnecessary."""
    rows: int
    """The rows to solve or reject, by the input's own count and not by that of its batches."""
    column: str
    """The name of the N column."""
    columns: list[str]
    missing_columns: list[str]
    """The columns that ``--types`` declares, and that neither the file nor a folder gives."""
    folder_columns: list[str]
    """The declared columns that a ``key=value`` folder gives."""
    clues: Clues
    notes: list[str]


class BatchKeeper(Protocol):
    """Keeps something of each batch, so that the file need not be parsed again."""

    def start(self, rows: Rows, validator: Validator) -> None:
        """Begin a pass, and drop what was kept of any earlier one."""

    def prepare(self, validated: ValidatedBatch, counts: RowCounts) -> Any:
        """Work on one batch, on any thread."""

    def add(self, prepared: Any, /) -> None:
        """Take the result of `prepare`. Calls come in the order of the batches."""


class _Pass:
    """One reading of a file, and the sum of what its batches have shown."""

    def __init__(self, rows: Rows, options: ReadingOptions) -> None:
        self.rows = rows
        self.options = options
        self.validator = Validator(rows, options)
        self.headers = SecondHeaderSearch(rows, options)
        self.totals = TotalSearch(rows)
        self.evidence = Evidence()
        self.spread = Spread()
        self.counts = RowCounts()
        self.first_record = ""
        """The first reject as it is written, in a file with malformed JSON."""

    def read(self, keeper: BatchKeeper | None) -> None:
        if self.rows.ceilings and (bounded := Spread.if_dense(self.rows.ceilings)):
            self.spread = bounded
            return
        if keeper:
            keeper.start(self.rows, self.validator)

        def measure(batch: Batch) -> tuple[ValidatedBatch, Evidence, Spread, RowCounts, Any]:
            validated = self.validator.validate(batch)
            evidence = batch.evidence() + Evidence(validated.clues)
            counts = RowCounts.of(validated)
            prepared = keeper and keeper.prepare(validated, counts)
            return validated, evidence, Spread.of(validated.positions), counts, prepared

        with closing(self.rows.map(measure)) as batches:
            for validated, evidence, spread, counts, prepared in batches:
                self._search(validated, counts)
                self.evidence += evidence
                self.spread += spread
                self.counts.add(counts)
                if keeper:
                    keeper.add(prepared)
                if evidence.escaped_quote_line:
                    break  # the rest of the file would be split in the wrong places

    def _search(self, validated: ValidatedBatch, counts: RowCounts) -> None:
        if isinstance(validated.batch, GridBatch):
            self.headers.add(validated)
            if not self.options.keep_totals:
                self.totals.add(validated)
        elif Reason.MALFORMED_JSON.label in counts.reasons and not self.first_record:
            self.first_record = validated.batch.records(validated.bad[:1])[0].as_py()


def detect(
    open_rows: OpenRows,
    options: ReadingOptions,
    *,
    only_n: bool = False,
    keeper: BatchKeeper | None = None,
) -> Detection:
    """Read a file to its end. ``only_n`` makes it quicker."""
    detected = DetectedFormat(marks=Marks(options.decimal_mark))
    read_again = True
    while read_again:
        with open_rows(Request(options, detected, True, only_n)) as rows:
            scan = _Pass(rows, options)
            scan.read(keeper)
            count = rows.count() - len(scan.counts.total_lines)
        detected, read_again = _decide(scan, options)
    _refuse_short_header(scan)
    _refuse_failed_export(scan, options)
    names = rows.schema.names
    return Detection(
        format=detected,
        spread=scan.spread,
        counts=scan.counts,
        rows=count,
        column=names[rows.n_index],
        columns=names,
        missing_columns=scan.validator.missing_columns,
        folder_columns=list(scan.validator.from_folders),
        clues=scan.evidence.clues,
        notes=_notes(scan, detected, options),
    )


def _decide(scan: _Pass, options: ReadingOptions) -> tuple[DetectedFormat, bool]:
    """Return the file's format, and whether the pass read any row in another way than that.

    Each step relies on those before it, so the first that changes something ends the decision.
    """
    evidence = scan.evidence
    detected = scan.rows.detected

    if evidence.escaped_quote_line and not detected.backslash_escapes:  # try Spark's escapes
        return detected._replace(backslash_escapes=True), True
    if detected.dialect:
        from .csv.dialect_checks import refuse_unclear_dialect

        refuse_unclear_dialect(evidence)

    if evidence.filled_fields:
        return detected._replace(filled_fields=evidence.filled_fields), True
    if evidence.new_keys:
        return detected._replace(keys=detected.keys + evidence.new_keys), True
    if detected.keys:
        choose_column(detected.keys, options.column)

    if not options.decimal_mark:
        delimiter = "," if evidence.has_quoted_comma else detected.character("delimiter")
        assumed = detected.marks
        marks = decide_marks(evidence.clues, options.delimiter or delimiter)
        detected = detected._replace(marks=marks)
        if not are_read_alike(evidence.clues, marks, assumed):
            return detected, True

    scan.headers.refuse_second_header()
    decided = with_totals(detected, scan.totals.found)
    return decided, decided != detected


def _refuse_short_header(scan: _Pass) -> None:
    """Fail a file in which every row has a field too many, as the fault is then the header's."""
    counts = scan.counts
    are_all_long = not counts.good and set(counts.reasons) == {Reason.TOO_MANY_FIELDS.label}
    if are_all_long and scan.rows.detected.has_short_header:
        raise FileError(
            "its header is one field shorter than its rows, as when R writes row names; add the "
            "missing name to the header, or export it with row.names = FALSE. If a cell holds the "
            "delimiter, put it in quotes"
        )


def _refuse_failed_export(scan: _Pass, options: ReadingOptions) -> None:
    """Fail a file without the N column's name and without a number, such as an error message."""
    counts = scan.counts
    if counts.good or not counts.reasons:
        return
    has_name = columns_named(scan.rows.schema.names, options.column)
    suspicious = [Reason.MALFORMED_JSON] if has_name else _NO_NUMBER
    if not set(counts.reasons) <= {reason.label for reason in suspicious}:
        return
    first = counts.first_rejects[0]
    if re.search(r"}\s*{", scan.first_record):
        raise FileError(
            f"line {first['line']:,} has several JSON objects back to back; put each on a line of "
            "its own"
        )
    value = f": {printable(first['value'], 60)!r}" if first["value"] else ""
    raise FileError(
        f"it holds no N at all (line {first['line']:,}: {first['reason']}{value}), and may be a "
        "failed export. If the file is valid, name its N column with --column, or give --format"
    )


def _notes(scan: _Pass, detected: DetectedFormat, options: ReadingOptions) -> list[str]:
    counts = scan.counts
    notes = list(detected.notes)
    if detected.encoding not in (None, "utf-8"):
        notes.append(f"read as {detected.encoding}")
    if detected.backslash_escapes:
        notes.append("backslashes in quoted cells taken as escapes; --escape overrides this")
    if not options.decimal_mark:
        notes += notes_on_marks(scan.evidence.clues, detected.marks)
    if counts.total_lines:
        notes.append(f"skipped as a total: line {first_few(counts.total_lines, 10)}")
    notes += notes_on_totals(detected, scan.totals.found)
    if counts.short:
        notes.append(f"short lines, whose missing cells are null: {counts.short:,}")
    if scan.validator.missing_columns:
        missing = first_few(scan.validator.missing_columns, 10)
        notes.append(f"in --types but not in the file, so null: {missing}")
    return notes

"""Decide once how a file is read, and measure its N.

A reader finds the dialect and the header in the first rows. The rest takes a pass over the whole
file, in which blocks only return evidence. `_decide` weighs the sum of it. If that changes how
rows are read, the pass is made again.
"""

import re
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from solver.plan import Spread

from ..errors import FileError, first_few, printable
from ..settings.options import ReadingOptions
from .evidence import DetectedFormat, Evidence
from .headers.header import choose_column, columns_named
from .headers.second_headers import SecondHeaderSearch
from .numbers.decimal_marks import Marks, decide_marks, notes_on_marks, undecided
from .rows import Batch, GridBatch, OpenRows, Reason, Request, Rows
from .totals import TotalSearch, exact_sum, find_totals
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
    missing_columns: list[str]
    """The columns that ``--types`` declares, and the file lacks."""
    notes: list[str]


@dataclass
class _Pass:
    """The sum of what the batches of one pass have shown."""

    rows: Rows
    validator: Validator
    headers: SecondHeaderSearch
    totals: TotalSearch = field(default_factory=TotalSearch)
    evidence: Evidence = field(default_factory=Evidence)
    spread: Spread = field(default_factory=Spread)
    counts: RowCounts = field(default_factory=RowCounts)
    expected: int = 0


class BatchKeeper(Protocol):
    """Keeps something of each batch, so that the file need not be parsed again."""

    def start(self, rows: Rows, validator: Validator) -> None:
        """Begin a pass, and drop what was kept of any earlier one."""

    def prepare(self, validated: ValidatedBatch, counts: RowCounts) -> Any:
        """Work on one batch, on any thread."""

    def add(self, prepared: Any, /) -> None:
        """Take the result of `prepare`. Calls come in the order of the batches."""


class _Measured(NamedTuple):
    validated: ValidatedBatch
    evidence: Evidence
    spread: Spread
    counts: RowCounts
    total: int
    prepared: Any


def detect(
    open_rows: OpenRows,
    options: ReadingOptions,
    *,
    only_n: bool = False,
    keeper: BatchKeeper | None = None,
) -> Detection:
    """Read a file to its end. ``only_n`` makes it quicker."""
    detected = DetectedFormat(decimal_mark=options.decimal_mark)
    while True:
        with open_rows(Request(options, detected, True, only_n)) as rows:
            found = _make_pass(rows, options, keeper)
            found.expected = rows.count()
        detected, read_again = _decide(found, options)
        if not read_again and found.totals.is_possible and not detected.total_lines:
            detected = replace(detected, total_lines=_total_lines(open_rows, options, detected))
            read_again = bool(detected.total_lines)
        if not read_again:
            break
    _refuse_failed_export(found, options)
    column = rows.schema.names[rows.n_index]
    missing = found.validator.missing_columns
    notes = _notes(found, detected, options)
    return Detection(
        detected,
        found.spread,
        found.counts,
        found.expected - len(found.counts.total_lines),
        column,
        missing,
        notes,
    )


def _make_pass(rows: Rows, options: ReadingOptions, keeper: BatchKeeper | None) -> _Pass:
    found = _Pass(rows, Validator(rows, options), SecondHeaderSearch(rows, options))
    bounded = Spread.if_dense(rows.ceilings) if rows.ceilings else None
    if bounded:
        found.spread = bounded
        return found

    if keeper:
        keeper.start(rows, found.validator)

    def measure(batch: Batch) -> _Measured:
        validated = found.validator.validate(batch)
        counts = RowCounts.of(validated)
        return _Measured(
            validated,
            evidence=batch.evidence() + Evidence(validated.clues),
            spread=Spread.of(validated.positions),
            counts=counts,
            total=exact_sum(validated.positions) if isinstance(batch, GridBatch) else 0,
            prepared=keeper.prepare(validated, counts) if keeper else None,
        )

    with closing(rows.map(measure)) as batches:
        for measured in batches:
            found.evidence += measured.evidence
            found.spread += measured.spread
            found.counts.add(measured.counts)
            if keeper:
                keeper.add(measured.prepared)
            if isinstance(measured.validated.batch, GridBatch):
                found.headers.add(measured.validated)
                found.totals.add(measured.validated, measured.total, measured.spread.largest)
            if found.evidence.escaped_quote_line:
                break  # the rest of the file would be split in the wrong places
    return found


def _decide(found: _Pass, options: ReadingOptions) -> tuple[DetectedFormat, bool]:
    """Return the file's format, and whether the pass read any row in another way than that.

    Each step relies on those before it, so the first that changes something ends the decision.
    """
    evidence = found.evidence
    detected = replace(found.rows.detected, encoding=found.rows.encoding())

    if detected.layout:
        from .csv import dialect_checks

        if dialect_checks.needs_backslash_escapes(evidence, detected):
            return replace(detected, backslash_escapes=True, layout=None), True
        dialect_checks.refuse_unclear_dialect(evidence)

    if evidence.filled_fields:
        return replace(detected, filled_fields=evidence.filled_fields, layout=None), True
    if evidence.new_keys:
        return replace(detected, keys=detected.keys + evidence.new_keys), True
    if detected.keys:
        choose_column(detected.keys, options.column)

    if not options.decimal_mark:
        delimiter = "," if evidence.has_quoted_comma else detected.character("delimiter")
        assumed = Marks(detected.decimal_mark, detected.thousands_mark)
        marks = decide_marks(evidence.clues, options.delimiter or delimiter)
        detected = replace(detected, decimal_mark=marks.decimal, thousands_mark=marks.thousands)
        if any(marks.meaning(m) != assumed.meaning(m) for m in undecided(evidence.clues)):
            return detected, True

    found.headers.refuse_second_header()
    return detected, False


def _total_lines(
    open_rows: OpenRows, options: ReadingOptions, detected: DetectedFormat
) -> tuple[int, ...]:
    with open_rows(Request(options, detected, False, not options.types)) as rows:
        return find_totals(rows.map(Validator(rows, options).validate))


def _refuse_failed_export(found: _Pass, options: ReadingOptions) -> None:
    """Fail a file without the N column's name and without a number, such as an error message."""
    counts = found.counts
    if counts.good or not counts.reasons:
        return
    has_name = columns_named(found.rows.schema.names, options.column)
    suspicious = [Reason.MALFORMED_JSON] if has_name else _NO_NUMBER
    if not set(counts.reasons) <= {reason.label for reason in suspicious}:
        return
    if found.rows.detected.keys and re.search(r"}\s*{", counts.first_record):
        line = counts.first_rejects[0]["line"]
        raise FileError(
            f"line {line:,} has several JSON objects back to back; put each on a line of its own"
        )
    first = counts.first_rejects[0]
    value = f": {printable(first['value'], 60)!r}" if first["value"] else ""
    raise FileError(
        f"it holds no N at all (line {first['line']:,}: {first['reason']}{value}), and may be a "
        "failed export. If the file is valid, name its N column with --column, or give --format"
    )


def _notes(found: _Pass, detected: DetectedFormat, options: ReadingOptions) -> list[str]:
    counts = found.counts
    notes = list(detected.notes)
    if detected.encoding not in (None, "utf-8") and not options.encoding:
        notes.append(f"read as {detected.encoding}; --encoding overrides this")
    if detected.backslash_escapes:
        notes.append("backslashes in quoted cells taken as escapes; --escape overrides this")
    if not options.decimal_mark:
        marks = Marks(detected.decimal_mark, detected.thousands_mark)
        notes += notes_on_marks(found.evidence.clues, marks)
    if counts.total_lines:
        notes.append(f"skipped as a total: line {first_few(counts.total_lines, 10)}")
    if counts.short:
        notes.append(f"short lines, whose missing cells are null: {counts.short:,}")
    if found.validator.missing_columns:
        missing = first_few(found.validator.missing_columns, 10)
        notes.append(f"in --types but not in the file, so null: {missing}")
    return notes

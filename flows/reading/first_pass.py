"""Read an input once: to settle how it is to be read, and to measure its N."""

from collections.abc import Callable
from typing import NamedTuple

from solver.plan import Spread
from solver.progress import Progress, silent

from ..errors import FileError, first_few, printable
from ..parallel import in_order
from ..settings import ReadingOptions
from .content import Content
from .extra_rows import Totals, exact_sum, refuse_second_header
from .header import columns_named
from .rows import Batch, Findings, ReadAgainError, Reason, Request, Rows
from .scan import Checked, RowCounts, checker, declared_columns

_NO_NUMBER = (Reason.EMPTY, Reason.NOT_A_NUMBER, Reason.TOO_MANY_FIELDS, Reason.MALFORMED_JSON)


class FirstPass(NamedTuple):
    """What it showed."""

    findings: Findings
    spread: Spread
    counts: RowCounts
    """Empty, if the file's own statistics vouch for its N."""
    notes: list[str]


def first_pass(
    content: Content, options: ReadingOptions, progress: Progress = silent, *, only_n: bool = False
) -> FirstPass:
    """Read an input through, telling ``progress`` of bytes.

    With ``only_n`` it is quicker, but the second pass may raise `ReadAgainError` in its turn.
    """
    request, done = Request(options, Findings(), True, only_n), 0

    def moved() -> None:
        nonlocal done
        progress(max(content.position() - done, 0))
        done = max(content.position(), done)

    while True:
        try:
            with content.rows(request) as rows:
                spread, counts = _measure(rows, request, moved)
                _refuse_failed_export(rows, counts, options)
                return FirstPass(request.findings, spread, counts, _notes(rows, request, counts))
        except ReadAgainError:
            request.findings.totals.clear()


def _measure(rows: Rows, request: Request, moved: Callable[[], None]) -> tuple[Spread, RowCounts]:
    spread, counts, marks = Spread(), RowCounts(), set[str]()
    if rows.ceilings and (bounded := Spread.if_dense(rows.ceilings)):
        return bounded, counts
    findings, check, totals = request.findings, checker(rows, request), Totals()

    def measure(batch: Batch) -> tuple[Checked, Spread, RowCounts, int]:
        checked = check(batch)
        if batch.cells and request.options.header_line is None:
            refuse_second_header(rows, checked)
        amount = exact_sum(checked.positions) if batch.cells else 0
        return checked, Spread.of(checked.positions), RowCounts.of(checked), amount

    for checked, measured, counted, amount in in_order(measure, rows.batches):
        batch = checked.batch
        if batch.cells and (found := totals.among(checked, amount, measured.largest)):
            findings.totals += found
            checked, measured, counted, _ = measure(batch)
        spread, marks = spread + measured, marks | checked.proved_marks
        counts.add(counted)
        moved()
    if len(marks) == 1 and not findings.decimal_mark:
        findings.decimal_mark = marks.pop()
        if (request.options.types and counts.reasons) or Reason.AMBIGUOUS.label in counts.reasons:
            findings.mark_decided = True
            raise ReadAgainError
    return spread, counts


def _refuse_failed_export(rows: Rows, counts: RowCounts, options: ReadingOptions) -> None:
    """Fail a file that shows neither the N column's name nor a number: it is an error message."""
    if counts.good or not counts.reasons:
        return
    named = columns_named(rows.schema.names, options.column)
    telling = [Reason.MALFORMED_JSON] if named else _NO_NUMBER
    if set(counts.reasons) <= {reason.label for reason in telling}:
        first = counts.first_rejects[0]
        value = f": {printable(first['value'], 60)!r}" if first["value"] else ""
        raise FileError(
            f"it holds no N at all (line {first['line']:,}: {first['reason']}{value}); "
            "if it is no failed export, see --column and --format"
        )


def _notes(rows: Rows, request: Request, counts: RowCounts) -> list[str]:
    findings, notes = request.findings, rows.notes.copy()
    if findings.encoding not in (None, "utf-8"):
        notes.append(f"read as {findings.encoding}; --encoding overrides this")
    if findings.backslash_escapes:
        notes.append("backslashes in quoted cells taken as escapes; --escape overrides this")
    if findings.mark_decided:
        notes.append(f"{findings.decimal_mark!r} taken as the decimal mark, as other numbers show")
    if counts.total_lines:
        notes.append(f"passed over as a total: line {first_few(counts.total_lines, 10)}")
    if counts.short:
        notes.append(f"short lines, whose missing cells are null: {counts.short:,}")
    if absent := [entry.name for index, entry in declared_columns(rows, request) if index is None]:
        notes.append(f"in --types but not in the file, so null: {first_few(absent, 10)}")
    return notes

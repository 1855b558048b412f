"""Judge the counts of a delivery before it is published. A limit that is exactly met passes."""

import json
from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

from ..errors import FileError, first_few, printable
from ..reading.validation import RowCounts
from ..settings.options import Settings
from ..settings.quantities import allowed_rows

_SHOWN_REJECTS = 3


def check_counts(
    settings: Settings, counts: RowCounts, missing_columns: Sequence[str], replaced_rows: int
) -> None:
    """Raise `FileError` if a file fails a check. ``replaced_rows`` are those of its old result."""
    faults = list(_faults(settings, counts, missing_columns, replaced_rows))
    if not faults:
        return
    rows = f"{counts.good:,} solved, {counts.reasons.total():,} rejected"
    examples = "".join(f"; {_reject(row)}" for row in counts.first_rejects[:_SHOWN_REJECTS])
    message = f"{'; '.join(faults)}. Its rows: {rows}{examples}"
    raise FileError(message, reasons=dict(counts.reasons), first_rejects=counts.first_rejects)


def _reject(row: dict[str, Any]) -> str:
    line = f"line {row['line']}: " if row["line"] else ""  # a stored result may have no lines
    return f"{line}{row['reason']}: {printable(row['value'], 40)!r}"


def _faults(
    settings: Settings, counts: RowCounts, missing_columns: Sequence[str], replaced_rows: int
) -> Iterator[str]:
    solved = counts.good
    rejected = counts.reasons.total()
    if fault := strict_fault(settings, rejected, missing_columns):
        yield fault
    limit = settings.max_rejects
    if limit is not None and rejected > (allowed_rows(limit, solved + rejected) or 0):
        accept = _to_accept(settings, "max_rejects", rejected)
        yield f"it has more bad rows than --max-rejects {limit} allows ({accept})"
    if solved < settings.min_rows:
        accept = _to_accept(settings, "min_rows", solved)
        yield f"it has fewer solved rows than --min-rows {settings.min_rows} ({accept})"
    if fault := shrink_fault(settings, solved, replaced_rows, "its result"):
        yield fault


def strict_fault(settings: Settings, rejected: int, missing_columns: Sequence[str]) -> str | None:
    """Return what ``--strict`` forbids, if anything. It also applies to unchanged files."""
    if not settings.strict or not (rejected or missing_columns):
        return None
    accept = _to_accept(settings, "strict", False)
    if missing_columns:
        names = first_few(missing_columns, 10)
        return f"--types declares columns that it lacks, which --strict forbids: {names} ({accept})"
    return f"bad rows are not allowed with --strict: {rejected:,} ({accept})"


def shrink_fault(settings: Settings, solved: int, before: int, subject: str) -> str | None:
    """Return how the solved rows of a result or a folder would fall too far, if they would."""
    limit = settings.max_shrink
    allowed = before - 1 if limit is None else allowed_rows(limit, before) or 0
    lost = before - solved
    if lost <= max(allowed, 0):
        return None
    accept = _to_accept(settings, "max_shrink", f"{ceil(100 * lost / before)}%")
    beyond = "" if limit is None else f", which is more than --max-shrink {limit}"
    return f"the rows of {subject} would fall from {before:,} to {solved:,}{beyond} ({accept})"


def _to_accept(settings: Settings, option: str, value: str | int) -> str:
    """Say how to pass a check. The command line does not override a section."""
    if section := settings.set_by.get(option):
        line = f"{option} = {json.dumps(value)}"
        return f"to accept it, set {line} in the section {printable(section, 100)!r}"
    flag = option.replace("_", "-")
    return f"--no-{flag} accepts it" if value is False else f"--{flag} {value} accepts it"

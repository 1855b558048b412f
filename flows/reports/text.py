"""A run's summary in words, for the terminal and the log."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from ..deliveries.paths import REJECTS, RESULTS, SUMMARY, SUPERSEDED
from ..errors import printable
from ..reading.rows import Reason
from ..reading.validation import SHOWN_REJECTS
from .counts import FileReport, Summary

_SHOWN = 10

_ADVICE = {
    Reason.AMBIGUOUS: "give --decimal-mark . or --decimal-mark , and write one number on each line",
    Reason.POSSIBLY_ROUNDED: "export N as text or as an integer, with all its digits",
    Reason.TOO_MANY_FIELDS: "quote the cells that hold the delimiter, or see --escape and --quote",
    Reason.TOO_FEW_FIELDS: "give --pad-short-lines if only the last cells are missing. Otherwise "
    "add the missing cells, or quote the cells that hold a line break",
}


def advice(reasons: Mapping[str, int]) -> list[str]:
    """Return what to do about these reasons for rejects, where that is not obvious."""
    return [f"If {key.label}: {text}." for key, text in _ADVICE.items() if key.label in reasons]


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as ``1,000 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short(path: str) -> str:
    """Return a path that is safe to print, from the working folder if it is below it."""
    folder = os.getcwd()
    return "." if path == folder else printable(path.removeprefix(os.path.join(folder, "")))


def listed(counts: Mapping[str, int]) -> str:
    """Return counts by reason on one line."""
    return ", ".join(f"{count:,} {printable(reason)}" for reason, count in counts.items())


def columns(rows: Sequence[Sequence[str | int]]) -> list[str]:
    """Lay printable rows out in columns, with numbers to the right."""
    texts = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    forms = [
        f"{'>' if isinstance(c, int) else '<'}{w}" for c, w in zip(rows[-1], widths, strict=True)
    ]
    return ["  ".join(map(format, row, forms)).rstrip() for row in texts]


def headline(summary: Summary) -> Iterator[str]:
    """Yield the lines that every run has."""
    files = f"{summary.files_solved:,} solved, {summary.files_skipped:,} skipped as unchanged, "
    if summary.files_waiting:
        files += f"{summary.files_waiting:,} waiting, "
    if summary.files_duplicate:
        files += f"{counted(summary.files_duplicate, 'duplicate')} left out, "
    yield f"Files: {files}{summary.files_failed:,} failed"
    empty = f" ({counted(summary.rows_empty, 'empty row')} skipped)" if summary.rows_empty else ""
    yield (
        f"Rows: {summary.rows_read:,} read, {summary.rows_solved:,} solved, "
        f"{summary.rows_rejected:,} rejected{empty}"
    )
    if summary.largest_n is not None:
        yield f"Winners: {', '.join(f'{name} {wins:,}' for name, wins in summary.winners.items())}"
        past = summary.plan["rows_past_table"]
        yield (
            f"Plan: largest N {summary.largest_n:,}; table to {summary.table_limit:,} "
            f"({summary.plan['table_bytes'] / 1e6:,.1f} MB)"
            + (f"; windows for up to {counted(past, 'row')}" if past else "")
        )
    if summary.superseded:
        earlier = counted(len(summary.superseded), "earlier result")
        yield f"Superseded: {earlier}, kept in {SUPERSEDED}/"
    if summary.inputs_gone:
        yield (
            f"Gone: {counted(len(summary.inputs_gone), 'loaded input')}, from folders with new "
            "files. Their results stay; if the new files replace them, give --mirror"
        )


def outcome(file: FileReport) -> str:
    """Return why a file failed, if it did."""
    older = "; its older result stands" if file.older_result_stands else ""
    return f"{printable(file.error, 2000)}{older}" if file.error else ""


def remarks(file: FileReport) -> Iterator[str]:
    """Yield the remarks on a file, the most important first."""
    if file.duplicate_of:
        loaded = "left out" if file.status == "duplicate" else "loaded too; see --skip-duplicates"
        yield f"a duplicate of {short(file.duplicate_of)}, {loaded}"
    if file.superseded:
        yield f"its earlier result is now in {SUPERSEDED}/; see --append to keep every delivery"
    if file.status == "waiting":
        yield "waiting, as it or its dataset may still be being written"
    yield from file.notes


def _some(lines: Sequence[str], most: int) -> Iterator[str]:
    yield from lines[:most]
    if len(lines) > most:
        yield f"  ... and {len(lines) - most:,} more in {SUMMARY}"


def _usualness(file: FileReport) -> tuple[bool, int]:
    return not (file.duplicate_of or file.superseded), -len(file.notes)


def _bad_rows(summary: Summary) -> Iterator[str]:
    earlier = summary.rejects_outstanding - summary.rows_rejected
    of_earlier_runs = f" ({earlier:,} from earlier runs)" if earlier else ""
    yield f"Bad rows: {listed(summary.reasons)}{of_earlier_runs}"
    rows = ((file.source, row) for file in summary.files for row in file.first_rejects)
    for source, row in islice(rows, SHOWN_REJECTS):
        why = printable(row["reason"])
        value = printable(row["value"], 60)
        yield f"  {short(source)}:{row['line']}: {why}: {value}"
    yield from (f"  {line}" for line in advice(summary.reasons))


def as_text(summary: Summary) -> str:
    """Return the closing summary for a terminal."""
    files = summary.files
    unusual_first = sorted(files, key=_usualness)
    notes = [f"  {short(file.source)}: {note}" for file in unusual_first for note in remarks(file)]
    lines = [f"Settings: {short(summary.config)}"] if summary.config else []
    lines += [f"  {note}" for note in summary.notes]
    lines += [*_some(notes, _SHOWN), *headline(summary)]
    if summary.reasons:
        lines += _bad_rows(summary)
    if summary.ignored:
        lines.append("Ignored, as their names show that they are not data (--exclude hides them):")
        lines += _some([f"  {short(path)}" for path in summary.ignored], _SHOWN)
    failures = [f"Failed: {short(file.source)}: {outcome(file)}" for file in files if file.error]
    lines += _some(failures, 2 * _SHOWN)
    rejects = f", bad rows in {REJECTS}/" if summary.rejects_outstanding else ""
    lines.append(f"Output: {short(summary.output)} (results in {RESULTS}/{rejects})")
    return "\n".join(lines)

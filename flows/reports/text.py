"""A run's summary in words, for the terminal and the log."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from ..catalog.paths import REJECTS, RESULTS, SUMMARY, SUPERSEDED
from ..errors import at_most, printable
from ..reading.advice import advice
from ..reading.validation import SHOWN_REJECTS
from .counts import FileReport, Summary

_SHOWN = 10
_MORE = f"  ... and {{:,}} more in {SUMMARY}"
_NOTE_ON_A_TITLE_LINE = re.compile(r"line \d+ taken as (a title|the header)")


def reject_text(reject: Mapping[str, Any]) -> str:
    """Return a reject's reason, with its value if it has one."""
    reason = printable(reject["reason"])
    return f"{reason}: {printable(reject['value'], 60)}" if reject["value"] else reason


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as ``1,000 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short(path: str) -> str:
    """Return a path that is safe to print, from the working folder if it is below it.

    In the root folder, where services and containers start, a path stays absolute.
    """
    folder = os.getcwd()
    if folder == "/":
        return printable(path)
    return "." if path == folder else printable(path.removeprefix(f"{folder}/"))


def to_the_second(timestamp: str) -> str:
    """Return a stored time as it is shown."""
    return timestamp[:19].replace("T", " ")


def undo_command(output: str, operation_id: int | str) -> str:
    """Return the command that reverses an operation, as it is typed in a shell."""
    return shlex.join(["divsub", "undo", _as_argument(output), str(operation_id)])


def _as_argument(path: str) -> str:
    shown = short(path)
    return f"./{shown}" if shown[0] == "-" else shown


def listed(counts: Mapping[str, int]) -> str:
    """Return counts by reason on one line."""
    return ", ".join(f"{count:,} {printable(reason)}" for reason, count in counts.items())


def columns(rows: Sequence[Sequence[str | int]]) -> list[str]:
    """Lay rows out in columns, with numbers to the right, and return one line for each row.

    No cell is cut or wrapped to fit the terminal, so a path can be copied, or found with grep.
    """
    from rich.cells import cell_len  # imported late, because most commands draw no table

    padded_columns = []
    for cells in zip(*rows, strict=True):
        texts = [f"{cell:,}" if isinstance(cell, int) else printable(cell) for cell in cells]
        width = max(map(cell_len, texts))
        if isinstance(cells[-1], int):
            padded_columns.append([text.rjust(width) for text in texts])
        else:
            padded_columns.append([text + " " * (width - cell_len(text)) for text in texts])
    return ["  ".join(row).rstrip() for row in zip(*padded_columns, strict=True)]


def headline(summary: Summary) -> Iterator[str]:
    """Yield the lines that every run has."""
    moved = sum(bool(file.moved_from) and not file.error for file in summary.files)
    files = f"{summary.files_solved - moved:,} solved, "
    if moved:
        files += f"{moved:,} moved, "
    files += f"{summary.files_skipped:,} skipped as unchanged, "
    if summary.files_waiting:
        files += f"{summary.files_waiting:,} waiting, "
    if summary.files_duplicate:
        files += f"{counted(summary.files_duplicate, 'duplicate')} skipped, "
    yield f"Files: {files}{summary.files_failed:,} failed"
    empty = f" ({counted(summary.rows_empty, 'empty row')} skipped)" if summary.rows_empty else ""
    yield (
        f"Rows: {summary.rows_read:,} read, {summary.rows_solved:,} solved, "
        f"{summary.rows_rejected:,} rejected{empty}"
    )
    if summary.largest_n is not None:
        yield f"Winners: {', '.join(f'{name} {wins:,}' for name, wins in summary.winners.items())}"
    if summary.superseded:
        earlier = counted(len(summary.superseded), "earlier result")
        yield f"Superseded: {earlier}, kept in {SUPERSEDED}/"
    if summary.inputs_gone:
        gone = counted(len(summary.inputs_gone), "loaded input")
        yield f"Kept: the results of {gone} no longer in the folder"


def outcome(file: FileReport) -> str:
    """Return why a file failed, if it did."""
    older = "; its older result is kept" if file.older_result_stands else ""
    return f"{printable(file.error, 2000)}{older}" if file.error else ""


def remarks(file: FileReport) -> Iterator[str]:
    """Yield the remarks on a file, the most important first."""
    if file.duplicate_of:
        loaded = "skipped" if file.status == "duplicate" else "loaded too; see --skip-duplicates"
        yield f"a duplicate of {short(file.duplicate_of)}, {loaded}"
    if file.rows_superseded is not None and not file.moved_from:
        hint = " (if these are separate deliveries, --append keeps both)"
        yield (
            f"its result had {counted(file.rows_superseded, 'row')}, and has "
            f"{file.rows_solved:,}; the earlier one is in {SUPERSEDED}/"
            f"{hint if file.replaces_delivery else ''}"
        )
    if file.status == "waiting":
        yield "waiting for a later run, as it or its dataset may not be complete yet (--settle)"
    yield from file.notes


def _remark_order(file: FileReport) -> tuple[bool, int]:
    """Sort duplicates and corrections first, and then the files with the most notes."""
    return not (file.duplicate_of or file.superseded), -len(file.notes)


def _bad_rows(summary: Summary) -> Iterator[str]:
    earlier = summary.rejects_outstanding - summary.rows_rejected
    of_earlier_runs = f" ({earlier:,} from earlier runs)" if earlier else ""
    yield f"Bad rows: {listed(summary.reasons)}{of_earlier_runs}"
    rows = ((file.source, row) for file in summary.files for row in file.first_rejects)
    for source, row in islice(rows, SHOWN_REJECTS):
        yield f"  {short(source)}:{row['line']}: {reject_text(row)}"
    yield from (f"  {line}" for line in advice(summary.reasons))


def _first_answers(summary: Summary) -> Iterator[str]:
    """Yield the first rows of the first file that was solved."""
    file = next((file for file in summary.files if file.first_answers), None)
    if file:
        yield f"First rows of {short(file.source)}:"
        width = max(len(str(row["n"])) for row in file.first_answers)
        for row in file.first_answers:
            yield f"  {row['n']:>{width}}  {row['winner']}"


def _restore_commands(summary: Summary) -> list[str]:
    """Return a command for each replaced result, if an undo would take other files out too."""
    output = _as_argument(summary.output)
    return [
        f"To bring back only the earlier {short(file.source)}: "
        + shlex.join(["divsub", "restore", output, _as_argument(file.superseded)])
        for file in summary.files
        if file.superseded and file.rows_superseded is not None and summary.files_solved > 1
    ]


def summary_text(summary: Summary, *, for_log: bool = False) -> str:
    """Return the closing summary. A log gets no first rows, and no notes on titles."""
    files = summary.files
    notes = [
        f"  {short(file.source)}: {note}"
        for file in sorted(files, key=_remark_order)
        for note in remarks(file)
        if not (for_log and _NOTE_ON_A_TITLE_LINE.match(note))
    ]
    lines = [f"Settings: {short(summary.config)}"] if summary.config else []
    lines += at_most([f"  {note}" for note in summary.notes], 2 * _SHOWN, _MORE)
    lines += at_most(notes, _SHOWN, _MORE)
    if not for_log:
        lines += _first_answers(summary)
    lines += headline(summary)
    held = [
        f"Not withdrawn yet: {short(path)}, as {why}" for path, why in summary.held_back.items()
    ]
    lines += at_most(held, _SHOWN, _MORE)
    if summary.reasons:
        lines += _bad_rows(summary)
    if summary.ignored:
        lines.append("Ignored, as their names show that they are not data (--exclude hides them):")
        lines += at_most([f"  {short(path)}" for path in summary.ignored], _SHOWN, _MORE)
    failures = [f"Failed: {short(file.source)}: {outcome(file)}" for file in files if file.error]
    lines += at_most(failures, 2 * _SHOWN, _MORE)
    if summary.superseded and summary.operation_id:
        lines.append(f"To undo this: {undo_command(summary.output, summary.operation_id)}")
        lines += at_most(_restore_commands(summary), _SHOWN, _MORE)
    output = short(summary.output)
    rejects = f", and all bad rows in {output}/{REJECTS}/" if summary.rejects_outstanding else ""
    if not (summary.files_failed or summary.files_waiting):
        lines.append(f"Output: all results are in {output}/{RESULTS}/ as Parquet{rejects}")
    elif any(file.result and not file.error and file.status != "waiting" for file in files):
        lines.append(f"Output: the other results are in {output}/{RESULTS}/ as Parquet{rejects}")
    return "\n".join(lines)

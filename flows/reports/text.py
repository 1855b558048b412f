"""A run's summary in words: for the terminal, and as Markdown for the Prefect UI."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from ..errors import printable
from .counts import SHOWN_REJECTS, FileReport, Summary

_SHOWN_IN_TERMINAL = 10
_SHOWN_IN_MARKDOWN = 200

_ADVICE = {
    "ambiguous": "write such numbers without thousands separators, one to a line",
    "possibly rounded": "export N as text or as an integer, with all its digits",
}


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _short(path: str) -> str:
    return printable(path.removeprefix(os.path.join(os.getcwd(), "")))


def _headline(summary: Summary) -> Iterator[str]:
    files = f"{summary.files_solved:,} solved, {summary.files_skipped:,} skipped as unchanged"
    yield f"Files: {files}, {summary.files_failed:,} failed"
    empty = f" ({_count(summary.rows_empty, 'empty row')} skipped)" if summary.rows_empty else ""
    yield (
        f"Rows: {summary.rows_read:,} read, {summary.rows_solved:,} solved, "
        f"{summary.rows_rejected:,} rejected{empty}"
    )
    if summary.largest_n is not None:
        yield f"Winners: Jon {summary.winners['Jon']:,}, Arya {summary.winners['Arya']:,}"
        past = summary.plan["rows_past_table"]
        yield (
            f"Plan: largest N {summary.largest_n:,}; table to {summary.table_limit:,} "
            f"({summary.plan['table_bytes'] / 1e6:,.1f} MB)"
            + (f"; windows for up to {_count(past, 'row')}" if past else "")
        )


def _outcome(file: FileReport) -> str:
    older = "; its older result stands" if file.older_result_stands else ""
    return f"{printable(file.error, 2000)}{older}" if file.error else ""


def _some(lines: Sequence[str], most: int) -> Iterator[str]:
    yield from lines[:most]
    if len(lines) > most:
        yield f"  ... and {len(lines) - most:,} more in summary.json"


def as_text(summary: Summary) -> str:
    """Return the closing summary for a terminal."""
    files = summary.files
    unusual_first = sorted(files, key=lambda file: -len(file.notes))
    notes = [f"  {_short(file.source)}: {note}" for file in unusual_first for note in file.notes]
    lines = [*_some(notes, _SHOWN_IN_TERMINAL), *_headline(summary)]
    if summary.reasons:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in summary.reasons.items())
        earlier = summary.rejects_outstanding - summary.rows_rejected
        lines.append(f"Bad rows: {counts}" + f" ({earlier:,} from earlier runs)" * bool(earlier))
        lines += [
            f"  {_short(file.source)}:{row['line']}: {row['reason']}: {printable(row['value'], 60)}"
            for file in files
            for row in file.first_rejects
        ][:SHOWN_REJECTS]
        lines += [f"  If {r}: {advice}." for r, advice in _ADVICE.items() if r in summary.reasons]
    if summary.ignored:
        lines.append("Not read, as the format is unknown:")
        lines += _some([f"  {_short(path)}" for path in summary.ignored], _SHOWN_IN_TERMINAL)
    failures = [f"Failed: {_short(file.source)}: {_outcome(file)}" for file in files if file.error]
    lines += _some(failures, 2 * _SHOWN_IN_TERMINAL)
    rejects = ", bad rows in rejects/" if summary.rejects_outstanding else ""
    lines.append(f"Output: {_short(summary.output)} (results in results/{rejects})")
    return "\n".join(lines)


def _code(text: str) -> str:
    """Quote users' text, so that it can be neither markup nor a link."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}".replace("|", "\u2223") if text else ""


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    body = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    lines = (f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])
    return f"\n## {title}\n\n{''.join(lines)}" if body else ""


def as_markdown(summary: Summary) -> str:
    """Return the report artifact. Files that need attention come first."""
    files = sorted(summary.files, key=lambda file: (not file.error, not file.rejects_outstanding))
    shown = files[:_SHOWN_IN_MARKDOWN]
    return "".join(
        [
            *(f"- {line}\n" for line in _headline(summary)),
            _table(
                "Files" if shown == files else f"Files ({len(shown)} of {len(files):,})",
                ["File", "Status", "Solved", "Rejects", "Error"],
                (
                    [
                        _code(_short(f.source)),
                        f.status,
                        f.rows_solved,
                        f.rejects_outstanding,
                        _code(_outcome(f)),
                    ]
                    for f in shown
                ),
            ),
            _table("Rejects by reason", ["Reason", "Rows"], summary.reasons.items()),
            _table(
                "Who wins, by size of N",
                ["N", "Jon", "Arya", "Arya's share"],
                (
                    [size, wins["Jon"], wins["Arya"], f"{wins['Arya'] / sum(wins.values()):.1%}"]
                    for size, wins in summary.winners_by_size.items()
                ),
            ),
            _table(
                "Timings",
                ["Stage", "Seconds"],
                ([stage, f"{seconds:.2f}"] for stage, seconds in summary.seconds.items()),
            ),
        ]
    )

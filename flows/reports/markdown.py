"""A run's summary as Markdown, for the Prefect UI."""

import re
from collections.abc import Iterable, Sequence

from solver import PLAYERS

from ..errors import at_most, printable
from .counts import FileReport, Summary
from .text import counted, headline, outcome, remarks, short

_SHOWN_IN_MARKDOWN = 200
_ARYA, _JON = PLAYERS


def _code(text: str) -> str:
    """Quote users' text, so that it can be neither markup nor a link."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}".replace("|", "\u2223") if text else ""


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    body = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    lines = (f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])
    return f"\n## {title}\n\n{''.join(lines)}" if body else ""


def _plan(summary: Summary) -> str:
    """Return a line on the table and the windows, or "" if nothing was solved."""
    if summary.largest_n is None:
        return ""
    megabytes = summary.plan["table_bytes"] / 1e6
    past = summary.plan["rows_past_table"]
    windows = f"; windows for up to {counted(past, 'row')}" if past else ""
    return (
        f"- Plan: largest N {summary.largest_n:,}; "
        f"table to {summary.table_limit:,} ({megabytes:,.1f} MB){windows}\n"
    )


def _files(summary: Summary) -> str:
    """Return the table of files: first the failed ones, then those with rejects."""
    files = sorted(
        summary.files,
        key=lambda file: (not file.error, not file.rejects_outstanding, file.status == "skipped"),
    )
    shown = files[:_SHOWN_IN_MARKDOWN]
    title = "Files" if len(shown) == len(files) else f"Files ({len(shown)} of {len(files):,})"
    return _table(title, ["File", "Status", "Solved", "Rejects", "Remarks"], map(_file_row, shown))


def _file_row(file: FileReport) -> list[str | int]:
    source = _code(short(file.source))
    comments = _code("; ".join(filter(None, [outcome(file), *remarks(file)])))
    return [source, file.status, file.rows_solved, file.rejects_outstanding, comments]


def _winners(summary: Summary) -> str:
    rows: list[list[str | int]] = [
        [size, wins[_JON], wins[_ARYA], f"{wins[_ARYA] / sum(wins.values()):.1%}"]
        for size, wins in summary.winners_by_size.items()
    ]
    return _table("Who wins, by size of N", ["N", _JON, _ARYA, f"{_ARYA}'s share"], rows)


def summary_markdown(summary: Summary) -> str:
    """Return the report artifact."""
    parts = [f"- {line}\n" for line in headline(summary)]
    parts.append(_plan(summary))
    if summary.config:
        parts.append(f"- Settings: {_code(summary.config)}\n")
    parts += [f"- {_code(note)}\n" for note in at_most(summary.notes, _SHOWN_IN_MARKDOWN)]
    timings = [[stage, f"{seconds:.2f}"] for stage, seconds in summary.seconds.items()]
    parts += [
        _files(summary),
        _table("Rejects by reason", ["Reason", "Rows"], summary.reasons.items()),
        _winners(summary),
        _table("Timings", ["Stage", "Seconds"], timings),
    ]
    return "".join(parts)

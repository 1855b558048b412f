"""``divsub inspect``: how a file would be read."""

import shlex
from functools import partial
from json import dumps
from typing import Any

import numpy as np

from solver import PLAYERS, Solver

from ..errors import printable
from ..parallel import in_order
from ..reading.arrays import take
from ..reading.formats.typed import as_text
from ..reading.rows import Batch
from ..reading.scan import Checked, RowCounts, checker
from ..reading.suggest import TypeSuggestions
from ..reports.text import columns, listed
from ..settings import ReadingOptions
from .one_file import one_file

_FIRST_ROWS = 5
_SHOWN_COLUMNS = 12


def inspect(input: str, options: ReadingOptions, json: bool) -> None:
    """Read the whole file, and print what was found."""
    with one_file(input, options) as (content, found, request, rows):
        check, suggestions = checker(rows, request), TypeSuggestions(rows, request)
        counts, first = RowCounts(), list[dict[str, Any]]()

        def look_at(batch: Batch) -> Checked:
            suggestions.narrow(checked := check(batch))
            return checked

        for checked in in_order(look_at, rows.batches):
            counts.add(RowCounts.of(checked))
            first += _first_rows(checked, len(rows.schema), _FIRST_ROWS - len(first))
        is_text = content.format and content.format.is_text
        facts = {
            "format": content.format and content.format.name,
            "packed": content.is_packed,
            "encoding": options.encoding
            or found.findings.encoding
            or ("utf-8" if is_text else None),
            **rows.details,
            "decimal_mark": found.findings.decimal_mark,
            "columns": rows.schema.names,
            "column": rows.schema.names[rows.n_index],
            "notes": found.notes,
            "rows_good": counts.good,
            "rows_bad": counts.reasons.total(),
            "reasons": counts.reasons,
            "first_rejects": counts.first_rejects,
            "first_rows": first,
            "types": suggestions.line(),
        }
    print(dumps(facts, indent=2) if json else "\n".join(_lines(facts)))


def _first_rows(checked: Checked, width: int, most: int) -> list[dict[str, Any]]:
    if not len(rows := np.arange(min(most, len(checked.reasons)))):
        return []
    cells = [as_text(take(c, rows)).to_pylist() for c in checked.batch.columns(range(width))]
    wins = iter(Solver(0).jon_wins(checked.positions[:most]).tolist())
    return [
        {
            "line": line,
            "cells": row,
            "winner": None if reason else PLAYERS[next(wins)],
            "reason": reason,
        }
        for line, row, reason in zip(
            checked.batch.lines(rows).tolist(),
            zip(*cells, strict=True),
            checked.labels(rows).to_pylist(),
            strict=True,
        )
    ]


def _lines(facts: dict[str, Any]) -> list[str]:
    cut = partial(printable, limit=24)
    names = (
        "format",
        "encoding",
        "sheet",
        "delimiter",
        "quote",
        "escape",
        "header_line",
        "decimal_mark",
    )
    shown = [[name.replace("_", " ").capitalize(), facts[name]] for name in names if name in facts]
    shown = [
        [
            name,
            "none"
            if v is None
            else repr(v)
            if len(str(v)) == 1 and isinstance(v, str)
            else printable(str(v)),
        ]
        for name, v in shown
    ]
    shown += [
        ["Columns", printable(", ".join(facts["columns"]), 500)],
        ["N column", printable(facts["column"])],
        ["Rows", f"{facts['rows_good']:,} good, {facts['rows_bad']:,} bad"],
        *([["Bad rows", listed(facts["reasons"])]] if facts["reasons"] else []),
        *(
            ["", printable(f"line {r['line']}: {r['reason']}: {r['value']}")]
            for r in facts["first_rejects"]
        ),
        *(["Note", note] for note in facts["notes"]),
    ]
    table = [["line", *map(cut, facts["columns"][:_SHOWN_COLUMNS]), "winner"]]
    for row in facts["first_rows"]:
        cells = (cut(cell or "") for cell in row["cells"][:_SHOWN_COLUMNS])
        table.append([row["line"], *cells, row["winner"] or f"({printable(row['reason'])})"])
    suggestion = (
        ["", f"Types that fit every row: --types {printable(shlex.quote(facts['types']))}"]
        if facts["types"]
        else []
    )
    return [*columns(shown), "", *columns(table), *suggestion]

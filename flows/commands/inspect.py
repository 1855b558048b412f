"""``divsub inspect``: how a file would be read."""

import shlex
from json import dumps
from typing import Any

import numpy as np

from solver import winner

from ..arrays import take
from ..errors import FileError, printable
from ..reading.advice import advice
from ..reading.encoding import CODE_PAGES, NotUtf8Error
from ..reading.evidence import DetectedFormat
from ..reading.numbers.decimal_marks import OTHER_MARK
from ..reading.rows import Rows
from ..reading.suggest import TypeSuggestions
from ..reading.typed.arrow_types import as_text
from ..reading.validation import RowCounts, ValidatedBatch, Validator
from ..reports.text import columns, listed, reject_text
from ..settings.options import ReadingOptions
from .one_file import OneFile, one_file, reading_options

_FIRST_ROWS = 5
_SHOWN_COLUMNS = 12
_DIALECT = ("delimiter", "quote", "escape")
_SETTINGS = ("format", "encoding", "sheet", *_DIALECT, "header_line", "decimal_mark")


def inspect(input: str, given: dict[str, Any], json: bool) -> None:
    """Read the whole file, and print what was found."""
    try:
        facts = _facts(input, given)
    except FileError as error:
        if isinstance(error.__cause__, NotUtf8Error):
            readings = error.__cause__.readings
            shown = dumps({"code_pages": readings}, indent=2) if json else _choices(readings)
            print(shown, flush=True)
        raise
    print(dumps(facts, indent=2) if json else "\n".join(_lines(facts)))


def _choices(readings: dict[str, list[str]]) -> str:
    rows = [[page, CODE_PAGES[page], ", ".join(words)] for page, words in readings.items()]
    return "\n".join(columns([["--encoding", "For", "Reads its words as"], *rows]))


class _Findings:
    """Takes the batches of each pass of detection, for the first rows and the types that fit."""

    def start(self, rows: Rows, validator: Validator) -> None:
        self._width = len(rows.schema)
        self.suggestions = TypeSuggestions(rows)
        self.first_rows: list[dict[str, Any]] = []

    def prepare(self, validated: ValidatedBatch, counts: RowCounts) -> ValidatedBatch:
        self.suggestions.narrow(validated)
        return validated

    def add(self, validated: ValidatedBatch, /) -> None:
        self.first_rows += _first_rows(validated, self._width, _FIRST_ROWS - len(self.first_rows))


def _suggest_again(opened: OneFile, options: ReadingOptions) -> TypeSuggestions:
    """Read the file once more, now that it is known what a number such as 1,200 means."""
    rows = opened.open_again()
    validator = Validator(rows, options)
    suggestions = TypeSuggestions(rows)
    for _ in opened.map(rows, lambda batch: suggestions.narrow(validator.validate(batch))):
        pass
    return suggestions


def _facts(input: str, given: dict[str, Any]) -> dict[str, Any]:
    options = reading_options(input, given)
    findings = _Findings()
    with one_file(input, options, findings) as opened:
        detection = opened.detection
        counts = detection.counts
        suggestions = findings.suggestions
        if not suggestions.hold_with(detection.format.marks):
            suggestions = _suggest_again(opened, options)
        detected = detection.format
        return {
            "format": opened.kind.name,
            "packed": bool(opened.content.decompressor),
            "encoding": detected.encoding,
            **_layout(detected),
            "decimal_mark": detected.marks.decimal
            or OTHER_MARK.get(detected.marks.thousands or ""),
            "columns": detection.columns,
            "column": detection.column,
            "notes": detection.notes,
            "rows_good": counts.good,
            "rows_bad": counts.reasons.total(),
            "reasons": counts.reasons,
            "first_rejects": counts.first_rejects,
            "first_rows": findings.first_rows,
            "types": suggestions.line(),
        }


def _layout(detected: DetectedFormat) -> dict[str, Any]:
    """Return the facts that only delimited text or a sheet has."""
    facts: dict[str, Any] = {}
    if detected.dialect:
        facts |= {name: detected.character(name) for name in _DIALECT}
    if detected.sheet:
        facts["sheet"] = detected.sheet
    if detected.header:
        facts["header_line"] = detected.header.line
    return facts


def _first_rows(validated: ValidatedBatch, width: int, most: int) -> list[dict[str, Any]]:
    """Return up to ``most`` rows of a batch as text, each with its winner or its reason."""
    rows = np.arange(min(most, len(validated.reasons)))
    if not len(rows):
        return []
    cells = [as_text(take(c, rows)).to_pylist() for c in validated.batch.columns(range(width))]
    return [
        {"line": line, "cells": row, "winner": None if reason else winner(n), "reason": reason}
        for n, line, row, reason in zip(
            validated.numbers[rows],
            validated.batch.lines(rows).tolist(),
            zip(*cells, strict=True),
            validated.reason_texts(rows).to_pylist(),
            strict=True,
        )
    ]


def _lines(facts: dict[str, Any]) -> list[str]:
    lines = [*columns(_overview(facts)), "", *columns(_sample(facts))]
    if types := facts["types"]:
        lines += ["", f"Types that fit every row: --types {printable(shlex.quote(types))}"]
    return lines


def _overview(facts: dict[str, Any]) -> list[list[str]]:
    rows = [
        [name.replace("_", " ").capitalize(), _setting(facts[name])]
        for name in _SETTINGS
        if name in facts
    ]
    rows.append(["Columns", printable(", ".join(facts["columns"]), 500)])
    rows.append(["N column", printable(facts["column"])])
    rows.append(["Rows", f"{facts['rows_good']:,} good, {facts['rows_bad']:,} bad"])
    if facts["reasons"]:
        rows.append(["Bad rows", listed(facts["reasons"])])
    for bad in facts["first_rejects"]:
        rows.append(["", f"line {bad['line']}: {reject_text(bad)}"])
    rows += [["", line] for line in advice(facts["reasons"])]
    return rows + [["Note", note] for note in facts["notes"]]


def _setting(value: str | int | None) -> str:
    if value is None:
        return "none"
    is_character = isinstance(value, str) and len(value) == 1
    return repr(value) if is_character else printable(str(value))


def _sample(facts: dict[str, Any]) -> list[list[Any]]:
    def shown(cells: list[str | None]) -> list[str]:
        return [printable(cell or "", 24) for cell in cells[:_SHOWN_COLUMNS]]

    table = [["line", *shown(facts["columns"]), "winner"]]
    for row in facts["first_rows"]:
        outcome = row["winner"] or f"({printable(row['reason'])})"
        table.append([row["line"], *shown(row["cells"]), outcome])
    return table

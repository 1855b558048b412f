"""Read a stored result in the place of an input that is gone, or say why it cannot stand in.

A result lacks some of what a run would see: the rejected rows, the text of N and of declared
columns, and which cells a sheet or JSON stored as numbers. Its footer records what is needed to
tell whether that matters.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Indices, matches, to_numpy
from ..catalog.provenance import Provenance
from ..errors import FileError, printable
from ..output.columns import MOVE_FIELDS, N, added_fields
from ..reading.detection import Detection
from ..reading.evidence import Evidence
from ..reading.headers.header import columns_named
from ..reading.numbers.decimal_marks import Clue, Clues, Marks, decide_marks, undecided
from ..reading.rows import Batch, OpenRows, Request, Rows
from ..reading.validation import Validator
from ..settings.options import Settings
from ..settings.types import Declared, parse_types

_PUT_BACK = "put the input back, and rewrite again"
_NUMBER_TYPES = ("int", "decimal", "float")
_SHEET_NUMBER = r"^-?(0|[1-9]\d*)(\.\d*[1-9])?(e[-+]\d+)?$"
_JSON_NUMBER = r"^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$"
_FIRST_WITH_INPUT_NAMES = 5
"""The first format whose footers list the columns that were renamed."""


def why_unusable(provenance: Provenance, options: dict[str, Any]) -> str | None:
    """Return why a result cannot give what its input would under other options, by its footer."""
    wanted = {entry.name.casefold(): entry for entry in parse_types(options.get("types"))}
    for entry in _applied_types(provenance):
        if entry[1:] != wanted.get(entry.name.casefold(), ())[1:]:
            return (
                f"its input is gone, and no stored version has {printable(entry.name, 60)!r} as it "
                f"was before it became {entry.spelling}; keep that type, or {_PUT_BACK}"
            )
    if options.get("decimal_mark") == provenance.options.get("decimal_mark"):
        return None
    if provenance.number_clues is None:
        has_typed_numbers = bool(_number_columns(_applied_types(provenance)))
        has_read_marks = has_typed_numbers or "ambiguous" in provenance.reasons
    else:
        has_read_marks = _reads_otherwise(
            provenance, _marks(provenance, options, _clues(provenance))
        )
    if has_read_marks:
        return (
            f"its input is gone, and its numbers were read with another decimal mark; {_PUT_BACK}"
        )
    return None


def _applied_types(provenance: Provenance) -> list[Declared]:
    """Return the entries of ``--types`` that have converted one of the input's columns."""
    others = {
        *provenance.missing_columns,
        *provenance.folder_columns,
        *_possible_n_names(provenance),
    }
    folded = set(map(str.casefold, others))
    entries = parse_types(provenance.options.get("types"))
    return [entry for entry in entries if entry.name.casefold() not in folded]


def _number_columns(entries: list[Declared]) -> set[str]:
    return {entry.name.casefold() for entry in entries if entry.kind in _NUMBER_TYPES}


def _possible_n_names(provenance: Provenance) -> list[str]:
    """Return the input's name for N, or the names to choose from if that was not recorded."""
    if provenance.read_as_format >= _FIRST_WITH_INPUT_NAMES:
        return [provenance.renamed_columns.get(N.name, N.name)]
    if not provenance.column:
        return list(provenance.options.get("column", [N.name]))
    is_sheet = provenance.input_format in ("xlsx", "xls", None)
    return [provenance.column.rpartition("!")[2] if is_sheet else provenance.column]


def _clues(provenance: Provenance) -> Clues:
    return frozenset(Clue(*clue) for clue in provenance.number_clues or [])  # type: ignore[arg-type]


def _marks(provenance: Provenance, options: dict[str, Any], clues: Clues) -> Marks:
    if mark := options.get("decimal_mark"):
        return Marks(mark)
    return decide_marks(clues, options.get("delimiter") or provenance.delimiter)


def _reads_otherwise(provenance: Provenance, marks: Marks) -> bool:
    """Return whether a stored number such as 1.200 would have another value under these marks."""
    as_stored = _marks(provenance, provenance.options, _clues(provenance))
    return any(
        as_stored.meaning(mark) != marks.meaning(mark) for mark in undecided(_clues(provenance))
    )


@contextmanager
def as_input_rows(
    open_parquet: OpenRows, provenance: Provenance, request: Request
) -> Iterator[Rows]:
    """Open a result as its input's rows: without the added columns, and under the input's names."""
    has_lineage = "lineage" in provenance.options
    evidence = partial(Evidence, _clues(provenance))

    def as_input_batch(batch: Batch) -> Batch:
        def lines(rows: Indices) -> Indices:
            if not has_lineage:
                return np.zeros_like(rows)
            return to_numpy(batch.columns([stored_names.index("line")])[0])[rows]

        return replace(batch, lines=lines, evidence=evidence)

    with open_parquet(request._replace(is_result=True)) as rows:
        stored_names = rows.schema.names
        width = _input_width(provenance, stored_names)
        names = [provenance.renamed_columns.get(name, name) for name in stored_names[:width]]
        others = names[: rows.n_index] + names[rows.n_index + 1 :]
        n_names = [name for name in _possible_n_names(provenance) if name not in others]
        names[rows.n_index] = n_names[0] if n_names else N.name
        fields = map(pa.Field.with_name, rows.schema, names)
        rows.schema = pa.schema(fields, rows.schema.metadata)
        rows.stored = rows.stored and rows.stored[:width]
        rows.batches = map(as_input_batch, rows.batches)
        _check_stored_types(rows, provenance, request.options.types)
        yield rows


def _input_width(provenance: Provenance, names: list[str]) -> int:
    """Return how many of a result's columns are its input's. Those come first."""
    if provenance.added_columns:
        return names.index(provenance.added_columns[0])
    # Up to 0.5.0, the declared columns that the input lacked came next, and then the winner.
    lacked = len(provenance.missing_columns) + len(provenance.folder_columns)
    return names.index("winner") - lacked


def _check_stored_types(rows: Rows, provenance: Provenance, types: str | None) -> None:
    """Refuse a column that is not stored as it was in the input, where no footer says so."""
    declared = {entry.name.casefold() for entry in _applied_types(provenance)}
    as_text = {entry.name.casefold() for entry in parse_types(types) if entry.kind == "text"}
    for index, column in enumerate(rows.schema):
        if index == rows.n_index or column.name.strip().casefold() in declared:
            continue
        name = printable(column.name, 60)
        if provenance.input_format in ("csv", "json", "xlsx", "xls") and column.type != pa.string():
            raise FileError(
                f"its input is gone, and an earlier release kept a type on {name!r} that is no "
                "longer declared; restore its earliest version, and rewrite that"
            )
        may_be_seconds = provenance.input_format == "arrow" and "[ms" in str(column.type)
        if may_be_seconds and column.name.strip().casefold() in as_text:  # Parquet has no seconds
            raise FileError(
                f"its input is gone, and may have had {name!r} in seconds, whose text has no "
                f"fraction; {_PUT_BACK}"
            )


def check_as_good_as_input(
    provenance: Provenance, open_rows: OpenRows, detection: Detection, settings: Settings
) -> None:
    """Raise `FileError` unless reading a result has given what reading its input would."""
    if provenance.read_as_format < _FIRST_WITH_INPUT_NAMES:
        _check_names(provenance, detection, settings)
    read = [e for e in parse_types(settings.types) if columns_named(detection.columns, (e.name,))]
    newly_read = _number_columns(read) - _number_columns(_applied_types(provenance))
    newly_read -= {detection.column.casefold()}
    if not newly_read:
        return

    clues = detection.clues | _clues(provenance)  # a result without rows gives detection none
    if _reads_otherwise(provenance, _marks(provenance, settings.result_options(), clues)):
        raise FileError(
            "its input is gone, and the newly declared columns show another decimal mark than its "
            f"other numbers were read with; {_PUT_BACK}"
        )
    may_have_numbers = provenance.input_format in ("json", "xlsx", "xls", None)
    has_unseen_text = (
        provenance.reasons or provenance.totals_skipped or provenance.number_clues is None
    )
    marks = undecided(clues)
    if marks and not settings.decimal_mark and (has_unseen_text or may_have_numbers):
        raise FileError(
            f"its input is gone, and what is stored does not settle numbers such as "
            f"1{marks[0]}200; give --decimal-mark . or --decimal-mark ,"
        )
    if may_have_numbers:
        with open_rows(Request(settings, detection.format)) as rows:
            _check_numbers(rows, provenance, newly_read, settings)


def _check_names(provenance: Provenance, detection: Detection, settings: Settings) -> None:
    """Refuse what depends on a name in the input, where an earlier release did not record it."""
    declared = {entry.name.casefold(): entry for entry in parse_types(settings.types)}
    added = added_fields(
        moves="moves" in provenance.options, lineage="lineage" in provenance.options
    )
    dropped = set() if settings.moves else {field.name for field in MOVE_FIELDS}
    for name in detection.columns:
        stem = name.removesuffix("_input").casefold()
        may_be_renamed = name != stem and stem in {field.name for field in (N, *added)}
        is_new_type = stem in declared and stem != detection.column.casefold()
        if name.endswith("_input") and may_be_renamed and (stem in dropped or is_new_type):
            raise FileError(
                f"its input is gone, and may have called the column {printable(name, 60)!r} by "
                f"that name or {stem!r}; {_PUT_BACK}"
            )

    is_only_column = len(detection.columns) == 1 and "column" not in provenance.options
    if not provenance.column and (is_only_column or len(_possible_n_names(provenance)) > 1):
        for name in detection.missing_columns:
            if declared[name.casefold()].kind == "int":
                raise FileError(
                    f"its input is gone, and may have called its N column {printable(name, 60)!r}; "
                    f"remove that name from --types, or {_PUT_BACK}"
                )


def _check_numbers(rows: Rows, provenance: Provenance, names: set[str], settings: Settings) -> None:
    """Refuse a cell that is read in one way as text, and in another if it was a number."""
    from ..reading.numbers.declared import convert

    declared = Validator(rows, settings).declared
    readings = []
    if provenance.input_format != "json":
        readings.append((_SHEET_NUMBER, rows.notation._replace(is_sheet=True)))
    if provenance.input_format in ("json", None):
        readings.append((_JSON_NUMBER, rows.notation))

    def check(batch: Batch) -> None:
        for index, entry in declared.items():
            if entry.name.casefold() not in names or rows.schema[index].type != pa.string():
                continue
            cells = batch.columns([index])[0].cast(pa.string())
            as_text = convert(cells, entry, None, rows.notation)
            for pattern, notation in readings:
                as_number = convert(cells, entry, matches(cells, pattern), notation)
                if row := _first_difference(as_text.values, as_number.values):
                    raise FileError(
                        f"its input is gone, and {printable(cells[row[0]].as_py(), 60)} in the "
                        f"column {printable(entry.name, 60)!r} is read in one way if it was a "
                        f"number, and in another if it was text; {_PUT_BACK}"
                    )

    with closing(rows.map(check)) as checks:
        list(checks)


def _first_difference(first: pa.Array, second: pa.Array) -> list[int]:
    """Return the first row in which two columns differ, as a list that is empty if none does."""
    first = first.cast(pa.string())  # as text, NaN equals NaN
    second = second.cast(pa.string())
    if first.equals(second):
        return []
    return [next(row for row in range(len(first)) if first[row] != second[row])]

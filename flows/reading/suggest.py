"""Suggest a ``--types`` line, from the types that every cell of a text column fits."""

import pyarrow as pa

from ..arrays import Indices, Mask, matches
from ..parquet.spans import TextSpans, spans_of
from ..settings.types import Declared
from .csv.splitter import as_arrow
from .headers.header import columns_named
from .numbers.decimal_marks import Clue, Marks, are_read_alike
from .numbers.declared import convert, read_plain
from .numbers.plain import INT_DIGITS, Plain
from .rows import Batch, Rows
from .validation import ValidatedBatch

_NUMBERS = [
    Declared("", "int"),
    Declared("", "decimal", 18, 2),
    Declared("", "decimal", 18, 6),
    Declared("", "float"),
]
_DATE = Declared("", "date")
_CANDIDATES = [
    *_NUMBERS,
    Declared("", "bool"),
    _DATE,
    Declared("", "timestamp"),
    *(
        Declared("", "date", format=order.replace("/", mark))
        for mark in "/.-"
        for order in ("%d/%m/%Y", "%m/%d/%Y")
    ),
]
"""The types to try, the best first."""
_SAMPLE_ROWS = 200
_CODE = r"^\s*(-?0\d|\+|\d{19,}\s*$|\d+[eE]\d+\s*$)"
"""Matches a code, such as 007 or a phone number, which would change if stored as a number."""


class TypeSuggestions:
    """The types that are still possible for each column. Threads may share one."""

    def __init__(self, rows: Rows) -> None:
        self._names = rows.schema.names
        self._notation = rows.notation
        self._possible = {
            index: set(_CANDIDATES)
            for index, field in enumerate(rows.schema)
            if field.type == pa.string() and index != rows.n_index and rows.stored is None
        }
        self._filled = set[int]()
        self._clues = set[Clue]()

    def narrow(self, validated: ValidatedBatch) -> None:
        """Rule out the types that a batch's good rows do not fit."""
        good = validated.good
        for rows in (good[:_SAMPLE_ROWS], good):  # most types fail at once
            for index, possible in self._possible.items():
                if possible:
                    self._rule_out(validated.batch, index, rows)

    def _rule_out(self, batch: Batch, index: int, rows: Indices) -> None:
        possible = self._possible[index]
        candidates = [candidate for candidate in _CANDIDATES if candidate in possible]
        cells = spans_of(batch.to_write(index))[rows]
        if index not in self._filled and matches(as_arrow(cells), r"\S").any():
            self._filled.add(index)
        in_doubt = cells.is_present()
        if set(candidates).issubset(_NUMBERS):
            in_doubt &= ~self._plainly_fit(cells, candidates)
        if not in_doubt.any():
            return
        text = as_arrow(cells[in_doubt])
        numeric = batch.numeric(index)
        numeric = None if numeric is None else numeric[rows][in_doubt]
        if not possible.isdisjoint(_NUMBERS) and matches(text, _CODE).any():
            possible.difference_update(_NUMBERS)
        for candidate in filter(possible.__contains__, candidates):
            converted = convert(text, candidate, numeric, self._notation)
            self._clues.update(converted.clues)
            if converted.misfits.any():
                possible.discard(candidate)
            elif candidate == _DATE:
                break  # all later types take such dates too

    def _plainly_fit(self, cells: TextSpans, numbers: list[Declared]) -> Mask:
        """Return which cells are no codes and fit all these types, from one reading of them."""
        plain = Plain.of(cells)
        lengths = cells.lengths()
        fit: Mask = ~plain.are_padded(lengths) & ((lengths < INT_DIGITS) | (plain.decimals > 0))
        for number in numbers:
            fit &= read_plain(plain, number, self._notation)[1]
        return fit

    def hold_with(self, marks: Marks) -> bool:
        """Return whether the suggestions are the same if the file has these marks."""
        return are_read_alike(self._clues, marks, self._notation.marks)

    def line(self) -> str | None:
        """Return the option's value. A date that fits day first and month first gets none."""
        entries = []
        for index in sorted(self._filled):
            name = self._names[index]
            fitting = [kind for kind in _CANDIDATES if kind in self._possible[index]]
            nameable = not {",", "="} & set(name) and columns_named(self._names, (name,)) == [index]
            if nameable and fitting and (not fitting[0].format or len(fitting) == 1):
                entries.append(f"{name}={fitting[0].spelling}")
        return ",".join(entries) or None

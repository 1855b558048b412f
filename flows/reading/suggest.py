"""Suggest a ``--types`` line, from the types that every cell of a text column fits."""

import pyarrow as pa

from ..arrays import Indices, matches, take
from ..settings.types import Declared
from .headers.header import columns_named
from .numbers.declared import convert
from .rows import Batch, Rows
from .validation import ValidatedBatch

_NUMBERS = [
    Declared("", "int"),
    Declared("", "decimal", 18, 2),
    Declared("", "decimal", 18, 6),
    Declared("", "float"),
]
_CANDIDATES = [
    *_NUMBERS,
    *(Declared("", kind) for kind in ("bool", "date", "timestamp")),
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

    def narrow(self, validated: ValidatedBatch) -> None:
        """Rule out the types that a batch's good rows do not fit."""
        good = validated.good
        for rows in (good[:_SAMPLE_ROWS], good):  # most types fail at once
            for index, possible in self._possible.items():
                if possible:
                    self._rule_out(validated.batch, index, rows)

    def _rule_out(self, batch: Batch, index: int, rows: Indices) -> None:
        column = take(batch.columns([index])[0], rows)
        numeric = batch.numeric(index)
        numeric = None if numeric is None else numeric[rows]
        possible = self._possible[index]
        if index not in self._filled and matches(column, r"\S").any():
            self._filled.add(index)
        if not possible.isdisjoint(_NUMBERS) and matches(column, _CODE).any():
            possible.difference_update(_NUMBERS)
        for candidate in list(possible):
            if convert(column, candidate, numeric, self._notation).misfits.any():
                possible.discard(candidate)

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

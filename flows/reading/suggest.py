"""Suggest a ``--types`` line, from the types that every cell of a text column fits."""

import polars as pl
import pyarrow as pa

from ..arrays import Mask, matches, take
from ..settings.types import Declared
from .headers.header import columns_named
from .numbers.declared import convert
from .rows import Rows
from .validation import ValidatedBatch

_NUMBERS = [
    Declared("", "int"),
    Declared("", "decimal", 18, 2),
    Declared("", "decimal", 18, 6),
    Declared("", "float"),
]
_FITS_ALL_BELOW = 10**12
"""Numbers below this fit all wider types. A larger one may have too many digits for some."""
_FAMILIES = [
    _NUMBERS,
    [Declared("", "bool")],
    [Declared("", "date"), Declared("", "timestamp")],
    *(
        [Declared("", "date", format=mark.join(order))]
        for mark in "/.-"
        for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
    ),
]
"""Groups of types in which each accepts all that the one before it accepts."""
_CANDIDATES = [candidate for family in _FAMILIES for candidate in family]
_SAMPLE_ROWS = 2000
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
        for index, possible in self._possible.items():
            if not possible:
                continue
            (column,) = validated.batch.columns([index])
            numeric = validated.batch.numeric(index)
            if len(good) < len(column):
                column = take(column, good)
                numeric = None if numeric is None else numeric[good]
            if numeric is None and len(column[:_SAMPLE_ROWS].unique()) < 0.9 * _SAMPLE_ROWS:
                column = column.unique()
            if any(matches(cells, r"\S").any() for cells in (column[:1], column)):
                self._filled.add(index)
                self._rule_out(possible, column, numeric)

    def _rule_out(self, possible: set[Declared], column: pa.Array, numeric: Mask | None) -> None:
        if not possible.isdisjoint(_NUMBERS) and matches(column, _CODE).any():
            possible.difference_update(_NUMBERS)
        for family in _FAMILIES:
            for candidate in filter(possible.__contains__, family):
                if (values := self._if_all_fit(column, numeric, candidate)) is None:
                    possible.discard(candidate)
                elif family is not _NUMBERS or (pl.Series(values).abs() < _FITS_ALL_BELOW).all():
                    break

    def _if_all_fit(
        self, column: pa.Array, numeric: Mask | None, candidate: Declared
    ) -> pa.Array | None:
        samples = [slice(_SAMPLE_ROWS)] if len(column) > _SAMPLE_ROWS else []
        for rows in (*samples, slice(None)):  # most types fail at once
            mask = None if numeric is None else numeric[rows]
            converted = convert(column[rows], candidate, mask, self._notation)
            if converted.misfits.any():
                return None
        return converted.values

    def line(self) -> str | None:
        """Return the option's value. A date that fits day first and month first gets none."""
        entries = []
        for index in sorted(self._filled):
            name = self._names[index]
            fitting = [each for each in _CANDIDATES if each in self._possible[index]]
            nameable = not {",", "="} & set(name) and columns_named(self._names, [name]) == [index]
            if nameable and fitting and (not fitting[0].format or len(fitting) == 1):
                entries.append(f"{name}={fitting[0].spelling}")
        return ",".join(entries) or None

"""Suggest a ``--types`` line, from the types that every cell of a text column fits."""

import pyarrow as pa

from ..settings import Declared
from .arrays import matches, take
from .declared import convert
from .header import columns_named
from .rows import Request, Rows
from .scan import Checked

_NUMBERS = [
    Declared("", "int"),
    Declared("", "decimal", 18, 2),
    Declared("", "decimal", 18, 6),
    Declared("", "float"),
]
"""Each takes all that the one before it takes."""
_DAY_OR_MONTH_FIRST = [
    Declared("", "date", format=mark.join(order))
    for mark in "/.-"
    for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
]
_CANDIDATES = [
    *_NUMBERS,
    *(Declared("", kind) for kind in ("bool", "date", "timestamp")),
    *_DAY_OR_MONTH_FIRST,
]
_CODE = r"^\s*(-?0\d|\+|\d{19,}\s*$|\d+[eE]\d+\s*$)"
"""Such as 007 or a phone number: as a number, it would lose something."""


class TypeSuggestions:
    """The types that are still possible for each column. Threads may share one."""

    def __init__(self, rows: Rows, request: Request) -> None:
        self._names = rows.schema.names
        self._notation = rows.notation._replace(decimal_mark=request.findings.decimal_mark)
        self._possible = {
            index: set(_CANDIDATES)
            for index, field in enumerate(rows.schema)
            if field.type == pa.string() and index != rows.n_index and rows.leaves is None
        }
        self._filled = set[int]()

    def narrow(self, checked: Checked) -> None:
        """Rule out the types that a batch's good rows do not fit."""
        good = checked.good
        for index, possible in self._possible.items():
            if not possible:
                continue
            column, numeric = (
                take(checked.batch.columns([index])[0], good),
                checked.batch.numeric(index),
            )
            numeric = None if numeric is None else numeric[good]
            if matches(column, r"\S").any():
                self._filled.add(index)
            if matches(column, _CODE).any():
                possible.difference_update(_NUMBERS)
            for candidate in _CANDIDATES:
                if candidate not in possible:
                    continue
                for rows in (slice(100), slice(None)):  # most types fail at once
                    mask = None if numeric is None else numeric[rows]
                    if convert(column[rows], candidate, mask, self._notation).misfits.any():
                        possible.discard(candidate)
                        break
                else:
                    if candidate in _NUMBERS and index in self._filled:
                        possible.intersection_update(_NUMBERS)
                        break

    def line(self) -> str | None:
        """Return the option's value. A date that fits day first and month first gets none."""
        entries = []
        for index in sorted(self._filled):
            name, fitting = (
                self._names[index],
                [c for c in _CANDIDATES if c in self._possible[index]],
            )
            nameable = not {",", "="} & set(name) and columns_named(self._names, [name]) == [index]
            if nameable and fitting and (not fitting[0].format or len(fitting) == 1):
                entries.append(f"{name}={fitting[0].spelling}")
        return ",".join(entries) or None

"""The grammar of ``--types``. `reading.numbers.declared` does the converting."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from ..errors import UsageError

_TYPE = re.compile(
    r"""\s*(?P<name>[^=]+?)\s*=\s*
    (?: (?P<simple>text|int|float|bool)
      | decimal \s*\(\s* (?P<precision>\d+) \s*,\s* (?P<scale>\d+) \s*\)
      | (?P<time>date|timestamp) (?: :(?P<format>.+?) )? )
    \s* (?: ,(?=[^,=]+=) | ,?$ )""",
    re.VERBOSE | re.IGNORECASE,
)


class Declared(NamedTuple):
    """One column's entry in ``--types``."""

    name: str
    kind: str
    precision: int = 0
    scale: int = 0
    format: str | None = None

    @property
    def spelling(self) -> str:
        """The type as ``--types`` takes it."""
        if self.kind == "decimal":
            return f"decimal({self.precision},{self.scale})"
        return f"{self.kind}:{self.format}" if self.format else self.kind


@lru_cache(maxsize=64)
def parse_types(types: str | None) -> tuple[Declared, ...]:
    """Return the entries of ``--types``.

    >>> [entry.kind for entry in parse_types("amount=decimal(12,2), day=date:%b %d, %Y")]
    ['decimal', 'date']
    """
    entries = []
    rest = types or ""
    while rest:
        match = _TYPE.match(rest)
        if not match:
            raise UsageError(
                f"cannot read --types at {rest!r}; write NAME=TYPE, where a TYPE is text, int, "
                "float, decimal(P,S), bool, date, timestamp, date:FORMAT or timestamp:FORMAT"
            )
        kind = (match["simple"] or match["time"] or "decimal").lower()
        precision = int(match["precision"] or 0)
        scale = int(match["scale"] or 0)
        if kind == "decimal" and not max(scale, 1) <= precision <= 38:
            raise UsageError("decimal(P,S) has 1 to 38 digits P, of which S are decimals")
        if match["format"]:
            _check_time_format(match["format"])
        entries.append(Declared(match["name"], kind, precision, scale, match["format"]))
        rest = rest[match.end() :]
    if len({entry.name.casefold() for entry in entries}) < len(entries):
        raise UsageError("--types names a column twice; keep one of the two")
    return tuple(entries)


def types_as_text(types: Mapping[str, str]) -> str:
    """Return a mapping of columns to types in the form of ``--types``, which results record.

    >>> types_as_text({"amount": "decimal(12,2)", "day": "date"})
    'amount=decimal(12,2),day=date'
    """
    if not all(isinstance(word, str) for word in (*types, *types.values())):
        raise UsageError('give each column\'s type by name, as in {"id": "int", "day": "date"}')
    text = ",".join(f"{name}={kind}" for name, kind in types.items())
    if [entry.name for entry in parse_types(text)] != [name.strip() for name in types]:
        raise UsageError("in types, give one type for each column, and no name that has , or =")
    return text


def combine_types(declarations: Iterable[Mapping[str, str] | str | None]) -> str:
    """Give each column the first type that is declared for it. An empty declaration ends the list.

    The first declaration keeps its spelling, as results record that.

    >>> combine_types(["day = date", {"Day": "text", "id": "int"}, "", "amount=float"])
    'day = date,id=int'
    """
    combined = ""
    for declaration in takewhile(bool, declarations):
        text = types_as_text(declaration) if isinstance(declaration, Mapping) else str(declaration)
        combined = combined or text
        declared = {entry.name.casefold() for entry in parse_types(combined)}
        for entry in parse_types(text):
            if entry.name.casefold() not in declared:
                combined = f"{combined.rstrip(', ')},{entry.name}={entry.spelling}"
    return combined


def _check_time_format(form: str) -> None:
    """Refuse a ``strftime`` format that cannot give an exact time."""

    def has(letters: str) -> bool:
        return bool(re.search(f"%[-_0]?[{letters}]", form))

    faults = {
        "no year": not has("YyFDs+"),
        "hours without minutes": has("HIkl") != has("M"),
        "hours from 1 to 12 without %p": has("Il") != has("pP"),
        "a zone's name, which can mean several offsets; %z reads an offset": has("Z"),
    }
    for fault, is_present in faults.items():
        if is_present:
            raise UsageError(f"the format {form!r} has {fault}")

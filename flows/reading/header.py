"""Find the header and the N column."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..errors import FileError, printable

MAX_COLUMNS = 20_000

HEAD_ROWS = 200
"""The header must be among this many first rows that are not empty."""

_DATA = re.compile(
    r"(?i)\W*\d(?!.*\s[^\W\d]{2})|(na|n/a|#n/a|nan|null|none|true|false|-?inf)$|#\w+(/0)?[!?]$"
)
"""A number, even a bad one, or what stands in for one; but not a title such as "2024 results"."""

_NUMBER = re.compile(r"[-+]?\d+(\W\d{3})*([.,]\d*)?([eE][-+]?\d+)?")
"""A number and not, say, a date."""


class Line(NamedTuple):
    """One of a file's first rows, split into cells."""

    number: int
    cells: list[str]
    text: str


class Header(NamedTuple):
    """Where the data starts, and what its columns are called."""

    grid: int
    """Which of the ways to split the lines was right."""
    skipped: list[Line]
    """The title lines and the header."""
    names: list[str]
    n_index: int
    spaces_group: bool
    notes: list[str]


def check_width(count: int) -> None:
    """Refuse a file with more than `MAX_COLUMNS` columns."""
    if count > MAX_COLUMNS:
        raise FileError(f"it has more than {MAX_COLUMNS:,} columns, which is the limit")


def columns_named(names: Sequence[str], column: str | None) -> list[int]:
    """Return the indices of the names that could be meant by ``column``, or by n."""
    if column in names and names.count(column) == 1:
        return [names.index(column)]
    wanted = (column or "n").strip().casefold()
    return [index for index, name in enumerate(names) if name.strip().casefold() == wanted]


def choose_column(names: Sequence[str], column: str | None) -> int:
    """Return the index of ``column``, else of the one called n, else of the only one."""
    check_width(len(names))
    matches = columns_named(names, column)
    if len(matches) == 1:
        return matches[0]
    if len(names) == 1 and column is None:
        return 0
    listed = ", ".join(printable(name, 40) for name in names[:50]) + ", ..." * (len(names) > 50)
    raise FileError(
        f"{'more than one' if matches else 'no'} column is named {column or 'n'!r}; "
        f"choose one with --column. Its columns are: {listed}"
    )


def _is_data(line: Line, index: int) -> bool:
    return index < len(line.cells) and bool(_DATA.match(line.cells[index].strip()))


def _is_number(line: Line, index: int) -> bool:
    return index < len(line.cells) and bool(_NUMBER.fullmatch(line.cells[index].strip()))


def has_data(line: Line) -> bool:
    """Return whether any cell of ``line`` looks like a number."""
    return any(_is_data(line, index) for index in range(len(line.cells)))


def _filled(line: Line) -> list[int]:
    return [index for index, cell in enumerate(line.cells) if cell.strip()]


def find_header(grids: Sequence[Sequence[Line]], column: str | None) -> Header:
    """Find the header in a file's first lines, given as one grid for each way to split them."""
    return find_named_header(grids, column) or _find_unnamed_header(grids, column)


def find_named_header(grids: Sequence[Sequence[Line]], column: str | None) -> Header | None:
    """Find the line that holds the N column's name, if there is one."""
    candidates = [
        (rank, grid, row)
        for grid, lines in enumerate(grids)
        for rank, row in _named_rows(lines, column)
    ]
    if not candidates:
        return None
    _, grid, row = max(candidates, key=lambda candidate: candidate[0])
    return _header(grid, grids[grid][: row + 1], grids[grid][row].cells, column, named=True)


def _named_rows(lines: Sequence[Line], column: str | None) -> Iterable[tuple[tuple[int, ...], int]]:
    """Yield the rows that could be the header, each with how well it fits."""
    widest = 0
    for row, line in enumerate(lines):
        matches, width = columns_named(line.cells, column), len(_filled(line))
        # The name can stand in a title, so a later line may still win, but only a wider one.
        if not matches or width <= widest:
            continue
        index, below = matches[0], range(row + 1, len(lines))
        peers = [other for other in lines[:row] if len(_filled(other)) >= width]
        # Below lines as wide as its own, an "n" can be a bad value, or a yes-or-no column's "no".
        if any(_is_number(other, 0) and _is_number(other, index) for other in peers):
            return
        if peers and width > 1:
            heads_numbers = any(_is_number(lines[other], index) for other in below)
            if has_data(line) or not heads_numbers:
                continue
        widest = width
        tops_data = bool(below) and _is_data(lines[row + 1], index)
        yield (tops_data, len(line.cells), -line.number), row
        if tops_data and len(lines[row + 1].cells) <= len(line.cells):
            return


def _find_unnamed_header(grids: Sequence[Sequence[Line]], column: str | None) -> Header:
    """Take the line above the first number as the header, and split it as widely as it goes."""
    shapes = []
    for grid, lines in enumerate(grids):
        row = next((row for row, line in enumerate(lines) if has_data(line)), None)
        skipped = lines[: 1 if row is None else row]
        if skipped:
            cells = skipped[-1].cells
        else:
            # Without a header, a comma is a delimiter only if it is in every line.
            width = min((len(line.cells) for line in lines), default=1)
            cells = [""] * width
        shapes.append(((row is not None, len(cells), -len(skipped)), grid, skipped, cells))
    _, grid, skipped, cells = max(shapes, key=lambda shape: shape[0])
    return _header(grid, skipped, cells, column if grids[grid] else None, named=False)


def _header(
    grid: int, skipped: Sequence[Line], cells: list[str], column: str | None, *, named: bool
) -> Header:
    names = [
        (cell if cell == column else cell.strip()) or f"column_{index}"
        for index, cell in enumerate(cells, 1)
    ]
    notes = [
        f"line {line.number} taken as {'the header' if line is skipped[-1] else 'a title'}: "
        + printable(line.text, 200)
        for line in skipped
    ]
    # Under no header, or one like "id value", spaces may well part several numbers.
    spaces_group = named or len(names) > 1 or (bool(skipped) and " " not in names[0])
    n_index = choose_column(names, column)
    return Header(grid, list(skipped), names, n_index, spaces_group, notes or ["no header line"])


def unique_names(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Rename what clashes in any letter case, as SQL engines would see it.

    >>> unique_names(["Winner", "a", "A", "winner_input"], ["winner"])
    ['Winner_input_2', 'a', 'A_2', 'winner_input']
    """
    names, ours = list(names), set(reserved)
    original, used, unique = {name.casefold() for name in names}, set(ours), []
    repeats: Counter[str] = Counter()
    for name in names:
        stem = new = f"{name}_input" if name.casefold() in ours else name
        while new.casefold() in used or (new != name and new.casefold() in original):
            repeats[stem.casefold()] += 1
            new = f"{stem}_{repeats[stem.casefold()] + 1}"
        used.add(new.casefold())
        unique.append(new)
    return unique

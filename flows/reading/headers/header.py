"""Find the header and the N column.

The header is the first line with the N column's name, unless that line is a title or a row of data.
If no line has the name, the header is the line above the first number.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import FileError, first_few, printable
from ...settings.options import ReadingOptions

MAX_COLUMNS = 20_000

HEAD_ROWS = 200
"""The header must be among this many first rows that are not empty."""

_DATA = re.compile(
    r"(?i)\W*\d(?!.*\s[^\W\d]{2})|(na|n/a|#n/a|nan|null|none|true|false|-?inf)$|#\w+(/0)?[!?]$"
)
"""Matches a number, even an invalid one, or a placeholder. A title like "2024 results" is none."""

_NUMBER = re.compile(r"[-+]?\d+(\W\d{3})*([.,]\d*)?([eE][-+]?\d+)?")
"""Matches a number, but not a date."""

_PERIOD = re.compile(r"(19|20)\d\d(\d\d){0,2}")
"""Matches a year, a month or a day that is written as a number, such as 2026 or 202603."""


class Line(NamedTuple):
    """One row, split into cells."""

    number: int
    cells: list[str]
    text: str

    @property
    def width(self) -> int:
        """The count of cells up to the last that is filled."""
        return max((at for at, cell in enumerate(self.cells, 1) if cell.strip()), default=0)

    @property
    def has_hole(self) -> bool:
        """Whether an empty cell lies between two filled ones, as in a title."""
        filled = [at for at, cell in enumerate(self.cells) if cell.strip()]
        return bool(filled) and filled[-1] - filled[0] >= len(filled)

    @property
    def has_data(self) -> bool:
        return any(_DATA.match(cell.strip()) for cell in self.cells)

    def has_number(self, index: int) -> bool:
        return index < len(self.cells) and bool(_NUMBER.fullmatch(self.cells[index].strip()))


Lines = Sequence[Line]


class Header(NamedTuple):
    """Where the data starts, and what its columns are called."""

    splitting: int
    """The index of the way to split lines, such as a delimiter, that gave this header."""
    skipped: list[Line]
    """The lines to skip: the title lines and the header."""
    fields: int
    """The number of fields in the header, counting the unnamed ones at its end."""
    names: list[str]
    n_index: int
    spaces_group: bool
    notes: list[str]

    @property
    def line(self) -> int | None:
        return self.skipped[-1].number if self.skipped else None

    @property
    def cells(self) -> list[str]:
        """The header as it is written."""
        return self.skipped[-1].cells if self.skipped else []

    def is_repeated_in(self, cells: Sequence[str]) -> bool:
        return bool(self.cells) and comparable(cells) == comparable(self.cells)


def plain_name(name: str) -> str:
    """Return a name without letter case, and with one space between its words."""
    return " ".join(name.split()).casefold()


def comparable(cells: Sequence[str]) -> list[str]:
    """Return a row without padding, letter case, or empty cells at its end."""
    plain = [plain_name(cell.strip().strip('"')) for cell in cells]
    while plain and not plain[-1]:
        plain.pop()
    return plain


def check_width(count: int) -> None:
    """Refuse a file with more than `MAX_COLUMNS` columns."""
    if count > MAX_COLUMNS:
        raise FileError(
            f"it has more than {MAX_COLUMNS:,} columns, which is the limit; export fewer"
        )


def columns_named(names: Sequence[str], wanted: tuple[str, ...]) -> list[int]:
    """Return the indices of the columns that match a wanted name, trying the names in order.

    If no name is wanted, the name is ``n``.
    """
    folded = list(map(plain_name, names))
    for name in wanted or ["n"]:
        if wanted and names.count(name) == 1:
            return [names.index(name)]
        if matches := [at for at, plain in enumerate(folded) if plain == plain_name(name)]:
            return matches
    return []


def choose_column(names: Sequence[str], wanted: tuple[str, ...], shown: Sequence[str] = ()) -> int:
    """Return the index of the wanted column, else of the one called n, else of the only one.

    If there is none, the message lists ``shown``, or else the names.
    """
    check_width(len(names))
    matches = columns_named(names, wanted)
    if len(matches) == 1:
        return matches[0]
    if len(names) == 1 and not wanted:
        return 0
    raise FileError(
        f"{'more than one' if matches else 'no'} column is named "
        f"{' or '.join(map(repr, wanted or ['n']))}; choose one with --column, or see --delimiter "
        f"and --header-line. Its columns are: {first_few(shown or names, 50)}"
    )


def find_header(
    splittings: Sequence[Lines], options: ReadingOptions, filled_fields: int = 0
) -> Header:
    """Find the header in a file's first lines. Each candidate delimiter gives one list of lines.

    Under ``--header-line``, they start at that line. ``filled_fields`` is how many columns are
    known to have values, whether the header names them or not.
    """
    wanted = options.column
    rows = {}
    for splitting, lines in enumerate(splittings):
        searched = lines if options.header_line is None else lines[: min(options.header_line, 1)]
        if (row := named_row(searched, wanted)) is not None:
            rows[splitting] = row

    def fit(splitting: int) -> tuple[bool, int, int]:
        """Prefer several cells to one, then an earlier line, and then more cells."""
        line = splittings[splitting][rows[splitting]]
        return len(line.cells) > 1, -line.number, len(line.cells)

    if rows:
        splitting = max(rows, key=fit)
        skipped = splittings[splitting][: rows[splitting] + 1]
        cells = skipped[-1].cells
    else:
        splitting, skipped, cells = _without_name(splittings, options.header_line)
    width = _width(cells, splittings[splitting], len(skipped), filled_fields)
    names = [
        (cell if cell in wanted else cell.strip()) or f"column_{index}"
        for index, cell in enumerate(cells[:width], 1)
    ]
    is_guess = options.header_line is None and (len(skipped) > 1 or not rows)
    # With no header, or with one like "id value", spaces may separate several numbers.
    spaces_group = bool(rows) or len(names) > 1 or (bool(skipped) and " " not in names[0])
    shown = _dated_names(splittings[splitting], len(skipped)) if is_guess and not rows else []
    n_index = choose_column(names, wanted, shown)
    notes = _notes(skipped) if is_guess else []
    return Header(splitting, list(skipped), len(cells), names, n_index, spaces_group, notes)


def named_row(lines: Lines, wanted: tuple[str, ...]) -> int | None:
    """Return the first row that holds the N column's name, and is neither data nor a title."""
    for row, line in enumerate(lines):
        if matches := columns_named(line.cells, wanted):
            index = matches[0]
            if not (_is_data(lines, row, index) or _is_title(lines, row, index, wanted)):
                return row
    return None


def _is_data(lines: Lines, row: int, index: int) -> bool:
    """Return whether a row with "n" is data, such as a "no" below lines of the same width.

    It is data if a line above it is as wide, and one of these holds (``/`` is a line break):

    - That line has numbers, both first and in the name's column: ``5 / n / 6``.
    - The row holds a number, and that line has no hole: ``name,ok,size / bob,n,20``.
    - The row has several cells, and no number is under the name: ``name,ok / bob,n / cy,y``.
    """
    line = lines[row]
    peers = [above for above in lines[:row] if above.width >= line.width]
    if any(peer.has_number(0) and peer.has_number(index) for peer in peers):
        return True
    if not peers or line.width == 1:
        return False
    if line.has_data and not all(peer.has_hole for peer in peers):
        return True
    return not any(below.has_number(index) for below in lines[row + 1 :])


def _is_title(lines: Lines, row: int, index: int, wanted: tuple[str, ...]) -> bool:
    """Return whether a row with N's name is a title: a wider header follows before any number."""
    width = lines[row].width
    for later in range(row + 1, len(lines)):
        line = lines[later]
        if line.has_number(index):
            return False
        if line.width > width and not line.has_data and columns_named(line.cells, wanted):
            return all(len(below.cells) > width for below in lines[later + 1 : later + 2])
    return False


def _without_name(
    splittings: Sequence[Lines], header_line: int | None
) -> tuple[int, Lines, list[str]]:
    """Take the line above the first number as the header, split into the most fields possible.

    Return the splitting, the lines to skip, and the header's cells.
    """
    choices = []
    for splitting, lines in enumerate(splittings):
        if header_line is not None:
            skipped = lines[: min(header_line, 1)]
        elif (first := next((r for r, line in enumerate(lines) if line.has_data), -1)) >= 0:
            skipped = lines[:first]
        else:
            continue
        # Without a header, a comma is a delimiter only if it is in every line.
        unnamed = [""] * min((len(line.cells) for line in lines), default=1)
        choices.append((splitting, skipped, skipped[-1].cells if skipped else unnamed))
    if not choices:
        start = repr(printable(splittings[0][0].text, 80)) if splittings[0] else "blank"
        raise FileError(
            f"it has neither the N column's name nor a number in its first {HEAD_ROWS} lines, and "
            f"starts {start}, so it may be a failed export. If the file is valid, name its N "
            "column with --column, or give --header-line"
        )
    return max(choices, key=lambda choice: (len(choice[2]), -len(choice[1])))


def _dated_names(lines: Lines, first_row: int) -> list[str]:
    """Return the first row's names, if it seems to be a header with years or dates among them.

    Such a header passes for data unless it has N's name. These names are only for a message.
    """
    line = lines[first_row]
    names = [cell.strip() for cell in line.cells if cell.strip()]
    names_above = sum(bool(cell.strip()) for cell in lines[first_row - 1].cells) if first_row else 0
    has_amount = any(_NUMBER.fullmatch(name) and not _PERIOD.fullmatch(name) for name in names)
    return [] if has_amount or len(names) <= names_above else names


def _width(cells: list[str], lines: Lines, first_row: int, filled_fields: int) -> int:
    """Count a header's columns, without those at its end that have neither a name nor a value."""
    named = Line(0, cells, "").width
    if named == len(cells):
        return named
    widths = [line.width for line in lines[first_row:] if len(line.cells) <= len(cells)]
    return min(max(1, named, filled_fields, *widths), len(cells))


def _notes(skipped: Lines) -> list[str]:
    return [
        f"line {line.number} taken as {'the header' if line is skipped[-1] else 'a title'}: "
        + printable(line.text, 200)
        for line in skipped
    ]

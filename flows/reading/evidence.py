"""How one input is read, and the evidence that its blocks give for that decision."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from .headers.header import Header
from .numbers.decimal_marks import Clues, Marks

if TYPE_CHECKING:
    from .csv.splitter import Dialect


class DetectedFormat(NamedTuple):
    """How a file is read. This is decided before solving, and applies to all blocks."""

    encoding: str | None = None
    """None for a format that is not text."""
    backslash_escapes: bool = False
    sheet: str | None = None
    header: Header | None = None
    dialect: "Dialect | None" = None
    has_short_header: bool = False
    """Whether each of the first rows has one field more than the header."""
    filled_fields: int = 0
    """How many columns are known to have values. Unnamed columns after those are dropped."""
    keys: tuple[str, ...] = ()
    """The keys of JSON records, in the order of their first appearance."""
    int96_unit: str | None = None
    marks: Marks = Marks()
    """The marks that make ``1,000`` or ``1.000`` equal to 1, and to 1000."""
    may_have_totals: bool = False
    """Whether a row has looked like a total, so that the labels of all rows count."""
    total_lines: tuple[int, ...] = ()
    possible_total_lines: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    """The notes for the user on these decisions."""

    def character(self, name: str) -> str | None:
        """Return the ``delimiter``, the ``quote`` or the ``escape``, if the file has one."""
        byte = getattr(self.dialect, name) if self.dialect else -1
        return chr(byte) if byte >= 0 else None


@dataclass(frozen=True)
class Evidence:
    """What some rows show about their file. The sum over all blocks does not depend on their size.

    Each field that ends in ``line`` is the first line of its kind.
    """

    clues: Clues = frozenset()
    """What the numbers show about the decimal mark."""
    new_keys: tuple[str, ...] = ()
    filled_fields: int = 0
    """How far a row's values reach into unnamed columns that were dropped."""
    has_quoted_comma: bool = False
    """Whether a file of one column quotes a cell for its comma, as comma-delimited files do."""
    escaped_quote_line: int | None = None
    """The line of a backslash before a quote, in a cell whose quotes do not match."""
    open_quote: tuple[int, int] | None = None
    """The line of a quote that never closes, and its record's length as far as it was read."""
    escaped_break_line: int | None = None
    """The line that ends in a backslash, where it or the next line has too few fields."""
    escaped_null_line: int | None = None
    has_double_backslash: bool = False
    multiline_rows: int = 0
    doubtful_rows: int = 0
    """The multi-line rows that would be several rows without their quotes."""
    first_doubtful_lines: tuple[int, int] | None = None

    def __add__(self, later: "Evidence") -> "Evidence":
        if later == _NO_EVIDENCE:
            return self
        fields = {name: value or getattr(later, name) for name, value in vars(self).items()}
        fields.update(
            clues=self.clues | later.clues,
            new_keys=tuple(dict.fromkeys(self.new_keys + later.new_keys)),
            filled_fields=max(self.filled_fields, later.filled_fields),
            multiline_rows=self.multiline_rows + later.multiline_rows,
            doubtful_rows=self.doubtful_rows + later.doubtful_rows,
        )
        return Evidence(**fields)


_NO_EVIDENCE = Evidence()

"""Read from a sheet's XML what calamine does not report: its size, and its formulas."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from html import unescape
from xml.parsers.expat import ParserCreate

from .areas import Area, parse_area, parse_cell
from .formulas import Table, sums_own_column
from .parsing import local_name, parse
from .usual_cells import (
    FormulaCell,
    calculated_columns,
    doubtful_formulas,
    last_line_and_column,
    shared_text_indices,
    take_usual_cells,
)

_SHARED = "(shared formula)"
"""Stands for the text of a formula that was filled in from another cell, which alone stores it."""


@dataclass
class SheetFacts:
    """What a sheet's XML says, besides the values of its cells."""

    height: int = 0
    width: int = 0
    """The rows and columns from A1 to the last cell with a value or a formula."""
    shared_texts: Counter[int] = field(default_factory=Counter)
    """How many cells hold each of the texts that the workbook stores once, if they are counted."""
    merged: list[Area] = field(default_factory=list)
    tables: Sequence[Table] = ()
    sums: list[Area] = field(default_factory=list)
    """The cells whose formula sums their own column."""
    uncalculated: dict[int, dict[int, str]] = field(default_factory=dict)
    """The text of each formula that has no stored result, by its column and then by its line."""
    zeros: dict[int, dict[int, str]] = field(default_factory=dict)
    """The same for each formula whose stored 0 may be a placeholder."""
    doubtful_arrays: list[Area] = field(default_factory=list)
    """The cells of those formulas, of either kind, that give an array."""
    calculated_columns: set[int] = field(default_factory=set)
    """The columns in which a formula has a result that is no placeholder."""


def scan_sheet(
    blocks: Iterable[bytes],
    tables: Sequence[Table],
    *,
    zero_is_doubtful: bool,
    count_shared_texts: bool,
) -> SheetFacts:
    """Read a sheet's XML, which comes in blocks of any size."""
    scanner = _Scanner(tables, zero_is_doubtful, count_shared_texts)
    parse(scanner.parser, scanner.without_usual_cells(blocks))
    return scanner.finish()


class _Scanner:
    """Follows the parser through a sheet's rows and cells."""

    def __init__(
        self, tables: Sequence[Table], zero_is_doubtful: bool, count_shared_texts: bool
    ) -> None:
        self.facts = SheetFacts(tables=tables)
        self._placeholders = ("0", "0.0") if zero_is_doubtful else ()
        self._counts_shared_texts = count_shared_texts

        self._row_line = 0
        self._line = 0
        self._column = -1
        self._type: str | None = None
        """The type of the cell that the parser is in, or None outside the cells."""
        self._formula: dict[str, str] | None = None
        self._formula_text: list[str] = []
        self._value: list[str] | None = None

        self.parser = ParserCreate()
        self.parser.StartElementHandler = self._start

    def without_usual_cells(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Measure the usual cells in each block, and yield the rest of it."""
        for usual, rest in take_usual_cells(blocks):
            self._extend_to(*last_line_and_column(usual, self.facts.width - 1))
            if self._counts_shared_texts:
                self.facts.shared_texts.update(shared_text_indices(usual))
            for formula in doubtful_formulas(usual):
                self._note_result(formula)
            if self._placeholders:
                self.facts.calculated_columns |= calculated_columns(usual)
            yield rest

    def finish(self) -> SheetFacts:
        self._end_cell()
        return self.facts

    def _extend_to(self, line: int, column: int) -> None:
        if line > self.facts.height:
            self.facts.height = line
        if column >= self.facts.width:
            self.facts.width = column + 1

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = local_name(name)
        if self._type and name == "v":
            self._value = []
            self.parser.DefaultHandler = self._value.append  # this gets the XML as it is written
            return
        if self._type and name == "f":
            self._formula = attributes
            self._formula_text = []
            self.parser.DefaultHandler = self._formula_text.append
            return
        self._end_cell()  # this spares the parser a call at the end of each element
        if name == "c":
            self._type = attributes.get("t") or "n"
            if "r" in attributes:
                self._line, self._column = parse_cell(attributes["r"])
            else:
                self._line, self._column = self._row_line, self._column + 1
        elif name == "is":
            self._extend_to(self._line, self._column)
        elif name == "row":
            self._row_line = int(attributes.get("r", self._row_line + 1))
            self._column = -1
        elif name == "mergeCell":
            self.facts.merged.append(parse_area(attributes["ref"]))

    def _end_cell(self) -> None:
        if self._value is not None or self._formula is not None:
            self.parser.DefaultHandler = None
            self._extend_to(self._line, self._column)
            value = None if self._value is None else self._plain_value(_content(self._value))
            if self._formula is not None:
                self._take_formula(self._formula, _content(self._formula_text), value)
            if self._counts_shared_texts and self._type == "s" and value and value.isdecimal():
                self.facts.shared_texts[int(value)] += 1
        self._type = self._formula = self._value = None

    def _plain_value(self, value: str) -> str:
        """Refuse a value with markup in it, such as ``1&#50;``, which calamine would cut short."""
        if "<" in value or ("&" in value and self._type != "str"):
            raise ValueError(f"a value in line {self._line} is written as {value[:40]!r}")
        return value

    def _take_formula(self, attributes: dict[str, str], xml: str, value: str | None) -> None:
        line, column = self._line, self._column
        text = unescape(xml.removeprefix("<![CDATA[").removesuffix("]]>"))
        # A formula that is shared, or that gives an array, stands only in the first of its cells.
        kind = attributes.get("t") if "ref" in attributes else None
        if sums_own_column(text, column, self.facts.tables):
            cell = Area(line, line, column, column)
            self.facts.sums.append(parse_area(attributes["ref"]) if kind == "shared" else cell)
        formula = FormulaCell(line, column, self._type or "n", text, value)
        if not self._note_result(formula) and kind == "array":
            self.facts.doubtful_arrays.append(parse_area(attributes["ref"]))

    def _note_result(self, formula: FormulaCell) -> bool:
        """Record what kind of result a formula has, and return whether it is surely a real one."""
        # For a text, an empty result is a real one.
        is_missing = formula.result is None if formula.result_type == "str" else not formula.result
        is_doubtful = is_missing or formula.result in self._placeholders
        if not is_doubtful or formula.result_type not in ("n", "str", "e"):
            if self._placeholders:
                self.facts.calculated_columns.add(formula.column)
            return True
        texts = self.facts.uncalculated if is_missing else self.facts.zeros
        texts.setdefault(formula.column, {})[formula.line] = f"={formula.text or _SHARED}"
        return False


def _content(pieces: list[str]) -> str:
    """Return the XML that follows a start tag, up to the first end tag."""
    return "".join(pieces).partition("</")[0].strip()

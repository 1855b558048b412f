"""Scan an xlsx file's XML for what calamine does not report, or would run out of memory on."""

import io
import re
import zipfile
from posixpath import basename
from typing import BinaryIO
from xml.etree.ElementTree import fromstring

import numpy as np

from ...errors import FileError

MAX_DECOMPRESSED_BYTES = 512 << 20
MAX_CELLS = 40_000_000
"""The most cells from A1 to a sheet's last row and column. calamine stores the empty ones too."""

# calamine takes a formula without a value for an empty cell or for 0, so it is made text.
_FORMULA = rb'<c( r="\w+")(?: s="\d+"| cm="\d+"| t="n")*><f[^>]*?(?:/>|>([^<]*)</f>)'
_NO_VALUE = re.compile(_FORMULA + rb"(?:<v ?/>|<v></v>)?</c>")
_STAND_IN_VALUE = re.compile(_FORMULA + rb"(?:<v ?/>|<v>0?</v>)?</c>")
"""Matches the placeholder value of a formula that XlsxWriter and others leave uncalculated."""
_AS_TEXT = rb'<c\1 t="str"><v>=\2</v></c>'

_TABLE_TOTAL = re.compile(rb'table (?=[^>]*totalsRowCount="1")[^>]*\bref="\w+:[A-Z]+(\d+)')
"""Matches the last row of a table whose total row is switched on."""
_FORMULA_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*><f(?:[^>]* si="(\d+)")?[^>]*>([^<]*)')
_OWN_SUM = re.compile(
    rb"""([A-Z]+) = \+? (?: (?:SUM\(|SUBTOTAL\(\d+,) (?:\1\d+ [:,+]?)+ \)
                         | \1\d+ (?:\+ \1\d+){2,} )""",
    re.VERBOSE,
)
"""Matches a column and a formula that sums it: ``B=SUM(B2:B4)`` or ``B=B2+B3+B4``."""

_EMPTY_ELEMENT = re.compile(rb"<row [^>]*>(?:<c [^>]*/>)*</row>|<(?:row|c) [^>]*/>")
_SHARED_TEXT_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si ?/>")
_SHARED_CELL = re.compile(rb't="s"[^>]*>\s*<(?:\w+:)?v>(\d{1,18})')


class Package:
    """The parts of an xlsx file."""

    def __init__(self, stream: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(stream)
        self._names = self._archive.namelist()
        self._sheets = [name for name in self._names if re.search(r"worksheets/[^/]*$", name)]
        _check_size(sum(member.file_size for member in self._archive.infolist()))
        asks_to_calculate = b'fullCalcOnLoad="1"' in self._part("workbook.xml")
        self._uncalculated = _STAND_IN_VALUE if asks_to_calculate else _NO_VALUE
        self.has_uncalculated_formulas = False

    def _part(self, ending: str) -> bytes:
        names = (name for name in self._names if name.lower().endswith(ending.lower()))
        return b"".join(map(self._archive.read, names))

    def scan(self) -> None:
        """Refuse a workbook past the limits, and note what its sheets have."""
        ends = (end.end() for end in _SHARED_TEXT_END.finditer(self._part("sharedstrings.xml")))
        shared = np.diff(np.fromiter(ends, np.int64), prepend=0)
        for xml in map(self._archive.read, self._sheets):
            self.has_uncalculated_formulas |= bool(
                b"</f>" in xml and self._uncalculated.search(xml)
            )
            # Counting formatted but empty cells too is quicker, and usually settles it.
            if _extent(xml) > MAX_CELLS and _extent(_EMPTY_ELEMENT.sub(b"", xml)) > MAX_CELLS:
                raise FileError(
                    f"a sheet spans more than the limit of {MAX_CELLS:,} cells; save it as CSV"
                )
            # Each cell gets its own copy of a text that the workbook stores once.
            if shared.max(initial=0) > 128:
                used = np.fromiter((cell[1] for cell in _SHARED_CELL.finditer(xml)), np.int64)
                _check_size(shared.take(used, mode="clip").sum())

    def rewritten(self) -> BinaryIO:
        """Return the workbook in a new, regular archive, with uncalculated formulas as text."""
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
            for name in dict.fromkeys(self._names):
                copy.writestr(name, self._uncalculated.sub(_AS_TEXT, self._archive.read(name)))
        stream.seek(0)
        return stream

    def totals(self, sheet: str, column: int) -> tuple[set[int], list[int]]:
        """Return the rows where a column sums itself, and those that are the total of a table."""
        listed = fromstring(self._part("/workbook.xml")).iterfind(".//{*}sheet")
        entry = next(entry for entry in listed if entry.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        part = self._links("workbook.xml")[link]
        tables = b"".join(self._part(f"tables/{name}") for name in self._links(part).values())
        declared = list(map(int, _TABLE_TOTAL.findall(tables)))
        return _own_sums(self._part(f"worksheets/{part}"), column), declared

    def _links(self, part: str) -> dict[str, str]:
        """Return the file names of the parts that one part refers to, by their ids."""
        links = fromstring(self._part(f"_rels/{part}.rels") or "<none/>")
        return {link.attrib["Id"]: basename(link.attrib["Target"]) for link in links}


def _own_sums(xml: bytes, column: int) -> set[int]:
    """Return the rows in which a column, counted from 1, has a formula that sums that column."""
    rows = set()
    shared_sums = set()  # of the cells that share a formula, only the first has its text
    for cell in _FORMULA_CELL.finditer(xml if b"</f>" in xml else b""):
        letters, row, shared, formula = cell.groups()
        is_sum = _OWN_SUM.fullmatch(letters + b"=" + formula.replace(b"$", b""))
        if is_sum and shared:
            shared_sums.add(shared)
        if (is_sum or shared in shared_sums) and _column_number(letters) == column:
            rows.add(int(row))
    return rows


def _check_size(decompressed: int) -> None:
    if decompressed > MAX_DECOMPRESSED_BYTES:
        raise FileError(
            f"it decompresses to more than the limit of {MAX_DECOMPRESSED_BYTES >> 20} MiB; "
            "save it as CSV"
        )


def _extent(xml: bytes) -> int:
    """Return an upper bound for the cells from A1 to a sheet's last row and column."""
    letters = {cell[1] for cell in re.finditer(rb' r="([A-Z]{2,})\d', xml)}
    width = max(map(_column_number, letters), default=26)
    return width * max(map(int, re.findall(rb'row r="(\d+)', xml)), default=0)


def _column_number(letters: bytes) -> int:
    """Return 1 for A, and 27 for AA."""
    return int(sum(26**place * (letter - 64) for place, letter in enumerate(letters[::-1])))

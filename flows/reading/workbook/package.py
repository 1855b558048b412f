"""Scan an xlsx file's XML for what calamine does not report, or would run out of memory on."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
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
        check_size(sum(member.file_size for member in self._archive.infolist()))
        asks_to_calculate = b'fullCalcOnLoad="1"' in self._part("workbook.xml")
        self._uncalculated = _STAND_IN_VALUE if asks_to_calculate else _NO_VALUE
        self._sums = defaultdict[tuple[str, int], set[int]](set)
        """The rows whose formula sums its own column, by a sheet's file name and the column."""
        self.has_merged_cells = self.has_uncalculated_formulas = False

    def _part(self, ending: str) -> bytes:
        names = (name for name in self._names if name.lower().endswith(ending.lower()))
        return b"".join(map(self._archive.read, names))

    def _pieces(self, name: str) -> Iterator[bytes]:
        """Yield a part in pieces that end between rows. This verifies its size and checksum."""
        rest = b""
        with self._archive.open(name) as part:
            while block := part.read(4 << 20):
                whole, end, rest = (rest + block).rpartition(b"row>")
                yield whole + end
        yield rest

    def scan(self) -> None:
        """Refuse a workbook past the limits, and note what its sheets have."""
        ends = (end.end() for end in _SHARED_TEXT_END.finditer(self._part("sharedstrings.xml")))
        shared = np.diff(np.fromiter(ends, np.int64), prepend=0)
        for name in self._sheets:
            width = height = text = 0
            shared_sums = set[bytes]()
            for xml in self._pieces(name):
                self.has_merged_cells |= b"mergeCell " in xml
                if b"<f" in xml:
                    self.has_uncalculated_formulas |= bool(self._uncalculated.search(xml))
                    self._note_sums(basename(name), xml, shared_sums)
                # Counting formatted but empty cells too is quicker, and usually settles it.
                columns, rows = _extent(xml)
                if max(width, columns) * max(height, rows) > MAX_CELLS:
                    columns, rows = _extent(_EMPTY_ELEMENT.sub(b"", xml))
                width = max(width, columns)
                height = max(height, rows)
                if width * height > MAX_CELLS:
                    raise FileError(
                        f"a sheet spans more than the limit of {MAX_CELLS:,} cells; save it as CSV"
                    )
                # Each cell gets its own copy of a text that the workbook stores once.
                if shared.max(initial=0) > 128:
                    used = np.array(_SHARED_CELL.findall(xml), "S18").astype(np.int64)
                    check_size(text := text + shared.take(used, mode="clip").sum())

    def _note_sums(self, part: str, xml: bytes, shared_sums: set[bytes]) -> None:
        """Of the cells that were filled with one formula, only the first has its text."""
        for column, row, shared, formula in _FORMULA_CELL.findall(xml):
            if shared in shared_sums or _OWN_SUM.fullmatch(
                column + b"=" + formula.replace(b"$", b"")
            ):
                self._sums[part, _column_number(column)].add(int(row))
                if shared:
                    shared_sums.add(shared)

    def rewritten(self) -> BinaryIO:
        """Return the workbook in a new, regular archive, with uncalculated formulas as text."""
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
            for name in dict.fromkeys(self._names):
                with copy.open(name, "w") as part:
                    for xml in self._pieces(name):
                        has_formulas = name in self._sheets and b"</f>" in xml
                        as_text = rb'<c\1 t="str"><v>=\2</v></c>'
                        part.write(self._uncalculated.sub(as_text, xml) if has_formulas else xml)
        stream.seek(0)
        return stream

    def totals(self, sheet: str, column: int) -> tuple[set[int], list[int]]:
        """Return the rows where a column sums itself, and those that are the total of a table."""
        listed = fromstring(self._part("/workbook.xml")).iterfind(".//{*}sheet")
        entry = next(entry for entry in listed if entry.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        part = self._links("workbook.xml")[link]
        tables = (self._part(f"tables/{name}") for name in self._links(part).values())
        declared = [
            int(re.findall(r"\d+", table.attrib["ref"])[-1])
            for table in map(fromstring, filter(None, tables))
            if table.get("totalsRowCount", "0") != "0"
        ]
        return self._sums[part, column], declared

    def _links(self, part: str) -> dict[str, str]:
        """Return the file names of the parts that one part refers to, by their ids."""
        links = fromstring(self._part(f"_rels/{part}.rels") or "<none/>")
        return {link.attrib["Id"]: basename(link.attrib["Target"]) for link in links}


def check_size(decompressed: int) -> None:
    """Refuse a workbook that decompresses to more than the limit."""
    if decompressed > MAX_DECOMPRESSED_BYTES:
        raise FileError(
            f"it decompresses to more than the limit of {MAX_DECOMPRESSED_BYTES >> 20} MiB; "
            "save it as CSV"
        )


def _extent(xml: bytes) -> tuple[int, int]:
    """Return upper bounds for the last column and the last row in some of a sheet's XML."""
    letters = set(re.findall(rb' r="([A-Z]{2,})\d', xml)) or {b"Z"}
    width = max(map(_column_number, letters))
    return width, max(map(int, re.findall(rb'row r="(\d+)', xml)), default=0)


def _column_number(letters: bytes) -> int:
    """Return 1 for A, and 27 for AA."""
    return sum(26**place * (letter - 64) for place, letter in enumerate(letters[::-1]))

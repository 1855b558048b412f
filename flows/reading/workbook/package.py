"""The parts of an xlsx file, and the limits that keep calamine from running out of memory."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import pairwise
from typing import BinaryIO, NamedTuple
from xml.parsers.expat import ExpatError, ParserCreate

from ...errors import FileError, printable
from .areas import parse_area
from .formulas import Table
from .parsing import find_elements, local_name, parse
from .sheet_xml import SheetFacts, scan_sheet

MAX_DECOMPRESSED_BYTES = 512 << 20
MAX_CELLS = 40_000_000
"""The most cells from A1 to a sheet's last row and column. calamine stores the empty ones too."""

SAVE_AGAIN = "open it in a spreadsheet program and save it as xlsx or CSV, or export it again"

_BLOCK_BYTES = 1 << 20
_FEWEST_BYTES_OF_A_SHARED_CELL = len('<c t="s"><v>0</v></c>')


class _Link(NamedTuple):
    """A relationship from one part to another."""

    id: str
    kind: str
    part: str


class Package:
    """An xlsx file: a zip archive of XML parts, which relationships tie together."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        _check_size(sum(member.file_size for member in archive.infolist()))
        self._archive = archive
        self._members = {_comparable(member.filename): member for member in archive.infolist()}

    def scan(self, sheet_index: int) -> SheetFacts:
        """Read what calamine does not report of a sheet, and refuse one that is past the limits."""
        part = self._sheets[sheet_index]
        tables = [self._table(link.part) for link in self._links(part) if link.kind == "table"]
        member = self._member(part)
        # Each cell gets its own copy of a text that the workbook stores once.
        most_cells = member.file_size // _FEWEST_BYTES_OF_A_SHARED_CELL
        may_pass_limit = most_cells * self._longest_shared_text > MAX_DECOMPRESSED_BYTES
        with self._archive.open(member) as stream, _naming_part(part):
            facts = scan_sheet(
                iter(partial(stream.read, _BLOCK_BYTES), b""),
                tables,
                zero_is_doubtful=self._asks_to_calculate,
                count_shared_texts=may_pass_limit,
            )
        if facts.height * facts.width > MAX_CELLS:
            raise FileError(
                f"a sheet spans more than the limit of {MAX_CELLS:,} cells; save it as CSV"
            )
        # The exact sizes take longer, so they are only read if the longest text is no answer.
        if facts.shared_texts.total() * self._longest_shared_text > MAX_DECOMPRESSED_BYTES:
            sizes = enumerate(self._shared_text_sizes)
            _check_size(sum(size * facts.shared_texts[index] for index, size in sizes))
        return facts

    def check_is_xlsx(self) -> None:
        """Refuse another kind of zip archive."""
        if not self._workbook.endswith(".xml") or not self._sheets:
            raise FileError(
                "it is a zip archive, but not an xlsx workbook. If it is ods or xlsb, " + SAVE_AGAIN
            )

    def repacked(self) -> BinaryIO:
        """Return the same parts in a new, regular archive."""
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
            for member in self._members.values():
                copy.writestr(member.filename, self._archive.read(member))
        stream.seek(0)
        return stream

    @cached_property
    def _workbook(self) -> str:
        return next((link.part for link in self._links("") if link.kind == "officeDocument"), "")

    @cached_property
    def _sheets(self) -> list[str]:
        """The part of each sheet, in the workbook's order."""
        parts = {link.id: link.part for link in self._links(self._workbook)}
        sheets = self._find(self._workbook, "sheet")
        return [parts.get(sheet.get("id", ""), "for a sheet") for sheet in sheets]

    @cached_property
    def _asks_to_calculate(self) -> bool:
        """Whether a formula's 0 may be a placeholder, as XlsxWriter stores for every result."""
        settings = self._find(self._workbook, "calcPr")
        return any(entry.get("fullCalcOnLoad", "").strip() in ("1", "true") for entry in settings)

    def _shared_texts(self) -> bytes:
        """Return the part that calamine takes for the shared texts, whatever the links say."""
        part = posixpath.join(posixpath.dirname(self._workbook), "sharedstrings.xml")
        return self._archive.read(self._members[part]) if part in self._members else b""

    @cached_property
    def _longest_shared_text(self) -> int:
        """An upper bound, in bytes. Only in a comment or the like could ``</si>`` end no text."""
        xml = self._shared_texts()
        if b"<!" in xml or xml.count(b"<?") > 1:
            return len(xml)
        first = re.search(rb"[<:]si\b", xml)
        starts = range(first.start() if first else 0, len(xml), _BLOCK_BYTES)
        blocks = (xml[at : at + _BLOCK_BYTES] for at in starts)
        longest = unfinished = 0
        for block in blocks:
            sizes = list(map(len, block.split(b"</si>")))
            sizes[0] += unfinished
            unfinished = sizes[-1]
            longest = max(longest, max(sizes))
        return longest

    @cached_property
    def _shared_text_sizes(self) -> list[int]:
        """The bytes of each shared text, with its markup."""
        xml = self._shared_texts()
        starts = []

        def start(name: str, attributes: dict[str, str]) -> None:
            if local_name(name) == "si":
                starts.append(parser.CurrentByteIndex)

        parser = ParserCreate()
        parser.StartElementHandler = start
        with _naming_part("sharedStrings.xml"):
            parse(parser, [xml])
        return [stop - start for start, stop in pairwise([*starts, len(xml)])]

    def _table(self, part: str) -> Table:
        with _naming_part(part):
            table = self._find(part, "table")[0]  # an extension in it may have that name too
            return Table(
                table.get("displayName") or table["name"],
                parse_area(table["ref"]),
                [column.get("name", "") for column in self._find(part, "tableColumn")],
                int(table.get("totalsRowCount", 0)) > 0,
            )

    def _links(self, part: str) -> list[_Link]:
        """Return the relationships of a part, or those of the whole package for ``""``."""
        folder, name = posixpath.split(part)
        links = []
        for link in self._find(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship"):
            target = posixpath.join(folder, link.get("Target", "").replace("\\", "/"))
            kind = posixpath.basename(link.get("Type", ""))
            links.append(_Link(link.get("Id", ""), kind, _comparable(target)))
        return links

    def _find(self, part: str, element: str) -> list[dict[str, str]]:
        """Return the attributes of some elements. A part that is missing has none."""
        if part not in self._members:
            return []
        with _naming_part(part):
            return find_elements(self._archive.read(self._members[part]), element)

    def _member(self, part: str) -> zipfile.ZipInfo:
        if part not in self._members:
            raise FileError(
                f"it cannot be read, as it lacks the part {printable(part)}; {SAVE_AGAIN}"
            )
        return self._members[part]


def _comparable(name: str) -> str:
    """Return a part's name without the differences that Excel ignores."""
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/").lower()


@contextmanager
def _naming_part(part: str) -> Iterator[None]:
    try:
        yield
    except (ExpatError, ValueError, LookupError) as error:
        cause = printable(f"{part}: {error}", 200)
        raise FileError(f"it cannot be read ({cause}); {SAVE_AGAIN}") from None


def _check_size(decompressed: int) -> None:
    if decompressed > MAX_DECOMPRESSED_BYTES:
        raise FileError(
            f"it decompresses to more than the limit of {MAX_DECOMPRESSED_BYTES >> 20} MiB; "
            "save it as CSV"
        )

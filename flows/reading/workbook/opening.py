"""Open a workbook, and choose the sheet that holds N."""

import re
import zipfile

import python_calamine as calamine
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ...errors import FileError, first_few, printable
from ...settings.options import ReadingOptions
from ..headers.header import Line, named_row
from ..rows import Opener
from .areas import Area
from .package import SAVE_AGAIN, Package
from .sheet import Sheet
from .sheet_xml import SheetFacts

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_XML_SPREADSHEET = re.compile(rb"<(\w+:)?Workbook\b[^>]*schemas-microsoft-com:office:spreadsheet")
_WEB_PAGE = re.compile(rb"(?i)<(!doctype html|html|table)\b|^MIME-Version:")


def open_sheet(
    open_stream: Opener, wanted: str | None, options: ReadingOptions
) -> tuple[Sheet, list[str]]:
    """Return the wanted sheet or else the best visible one, and a note if there are others."""
    try:
        if open_stream().read(2) != b"PK":
            return _choose_sheet(_open_xls(open_stream), None, wanted, options)
        package = Package(zipfile.ZipFile(open_stream()))
        return _choose_sheet(_open_xlsx(open_stream, package), package, wanted, options)
    except (calamine.CalamineError, NotImplementedError) as error:  # the latter is from zipfile
        raise FileError(f"it cannot be read ({printable(str(error), 200)}); {SAVE_AGAIN}") from None


def _open_xlsx(open_stream: Opener, package: Package) -> CalamineWorkbook:
    package.check_is_xlsx()
    try:
        return CalamineWorkbook.from_filelike(open_stream())
    except calamine.CalamineError:  # calamine refuses some archives that Excel opens
        return CalamineWorkbook.from_filelike(package.repacked())


def _open_xls(open_stream: Opener) -> CalamineWorkbook:
    """Open an OLE file, which holds xls or an encrypted workbook, or say what the file is."""
    try:
        return CalamineWorkbook.from_filelike(open_stream())
    except calamine.CalamineError as error:
        content = open_stream().read()
        locked = "EncryptedPackage".encode("utf-16-le") in content
        if locked or isinstance(error, calamine.PasswordError):
            raise FileError("it is protected by a password; save a copy without one") from None
    if not content:
        raise FileError("it is empty; export it again, or remove it")
    if content.startswith(_OLE_SIGNATURE):
        raise FileError(f"it cannot be read as an xls workbook; {SAVE_AGAIN}")
    start = content[:4096].replace(b"\0", b"")
    if _XML_SPREADSHEET.search(start):
        raise FileError(
            "it is an XML spreadsheet (Excel 2003), not an xls or xlsx workbook; open it in a "
            "spreadsheet program and save it as xlsx or CSV"
        )
    if _WEB_PAGE.search(start):
        raise FileError(
            "it is a web page (HTML), not a workbook. If it shows the table, open it in a "
            "spreadsheet program and save it as xlsx or CSV; otherwise export it again"
        )
    raise FileError("it is not a workbook; if it is text, give --format csv")


def _choose_sheet(
    workbook: CalamineWorkbook, package: Package | None, wanted: str | None, options: ReadingOptions
) -> tuple[Sheet, list[str]]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        candidates = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        candidates = [name for name in names if name.casefold() == wanted.casefold()]
    if not candidates:
        raise FileError(f"no sheet is named {wanted!r}. Its sheets are: {first_few(names, 50)}")
    best = -1
    tied = []
    for name in candidates:
        sheet = _load(workbook, package, name)
        rank = _rank(sheet.head(options.header_line), options)
        if rank > best:
            best = rank
            tied = [name]
            chosen = sheet
        elif rank == best > 0:
            tied.append(name)
    if len(tied) > 1:
        raise FileError(
            f"it is unclear which sheet holds N; choose with --sheet: {first_few(tied, 50)}"
        )
    names.remove(chosen.name)
    note = f"sheet {printable(chosen.name)} read; other sheets ignored: {first_few(names, 50)}"
    return chosen, [note] if names else []


def _load(workbook: CalamineWorkbook, package: Package | None, name: str) -> Sheet:
    """Read a sheet whole. That of an xlsx file is first checked against the limits."""
    if package:
        facts = package.scan(workbook.sheet_names.index(name))
        return Sheet(workbook.get_sheet_by_name(name, load_merged_cells=False), facts)
    values = workbook.get_sheet_by_name(name, load_merged_cells=True)
    merged = [
        Area(top + 1, bottom + 1, left, right)
        for (top, left), (bottom, right) in values.merged_cell_ranges
    ]
    return Sheet(values, SheetFacts(merged=merged))


def _rank(head: list[Line], options: ReadingOptions) -> int:
    """Return 3 if a sheet names the N column, 2 if it has numbers, and 1 if it has any cell."""
    if named_row(head, options.column) is not None:
        return 3
    return 2 if any(line.has_data for line in head) else bool(head)

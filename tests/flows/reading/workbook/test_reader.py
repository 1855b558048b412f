import io
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
import xlwt

from divsub.reading.rows import Rows
from divsub.reading.workbook import package as workbook_xml
from divsub.reading.workbook import reader


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_table_is_found_below_titles_and_beside_empty_columns(site):
    rows = [[], [None, "Export"], [None, "id", "N", "day"], [None, "007", 6, date(2020, 1, 2)], []]
    report = site.solve("a.xlsx", xlsx(notes=[["hello"]], data=[*rows, [None, 8, "12", 1.5]]))
    assert site.rows() == [
        {"id": "007", "n": 6, "day": "2020-01-02", "winner": "Arya"},
        {"id": "8", "n": 12, "day": "1.5", "winner": "Jon"},
    ]
    assert report.rows_empty == 2
    assert report.notes[:2] == [
        "sheet data read; other sheets ignored: notes",
        "line 2 taken as a title: Export",
    ]


def test_each_cell_is_solved_or_rejected_with_its_row_number(site):
    cells = [10**15 - 1, str(2**63 - 1), 10**15, True, date(2020, 1, 2), "#N/A", "=1+1", 1.125]
    site.solve("a.xlsx", xlsx(a=[[], ["n"], *([cell] for cell in cells)]))
    assert site.column() == [10**15 - 1, 2**63 - 1]
    assert site.rejects("line", "record", "reason") == [
        (5, "1000000000000000", "possibly rounded"),
        (6, "TRUE", "not a number"),
        (7, "2020-01-02", "not a number"),
        (8, "#N/A", "not a number"),
        (9, "=1+1", "not a number"),
        (10, "1.125", "fractional"),
    ]


@pytest.mark.parametrize("header", [[["n"]], []])
def test_n_on_several_sheets_needs_a_choice(site, header):
    content = xlsx(jan=[*header, [3]], feb=[*header, [6]], blank=[])
    assert "--sheet: jan, feb" in site.solve("a.xlsx", content).error
    assert "Its sheets are: jan, feb, blank" in site.solve("a.xlsx", content, sheet="mar").error
    site.solve("a.xlsx", content, sheet="Feb")
    assert site.column() == [6]


def test_a_header_alone_gives_an_empty_result_and_a_blank_sheet_fails(site):
    assert "it is empty" in site.solve("a.xlsx", b"").error
    assert "starts blank" in site.solve("a.xlsx", xlsx(a=[])).error
    assert site.solve("a.xlsx", xlsx(a=[["id", "n"]])).error is None
    assert site.rows() == []


def test_workbooks_past_the_limits_or_cut_short_fail(site, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "n", 1
    book.save(file := io.BytesIO())
    assert "40,000,000 cells" in site.solve("a.xlsx", file.getvalue()).error
    assert "not a zip file" in site.solve("a.xlsx", file.getvalue()[:-100]).error
    monkeypatch.setattr(workbook_xml, "MAX_DECOMPRESSED_BYTES", 1000)
    assert "decompresses to more" in site.solve("a.xlsx", xlsx(a=[["n"]])).error


def test_a_formula_that_was_never_calculated_is_not_taken_for_its_stand_in(site):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["n", 5, "=A2+1", "{=SUM(A2:A2)}"])
        sheet.write("A5", 7)
        sheet.write_blank("AZ1048576", None, book.add_format({"bold": True}))  # takes no room
    site.solve("a.xlsx", file.getvalue())
    assert (site.column(), site.rejects("value")) == ([5, 7], [("=A2+1",), ("=SUM(A2:A2)",)])


@pytest.mark.parametrize(("long_cells", "refused"), [(1, False), (40_000, True)])
def test_a_text_that_is_stored_once_counts_for_each_cell_that_has_it(site, long_cells, refused):
    texts = ["a" * 32_000] * long_cells + ["b"] * (40_000 - long_cells)
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["n", *range(40_000)])
        sheet.write_column("B1", ["text", *texts])
    report = site.solve("a.xlsx", file.getvalue())
    assert ("decompresses to more" in str(report.error)) == refused
    assert report.rows_solved == (0 if refused else 40_000)


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_hidden_sheet_is_read_only_by_name(site):
    book = openpyxl.load_workbook(io.BytesIO(xlsx(data=[["value"], [6]], lists=[["N"], [7]])))
    book["lists"].sheet_state = "hidden"
    site.solve("a.xlsx", saved(book))
    assert site.column() == [6]
    site.run(sheet="lists")
    assert site.column() == [7]


def test_long_numbers_have_the_digits_that_the_sheet_shows(site):
    site.solve("a.xlsx", xlsx(a=[["n", "ref"], [6, 4e15], [7, 1.23456789012345e17]]))
    assert site.column("ref") == ["4000000000000000", "123456789012345000"]


@pytest.mark.parametrize(
    ("rows", "merged", "names"),
    [
        ([["n", "s", None], [None, "x", "y"]], ["A1:A2", "B1:C1"], ["n", "s x", "s y"]),
        ([["n", "s", None]], ["B1:C1"], ["n", "s", "s_2"]),
        ([["Report"], ["n", "x", "y"]], ["A1:C1"], ["n", "x", "y"]),
    ],
)
def test_a_merged_header_names_each_column(site, rows, merged, names):
    book = openpyxl.load_workbook(io.BytesIO(xlsx(a=[*rows, [6, 1, 2]])))
    for cells in merged:
        book.active.merge_cells(cells)
    site.solve("a.xlsx", saved(book))
    assert site.rows() == [dict(zip([*names, "winner"], [6, "1", "2", "Arya"], strict=True))]


def test_a_total_that_the_workbook_declares_is_passed_over(site):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet("notes")
        columns = [{"header": "id"}, {"header": "n", "total_function": "max", "total_value": 7}]
        table = {"data": [["a", 6], ["b", 7]], "total_row": True, "columns": columns}
        book.add_worksheet().add_table("A1:B4", table)
    report = site.solve("a.xlsx", file.getvalue())
    assert site.column() == [6, 7]
    assert report.notes[-1] == "skipped as a total: line 4"
    site.run(keep_totals=True)
    assert site.column() == [6, 7, 7]


def test_an_archive_whose_two_timestamps_differ_is_read(site):
    content = bytearray(xlsx(a=[["n"], [6]]))
    for member in zipfile.ZipFile(io.BytesIO(content)).infolist():
        content[member.header_offset + 10] ^= 1
    site.solve("a.xlsx", bytes(content))
    assert site.column() == [6]


def test_xls_is_read_and_an_encrypted_workbook_is_named(site):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    for row, cells in enumerate([("id", "n"), ("007", 6)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    site.solve("a.xls", content := saved(book))
    assert site.rows() == [{"id": "007", "n": 6, "winner": "Arya"}]
    assert "it cannot be read" in site.solve("c.xls", content[:600]).error
    # An encrypted xlsx is the same container, with a stream of another name.
    plain, locked = ("Workbook".ljust(16, "\0"), "EncryptedPackage")
    content = content.replace(
        plain.encode("utf-16-le") + bytes(32) + b"\x12",
        locked.encode("utf-16-le") + bytes(32) + b"\x22",
    )
    assert "protected by a password" in site.solve("b.xlsx", content).error


def test_a_calculated_number_counts_to_15_digits_unless_it_is_text_or_float(site):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["n", "count", "price", "ratio", "note"])
        for cell in ("A2", "B2", "D2", "E2"):
            sheet.write_formula(cell, "=1.1*100", value=1.1 * 100)
        sheet.write_formula("C2", "=145.73*6", value=145.73 * 6)
        sheet.write_column("A3", [110.000000000001, "110.00000000000001", 1234567890123456])
    site.solve("a.xlsx", file.getvalue(), types="count=int,price=decimal(12,2),ratio=float")
    (row,) = site.rows()
    assert list(row.values())[:5] == [110, 110, Decimal("874.38"), 1.1 * 100, "110.00000000000001"]
    assert site.rejects() == [(3, "fractional"), (4, "fractional"), (5, "possibly rounded")]


def test_a_cell_merged_over_rows_gives_each_its_value_unless_it_is_n(site, monkeypatch):
    monkeypatch.setattr("divsub.reading.workbook.reader.BATCH_CELLS", 32)
    rows = [["region", "n"], ["North", 6], [None, 7], [], [None, 8], [None, 9], ["East", 5], ["x"]]
    book = openpyxl.load_workbook(io.BytesIO(xlsx(a=[[None, *row] for row in rows])))
    book.active.merge_cells("B2:B5")
    book.active.merge_cells("C7:C8")
    site.solve("a.xlsx", saved(book))
    assert site.column("region") == ["North", "North", "North", None, "East"]
    assert site.rejects() == [(8, "empty")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("start", ["<html><body>", "<!DOCTYPE html>", "\n<style></style>"])
def test_a_web_page_that_is_named_xls_is_called_one(site, start, encoding):
    page = f"{start}<table><tr><td>n</td></tr><tr><td>6</td></tr></table>"
    assert "it is a web page" in site.solve("a.xls", page.encode(encoding)).error


def test_a_lost_batch_of_a_sheet_fails_the_file(site, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_CELLS", 16)
    monkeypatch.setattr(Rows, "map", lambda rows, work: (work(b) for b in list(rows.batches)[1:]))
    report = site.solve("a.xlsx", xlsx(a=[["n"], [6], [7], [8], [9]]))
    assert "it has 4 rows, but 2 were solved" in report.error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_xml_spreadsheet_that_is_named_xls_is_called_one(site, encoding):
    text = (
        '<?xml version="1.0"?>\n<Workbook\n xmlns="urn:schemas-microsoft-com:office:spreadsheet">'
        "<Worksheet><Table><Row><Cell><Data>n</Data></Cell></Row></Table></Worksheet></Workbook>"
    )
    assert "it is an XML spreadsheet" in site.solve("a.xls", text.encode(encoding)).error


def test_numbers_of_any_size_and_form_keep_their_text_in_a_column_of_numbers(site):
    site.solve("a.xlsx", xlsx(a=[["n", "a", "b"], [6, -3, 1.5], [7, 10**15 - 1, 2]]))
    assert site.column("a") == ["-3", "999999999999999"]
    assert site.column("b") == ["1.5", "2"]


def test_a_duration_is_hours_minutes_and_seconds(site):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["n", 6, 6, 6, 6])
        days = [hours / 24 for hours in (37.25, -1.5, 2, 0.5 / 3600)]
        sheet.write_column("B2", days, book.add_format({"num_format": "[h]:mm"}))
    site.solve("a.xlsx", file.getvalue())
    assert site.column("column_2") == ["37:15:00", "-1:30:00", "2:00:00", "0:00:00.500000"]

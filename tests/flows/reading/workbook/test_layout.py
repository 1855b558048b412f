"""What lies beside a sheet's table is no part of it."""

import io

import pytest
import xlsxwriter
import xlwt

from divsub.reading.workbook import layout

ROWS = [["id", "n"], ["a", 6], ["b", 7], ["c", 8], ["d", 9], ["e", 10]]
ALL_N = [6, 7, 8, 9, 10]


def workbook(rows=ROWS, merged=(), cells=(), tables=(), first_column=0):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for area, text in dict(merged).items():
            sheet.merge_range(area, text)
        for at, row in enumerate(rows):
            sheet.write_row(at, first_column, row)
        for area in tables:
            columns = [{"total_string": "Total"}, {"total_function": "sum", "total_value": 3}]
            sheet.add_table(
                area, {"data": [["p", 1], ["q", 2]], "total_row": True, "columns": columns}
            )
        for cell, value in dict(cells).items():
            sheet.write(cell, value)
    return file.getvalue()


@pytest.mark.parametrize("area", ["D1:F4", "C1:E4", "C1:C2", "D1:D9", "C2:D3"])
@pytest.mark.parametrize("below", [{}, {"C6": "late", "D12": None}])
def test_a_merged_note_takes_no_row_from_the_table(site, area, below):
    site.solve("a.xlsx", workbook(merged={area: "See the mail"}, cells=below), strict=True)
    assert site.column() == ALL_N
    assert site.column("id") == ["a", "b", "c", "d", "e"]


def test_a_merged_note_in_xls_takes_no_row_from_the_table(site):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    for row, cells in enumerate(ROWS):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    sheet.write_merge(0, 3, 3, 5, "See the mail")
    book.save(file := io.BytesIO())
    site.solve("a.xls", file.getvalue(), strict=True)
    assert site.column() == ALL_N


@pytest.mark.parametrize(("area", "cells"), [("C1:D2", {}), ("D1:E2", {"D3": "x"})])
@pytest.mark.parametrize(("n", "reason"), [(None, "empty"), ("six", "not a number")])
def test_a_merged_note_does_not_hide_a_bad_row(site, area, cells, n, reason):
    site.solve("a.xlsx", workbook([ROWS[0], ["a", n], ["b", 7]], {area: "note"}, cells))
    assert site.column("id") == ["b"]
    assert site.rejects() == [(2, reason)]


def test_a_merged_note_does_not_join_the_titles_to_the_names(site):
    site.solve("a.xlsx", workbook([["Report"], *ROWS], {"D1:F2": "note"}), strict=True)
    assert list(site.rows()[0]) == ["id", "n", "winner"]


def test_a_further_row_of_the_header_is_named_in_a_note(site):
    rows = [["id", "n", "size"], [None, "units", "x", "y"], ["a", 6, 1, 2]]
    report = site.solve("a.xlsx", workbook(rows, {"A1:A2": "id", "C1:D1": "size"}), strict=True)
    assert list(site.rows()[0]) == ["id", "n", "size x", "size y", "winner"]
    assert report.notes == ["line 2 taken as part of the header: ,units,x,y"]


def test_a_row_with_an_n_that_is_taken_for_the_header_fails_the_file(site, monkeypatch):
    monkeypatch.setattr(layout, "_is_header_cell", lambda *arguments: True)
    report = site.solve("a.xlsx", workbook(merged={"D1:F4": "See the mail"}))
    assert "it has 5 rows, but 2 were solved" in report.error


def test_a_comment_in_the_margin_gets_a_column(site):
    site.solve("a.xlsx", workbook(cells={"D2": "checked", "F3": " ", "Z6": 5}), strict=True)
    assert site.column() == ALL_N
    assert list(site.rows()[0]) == ["id", "n", "column_4", "column_26", "winner"]
    assert site.column("column_4") == ["checked", None, None, None, None]
    assert site.column("column_26") == [None, None, None, None, "5"]


def test_a_row_with_only_a_comment_is_a_reject(site):
    site.solve("a.xlsx", workbook(cells={"D8": "checked"}))
    assert site.rejects("line", "record", "reason") == [(8, ",,,checked", "empty")]


@pytest.mark.parametrize("header", [[], [["value"]], [["n"]], [["n", "unused"]]])
def test_comments_beside_a_list_make_no_total_of_its_last_row(site, header):
    rows = [*header, [6, None, "checked"], [7, None, "checked"], [13]]
    site.solve("a.xlsx", workbook(rows), strict=True)
    assert site.column() == [6, 7, 13]


@pytest.mark.parametrize(
    "rows",
    [[["Report"], [1, 6], [2, 7]], [["Report"], [1, 6, "x"], [2, 7, "x"]], [[1, 6], [2, 7], [3]]],
)
def test_an_unnamed_column_is_not_taken_for_n_beside_other_numbers(site, rows):
    assert "choose one with --column" in site.solve("a.xlsx", workbook(rows)).error
    site.run(column="column_2")
    assert site.column() == [6, 7]


@pytest.mark.parametrize(("area", "first_column"), [("D1:E4", 0), ("C1:D4", 0), ("A1:B4", 3)])
@pytest.mark.parametrize("last", [8, 13])
def test_the_total_row_of_another_table_leaves_the_row_beside_it(site, area, first_column, last):
    rows = [*ROWS[:3], ["c", last]]
    site.solve("a.xlsx", workbook(rows, tables=[area], first_column=first_column), strict=True)
    assert site.column() == [6, 7, last]


def test_a_label_beyond_an_empty_column_marks_no_total(site):
    site.solve("a.xlsx", workbook([*ROWS[:3], ["c", 13, None, "Total", 3]]), strict=True)
    assert site.column() == [6, 7, 13]


@pytest.mark.parametrize(
    "rows",
    [
        [["id", None, "n"], ["a", None, 6], ["b", None, 7], ["Total", None, 13]],
        [["n"], [6], [7], [13, None, "Total"]],
        [["id", "n"], ["a", 6], ["b", 7], [None, 13, None, "checked"]],
    ],
)
def test_a_total_is_found_across_empty_columns(site, rows):
    site.solve("a.xlsx", workbook(rows), strict=True)
    assert site.column() == [6, 7]

"""What lies beside a sheet's table is no part of it."""

import io

import pytest
import xlsxwriter
import xlwt

from divsub.reading.workbook import layout

ROWS = [["id", "n"], ["a", 6], ["b", 7], ["c", 8], ["d", 9], ["e", 10]]
ALL_N = [6, 7, 8, 9, 10]


def grid(text):
    rows = (row.split(",") for row in text.split(" / "))
    return [[int(cell) if cell.isdigit() else cell for cell in row] for row in rows]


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


@pytest.mark.parametrize(
    ("area", "cells"), [("C1:D2", {}), ("D1:E2", {"D3": "x"}), ("C1:E2", {"C3": "x"})]
)
@pytest.mark.parametrize(("n", "reason"), [(None, "empty"), ("six", "not a number")])
def test_a_merged_note_does_not_hide_a_bad_row(site, area, cells, n, reason):
    site.solve("a.xlsx", workbook([ROWS[0], ["a", n], ["b", 7]], {area: "note"}, cells))
    assert site.column("id") == ["b"]
    assert site.rejects() == [(2, reason)]


def test_a_merged_note_does_not_join_the_titles_to_the_names(site):
    site.solve("a.xlsx", workbook([["Report"], *ROWS], {"D1:F2": "note"}), strict=True)
    assert list(site.rows()[0]) == ["id", "n", "winner"]


@pytest.mark.parametrize(("n", "reason"), [(None, "empty"), ("tbd", "not a number")])
def test_a_merged_note_above_a_comment_does_not_hide_a_bad_row(site, n, reason):
    rows = [ROWS[0], ["a", n], ["b", 8], ["c", 9]]
    site.solve("a.xlsx", workbook(rows, {"C1:E2": "Note"}, {"C4": "checked"}))
    assert site.column("id") == ["b", "c"]
    assert site.rejects() == [(2, reason)]


@pytest.mark.parametrize(
    ("area", "cells"), [("D1:F3", {"D5": "x"}), ("C1:E3", {}), ("C1:E3", {"C5": "x"})]
)
def test_a_merged_note_beside_the_titles_renames_no_column(site, area, cells):
    rows = [["Sales report"], ["March"], *ROWS]
    site.solve("a.xlsx", workbook(rows, {area: "note"}, cells), strict=True)
    assert site.column("id") == ["a", "b", "c", "d", "e"]


def test_a_header_reaches_up_with_the_name_of_a_filled_column(site):
    rows = [["id", "sales"], [None, "n", "m"], ["a", 6, 1]]
    merged = {"A1:A2": "id", "B1:C1": "sales", "D1:D2": "remarks"}
    site.solve("a.xlsx", workbook(rows, merged), strict=True)
    assert list(site.rows()[0]) == ["id", "n", "sales m", "remarks", "winner"]


@pytest.mark.parametrize(("merged", "rejects"), [("A1:A2", [(2, "not a number")]), ("B1:B2", [])])
def test_only_the_name_of_n_takes_a_row_that_divides_no_heading(site, merged, rejects):
    rows = [ROWS[0], ["code", "units"], ["a", 6]]
    site.solve("a.xlsx", workbook(rows, {merged: ""}))
    assert site.column() == [6]
    assert site.rejects() == rejects


def test_a_further_row_of_the_header_is_named_in_a_note(site):
    rows = [["id", "n", "size"], [None, "units", "x", "y"], ["a", 6, 1, 2]]
    report = site.solve("a.xlsx", workbook(rows, {"A1:A2": "id", "C1:D1": "size"}), strict=True)
    assert list(site.rows()[0]) == ["id", "n", "size x", "size y", "winner"]
    assert report.notes == ["line 2 taken as part of the header: ,units,x,y"]


def test_a_row_with_an_n_that_is_taken_for_the_header_fails_the_file(site, monkeypatch):
    monkeypatch.setattr(layout, "_heads_a_column", lambda *arguments: True)
    monkeypatch.setattr(layout, "_covers_no_data", lambda *arguments: True)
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
        [["id", None, "n", "m"], ["a", None, 6, 1], ["b", None, 7, 1], ["Total", None, 13, 2]],
        [[None, "id", "n"], [None, "a", 6], [None, "b", 7], ["Total", None, 13]],
    ],
)
def test_a_total_is_found_across_empty_columns(site, rows):
    site.solve("a.xlsx", workbook(rows), strict=True)
    assert site.column() == [6, 7]


@pytest.mark.parametrize(
    ("rows", "last"),
    [
        ("n,,Notes / 10,,from Ann / 20,,checked / 30", 30),
        ("n,tag,,city / 10,,,Oslo / 20,x,,Rome / 30,,,Bern", 30),
        ("id,n / a,10 / b,20 / ,30,,checked", 30),
        ("id,,n / a,,10 / b,,20 / ,,30", 30),
    ],
)
def test_a_last_row_that_cells_beside_the_table_put_in_doubt_is_solved_with_a_note(
    site, rows, last
):
    report = site.solve("a.xlsx", workbook(grid(rows)), strict=True)
    assert site.column() == [10, 20, last]
    assert report.notes == [
        "may be a total, but solved, as that depends on cells beside the table: line 4"
    ]


@pytest.mark.parametrize("first_column", [1, 2])
def test_a_comment_in_the_left_margin_hides_no_total(site, first_column):
    rows = grid("id,n / a,6 / b,7 / Total East,13")
    site.solve("a.xlsx", workbook(rows, cells={"A4": "see p.2"}, first_column=first_column))
    assert site.column() == [6, 7]


def test_a_wrong_total_across_an_empty_column_is_rejected(site):
    site.solve("a.xlsx", workbook(grid("id,,n / a,,6 / b,,7 / Total,,12")))
    assert site.rejects() == [(4, "possible total")]


@pytest.mark.parametrize(
    "rows",
    [
        "k,,n,unit / x,,10,kg / y,,20,kg / Total,,30,kg",
        "n,,k,v / 10,,x,1 / 20,,y,2 / 30,,Total,3",
        "k,v,,n / x,1,,10 / y,2,,20 / Total,3,,30",
    ],
)
def test_an_exact_sum_with_a_label_beside_the_table_is_rejected_and_any_other_n_solved(site, rows):
    site.solve("a.xlsx", workbook(grid(rows)))
    assert site.column() == [10, 20]
    assert site.rejects() == [(4, "possible total")]
    site.solve("a.xlsx", workbook(grid(rows.replace("30", "31"))), strict=True)
    assert site.column() == [10, 20, 31]


def test_a_row_with_a_label_of_its_own_is_data_beside_another_tables_total(site):
    rows = "k,v,,id,n / x,1,,a,10 / y,2,,b,20 / Total,3,,c,30"
    site.solve("a.xlsx", workbook(grid(rows)), strict=True)
    assert site.column() == [10, 20, 30]


def test_subtotals_beyond_an_empty_column_are_not_solved(site):
    rows = "k,v,,n / a,1,,6 / b,2,,7 / Total,3,,13 / c,1,,4 / d,1,,5 / Total,2,,9 / Total,5,,22"
    site.solve("a.xlsx", workbook(grid(rows)))
    assert site.column() == [6, 7, 4, 5]

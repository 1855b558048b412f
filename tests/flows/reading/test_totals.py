import io
import json
import re
import zipfile
from contextlib import nullcontext

import duckdb
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from divsub.reading.csv.reader import read
from divsub.reading.detection import detect
from divsub.settings.options import ReadingOptions
from tests.site import call_main
from tests.test_docs import blocks

HUGE = 2**62


def table(rows, header="item,n"):
    return "\n".join([header, *rows.split(" / ")])


@pytest.mark.parametrize(
    ("rows", "solved"),
    [
        ("a,6 / b,7 / Total,13", [6, 7]),
        ("a,6 / TOTAL:,6", [6]),
        ("a,0 / total,0", [0]),
        ("a,0 / b,0 / Total,0 / c,4 / d,5 / Total,9", [0, 0, 4, 5]),
        ("a,0 / Total East,0 / c,4 / Total West,4 / TOTAL,4", [0, 4]),
        ("a,6 / b,7 / Summe,13 / c,2 / Summe,2", [6, 7, 2]),
        ("a,6 / b,7 / Total East,13 / c,4 / d,5 / Total West,9 / TOTAL,22", [6, 7, 4, 5]),
        (
            "a,1 / Subtotal,1 / b,2 / Subtotal,2 / East total,3 / c,4 / Subtotal,4 / d,5 / "
            "Subtotal,5 / West total,9 / Total,12",
            [1, 2, 4, 5],
        ),
        ("a,6 / Total East,6 / b,7 / Total West,7 / Total,26", [6, 7]),
        ("a,1 / b,2 / Subtotal,3 / c,4 / d,5 / Subtotal,9 / Total,12", [1, 2, 4, 5]),
        ("a,1 / b,2 / East total,3 / c,4 / Total sales,7", [1, 2, 4]),
        ("a,6 / b,7 / Total: Account,13", [6, 7]),
        ("a,6 / b,7 / Total sales,13 / ,", [6, 7]),
    ],
)
def test_a_row_that_starts_with_a_label_and_is_the_sum_above_is_skipped(site, rows, solved):
    report = site.solve("a.csv", table(rows), strict=True)
    assert site.column() == solved
    assert report.rows_read == len(solved)
    assert report.notes[0].startswith("skipped as a total: line ")


@pytest.mark.parametrize(
    "rows",
    [
        "a,1 / b,2 / c,3",
        "a,6 / b,7 / Totally,13",
        "a,6 / Total,7 / c,2",
        "Total,0 / b,7",
        "a,1 / b,1 / Gesamtschule Nord,2",
        "a,1 / b,1 / dim sum,2",
    ],
)
def test_other_rows_are_data(site, rows):
    report = site.solve("a.csv", table(rows), strict=True)
    assert site.column() == [int(row.split(",")[1]) for row in rows.split(" / ")]
    assert report.notes == []


@pytest.mark.parametrize(
    ("rows", "solved"),
    [
        ("A1,Shell,2 / A2,Total,2 / A3,Esso,7", [2, 2, 7]),
        ("A1,Shell,2 / A2,Esso,2 / A3,Total,7", [2, 2, 7]),
        ("Mon,a,6 / Mon,b,7 / Mon,Total,13 / Tue,a,8 / Tue,Total,8", [6, 7, 8]),
        ("Mon,a,6 / Mon,Subtotal,6 / Tue,a,8 / Total,,14", [6, 8]),
        (",a,6 / ,Total,6 / ,b,8", [6, 6, 8]),
        ("Mon,a,0 / Mon,Total,0", [0, 0]),
        ("10,North,6 / 10,South,7 / ZZZ,COUNTY TOTALS,13", [6, 7]),
        ("A1,Shell,6 / A2,Esso,7 / A3,Total Energies,12", [6, 7, 12]),
        ("A1,Shell,2 / A2,Total Energies,2 / A3,Esso,7", [2, 2, 7]),
    ],
)
def test_a_label_in_a_later_cell_counts_only_if_the_last_row_is_a_total(site, rows, solved):
    site.solve("a.csv", table(rows, "group,item,n"), strict=True)
    assert site.column() == solved


@pytest.mark.parametrize(
    ("rows", "solved"),
    [
        ("a,6 / b,7 / Total,12", [6, 7]),
        ("a,6 / b,7 / Total sales,12", [6, 7]),
        ("a,5 / b,-2 / c,7 / Total,10", [5, 7]),
        ("a,6 / b,7 / Total,12 / printed on Monday,", [6, 7]),
        (f"a,{HUGE} / b,{HUGE} / c,{HUGE} / d,{HUGE} / e,6 / Total,6", [HUGE] * 4 + [6]),
    ],
)
def test_a_last_row_that_starts_with_a_label_and_does_not_add_up_is_rejected(site, rows, solved):
    assert site.solve("a.csv", table(rows)).reasons["possible total"] == 1
    assert site.column() == solved


@pytest.mark.parametrize("label", ["Total", "Total Energies", "Subtotal"])
def test_a_row_above_the_last_is_data_unless_the_file_ends_in_a_total(site, label):
    report = site.solve("a.csv", table(f"Shell,2 / {label},2 / Esso,7"), strict=True)
    assert site.column() == [2, 2, 7]
    assert report.notes == ["looks like a total, but solved, as no total ends the file: line 3"]


@pytest.mark.parametrize(
    "label",
    [
        *("Insgesamt", "Gesamtergebnis", "Ost Ergebnis", "Total général", "Totale complessivo"),
        *("Eindtotaal", "Totalsumma", "Kaikki yhteensä", "Suma końcowa", "Celkem", "Végösszeg"),
        *("Celkový součet", "GENEL TOPLAM", "ΣΥΝΟΛΟ", "Общий итог", "总计", "総計", "총합계"),
    ],
)
def test_labels_in_other_languages_mark_subtotals_and_totals(site, label):
    site.solve("a.csv", table(f"a,6 / b,7 / {label},13 / c,1 / {label},14"), strict=True)
    assert site.column() == [6, 7, 1]


@pytest.mark.parametrize(
    ("header", "rows", "solved"),
    [
        ("page,n", "/a,6 / /b,7 / ,13", [6, 7]),
        ("page,n,day", "/a,6,Mon / ,1, / /b,7,Tue / ,, / ,14,", [6, 1, 7]),
        ("page,n", "/a,6 / /b,7 / Subtotal,13 / /c,1 / ,14", [6, 7, 1]),
        ("page,n", "/a,6 / /b,7 / ,12", [6, 7, 12]),
        ("id,n", "Shell,2 / Total,2 / Esso,7 / ,11", [2, 2, 7]),
        ("page,n", "/a,6 / ,6", [6, 6]),
        ("page,n", "/a,0 / /b,0 / ,0", [0, 0, 0]),
        ("page,n", "/a,6 / /b,7 / ,13 / /c,1", [6, 7, 13, 1]),
        ("page,n", "/a,6 / /b,7 / -,13", [6, 7, 13]),
        ("note,n", ",6 / ,7 / ,13", [6, 7, 13]),
        ("n", "6 / 7 / 13", [6, 7, 13]),
    ],
)
def test_a_last_row_with_only_the_sum_of_filled_rows_is_a_total(site, header, rows, solved):
    site.solve("a.csv", table(rows, header), strict=True)
    assert site.column() == solved


def test_declared_types_do_not_change_what_is_a_total(site):
    content = table("A,1.50,6 / B,free,12 / C,2.50,16 / Total,n/a,34", "id,amount,n")
    site.solve("a.csv", content, types="amount=float")
    assert site.column() == [6, 16]
    assert site.rejects() == [(3, "amount is not float")]


@pytest.mark.parametrize("last", [13, 12])
def test_keep_totals_solves_every_row(site, last):
    site.solve("a.csv", table(f"a,6 / b,7 / Total,{last}"), keep_totals=True, strict=True)
    assert site.column() == [6, 7, last]


def test_a_total_far_below_does_not_size_the_table(site):
    site.put("a.csv", "item,n\n" + "a,5\n" * 3_000_000 + "Grand total,15000000\n")
    summary = site.run()
    assert summary.rows_solved == 3_000_000
    assert summary.table_limit == 5
    assert summary.files[0].notes == ["skipped as a total: line 3000002"]


@pytest.mark.parametrize("last", [100_007, 9])
def test_a_label_of_data_in_an_earlier_block_marks_no_total(site, monkeypatch, last):
    monkeypatch.setattr("divsub.reading.text.BLOCK_BYTES", 1024)
    filler = "a,5\n" * 10_000
    report = site.solve("a.csv", f"item,n\n{filler}Total,7\n{filler}Total,{last}\n")
    assert report.rows_solved == 20_002


@pytest.mark.parametrize(("last", "passes"), [("c,13", 1), ("Total,13", 2)])
def test_a_total_costs_one_more_pass(last, passes):
    requests = []

    def open_rows(request):
        requests.append(request)
        content = table(f"a,6 / b,7 / {last}").encode()
        return nullcontext(read(lambda: io.BytesIO(content), request))

    detect(open_rows, ReadingOptions())
    assert len(requests) == passes


def with_formula(formula, value):
    """Return a workbook whose table starts in column B, and has a formula below its N."""
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet("other").write_formula("C4", "=SUM(C1:C3)", value="")
        sheet = book.add_worksheet()
        sheet.write_column("B1", ["id", "a", "b", "c", "all"])
        sheet.write_column("C1", ["n", 6, 7, 8])
        sheet.write_formula("C5", formula, value=value)
    return file.getvalue()


@pytest.mark.parametrize(
    ("formula", "value", "solved", "rejects"),
    [
        ("=SUM(C2:C4)", 21, [6, 7, 8], []),
        ("=SUM($C$2:C3,C4)", 21, [6, 7, 8], []),
        ("=sum( c2:c4 )", 21, [6, 7, 8], []),
        ("=SUBTOTAL(9, C2:C4)", 21, [6, 7, 8], []),
        ("=C2 + C3 + C4", 21, [6, 7, 8], []),
        ("=C2+C3+C4", 21, [6, 7, 8], []),
        ("=SUBTOTAL(9,C2:C4)", 14, [6, 7, 8], [(5, "possible total")]),
        ("=SUM(D5:F5)", 21, [6, 7, 8, 21], []),
        ("=SUM(other!C2:C4)", 21, [6, 7, 8, 21], []),
        ("=C4+13", 21, [6, 7, 8, 21], []),
    ],
)
def test_a_formula_that_sums_its_own_column_needs_no_label(site, formula, value, solved, rejects):
    site.solve("a.xlsx", with_formula(formula, value))
    assert site.column() == solved
    assert site.rejects() == rejects


def test_a_sum_that_was_filled_in_from_the_column_beside_it_is_a_total(site):
    """Excel stores the text of such a formula only in its first cell."""
    source = zipfile.ZipFile(io.BytesIO(with_formula("=PI()", 21)))
    first = b'<c r="B5"><f t="shared" ref="B5:C5" si="0">SUM(B2:B4)</f><v>1</v></c>'
    filled = first + b'<c r="C5"><f t="shared" si="0"/>'
    plain = re.compile(rb'<c r="B5".*?</c><c r="C5"><f>PI\(\)</f>')
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(name, plain.sub(filled, source.read(name)))
    site.solve("a.xlsx", file.getvalue())
    assert site.column() == [6, 7, 8]


@pytest.mark.parametrize(
    ("formula", "solved"),
    [
        ("=SUM(T[n])", [6, 7]),
        ("=subtotal(109, t[N])", [6, 7]),
        ("=SUM(T[[#Data],[n]])", [6, 7]),
        ("=SUM(T[id])", [6, 7, 13]),
        ("=SUM(Other[n])", [6, 7, 13]),
    ],
)
def test_a_formula_may_name_the_column_of_a_table(site, formula, solved):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        columns = [{"header": "id"}, {"header": "n"}]
        sheet.add_table("A1:B3", {"name": "T", "data": [["a", 6], ["b", 7]], "columns": columns})
        sheet.write("A4", "all")
        sheet.write_formula("B4", formula, value=13)
    site.solve("a.xlsx", file.getvalue(), strict=True)
    assert site.column() == solved


@pytest.mark.parametrize("last_label", ["c", "Total Energies"])
def test_the_total_row_of_a_declared_table_ends_the_file_in_a_total(site, last_label):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        columns = [{"header": "id"}, {"header": "n", "total_function": "max", "total_value": 7}]
        data = [["a", 6], ["b", 7], ["Subtotal", 13], [last_label, 2]]
        book.add_worksheet().add_table(
            "A1:B6", {"data": data, "total_row": True, "columns": columns}
        )
    site.solve("a.xlsx", file.getvalue(), strict=True)
    assert site.column() == [6, 7, 2]


def test_one_row_that_the_closing_total_counts_is_data(site):
    report = site.solve("a.csv", table("a,5 / b,7 / Total Energies,12 / c,3 / Total,27"))
    assert site.column() == [5, 7, 12, 3]
    assert report.notes == [
        "skipped as a total: line 6",
        "looks like a total, but solved, as the closing total counts it: line 4",
    ]


def test_a_0_with_another_label_than_the_closing_total_is_data(site):
    report = site.solve("a.csv", table("a,0 / Total Energies,0 / c,3 / Total,3"))
    assert site.column() == [0, 0, 3]
    assert report.notes[-1].endswith("the closing total counts it: line 3")


@pytest.mark.parametrize(
    "totals",
    [
        ("Total,13", "Total,10", "Total,22"),
        ("Total,13", "Total,10", "Total,23"),
        ("Total,13", "Total,10", "Total,99"),
        ("Total,12", "Total,9", "Total,22"),
        ("Total,12", "Total,9", "Total,21"),
        ("Total,13", "Total,10", ",22"),
        ("East total,13", "West total,10", "Total,22"),
        ("East total,13", "West total,9", "Total,23"),
    ],
)
def test_one_wrong_total_rejects_them_all(site, totals):
    report = site.solve("a.csv", table("a,6 / b,7 / {} / c,4 / d,5 / {} / {}".format(*totals)))
    assert site.column() == [6, 7, 4, 5]
    assert site.rejects() == [(line, "possible total") for line in (4, 7, 8)]
    assert report.notes == []


def test_a_wrong_subtotal_is_found_without_a_grand_total(site):
    site.solve("a.csv", table("a,6 / b,7 / Total,12 / c,4 / d,5 / Total,9"))
    assert site.rejects() == [(4, "possible total"), (7, "possible total")]


@pytest.mark.parametrize(
    ("rows", "solved"),
    [
        ("a,6 / East total,5 / b,7 / West total,8 / c,1 / Total,13", [6, 7, 1]),
        ("a,6 / East total,5 / b,7 / West total,8 / c,1 / Total,14", [6, 7, 1]),
        ("a,6 / Total Energies,5 / b,7 / Total,5", [6, 5, 7]),
        ("Total Care,5 / Total Clean,7 / Total,0", [5, 7]),
    ],
    ids=["of the labelled", "of the others", "of one labelled row", "of no other row"],
)
def test_labelled_rows_are_rejected_if_the_last_row_is_a_sum_that_sets_them_apart(
    site, rows, solved
):
    site.solve("a.csv", table(rows))
    assert site.column() == solved


def test_a_wrong_subtotal_is_found_by_a_label_in_a_later_cell(site):
    rows = "Mon,a,6 / Mon,Total,5 / Tue,a,8 / Tue,Total,8 / All,Total,14"
    site.solve("a.csv", table(rows, "day,item,n"))
    assert site.column() == [6, 8]


def test_a_label_with_more_words_may_follow_n(site):
    site.solve("a.csv", table("6,a / 7,b / 13,Total East / 4,c / 17,Total sales", "n,item"))
    assert site.column() == [6, 7, 4]


def recorded_totals(site):
    (path,) = (site.output / "results").rglob("*.parquet")
    footer = json.loads(pq.read_metadata(path).metadata[b"divsub"])
    return footer["totals_skipped"], footer["first_totals"]


def test_the_footer_has_the_count_of_totals_and_the_first_hundred(site, monkeypatch):
    monkeypatch.setattr("divsub.reading.text.BLOCK_BYTES", 1024)
    group = f"{'a' * 2000},5\nTotal {'x' * 2000},5\n"
    site.solve("a.csv", "item,n\n" + group * 120)
    count, first = recorded_totals(site)
    assert count == 120
    assert first == [{"line": line, "record": "Total " + "x" * 994} for line in range(3, 203, 2)]


def test_the_record_of_totals_outlives_a_move_a_restore_and_a_rewrite(site):
    expected = (1, [{"line": 4, "record": "Total,13"}])
    site.solve("a.csv", table("a,6 / b,7 / Total,13"))
    assert recorded_totals(site) == expected

    moved = (site.landing / "a.csv").rename(site.landing / "b.csv")
    site.run()
    assert site.status()["files"][0]["source"] == str(moved)
    assert recorded_totals(site) == expected

    moved.unlink()
    assert call_main("forget", site.output, moved).returncode == 0
    assert (
        call_main("restore", site.output, site.status()["superseded"][0]["result"]).returncode == 0
    )
    assert recorded_totals(site) == expected

    assert call_main("rewrite", site.output, "--moves").returncode == 0
    assert site.status()["files"][0]["options"] == {"moves": True}
    assert recorded_totals(site) == expected


def test_keep_totals_clears_the_record_of_totals(site):
    site.solve("a.csv", table("a,6 / b,7 / Total,13"))
    site.run(keep_totals=True)
    assert recorded_totals(site) == (0, [])


def test_status_shows_the_count_of_totals(site):
    site.solve("a.csv", table("a,6 / Subtotal,6 / b,7 / Total,13"))
    site.run()
    assert site.status()["totals_skipped"] == 2
    assert "0 rejected, 2 totals skipped;" in call_main("status", site.output).stdout
    assert "a.csv (2 totals skipped)" in call_main("status", site.output, "--all").stdout


@pytest.mark.parametrize(("first", "total"), [(0, 3), (5, 13)])
def test_products_named_total_stay_if_the_closing_total_counts_them(site, first, total):
    site.solve("a.csv", f"k,n\na,{first}\nTotal Care,{first}\nTotal Clean,0\nc,3\nTotal,{total}\n")
    assert site.column() == [first, first, 0, 3]


@pytest.mark.parametrize(
    "rows", ["Total,6 / b,7 / Total,13", "Total,6 / b,7 / Total,12", "sum,5 / sum,5 / sum,10"]
)
def test_a_last_row_with_the_label_of_an_earlier_row_is_data_with_a_note(site, rows):
    report = site.solve("a.csv", table(rows), strict=True)
    assert site.column() == [int(row.split(",")[1]) for row in rows.split(" / ")]
    assert "an earlier row of data has it too: line 4" in report.notes[0]


def test_the_manuals_query_drops_the_totals_that_stay_data(site, monkeypatch):
    site.solve("a.csv", table("Total,22 / a,6 / b,7 / East total,13 / ,4 / d,5"))
    assert site.column() == [22, 6, 7, 13, 4, 5]
    monkeypatch.chdir(site.root)
    (query,) = blocks("docs/inputs.md", "sql")
    assert duckdb.sql(query).select("n").fetchall() == [(6,), (7,), (4,), (5,)]

import pytest

from tests.flows.reading.workbook.test_reader import xlsx

FIRST_TABLE = "ward,n,blank / a,6,0 / b,7,1"

HEADINGS = [
    " / area,Red,Blue",
    " / ,Red,Blue",
    " / ,MAYOR, / ,Red,Blue",
    " / area,, / ,Votes,",
    " / ,MAYOR, / ,,Blue",
    " / area,Red,Blue / ,%,%",
    "ward,Red,Blue / ,,of all",
    "ward,Red,Blue / ,n,of all",
]


def lines(rows):
    return f"{FIRST_TABLE} / {rows} / a,1,2 / b,3,4".split(" / ")


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_second_table_fails_the_file_whether_its_heading_has_one_line_or_two(site, heading):
    report = site.solve("a.csv", "\n".join(lines(heading)))
    assert "looks like a second, different header" in report.error
    assert site.rows() == []


@pytest.mark.parametrize("heading", HEADINGS)
@pytest.mark.parametrize("rows_in_batch", [1, 3, 4])
def test_a_heading_is_found_in_a_sheet_and_across_batches(
    site, monkeypatch, heading, rows_in_batch
):
    monkeypatch.setattr("divsub.reading.workbook.reader.BATCH_CELLS", 24 * rows_in_batch)
    content = xlsx(a=[line.split(",") for line in lines(heading)])
    assert "looks like a second, different header" in site.solve("a.xlsx", content).error


@pytest.mark.parametrize(
    "rows",
    [
        " / ,North,",
        "see note,, /  / ,North,",
        " / ,North, / c,-1,0",
        " / Report,page one, / ward,n,blank",
        "c,unknown, / d,unknown,",
        "ward,unknown, / c,unknown, / d,unknown,",
    ],
)
def test_titles_and_bad_rows_are_only_rejects(site, rows):
    site.solve("a.csv", "\n".join(lines(rows)))
    assert site.column() == [6, 7, 1, 3]


def test_a_bad_row_with_a_hole_is_no_heading(site):
    site.solve("a.csv", "id,note,n\na,,6\n\nb,,unknown\nc,,7\n")
    assert site.column() == [6, 7]


def test_names_in_another_order_are_found_however_they_are_wrapped(site):
    content = '"shop  name",units sold\na,6\n"units\nsold","shop\nname"\n7,8\n'
    assert "line 3 looks like a second" in site.solve("a.csv", content, column="units sold").error

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from divsub.reading.headers.header import Line, find_header
from divsub.settings.options import ReadingOptions
from tests.flows.reading.workbook.test_reader import xlsx

cells = st.sampled_from(["", "n", "N", "6", "1.5", "-2", "id", "x", "NA", "a;n;b", "n|7"])


@settings(max_examples=1000)
@given(st.data(), st.lists(st.sampled_from(["", "id", "unit", "2024"]), max_size=4), st.booleans())
def test_whatever_the_data_rows_hold_a_correct_header_stays_the_header(data, others, titled):
    n_index = data.draw(st.integers(0, len(others)))
    names = [*others[:n_index], "n", *others[n_index:], "last"]
    row = st.lists(cells, min_size=len(names), max_size=len(names))
    rows = [["Export"]] * titled + [names, *data.draw(st.lists(row, max_size=8))]
    texts = [",".join(row) for row in rows]
    splittings = [
        [Line(number, text.split(delimiter), text) for number, text in enumerate(texts, 1)]
        for delimiter in ",;|"
    ]
    header = find_header(splittings, ReadingOptions())
    assert (header.splitting, header.line, header.n_index) == (0, 1 + titled, n_index)


@pytest.mark.parametrize("space", ["\n", "\r\n", " \n", "  ", "\t", "\xa0"])
def test_a_name_matches_whatever_space_lies_between_its_words(site, space):
    name = f"Units{space}sold"
    site.solve("a.csv", f'shop,"{name}"\na,6\n', column="Units sold")
    site.solve("b.xlsx", xlsx(a=[["shop", name], ["a", 7]]), column="Units sold")
    site.solve("c.csv", "shop,Units sold\na,8\n", column=name)
    assert site.column() == [6, 7, 8]


@pytest.mark.parametrize("title", [[], [["Sales"]]])
@pytest.mark.parametrize(
    "names",
    [["shop", "2024", "2025"], ["shop", "2026-01-31", "1/2/2026"], ["202601", "202602", "202603"]],
)
def test_a_message_lists_names_that_are_years_or_dates(site, title, names):
    rows = [*title, names, ["5", "6", "8"]]
    files = {"a.csv": "\n".join(map(",".join, rows)), "a.xlsx": xlsx(a=rows)}
    for name, content in files.items():
        error = site.solve(name, content, column="2026").error
        assert error.endswith(f"Its columns are: {', '.join(names)}")


def test_a_row_of_years_below_a_header_is_not_listed_in_its_place(site):
    assert site.solve("a.csv", "shop,year\na,2024\n").error.endswith("are: shop, year")

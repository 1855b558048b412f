from hypothesis import given, settings
from hypothesis import strategies as st

from divsub.reading.headers.header import Line, find_header
from divsub.settings.options import ReadingOptions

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

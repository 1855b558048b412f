import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from divsub.reading.csv.labels import cut_labels
from divsub.reading.csv.splitter import Dialect, as_array, cut, split

DIALECT = Dialect(ord(","), ord('"'))
alike = st.builds(
    lambda before, odd, after: "a" * before + odd + "a" * after,
    st.integers(0, 20),
    st.sampled_from(["", "b", '"', ",", "é"]),
    st.integers(0, 20),
)


def column(text):
    data = as_array(text.encode())
    return data, split(data, DIALECT, range(1, 2), 10**6).spans[0], DIALECT


@given(st.lists(alike, max_size=30))
def test_labels_are_the_cells_and_none_is_there_twice(cells):
    text = io.StringIO()
    for quoting in (csv.QUOTE_ALL, csv.QUOTE_MINIMAL):
        csv.writer(text, quoting=quoting).writerows([1, cell] for cell in cells)
    arguments = column(text.getvalue().rstrip("\r\n"))
    labels = cut_labels(*arguments)
    assert labels.to_pylist() == cut(*arguments).to_pylist()
    assert len(labels.dictionary) == len(set(cells))


def test_a_column_of_many_texts_gets_no_dictionary():
    assert cut_labels(*column("".join(f"1,{n}\n" for n in range(10_000)))) is None

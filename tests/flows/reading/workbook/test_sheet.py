from hypothesis import example, given
from hypothesis import strategies as st
from python_calamine import CellError, CellErrorType

from divsub.reading.workbook.sheet import cell_text, column_texts

NUMBERS = st.floats() | st.floats(-1e11, 1e11) | st.floats(-1e-3, 1e-3) | st.integers(-9, 2**30)
OTHERS = st.text(max_size=2) | st.booleans() | st.dates() | st.datetimes() | st.timedeltas()


@given(st.lists(NUMBERS) | st.lists(OTHERS) | st.lists(NUMBERS | OTHERS))
@example([-0.0, 1e-4, 9.9e-5, 1e10, 9999999999.5, 1e15, 1.0, True])
@example(["", "é", "a"])
@example(["a", CellError(CellErrorType.NA, "#N/A")])
def test_a_column_has_the_text_of_each_of_its_cells(cells):
    assert column_texts(cells).to_pylist() == list(map(cell_text, cells))

import math
import random
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from divsub.parquet.spans import spans_of
from divsub.reading.numbers.decimal_marks import Marks
from divsub.reading.numbers.declared import convert
from divsub.reading.numbers.numerals import read_numerals
from divsub.reading.numbers.plain import Plain
from divsub.reading.rows import Notation
from divsub.settings.types import parse_types

KINDS = ["n", "int", "float", "decimal(5,2)", "decimal(18,14)", "decimal(19,0)", "decimal(38,20)"]
NOTATIONS = [
    Notation(),
    Notation(Marks(".", ",")),
    Notation(Marks(",", ".")),
    Notation(floats_exact_below=10**15, is_sheet=True),
]
EDGES = [
    *[
        "0",
        "-0",
        "-0.0",
        "0.0",
        "-",
        "",
        ".",
        "5.",
        ".5",
        "-.5",
        "1.2.3",
        "1-2",
        "1 2",
        "1/2",
        None,
    ],
    *["1.250", "1,250", "0.125", "999.99", "1000.00", "-999.990", "110.00000000000001"],
    *(f"{sign}{2**bits + step}" for sign in ("", "-") for bits in (53, 63) for step in (-1, 0, 1)),
    *["922337203685477580.8", "1844674407370955161.7", "0." + "0" * 18 + "1", str(2**64 + 5)],
]
CELLS = st.sampled_from(EDGES) | st.from_regex(r"-?[0-9]{1,20}([.,][0-9]{1,19})?", fullmatch=True)


def outcome(kind, cells, numeric, notation):
    text = pa.array(cells, pa.string())
    if kind == "n":
        values, reasons, clues = read_numerals(text, numeric, notation)
        return values[reasons == 0].tolist(), reasons.tolist(), clues
    values, misfits, clues = convert(text, parse_types(f"a={kind}")[0], numeric, notation)
    return list(map(repr, values.to_pylist())), misfits.tolist(), clues


def nothing_plain(cells):
    count = len(cells)
    return Plain(np.zeros(count, np.int64), np.full(count, -1, np.int8), np.zeros(count, np.uint8))


def assert_same_as_by_the_rules(*arguments):
    quick = outcome(*arguments)
    with patch.object(Plain, "of", nothing_plain):
        assert quick == outcome(*arguments)


@pytest.mark.parametrize("kind", KINDS)
@given(st.lists(CELLS, min_size=1, max_size=6), st.sampled_from(NOTATIONS))
def test_the_quick_path_reads_text_as_the_rules_do(kind, cells, notation):
    assert_same_as_by_the_rules(kind, cells, None, notation)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("notation", NOTATIONS)
def test_the_quick_path_agrees_with_the_rules_at_each_edge(kind, notation):
    for cell in EDGES:
        assert_same_as_by_the_rules(kind, [cell], None, notation)
        assert_same_as_by_the_rules(kind, ["12345678", cell], None, notation)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("notation", NOTATIONS)
def test_the_quick_path_reads_stored_numbers_as_the_rules_do(kind, notation):
    cells = ["7", "-7", "1.5", "1.250", "110.00000000000001", str(10**15), str(2**53 + 1)]
    assert_same_as_by_the_rules(kind, cells, np.ones(len(cells), bool), notation)


def test_a_long_float_is_the_nearest_one_and_keeps_its_digits():
    draw = random.Random(0)
    floats = [draw.random() * 10 ** draw.randint(-2, 17) for _ in range(3000)]
    for power in range(-8, 60):
        floats += [2.0**power, math.nextafter(2.0**power, 0), math.nextafter(2.0**power, math.inf)]
    cells = []
    for number in floats:
        for digits in range(16, 20):
            printed = Decimal(f"{number:.{digits - 1}e}")
            last_digit = Decimal(1).scaleb(printed.as_tuple().exponent)
            cells += [f"{printed:f}", f"{-printed - last_digit:f}", f"{printed - last_digit:f}"]
    assert_same_as_by_the_rules("float", cells, None, Notation())


def test_usual_numbers_take_the_quick_path():
    cells = ["7", "-419.25", "419,25", "0.30000000000000004", "12", "123456.78901234567"]
    values, fits = Plain.of(spans_of(pa.array(cells))).floats()
    assert fits.all()
    assert values.tolist() == [float(cell.replace(",", ".")) for cell in cells]

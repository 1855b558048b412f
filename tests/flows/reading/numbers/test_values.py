from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from divsub.parquet.spans import spans_of
from divsub.reading.numbers.decimal_marks import Marks
from divsub.reading.numbers.numerals import read_if_plain
from divsub.reading.numbers.values import read_values
from divsub.reading.rows import Notation, Reason
from solver import MAX_N


def read(values, kind=None, mark=None):
    positions, reasons, _ = read_values(pa.array(values, kind), Notation(Marks(mark)))
    return [Reason(r).label if r else n for n, r in zip(positions.tolist(), reasons, strict=True)]


ACCEPTED = {
    42: [
        " 42 ",
        "+42",
        "42.0",
        "42,0",
        "42.",
        "042",
        "4.2e1",
        "420e-1",
        "\u00a042\t",
        "\uff14\uff12",
    ],
    0: ["0", "-0", "0.0", "0e99", "0.000", ".0"],
    100_000: ["1e+05", "1E5", "1E+05", "100 000", "1,00,000", "1.000000000000000000e+05"],
    1_234_567: [
        *("1,234,567", "1.234.567", "1 234 567", "1\u202f234\u202f567", "1'234'567", "1_234_567"),
        *("1,234,567.00", "1.234.567,000"),
    ],
    2**53 + 1: ["9007199254740993", "9007199254740993.0", "9.007199254740993e15"],
    10**18: ["1e18", "1e+18", "1000000000000000000"],
    2**53 - 1: ["9007199254740991.0"],
    10**12: ["1e12", "1e+12", "1E12"],
    MAX_N: [str(MAX_N), f"000{MAX_N}", f"{MAX_N:,}", f"{MAX_N}0e-1"],
}
REJECTED = {
    "empty": [None, "", "  ", "\u00a0"],
    "not a number": [
        *("abc", "true", "NaN", "inf", "2024-01-02", "1/2", "12:30", "0x10", "1e", "e5", "-", "."),
        *(
            "1,23,4",
            "1 2",
            "$5",
            "5%",
            "--5",
            "1.2.3",
            "1,234.567,8",
            "\u0664",
            "1e1.5",
            "0,123,456",
        ),
    ],
    "negative": ["-1", "\u22125", "-0.5", "-1e30"],
    "fractional": ["0.5", "12.7", "1e-1", "1,5", "1.0000000000000000001", "0.125", "1234.567"],
    "too large": [str(MAX_N + 1), str(2**64 + 5), "1e19", "1e999999999999999999999", "9" * 5000],
    "ambiguous": ["1.000", "1,000", "123,456", " 12.345 "],
    "possibly rounded": [
        "1.23457E+11",
        "1E+12",
        "1,23457E+11",
        "9.22337E+18",
        "9007199254740992.0",
        "1.23456789012346e+17",
        "123456789012345680.00",
    ],
}


@pytest.mark.parametrize(("expected", "texts"), [*ACCEPTED.items(), *REJECTED.items()])
def test_text_gives_its_exact_value_or_its_reason(expected, texts):
    assert dict(zip(texts, read(texts), strict=True)) == dict.fromkeys(texts, expected)


def test_a_known_decimal_mark_settles_three_digits():
    assert read(["1.000", "1,000", "1.500"], mark=".") == [1, 1000, "fractional"]
    assert read(["1.000", "1,000", "1.500"], mark=",") == [1000, 1, 1500]


@given(st.integers(-(10**21), 10**21), st.integers(0, 22), st.integers(-25, 25))
def test_scientific_text_agrees_with_decimal_arithmetic(digits, places, exponent):
    text = f"{Decimal(digits).scaleb(-places):f}e{exponent}"
    numerator, denominator = Decimal(text).as_integer_ratio()
    faults = {
        "negative": numerator < 0,
        "fractional": denominator > 1,
        "too large": numerator > MAX_N,
        "possibly rounded": places
        and numerator >= 2**53
        and (float(numerator) == numerator or numerator % 10 == 0),
    }
    assert read([text]) == [next((name for name, holds in faults.items() if holds), numerator)]


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        (pa.int8(), [5, -1, None], [5, "negative", "empty"]),
        (pa.uint64(), [MAX_N, MAX_N + 1], [MAX_N, "too large"]),
        (pa.float64(), [2.0**53 - 1, 2.0**53, 1e19], [2**53 - 1, "possibly rounded", "too large"]),
        (pa.float64(), [0.5, -2.0, float("nan")], ["fractional", "negative", "not a number"]),
        (pa.float32(), [7.0, 2.0**24], [7, "possibly rounded"]),
        (pa.decimal128(30, 3), [Decimal(MAX_N), 1, Decimal("1.5")], [MAX_N, 1, "fractional"]),
        (pa.decimal128(5, -12), [Decimal("1E+12")], [10**12]),
        (pa.dictionary(pa.int8(), pa.string()), ["7", None, "x"], [7, "empty", "not a number"]),
        (pa.large_string(), ["7", "1e3"], [7, 1000]),
        (pa.binary(), [b"5", b"\xff", b"5.0"], [5, "not a number", 5]),
        (pa.bool_(), [True, None], ["not a number", "empty"]),
        (pa.date32(), [5], ["not a number"]),
        (pa.null(), [None], ["empty"]),
    ],
)
def test_typed_columns(kind, values, expected):
    assert read(values, kind) == expected


@given(st.lists(st.text("0123456789" * 9 + "/:a é", max_size=21), min_size=1, max_size=4))
def test_plain_digits_of_any_length_are_read_wherever_they_lie(cells):
    is_plain = [cell.isdecimal() and len(cell) < 20 and int(cell) < 2**63 for cell in cells]
    found = read_if_plain(spans_of(pa.array(cells)))
    assert (found is not None) == all(is_plain)
    plain = [cell for cell, is_read in zip(cells, is_plain, strict=True) if is_read]
    assert read_if_plain(spans_of(pa.array(plain, pa.string()))).tolist() == list(map(int, plain))

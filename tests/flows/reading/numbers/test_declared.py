from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from divsub.errors import UsageError
from divsub.reading.numbers.decimal_marks import Marks
from divsub.reading.numbers.declared import convert
from divsub.reading.rows import Notation
from divsub.settings.types import parse_types
from tests.flows.reading.workbook.test_reader import xlsx
from tests.site import parquet, tables

MISFIT = object()


def converted(kind, cells, mark=None):
    values, misfits, _ = convert(
        pa.array(cells), parse_types(f"a={kind}")[0], None, Notation(Marks(mark))
    )
    return [
        MISFIT if bad else value for value, bad in zip(values.to_pylist(), misfits, strict=True)
    ]


CELLS = {
    "int": {
        **{" -5 ": -5, "+7": 7, "007": 7, "1,234,567": 1234567, "4.0": 4, "1e3": 1000},
        **{
            str(-(2**63)): -(2**63),
            str(2**63): MISFIT,
            "1.5": MISFIT,
            "1.000": MISFIT,
            "x": MISFIT,
        },
    },
    "decimal(5,2)": {
        **{"1.5": Decimal("1.5"), "1,50": Decimal("1.5"), "\u22120.10000": Decimal("-0.1")},
        **{".5": Decimal("0.5"), "5.": 5, "1e-2": Decimal("0.01"), "999.99": Decimal("999.99")},
        **dict.fromkeys(["0.005", "1000", "1e-3", "1e999999999", "1,234", "$5", "NaN"], MISFIT),
    },
    "float": {
        **{"1,5": 1.5, "1.234.567,25": 1234567.25, "1e30": 1e30, "-inf": float("-inf")},
        **dict.fromkeys(["1e999", "1e-400", f"{2**53 + 1}.0", "x"], MISFIT),
        **dict.fromkeys(["9.007199254740993e15", "0.1234567890123456789", "4e-324"], MISFIT),
        **{"0.10000000000000001": 0.1, "1.000000000000000056e-01": 0.1, "2.50000000000000000": 2.5},
    },
    "bool": {"TRUE": True, "no": False, "1": True, "2": MISFIT},
    "date": {
        **{"2026-02-01": date(2026, 2, 1), "2026-02-01 00:00:00": date(2026, 2, 1)},
        **dict.fromkeys(
            ["01/02/2026", "2026-02-30", "2026-02-01 09:00", "26-02-01", "2026-02 -01"], MISFIT
        ),
    },
    "date:%d/%m/%Y": {"01/02/2026": date(2026, 2, 1), "02/13/2026": MISFIT, "01/02/26": MISFIT},
    "timestamp": {
        "2026-02-01T09:30:00.25": datetime(2026, 2, 1, 9, 30, 0, 250_000),
        "2026-02-01 09:30+02:00": datetime(2026, 2, 1, 7, 30),
        "2026-02-01T09:30:00Z": datetime(2026, 2, 1, 9, 30),
        "2026-02-01": datetime(2026, 2, 1),
        " 2026-02-01 09:30:00.000000000 UTC": datetime(2026, 2, 1, 9, 30),
        "2026-02-01 09:30:00 -0130": datetime(2026, 2, 1, 11),
        "2026-02-01 09:30:00.0000001": MISFIT,
        **dict.fromkeys(["2026-02-01 10:20:60", "2026-02-01T23:59:60.5Z"], MISFIT),
        "1960-02-01 10:20:00.60": datetime(1960, 2, 1, 10, 20, 0, 600_000),
    },
    "timestamp:%d.%m.%Y %H%M%S": {
        "29.02.1960 102000": datetime(1960, 2, 29, 10, 20),
        "29.02.1960 102060": MISFIT,
        "01.02.2026 160000": datetime(2026, 2, 1, 16),
        "01.02.2026 160060": MISFIT,
    },
    "text": {"007": "007"},
}


@pytest.mark.parametrize("kind", CELLS)
def test_a_cell_fits_exactly_or_not_at_all(kind):
    cells = CELLS[kind] | {None: None} | ({} if kind == "text" else {"": None, " ": None})
    assert dict(zip(cells, converted(kind, list(cells)), strict=True)) == cells
    assert {cell: converted(kind, pa.array([cell], pa.string()))[0] for cell in cells} == cells


@given(st.decimals(-(10**12), 10**12, places=4))
def test_a_decimal_is_never_rounded(number):
    fits = number == round(number, 2) and abs(number) < 10**10
    assert converted("decimal(12,2)", [f"{number:,f}"], ".") == [number if fits else MISFIT]


@given(st.integers(-(10**39), 10**39), st.integers(0, 6), st.integers(-6, 6))
def test_a_decimal_has_up_to_38_digits(digits, zeros, exponent):
    text = f"{digits}.{'0' * zeros}e{exponent}"
    scaled = Fraction(text) * 1000
    fits = scaled.denominator == 1 and abs(scaled) < 10**38
    assert converted("decimal(38,3)", [text], ".") == [Decimal(text) if fits else MISFIT]


def test_a_mixed_folder_gives_one_schema(site):
    site.put("a.csv", "n;Amount;day\n6;1.000;2026-01-02\n7;2,5;\n12;0,000;\n8;lots;2026-01-02\n")
    site.put("b.jsonl", '{"n": 9, "amount": 1.250}\n')
    site.put("c.parquet", parquet(n=[10], amount=[0.25], day=[datetime(2026, 1, 3)]))
    site.put("d.xlsx", xlsx(a=[["n", "amount", "day"], [11, 1.5, date(2026, 1, 4)]]))
    summary = site.run(types="amount=decimal(12,2),day=date")
    assert (
        len(
            {
                str(table.schema.remove_metadata())
                for table in tables(site.output / "results").values()
            }
        )
        == 1
    )
    query = f"select sum(amount), max(day) from '{site.output}/results/*.parquet'"
    assert duckdb.sql(query).fetchall() == [(Decimal("1005.50"), date(2026, 1, 4))]
    assert site.rejects("line", "value", "reason") == [(5, "lots", "amount is not decimal(12,2)")]
    assert "so null: day" in summary.files[1].notes[0]


@pytest.mark.parametrize(
    "types",
    [
        "a",
        "a=money",
        "a=decimal(40,2)",
        "a=int,A=int",
        "a=date:%d",
        "a=timestamp:%F %H",
        "a=timestamp:%F %T %Z",
    ],
)
def test_a_mistaken_declaration_is_refused(types):
    with pytest.raises(UsageError):
        parse_types(types)


def test_strict_fails_a_file_that_lacks_a_declared_column(site):
    report = site.solve("a.csv", "n,amuont\n6,5\n", types="amount=int", strict=True)
    assert "--strict forbids: amount" in report.error
    assert site.rows() == []


NUMBERS = st.from_regex(r"[-+]?[0-9]{0,20}\.?[0-9]{0,4}(e-?[0-9]{1,3})?", fullmatch=True)
CLOCK = r"([T ][012][0-9](:[056][0-9](:[056]0(\.[0-9]{1,7})?)?)?Z?)?"
DAYS = st.from_regex(r"[02][09][02][489]-[01][0-3]-[023][0-9]" + CLOCK, fullmatch=True)
WRITTEN = {
    **dict.fromkeys(["int", "float", "decimal(5,2)", "decimal(38,3)"], NUMBERS),
    **dict.fromkeys(["date", "timestamp", "date:%Y-%d-%m", "timestamp:%Y-%d-%m %H:%M:%S"], DAYS),
    "bool": st.sampled_from(["true", "FALSE", "1", "0", "y", "01", ""]),
}


@pytest.mark.parametrize("kind", WRITTEN)
@given(st.data())
def test_a_cell_gets_the_same_value_whatever_stands_beside_it(kind, data):
    cell = data.draw(WRITTEN[kind])
    assert converted(kind, [cell, None], ".")[0] == converted(kind, [cell, "odd"], ".")[0]

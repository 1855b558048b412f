"""A column that a library wrote reads back in that library, and no description outlives it."""

import json
import tempfile
from datetime import date
from decimal import Decimal

import duckdb
import fastparquet
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.site import Site, call_main, parquet

LONG_ID = 2**53 + 1
TIMES = pd.to_datetime(["2020-01-01 10:00", None, "2021-06-01 12:30"])
SPANS = pd.to_timedelta(["3 days", None, "-1 second"])
FOR_BOTH_ENGINES = [
    *(pd.array([LONG_ID, None, 3], dtype) for dtype in ("Int64", "UInt64")),
    *(pd.array([1, None, 0], dtype) for dtype in ("Int8", "boolean")),
    pd.array([1, 2, 3], "Int32"),
    [1, 2, 3],
    [0.5, None, 2.0],
    ["a", None, "c"],
    TIMES,
    TIMES.as_unit("ns"),
    TIMES.as_unit("ms").tz_localize("Europe/Oslo"),
]
FOR_PYARROW = [
    SPANS,
    pd.array([0.5, None, 2], "Float64"),
    pd.array(["a", None, "c"], "string"),
    pd.Categorical(["b", None, "a"], ["b", "a"], ordered=True),
    pd.period_range("2020-01", periods=3, freq="M"),
    pd.interval_range(0, 3),
    [date(2020, 1, 1), None, date.max],
    [Decimal("1.10"), None, Decimal("2.00")],
]
POLARS_LEAVES = [
    pl.Series(["lo", None, "hi"], dtype=pl.Enum(["lo", "hi", "unused"])),
    pl.Series(["a", None, "b"], dtype=pl.Categorical),
    pl.Series(["a", None, "b"], dtype=pl.Categorical(pl.Categories("small", physical=pl.UInt8))),
    pl.Series([LONG_ID, None, 3]),
    pl.Series([3, None, 10**12], dtype=pl.Duration("us")),
    pl.Series(["a", None, "b"]),
]
POLARS_WRAPPERS = [
    lambda series: pl.concat([series[row : row + 1].implode() for row in range(3)]),
    lambda series: series.to_frame("x").to_struct(),
]
DUCKDB_VALUES = [
    "'POINT(1 2)'::geometry",
    "'10:00:00+02'::timetz",
    "map {'a': 1}",
    "[{'a': 1.5}]",
    "'{\"a\": 1}'::json",
    "'00000000-0000-0000-0000-000000000007'::uuid",
]

NAMES = st.sampled_from([("x", "x"), ("winner", "winner_input")])
FIRST_N = st.sampled_from([5, -1])


def solved(site):
    (report,) = site.run(lineage=True).files
    assert report.error is None
    return report.result


def with_fastparquet(path):
    with open(path, "rb") as file:
        return fastparquet.ParquetFile(file).to_pandas()


PANDAS_FORMS = {
    "Parquet": ("a.parquet", pd.DataFrame.to_parquet, pd.read_parquet),
    "Feather": ("a.feather", pd.DataFrame.to_feather, pd.read_parquet),
    "fastparquet": ("a.parquet", lambda frame, p: fastparquet.write(p, frame), with_fastparquet),
}


@pytest.mark.parametrize("form", PANDAS_FORMS)
@settings(max_examples=60)
@given(st.data(), NAMES, FIRST_N)
def test_pandas_reads_its_columns_back(form, data, names, first_n):
    name, write, read = PANDAS_FORMS[form]
    columns = FOR_BOTH_ENGINES + ([] if form == "fastparquet" else FOR_PYARROW)
    frame = pd.DataFrame({"n": [first_n, 6, 7], names[0]: data.draw(st.sampled_from(columns))})
    with tempfile.TemporaryDirectory() as root:
        site = Site(root)
        write(frame, str(site.landing / name))
        result = read(solved(site))
    expected = frame[names[0]][frame["n"] >= 0].reset_index(drop=True)
    # fastparquet makes integers nullable unless statistics rule out nulls.
    same_dtype = form != "fastparquet" or expected.dtype != "int64"
    pd.testing.assert_series_equal(
        result[names[1]], expected, check_dtype=same_dtype, check_names=False, check_exact=True
    )


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_ipc])
@settings(max_examples=60)
@given(
    st.sampled_from(POLARS_LEAVES),
    st.lists(st.sampled_from(POLARS_WRAPPERS), max_size=2),
    NAMES,
    FIRST_N,
)
def test_polars_reads_its_columns_back(write, column, wrappers, names, first_n):
    for wrap in wrappers:
        column = wrap(column)
    frame = pl.DataFrame({"n": [first_n, 6, 7], names[0]: column})
    with tempfile.TemporaryDirectory() as root:
        site = Site(root)
        write(frame, site.landing / ("a.arrow" if write is pl.DataFrame.write_ipc else "a.parquet"))
        result = pl.read_parquet(solved(site))[names[1]]
    assert result.dtype == column.dtype
    assert result.to_list() == column.filter(frame["n"] >= 0).to_list()


@settings(max_examples=30)
@given(st.sampled_from(DUCKDB_VALUES), st.sampled_from(["v1", "v2"]), NAMES, FIRST_N)
def test_duckdb_reads_its_columns_back(value, version, names, first_n):
    with tempfile.TemporaryDirectory() as root:
        site = Site(root)
        rows = f"select unnest([{first_n}, 6]) n, {value} {names[0]}"
        duckdb.sql(f"copy ({rows}) to '{site.landing}/a.parquet' (geoparquet_version {version})")
        query = "select split_part(typeof({0}), '(''', 1), {0}::varchar from '{1}' where n >= 0"
        before = duckdb.sql(query.format(names[0], site.landing / "a.parquet")).fetchall()
        result = solved(site)
        assert duckdb.sql(query.format(names[1], result)).fetchall() == before
        assert len(pl.read_parquet(result)) == len(before)


@pytest.mark.parametrize("first_n", [5, -1])
def test_fastparquets_timedelta_is_a_duration(site, first_n):
    """It is stored as a time of day, which no other reader takes for more than a day."""
    frame = pd.DataFrame({"n": [6, first_n, 7], "x": SPANS})
    fastparquet.write(str(site.landing / "a.parquet"), frame)
    result = solved(site)
    assert pd.read_parquet(result)["x"].dropna().tolist() == SPANS.dropna().tolist()
    assert pl.read_parquet(result)["x"].drop_nulls().to_list() == SPANS.dropna().tolist()
    assert with_fastparquet(result)["x"][0] == 3 * 24 * 3600 * 10**6


@pytest.mark.parametrize("use_dictionary", [False, True])
@pytest.mark.parametrize("first_n", [5, -1])
def test_fastparquet_reads_maps(site, use_dictionary, first_n):
    pairs = pa.array([[("a", "x")], [("b", "y")]], pa.map_(pa.string(), pa.string()))
    site.put("a.parquet", parquet({"use_dictionary": use_dictionary}, n=[first_n, 6], m=pairs))
    assert with_fastparquet(solved(site))["m"].iloc[-1] == {"b": "y"}


def test_pandas_keeps_every_digit_of_declared_and_added_integers(site):
    content = f"id,day,n\n{LONG_ID},2020-01-02,{2**62 + 1}\n,2020-01-03,6\n"
    result = site.solve("a.csv", content, types="id=int,day=date", moves=True).result
    stored = pq.read_table(result)
    for frame in (pd.read_parquet(result), with_fastparquet(result)):
        assert frame["id"][0].item() == LONG_ID
        assert frame["next_n"][0].item() == stored["next_n"][0].as_py()
        assert str(frame["day"][0]).startswith("2020-01-02")


@pytest.mark.parametrize("dtype", ["Int64", "dbdate", "list<item: int64>[pyarrow]"])
def test_a_dtype_that_pandas_could_not_apply_is_dropped(site, dtype):
    column = {"name": "x", "field_name": "x", "pandas_type": "object", "numpy_type": dtype}
    entry = json.dumps({"index_columns": [], "columns": [column]})
    table = pa.table({"n": [6], "x": ["text"]}, metadata={"pandas": entry})
    pq.write_table(table, site.landing / "a.parquet")
    assert pd.read_parquet(solved(site))["x"].tolist() == ["text"]


def test_annotate_keeps_the_descriptions_too(site):
    frame = pd.DataFrame({"n": [6, 7], "winner": pd.array([LONG_ID, None], "Int64")})
    source = site.put("a.parquet", frame.to_parquet())
    assert call_main("annotate", source, "-o", site.root / "b.parquet").returncode == 0
    assert pd.read_parquet(site.root / "b.parquet")["winner_input"][0].item() == LONG_ID


def geo_entry(site, box="box", home=b"\x01", **options):
    """Solve a file with the geometries ``home`` and ``line``, and return the result's entry."""
    covering = {"bbox": {"xmin": [box, "xmin"]}}
    columns = {"home": {"encoding": "WKB"}, "line": {"encoding": "WKB", "covering": covering}}
    entry = json.dumps({"version": "2.0.0", "primary_column": "line", "columns": columns})
    cells = {"n": [6], "home": [home], "line": [b"\x01"], box: [{"xmin": 0.0}]}
    pq.write_table(pa.table(cells, metadata={"geo": entry}), site.landing / "a.parquet")
    (report,) = site.run(**options).files
    return json.loads(pq.read_metadata(report.result).metadata.get(b"geo", "null"))


def test_the_geo_entry_follows_a_renamed_column(site):
    covering = {"bbox": {"xmin": ["box", "xmin"]}}
    assert geo_entry(site, lineage=True) == {
        "version": "1.1.0",
        "primary_column": "line_input",
        "columns": {
            "home": {"encoding": "WKB"},
            "line_input": {"encoding": "WKB", "covering": covering},
        },
    }


def test_the_geo_entry_loses_a_retyped_column(site):
    entry = geo_entry(site, types="line=text")
    assert list(entry["columns"]) == ["home"]
    assert entry["primary_column"] == "home"
    assert geo_entry(site, types="line=text,home=text") is None


def test_the_geo_entry_loses_a_renamed_bounding_box(site):
    assert geo_entry(site, box="winner")["columns"]["line"] == {"encoding": "WKB"}


def test_a_stale_geo_entry_is_mended(site):
    assert list(geo_entry(site, home="retyped earlier")["columns"]) == ["line"]


def test_a_nested_enum_with_signed_indices_is_mended(site):
    labels = pa.dictionary(pa.int32(), pa.string(), ordered=True)
    kind = pa.large_list(pa.field("element", labels, metadata={"_PL_ENUM_VALUES2": "2;lo2;hi"}))
    site.put("a.parquet", parquet(n=[6], tags=pa.array([["hi"]], kind)))
    tags = pl.read_parquet(solved(site))["tags"]
    assert tags.dtype == pl.List(pl.Enum(["lo", "hi"]))
    assert tags.to_list() == [["hi"]]

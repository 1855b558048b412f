import io
import json
import tempfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from divsub.reading.typed import arrow as arrow_format
from divsub.reading.typed.arrow_sizes import batch_sizes
from tests.site import Site, parquet, tables

FRAME = pl.DataFrame(
    {
        "text": ["007", None, "a string that is not inlined"],
        "N": [6, -1, 12],
        "when": [datetime(2020, 1, 2, tzinfo=UTC)] * 3,
        "day": [date(2020, 1, 2)] * 3,
        "time": [time(1, 2)] * 3,
        "span": [timedelta(1)] * 3,
        "price": [Decimal("1.10")] * 3,
        "ratio": [0.5, float("nan"), None],
        "raw": [b"\xff"] * 3,
        "tags": [["a"], ["b"], []],
        "point": [{"x": 1, "n": "y"}] * 3,
        "kind": pl.Series(["a", "b", "a"], dtype=pl.Categorical),
        "nothing": [None] * 3,
    }
)
WRITERS = {
    "a.parquet": pl.DataFrame.write_parquet,
    "a.arrow": pl.DataFrame.write_ipc,
    "a.arrows": pl.DataFrame.write_ipc_stream,
}


def written(name, frame):
    file = io.BytesIO()
    WRITERS[name](frame, file)
    return file.getvalue()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("copies", [1, 1000])
def test_other_columns_keep_their_types_and_values(site, name, copies):
    frame = pl.concat([FRAME] * copies, rechunk=True)
    report = site.solve(name, written(name, frame))
    assert report.error is None
    result = pl.read_parquet(report.result)
    expected = frame.filter(pl.col("N") > 0).rename({"N": "n"})
    assert result.drop("winner").schema == expected.schema
    assert result.drop("winner").equals(expected)
    line, value, record = site.rejects("line", "value", "record")[-1]
    assert line == 3 * copies - 1
    assert value == "-1"
    assert json.loads(record)["N"] == -1


@pytest.mark.parametrize("name", WRITERS)
def test_no_rows_give_an_empty_result_and_a_cut_file_fails(site, name):
    assert site.solve(name, written(name, FRAME)[:-100]).status == "failed"
    report = site.solve(name, written(name, FRAME.clear()))
    assert pq.read_schema(report.result).names[1::12] == ["n", "winner"]


def test_damage_in_another_column_publishes_nothing(site):
    file = io.BytesIO()
    table = pa.table({"a": range(50_000), "n": [1] * 50_000})
    pq.write_table(table, file, write_page_checksum=True, compression="none")
    content = bytearray(file.getvalue())
    content[5000] ^= 1
    assert "CRC" in site.solve("a.parquet", bytes(content)).error
    assert (site.rows(), site.drafts()) == ([], [])


def test_row_order_and_numbers_hold_across_batches(site):
    values = list(range(700_000))
    values[654_321] = None
    site.solve("a.parquet", parquet(n=values))
    (result,) = tables(site.output / "results").values()
    assert result["n"].to_pylist() == [n for n in values if n is not None]
    assert site.rejects() == [(654_322, "empty")]


def test_the_input_pandas_metadata_does_not_describe_the_result(site):
    content = pd.DataFrame({"n": ["6", "x", "3"]}).to_parquet()
    assert pd.read_parquet(site.solve("a.parquet", content).result)["n"].tolist() == [6, 3]


@pytest.mark.parametrize("name", WRITERS)
def test_128_bit_integers_are_read_exactly(site, name):
    frame = pl.DataFrame({"n": [6, 2**100], "a": [2**100, 1]}, dict.fromkeys("na", pl.Int128))
    site.solve(name, written(name, frame))
    assert site.rows() == [{"n": 6, "a": str(2**100), "winner": "Arya"}]
    assert site.rejects() == [(2, "too large")]


def test_sparks_timestamps_keep_their_far_dates(site):
    table, file = pa.table({"n": [6], "until": [datetime(9999, 12, 31)]}), io.BytesIO()
    pq.write_table(table, file, use_deprecated_int96_timestamps=True)
    site.solve("a.parquet", file.getvalue())
    assert site.column("until") == [datetime(9999, 12, 31, tzinfo=UTC)]


def arrow(table, form, codec):
    file = io.BytesIO()
    if form.startswith("write"):
        getattr(pl.from_arrow(table), form)(file, compression=codec or "uncompressed")
    else:
        options = pa.ipc.IpcWriteOptions(compression=codec)
        with getattr(pa.ipc, form)(file, table.schema, options=options) as writer:
            writer.write_table(table)
    return file.getvalue()


@pytest.mark.parametrize("form", ["new_file", "new_stream", "write_ipc", "write_ipc_stream"])
@pytest.mark.parametrize("codec", [None, "lz4", "zstd"])
@pytest.mark.parametrize("dictionary", [False, True])
def test_an_arrow_batch_past_the_limit_is_refused(site, monkeypatch, form, codec, dictionary):
    text = pa.array(["a" * 100_000])
    table = pa.table({"n": [6], "text": text.dictionary_encode() if dictionary else text})
    monkeypatch.setattr(arrow_format, "MAX_STORED_BATCH_BYTES", 99_000)
    assert "smaller batches" in site.solve("a.arrow", arrow(table, form, codec)).error
    monkeypatch.setattr(arrow_format, "MAX_STORED_BATCH_BYTES", 101_000)
    assert site.solve("a.arrow", arrow(table, form, codec)).rows_solved == 1


@given(form=st.sampled_from(["new_file", "new_stream"]), data=st.data())
def test_sizing_a_damaged_arrow_file_ends_without_an_error_of_its_own(form, data):
    content = bytearray(arrow(pa.table({"n": [6]}), form, "zstd"))
    at = data.draw(st.integers(0, len(content) - 1))
    content[at : at + 4] = data.draw(st.binary(max_size=4))
    sizes = list(batch_sizes(io.BytesIO(content), has_footer=form == "new_file"))
    assert all(size >= 0 for size in sizes)


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
@pytest.mark.parametrize("index", [[6, 8, 10], [6, 7, 12]])
def test_a_pandas_index_is_a_column(site, write, index):
    name = "a.parquet" if write is pd.DataFrame.to_parquet else "a.feather"
    write(pd.DataFrame({"n": index, "x": [1, 2, 3]}).set_index("n"), site.landing / name)
    site.run()
    assert (site.column(), site.column("x")) == (index, [1, 2, 3])


def test_duckdbs_intervals_become_text_that_it_casts_back(site):
    spans = "interval 3 day span, [interval '14 months 1.5 seconds', null] spans"
    duckdb.sql(f"copy (select 6 n, {spans}) to '{site.landing}/a.parquet'")
    (report,) = site.run().files
    back = duckdb.sql(f"select span::interval, spans::interval[] from '{report.result}'")
    assert back.fetchall() == duckdb.sql(f"select {spans}").fetchall()
    assert pl.read_parquet(report.result)["span"].to_list() == ["3 days"]


@pytest.mark.parametrize("rows", [100, 20_000])
def test_small_dictionary_indices_are_widened(site, rows):
    labels = pa.dictionary(pa.int8(), pa.string())
    schema = pa.schema({"n": pa.int64(), "label": labels})
    with pq.ParquetWriter(site.landing / "a.parquet", schema) as writer:
        for group in range(4):
            names = pa.array([f"{group}-{i % 100}" for i in range(rows)]).cast(labels)
            writer.write_table(pa.table({"n": range(rows), "label": names}))
    (report,) = site.run().files
    assert pl.read_parquet(report.result)["label"].n_unique() == 400
    assert len(set(site.column("label"))) == 400


@pytest.mark.parametrize(
    "column",
    [
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]),
        pa.array([{}], pa.struct([])),
    ],
)
def test_what_parquet_cannot_hold_fails_by_its_name(site, column):
    content = arrow(pa.table({"n": [6], "odd": column}), "new_file", None)
    assert "the column 'odd' is of the type" in site.solve("a.arrow", content).error


PLAIN = [
    *(pa.array([1, None, 3], kind) for kind in ("i1", "u8", "f4", "date32", "time64[ns]")),
    *(pa.array([1, None, 3], kind) for kind in (pa.duration("ms"), pa.timestamp("ns", "UTC"))),
    *(pa.array(["a", None, "a"], kind) for kind in ("string", "string_view", "large_binary")),
    *(pa.array([1, None, 3], kind(9, 2)) for kind in (pa.decimal32, pa.decimal64, pa.decimal256)),
    pa.array([True, None, False]),
    pa.array([b"ab", None, b"cd"], pa.binary(2)),
    pa.array([1, None, 3], "f4").cast("f2"),
    pa.nulls(3),
    pa.array([1, None, 3], pa.timestamp("us", "+05:30")),
]
OFFSETS, NULL_IN_THE_MIDDLE = pa.array([0, 2, 2, 3], "i4"), pa.array([False, True, False])
WRAPPERS = [
    lambda a: pa.ListArray.from_arrays(OFFSETS, a, mask=NULL_IN_THE_MIDDLE),
    lambda a: pa.ListViewArray.from_arrays([2, 0, 0], [1, 0, 3], a, mask=NULL_IN_THE_MIDDLE),
    lambda a: pa.FixedSizeListArray.from_arrays(a, 1),
    lambda a: pa.StructArray.from_arrays([a], ["x"], mask=NULL_IN_THE_MIDDLE),
    lambda a: pa.MapArray.from_arrays(OFFSETS, ["k", "l", "m"], a),
    lambda a: pa.DictionaryArray.from_arrays(
        pa.array([1, None, 0], "i1"),
        pa.StructArray.from_arrays([a], ["y"]) if pa.types.is_dictionary(a.type) else a,
    ),
    lambda a: (
        a
        if pa.types.is_run_end_encoded(a.type)
        else pa.RunEndEncodedArray.from_arrays([2, 3], a[:2])
    ),
]
columns = st.recursive(
    st.sampled_from(PLAIN),
    lambda inner: st.builds(lambda wrap, a: wrap(a), st.sampled_from(WRAPPERS), inner),
    max_leaves=3,
)


@settings(max_examples=300)
@given(columns, st.booleans(), st.booleans())
def test_any_column_comes_back_equal_and_opens_everywhere(column, bad_row, through_parquet):
    table = pa.table({"n": [-1 if bad_row else 5, 6, 7], "a": column})
    with tempfile.TemporaryDirectory() as root:
        report = Site(root).solve("a.arrows", arrow(table, "new_stream", None))
        assert report.error is None
        if through_parquet:  # and so by copying its chunks, unless there is a bad row
            report = Site(f"{root}/out").solve("b.parquet", Path(report.result).read_bytes())
        assert pq.read_table(report.result)["a"].to_pylist() == column.to_pylist()[bad_row:]
        assert len(pl.read_parquet(report.result)) == 3 - bad_row
        assert (
            len(duckdb.sql(f"select a::varchar from '{report.result}'").fetchall()) == 3 - bad_row
        )


def test_two_joined_streams_are_refused(site):
    content = arrow(pa.table({"n": [6]}), "new_stream", None)
    assert "more data follows" in site.solve("a.arrows", content * 2).error


def test_values_that_arrow_does_not_allow_fail_by_column_name(site):
    table = pa.table({"n": [6], "day": pa.array([86_400_001]).view(pa.date64())})
    with pa.ipc.new_file(file := io.BytesIO(), table.schema) as writer:
        writer.write(table)
    assert "the column 'day' is damaged" in site.solve("a.arrow", file.getvalue()).error

import io
import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from divsub.reading.formats import typed
from divsub.reading.formats.arrow_sizes import batch_sizes
from tests.site import parquet, tables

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
    assert (line, value, json.loads(record)["N"]) == (3 * copies - 1, "-1", -1)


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
    assert site.column("until") == [datetime(9999, 12, 31)]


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
    monkeypatch.setattr(typed, "MAX_STORED_BATCH_BYTES", 99_000)
    assert "smaller batches" in site.solve("a.arrow", arrow(table, form, codec)).error
    monkeypatch.setattr(typed, "MAX_STORED_BATCH_BYTES", 101_000)
    assert site.solve("a.arrow", arrow(table, form, codec)).rows_solved == 1


@given(form=st.sampled_from(["new_file", "new_stream"]), data=st.data())
def test_sizing_a_damaged_arrow_file_ends_without_an_error_of_its_own(form, data):
    content = bytearray(arrow(pa.table({"n": [6]}), form, "zstd"))
    at = data.draw(st.integers(0, len(content) - 1))
    content[at : at + 4] = data.draw(st.binary(max_size=4))
    sizes = list(batch_sizes(io.BytesIO(content), has_footer=form == "new_file"))
    assert all(size >= 0 for size in sizes)

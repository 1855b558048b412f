"""Whatever the input's row groups hold, every reader gets the same answers from the result."""

import io
import shutil
import tempfile
from datetime import date, timedelta
from unittest.mock import patch

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from divsub.reading import text
from divsub.reading.typed import parquet as parquet_format
from tests.flows.parquet.readers import assert_every_reader_gets
from tests.flows.reading.typed.test_parquet import edited
from tests.site import ROOT, Site, call_main, parquet

KINDS = {
    "text": (pa.string(), lambda k: f"t{k:06}"),
    "label": (pa.dictionary(pa.int32(), pa.string()), lambda k: f"é{k}"),
    "count": (pa.int64(), lambda k: k - 500),
    "score": (pa.float64(), lambda k: float("nan") if k % 7 == 3 else k / 4),
    "flag": (pa.bool_(), lambda k: k % 3 == 0),
    "day": (pa.date32(), lambda k: date(2020, 1, 1) + timedelta(k % 5000)),
}
NATURES = {
    "few": lambda random, rows: random.integers(0, 5, rows).tolist(),
    "distinct": lambda random, rows: random.integers(0, 10**6, rows).tolist(),
    "gaps": lambda random, rows: [k or None for k in random.integers(0, 9, rows).tolist()],
    "null": lambda random, rows: [None] * rows,
}


def by_pyarrow(**options):
    return lambda table, path, rows: pq.write_table(table, path, rows, **options)


def by_duckdb(table, path, rows):
    duckdb.from_arrow(table).write_parquet(str(path), row_group_size=rows)


def by_polars(table, path, rows):
    pl.from_arrow(table).write_parquet(path, row_group_size=rows)


WRITERS = {
    "PyArrow": by_pyarrow(),
    "version 1 pages": by_pyarrow(data_page_version="1.0", store_schema=False),
    "full dictionaries": by_pyarrow(data_page_version="1.0", dictionary_pagesize_limit=2000),
    "no statistics": by_pyarrow(data_page_version="1.0", write_statistics=False),
    "lz4": by_pyarrow(compression="lz4"),
    "DuckDB": by_duckdb,
    "Polars": by_polars,
    "CSV": lambda table, path, rows: pl.from_arrow(table).write_csv(path),
}
TYPES = {"count": "int", "score": "float", "flag": "bool", "day": "date"}


@st.composite
def inputs(draw):
    """A table whose columns change their nature from one row group to the next."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    group_rows = draw(st.sampled_from([150, 2048]))
    sizes = [group_rows] * draw(st.integers(1, 3)) + [draw(st.sampled_from([0, 1, 100]))]
    columns = {}
    for name in draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=3, unique=True)):
        kind, value = KINDS[name]
        natures = [draw(st.sampled_from(list(NATURES.values()))) for _ in sizes]
        keys = [
            k for nature, rows in zip(natures, sizes, strict=True) for k in nature(random, rows)
        ]
        columns[name] = pa.array([None if k is None else value(k) for k in keys], kind)
    n = random.integers(0, 10**6, sum(sizes))
    n[draw(st.lists(st.integers(0, len(n) - 1), max_size=2))] = -1
    return pa.table(columns | {"n": n}), group_rows


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=12)
@given(inputs())
def test_every_reader_gets_the_inputs_values_and_answers(writer, drawn):
    table, group_rows = drawn
    types = ",".join(f"{name}={TYPES[name]}" for name in table.column_names if name in TYPES)
    with (
        tempfile.TemporaryDirectory() as root,
        patch.object(parquet_format, "_FEW_ROWS", 100),  # so that small row groups are copied too
        patch.object(parquet_format, "_FETCH_BYTES", 5000),  # and some are fetched in pieces
        patch.object(text, "BLOCK_BYTES", 20_000),
    ):
        site = Site(root)
        name = "a.csv" if writer == "CSV" else "a.parquet"
        WRITERS[writer](table, site.landing / name, group_rows)
        (report,) = site.run(**{"types": types} if writer == "CSV" and types else {}).files
        assert report.error is None
        assert_every_reader_gets(report.result, table.filter(table["n"].to_numpy() >= 0))
        assert_row_groups_are_alike(report.result)


def assert_row_groups_are_alike(path):
    metadata = pq.read_metadata(path)
    for column in range(metadata.num_columns):
        chunks = [metadata.row_group(g).column(column) for g in range(metadata.num_row_groups)]
        assert len({(chunk.has_dictionary_page, chunk.is_stats_set) for chunk in chunks}) == 1


def test_text_too_long_for_bounds_takes_them_from_every_row_group(site):
    values = ["a"] * 20_000 + ["z" * 5000] + ["b"] * 19_999
    n = np.append(np.arange(39_999), -1)
    frame = pl.DataFrame({"text": values, "n": n})
    frame.write_parquet(site.landing / "a.parquet", row_group_size=20_000)
    (report,) = site.run().files
    assert_every_reader_gets(report.result, frame[:-1].to_arrow())
    metadata = pq.read_metadata(report.result)
    assert [metadata.row_group(group).column(0).statistics for group in (0, 1)] == [None, None]


@pytest.mark.parametrize("nested", [False, True])
def test_an_arrow_dictionary_may_repeat_a_value(site, nested):
    indices = pa.array([0, 1, 2] * 1000, pa.int32())
    city = pa.DictionaryArray.from_arrays(indices, ["PARIS", "PARIS", "ROME", "OSLO"])
    table = pa.table({"n": range(3000), "city": pa.StructArray.from_arrays([city], ["x"])})
    table = table if nested else table.set_column(1, "city", city)
    with pa.ipc.new_file(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    site.solve("a.arrow", file.getvalue())
    assert site.column("city") == table["city"].to_pylist()


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("first_n", [0, -1])
@pytest.mark.parametrize("limit", [parquet_format.MAX_GROUP_BYTES, 1000])
def test_a_parquet_dictionary_may_repeat_a_value(site, monkeypatch, categorical, first_n, limit):
    monkeypatch.setattr(parquet_format, "MAX_GROUP_BYTES", limit)
    indices = pa.array([0, 1, 2] * 7000, pa.int32())
    city = pa.DictionaryArray.from_arrays(indices, ["PARIS", "PARIX", "ROME", "OSLO"])
    options = {"compression": "none", "store_schema": categorical}
    content = parquet(options, n=range(first_n, first_n + 21_000), city=city)
    site.solve("a.parquet", content.replace(b"PARIX", b"PARIS"))
    assert site.column("city") == (["PARIS", "PARIS", "ROME"] * 7000)[-first_n:]


def test_rewrite_keeps_rows_and_load_times(site):
    path = site.put("a.csv", "n,city\n6,Oslo\nx,Rome\n")
    site.run()
    loaded_at = site.status()["files"][0]["loaded_at"]
    path.unlink()
    assert call_main("rewrite", site.output).stdout.startswith("Rewrote 1 result ")
    assert site.status()["files"][0]["loaded_at"] == loaded_at
    assert site.rejects() == [(3, "not a number")]
    assert site.rows() == [{"n": 6, "city": "Oslo", "winner": "Arya"}]
    site.put("a.csv", "n,city\n6,Oslo\nx,Rome\n")
    assert site.run().files[0].status == "replaced"  # the input is preferred to stored rows
    assert site.column() == [6]


def test_rewrite_mends_a_result_whose_row_groups_differ(site):
    """Version 0.2.0 wrote the fixture from a Parquet file with one bad N."""
    shutil.copytree(ROOT / "tests/fixtures/mixed-row-groups", site.output)
    (path,) = (site.output / "results").iterdir()
    rows = pq.read_table(path, columns=["day", "n"])
    with pytest.raises(AssertionError):
        assert_every_reader_gets(path, rows)
    assert call_main("rewrite", site.output).returncode == 0
    assert_every_reader_gets(path, rows)


def test_a_dictionary_without_an_offset_of_its_own_gets_one(site):
    def as_old_writers_do(footer):
        city = footer.row_groups[0].columns[0].metadata
        city.data_offset = city.dictionary_offset
        city.dictionary_offset = None

    table = {"city": ["Oslo", "Rome"] * 10_000, "n": range(20_000)}
    content = edited(parquet({"data_page_version": "1.0"}, **table), as_old_writers_do)
    result = site.solve("a.parquet", content).result
    city = pq.read_metadata(result).row_group(0).column(0)
    assert city.has_dictionary_page
    assert city.dictionary_page_offset < city.data_page_offset
    assert site.column("city") == table["city"]


def test_text_that_outgrew_its_dictionary_is_found_without_the_footers_page_counts(site):
    def drop_page_counts(footer):
        footer.row_groups[0].columns[0].metadata.pages = None

    table = {"key": [f"k{row}" for row in range(20_000)], "n": range(20_000)}
    options = {"data_page_version": "1.0", "dictionary_pagesize_limit": 1000}
    result = site.solve("a.parquet", edited(parquet(options, **table), drop_page_counts)).result
    assert_every_reader_gets(result, pa.table(table))

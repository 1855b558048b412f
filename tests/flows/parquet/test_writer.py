from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import fastparquet
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from divsub.parquet.metadata import footer_bytes, footer_length, parse_footer
from divsub.reading.typed import parquet as parquet_format
from tests.site import parquet

ROWS = 60_000
RANDOM = np.random.default_rng(0)
TABLE = pa.table(
    {
        "id": np.arange(ROWS),
        "key": [f"k{value}" if value % 9 else None for value in RANDOM.integers(0, 10**9, ROWS)],
        "city": RANDOM.choice(["Zürich", "Oslo"], ROWS),
        "flag": pa.array(RANDOM.random(ROWS) < 0.5, mask=RANDOM.random(ROWS) < 0.1),
        "day": [date(2026, 1, 1 + row % 28) for row in range(ROWS)],
        "price": pa.array([Decimal(row) / 4 for row in range(ROWS)], pa.decimal128(12, 2)),
        "tags": [[row, None][: row % 3] for row in range(ROWS)],
        "n": RANDOM.integers(0, 10**6, ROWS) + np.where(np.arange(ROWS) % 50, 0, 2**62),
    }
)


def by_pyarrow(**options):
    return lambda path: pq.write_table(TABLE, path, **{"row_group_size": 20_000} | options)


WRITERS = {
    "PyArrow": by_pyarrow(),
    "version 1 pages": by_pyarrow(data_page_version="1.0", write_page_index=True),
    "deltas": by_pyarrow(
        use_dictionary=False,
        column_encoding={"n": "DELTA_BINARY_PACKED", "key": "DELTA_BYTE_ARRAY"},
        compression="lz4",
    ),
    "full dictionaries": by_pyarrow(data_page_version="1.0", dictionary_pagesize_limit=1000),
    "tiny groups": by_pyarrow(row_group_size=700),
    "Polars": lambda path: pl.from_arrow(TABLE).write_parquet(path, row_group_size=20_000),
    "DuckDB": lambda path: duckdb.from_arrow(TABLE).write_parquet(str(path)),
}


def chunks(path):
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [group.column(index) for group in groups for index in range(group.num_columns)]


@pytest.mark.parametrize("writer", WRITERS)
def test_old_and_new_readers_all_get_the_same_rows(site, writer):
    WRITERS[writer](site.landing / "a.parquet")
    result, expected = site.run().files[0].result, TABLE.to_pydict()
    used = {encoding for chunk in chunks(result) for encoding in chunk.encodings}
    assert used <= {"PLAIN", "RLE", "RLE_DICTIONARY", "PLAIN_DICTIONARY"}
    assert pq.read_table(result).drop_columns("winner").to_pydict() == expected
    assert pl.read_parquet(result).drop("winner").to_dict(as_series=False) == expected
    found = duckdb.sql(f"select * exclude (winner) from '{result}'").to_arrow_table()
    assert found.to_pydict() == expected
    names = ["id", "key", "city", "flag", "n", "winner"]
    ours = pd.read_parquet(result, columns=names)
    with open(result, "rb") as file:
        theirs = fastparquet.ParquetFile(file).to_pandas(names)
    for name in names:
        assert theirs[name].dropna().tolist() == ours[name].dropna().tolist()


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd"])
@pytest.mark.parametrize(
    ("version", "nullable", "gaps"),
    [("1.0", True, True), ("1.0", False, False), ("2.0", True, False), ("2.0", False, False)],
)
def test_text_that_outgrew_its_dictionary_is_written_without_one(
    site, compression, version, nullable, gaps
):
    keys = [None if gaps and row % 7 == 0 else f"é{row}" for row in range(9000)]
    schema = pa.schema([pa.field("key", pa.string(), nullable), ("n", pa.int64())])
    table, source = pa.table([keys, range(9000)], schema=schema), site.landing / "a.parquet"
    options = {"dictionary_pagesize_limit": 1000, "data_page_size": 5000}
    options |= {"compression": compression, "write_page_checksum": True}
    pq.write_table(table, source, data_page_version=version, **options)
    result = site.run().files[0].result
    assert not chunks(result)[0].has_dictionary_page
    assert pq.read_table(result, page_checksum_verification=True)["key"].to_pylist() == keys
    assert pl.read_parquet(result)["key"].to_list() == keys
    assert [key for (key,) in duckdb.sql(f"select key from '{result}'").fetchall()] == keys
    with open(result, "rb") as file:
        theirs = fastparquet.ParquetFile(file).to_pandas(["key"])["key"]
    assert [None if pd.isna(key) else key for key in theirs] == keys


def test_types_and_rows_do_not_depend_on_the_way_a_result_was_made(site, monkeypatch):
    WRITERS["version 1 pages"](source := site.landing / "a.parquet")
    copied = site.run().files[0].result
    key = chunks(source)[1]
    assert source.read_bytes()[key.data_page_offset :][:1000] in Path(copied).read_bytes()
    monkeypatch.setattr(parquet_format, "MAX_GROUP_BYTES", 1000)
    encoded = site.run(output=site.root / "encoded").files[0].result
    assert {chunk.compression for chunk in chunks(encoded)} == {"ZSTD"}
    assert pq.read_metadata(copied).schema.equals(pq.read_metadata(encoded).schema)
    assert pq.read_table(copied) == pq.read_table(encoded)


@pytest.mark.parametrize("column", range(TABLE.num_columns))
def test_a_damaged_page_in_any_column_fails_its_file(site, column):
    WRITERS["Polars"](source := site.landing / "a.parquet")
    content, chunk = bytearray(source.read_bytes()), chunks(source)[TABLE.num_columns + column]
    content[chunk.data_page_offset + 4 : chunk.data_page_offset + 60] = bytes(56)
    assert site.solve("a.parquet", bytes(content)).status == "failed"
    assert site.rows() == []


def test_text_that_is_not_utf8_is_not_copied(site):
    content = parquet({"compression": "none", "write_statistics": False}, n=[6], a=["abcdef"])
    assert (
        "'a' is damaged" in site.solve("a.parquet", content.replace(b"abcdef", b"abc\xffef")).error
    )


def test_long_repeated_text_is_never_expanded(site):
    indices = np.repeat([0, 1], 100_000).astype(np.int32)
    text = pa.DictionaryArray.from_arrays(indices, ["short", "long" * 50_000])  # 20 GB in all
    content = parquet({"store_schema": False}, n=np.arange(-1, 199_999), text=text)
    report = site.solve("a.parquet", content)
    assert report.rows_solved == 199_999
    assert Path(report.result).stat().st_size < len(content)


def test_long_repeats_before_a_dictionary_overflows_are_not_expanded_either(site):
    long = RANDOM.bytes(40_000).hex()
    text = [long] * 1000 + [f"{row:050}" for row in range(100_000)]
    content = parquet(n=np.arange(len(text)), text=text)
    assert Path(site.solve("a.parquet", content).result).stat().st_size < 1.1 * len(content)
    assert site.column("text") == text


def test_lineage_traces_each_row_to_its_line(site):
    path = site.put("source=web/a.csv", "line,n\n\nx,6\ny,bad\nz,7\n")
    site.run()
    site.run(lineage=True)
    query = "select line_input, source, source_input, line from '{}/results/**/*.parquet'"
    rows = duckdb.sql(query.format(site.output)).fetchall()
    assert rows == [("x", str(path), "web", 3), ("z", str(path), "web", 5)]
    times = {time.isoformat(timespec="microseconds") for time in site.column("loaded_at")}
    assert times == {site.status()["files"][0]["loaded_at"]}


@pytest.mark.parametrize("limit", [parquet_format.MAX_GROUP_BYTES, 1000])
def test_a_row_group_that_lacks_rows_fails_its_file_at_any_size(site, monkeypatch, limit):
    monkeypatch.setattr(parquet_format, "MAX_GROUP_BYTES", limit)
    content = parquet(n=np.arange(20_000))
    footer = parse_footer(content)
    footer.rows = footer.row_groups[0].rows = 20_001
    data = content[: -footer_length(content)]
    report = site.solve("a.parquet", data + footer_bytes(footer))
    assert "has 20,000 rows, and not 20,001" in str(report.error)
    assert site.rows() == []

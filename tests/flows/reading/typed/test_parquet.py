import base64
from datetime import UTC, datetime

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption
import pytest

from divsub.parquet.metadata import Codec, ConvertedType, footer_bytes, footer_length, parse_footer
from tests.site import parquet


def edited(content, edit):
    footer = parse_footer(content)
    edit(footer)
    return content[: -footer_length(content)] + footer_bytes(footer)


class PlainKeys(encryption.KmsClient):
    def wrap_key(self, key, name):
        return base64.b64encode(key)

    def unwrap_key(self, wrapped, name):
        return base64.b64decode(wrapped)


@pytest.mark.parametrize("plain_footer", [False, True])
def test_an_encrypted_file_fails_by_name_and_the_others_finish(site, plain_footer):
    keys = encryption.EncryptionConfiguration(
        footer_key="f", column_keys={"k": ["n"]}, plaintext_footer=plain_footer
    )
    factory = encryption.CryptoFactory(lambda _: PlainKeys())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), keys)
    site.put("a.parquet", parquet({"encryption_properties": properties}, n=[6]))
    site.put("b.csv", "n\n7\n")
    done = site.command("--no-tracking")
    assert done.returncode == 1
    assert site.column() == [7]
    assert "a.parquet: it is encrypted" in done.stderr


def test_valid_parquet_that_pyarrow_cannot_read_is_not_called_damaged(site):
    def make_keys_optional(footer):
        next(element for element in footer.schema if element.name == b"key").repetition = 1

    def use_hadoop_lz4(footer):
        footer.row_groups[0].columns[0].metadata.codec = Codec.HADOOP_LZ4

    pairs = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))
    content = edited(parquet({"store_schema": False}, n=[6], m=pairs), make_keys_optional)
    assert "PyArrow cannot read (Map keys" in site.solve("a.parquet", content).error
    content = edited(parquet({"data_page_version": "1.0"}, n=[6]), use_hadoop_lz4)
    assert "its lz4 compression" in site.solve("a.parquet", content).error


@pytest.mark.parametrize("rows", [2, 20_000])
@pytest.mark.parametrize("first_n", [0, -1])
def test_an_enum_is_text(site, rows, first_n):
    def make_enum(footer):
        footer.schema[2].converted_type = ConvertedType.ENUM

    content = parquet({"store_schema": False}, n=range(first_n, first_n + rows), e=[b"ok"] * rows)
    site.solve("a.parquet", edited(content, make_enum))
    assert site.column("e") == ["ok"] * (rows + first_n)


@pytest.mark.parametrize("value", ["'10:00:00+02'::timetz", "'POINT(1 2)'::geometry", "uuid()"])
@pytest.mark.parametrize("first_n", [0, -1])
def test_duckdb_reads_its_own_types_back(site, value, first_n):
    source = site.landing / "a.parquet"
    duckdb.sql(f"copy (select n, {value} x from range({first_n}, 2) t(n)) to '{source}'")
    (report,) = site.run().files
    query = "select typeof(x), x::varchar from '{}' where n >= 0"
    before, after = (duckdb.sql(query.format(path)).fetchall() for path in (source, report.result))
    assert after == before
    assert report.notes == []


@pytest.mark.parametrize(
    ("value", "options", "note"),
    [
        ("{'a': 1}::variant", "", "is a VARIANT"),
        ("'POINT(1 2)'::geometry", "(geoparquet_version none)", "is a GEOMETRY"),
        ("interval 3 day", "", "is an interval"),
    ],
)
def test_a_type_that_cannot_be_kept_is_named(site, value, options, note):
    duckdb.sql(f"copy (select 6 n, {value} x) to '{site.landing}/a.parquet' {options}")
    (report,) = site.run().files
    assert f"the column 'x' {note}" in report.notes[0]
    assert len(pl.read_parquet(report.result)) == 1


def test_sparks_calendar_is_kept_and_its_intervals_are_named(site):
    calendar = {b"org.apache.spark.version": b"3.5.0", b"org.apache.spark.legacyDateTime": b""}
    schema = b'{"fields": [{"name": "x", "type": "interval day to second"}]}'
    metadata = calendar | {b"org.apache.spark.sql.parquet.row.metadata": schema}
    pq.write_table(pa.table({"n": [6], "x": [1]}, metadata=metadata), site.landing / "a.parquet")
    (report,) = site.run().files
    stored = pq.read_metadata(report.result).metadata
    assert {key: value for key, value in stored.items() if b"spark" in key} == calendar
    assert "the column 'x' is a Spark interval" in report.notes[0]


@pytest.mark.parametrize("has_far_date", [False, True])
def test_int96_keeps_its_nanoseconds_or_is_named(site, has_far_date):
    at = pa.array([1577836800123456789, None], pa.timestamp("ns"))
    until = [datetime(9999 if has_far_date else 2000, 12, 31, tzinfo=UTC)] * 2
    content = parquet({"use_deprecated_int96_timestamps": True}, n=[6, 7], at=at, until=until)
    report = site.solve("a.parquet", content)
    result = pq.read_table(report.result)
    assert result["until"].to_pylist() == until
    assert result["at"][0].value == (1577836800123456 if has_far_date else 1577836800123456789)
    assert ["'at' loses its nanoseconds" in note for note in report.notes] == [True] * has_far_date

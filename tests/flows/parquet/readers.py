"""Read a Parquet file with each of five readers, and query it with those that use statistics."""

import math

import datafusion
import duckdb
import fastparquet
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pyarrow.parquet as pq


def comparable(values):
    return ["NaN" if isinstance(v, float) and math.isnan(v) else v for v in values]


def _datafusion(path):
    context = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(1))
    context.register_parquet("t", str(path))
    return lambda query: context.sql(query).to_arrow_table()


def _duckdb(path):
    db = duckdb.connect()
    db.read_parquet(str(path)).create_view("t")
    return lambda query: db.sql(query).to_arrow_table()


def _polars(path):
    return lambda query: pl.SQLContext(t=pl.scan_parquet(path)).execute(query).collect().to_arrow()


ENGINES = {"DuckDB": _duckdb, "DataFusion": _datafusion, "Polars": _polars}


def assert_every_reader_reads(path, expected):
    """Compare whole columns with a table that has no nested column."""
    columns = {name: comparable(expected[name].to_pylist()) for name in expected.column_names}
    tables = {name: connect(path)("select * from t") for name, connect in ENGINES.items()}
    for reader, table in (tables | {"PyArrow": pq.read_table(path)}).items():
        for name, values in columns.items():
            assert comparable(table[name].to_pylist()) == values, (reader, name)
    with open(path, "rb") as file:
        frame = fastparquet.ParquetFile(file).to_pandas(list(columns))
    for name, values in columns.items():
        found = [None if pd.isna(value) else value for value in frame[name].tolist()]
        found = [value.date() if isinstance(value, pd.Timestamp) else value for value in found]
        assert found == [None if value == "NaN" else value for value in values], name


def assert_every_reader_gets(path, expected):
    """Compare whole columns, and then the answers to queries."""
    assert_every_reader_reads(path, expected)
    engines = {name: connect(path) for name, connect in ENGINES.items()}
    for name in expected.column_names:
        _assert_queries_agree(path, engines, name, comparable(expected[name].to_pylist()))


def _assert_queries_agree(path, engines, name, values):
    present = [value for value in values if value is not None]
    ordered = sorted(value for value in present if value != "NaN")
    has_nan = len(ordered) < len(present)
    queries = {f"select count({name}) from t": [len(present)]}
    queries[f"select count(*) from t where {name} is null"] = [values.count(None)]
    if has_nan:
        queries[f"select count(*) from t where {name} = 'NaN'::double"] = [values.count("NaN")]
    for value in {*ordered[:1], *ordered[-1:]}:
        literal = repr(value) if isinstance(value, int | float) else f"'{value}'"
        literal += "::date" if hasattr(value, "year") else ""
        queries[f"select count(*) from t where {name} = {literal}"] = [values.count(value)]
        assert ds.dataset(path).count_rows(ds.field(name) == value) == values.count(value)
    if ordered:
        queries[f"select {name} from t order by {name} nulls last limit 1"] = ordered[:1]
        largest = ["NaN"] if has_nan else ordered[-1:]
        queries[f"select {name} from t order by {name} desc nulls last limit 1"] = largest
    if ordered and not has_nan:  # the engines differ on whether NaN is a maximum
        queries[f"select min({name}) from t"] = ordered[:1]
        queries[f"select max({name}) from t"] = ordered[-1:]
    for engine, run in engines.items():
        for query, answer in queries.items():
            assert comparable(run(query).column(0).to_pylist()) == answer, (engine, query)

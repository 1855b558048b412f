"""All results, or all rejects, as one Polars frame."""

import os
from typing import NamedTuple

import polars as pl

from .catalog.paths import REJECTS, RESULTS, partition_values
from .catalog.stored import existing_output, our_paths
from .reading.typed.arrow_types import as_text
from .storage import map_concurrently_if_remote

_NO_RESULTS = pl.Schema({"n": pl.Int64(), "winner": pl.Categorical()})
_NO_REJECTS = pl.Schema(
    {
        "source": pl.String,
        "line": pl.Int64,
        "value": pl.String,
        "record": pl.String,
        "reason": pl.String,
    }
)


class _Scan(NamedTuple):
    """One file, with a column for each key of its folders."""

    frame: pl.LazyFrame
    schema: dict[str, pl.DataType]


def scan_results(output: str | os.PathLike[str]) -> pl.LazyFrame:
    """Return a lazy frame over all results in an output folder or under an ``s3://`` URL.

    The frame has every column that any result has, with nulls for the results that lack it. If a
    column's type differs between results, it gets a type that holds all its values exactly, or else
    becomes text. Folders such as ``day=01`` give columns of text.
    """
    return _scan_all(existing_output(output), RESULTS, _NO_RESULTS)


def scan_rejects(output: str | os.PathLike[str]) -> pl.LazyFrame:
    """Return a lazy frame over all bad rows in an output folder or under an ``s3://`` URL.

    Its columns are ``source``, ``line``, ``value``, ``record`` and ``reason``, even if there are no
    bad rows. Folders such as ``day=01`` give columns of text, as in `scan_results`.
    """
    return _scan_all(existing_output(output), REJECTS, _NO_REJECTS)


def _scan_all(folder: str, part: str, schema_if_empty: pl.Schema) -> pl.LazyFrame:
    if not (paths := our_paths(f"{folder}/{part}")):
        return pl.LazyFrame(schema=schema_if_empty)

    def scan(path: str) -> _Scan:
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = dict(frame.collect_schema())
        for name, text in partition_values(path.removeprefix(folder)).items():
            if name not in schema:
                schema[name] = pl.String()
                frame = frame.with_columns(pl.lit(text, pl.String).alias(name))
        return _Scan(frame, schema)

    scans = map_concurrently_if_remote(scan, paths, folder)
    types: dict[str, set[pl.DataType]] = {}
    for each in scans:
        for name, kind in each.schema.items():
            types.setdefault(name, set()).add(kind)
    common = {name: _common_type(kinds) for name, kinds in types.items()}
    frames = [
        each.frame.with_columns(
            _cast(pl.nth(at), kind, common[name])
            for at, (name, kind) in enumerate(each.schema.items())
            if kind != common[name]
        )
        for each in scans
    ]
    return pl.concat(frames, how="diagonal")


def _common_type(kinds: set[pl.DataType]) -> pl.DataType:
    """Return a type that holds all these exactly. Polars would choose floats, which round."""
    kinds = kinds - {pl.Null()} or kinds
    if len(kinds) == 1:
        return kinds.pop()
    if all(kind.is_integer() for kind in kinds):
        return pl.Int128() if pl.UInt64() in kinds else pl.Int64()
    if all(kind.is_float() for kind in kinds):
        return pl.Float64()
    for zone in (None, "UTC"):
        if kinds == {pl.Datetime("ms", zone), pl.Datetime("us", zone)}:
            return pl.Datetime("us", zone)
    decimals = [kind for kind in kinds if isinstance(kind, pl.Decimal)]
    if len(decimals) == len(kinds):
        scale = max(kind.scale for kind in decimals)
        whole_digits = max((kind.precision or 38) - kind.scale for kind in decimals)
        if whole_digits + scale <= 38:
            return pl.Decimal(whole_digits + scale, scale)
    return pl.String()


def _cast(column: pl.Expr, kind: pl.DataType, common: pl.DataType) -> pl.Expr:
    """Return a column in the common type. For the types named here, that is always text."""
    if kind == pl.Time:  # a cast would drop the fraction of a second
        return column.dt.to_string("%T%.f")
    has_no_cast = kind.is_nested() or kind.is_extension() or kind in (pl.Binary, pl.Duration)
    if has_no_cast:
        return column.map_batches(_as_text, pl.String, is_elementwise=True)
    return column.cast(common)


def _as_text(column: pl.Series) -> pl.Series:
    return pl.Series(as_text(column.to_arrow()))

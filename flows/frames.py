"""All results, or all rejects, as one Polars frame."""

import os
from collections import defaultdict
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from .catalog.paths import REJECTS, RESULTS, partition_values
from .catalog.stored import existing_output, our_paths
from .parquet.metadata import parse_key_values
from .reading.typed.arrow_types import as_text
from .storage import map_concurrently_if_remote, storage_for

_TAIL_BYTES = 1 << 16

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


class _Layout(NamedTuple):
    """What the files that share one scan have in common."""

    columns: list[tuple[str, pl.DataType]]
    folder_values: dict[str, str | None]
    """The value of each ``key=value`` folder for which the files have no column of their own."""

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return dict(self.columns) | dict.fromkeys(self.folder_values, pl.String())


def scan_results(output: str | os.PathLike[str]) -> pl.LazyFrame:
    """Return a lazy frame over all results in an output folder or under an ``s3://`` URL.

    The frame has every column that any result has, with nulls for the results that lack it. If a
    column's type differs between results, it gets a type that holds all its values exactly, or else
    becomes text. Names that differ only in letter case are one column. Folders such as ``day=01``
    give columns of text.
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

    access = storage_for(folder).polars_options()
    schemas: dict[bytes | str, list[tuple[str, pl.DataType]]] = {}

    def scan(files: list[str]) -> pl.LazyFrame:
        return pl.scan_parquet(files, glob=False, hive_partitioning=False, **access)

    def layout_of(path: str) -> _Layout:
        key = _stored_schema(path) or path
        if key not in schemas:
            schemas[key] = list(scan([path]).collect_schema().items())
        folder_values = partition_values(path.removeprefix(folder))
        own = {name.casefold() for name, _ in schemas[key]}
        added = {name: text for name, text in folder_values.items() if name.casefold() not in own}
        return _Layout(schemas[key], added)

    layouts = dict(zip(paths, map_concurrently_if_remote(layout_of, paths, folder), strict=True))
    # Only neighbours share a scan, so that the rows come in the order of the paths.
    groups = [(layout, list(alike)) for layout, alike in groupby(paths, layouts.__getitem__)]
    common = _common_columns([layout for layout, _ in groups])
    frames = [_conformed(scan(alike), layout, common) for layout, alike in groups]
    return pl.concat(frames, how="diagonal")


def _stored_schema(path: str) -> bytes | None:
    """Return the bytes of a file's Arrow schema, which is far quicker than to ask Polars for it."""
    tail = storage_for(path).tail(path, _TAIL_BYTES)
    with suppress(Exception):  # Polars then reads a longer footer, or reports the damage
        return parse_key_values(tail)[b"ARROW:schema"]
    return None


def _common_columns(layouts: list[_Layout]) -> dict[str, pl.Field]:
    """Return each column's first spelling and its common type, by its name in any letter case."""
    spellings: dict[str, str] = {}
    types = defaultdict(set)
    for layout in layouts:
        for name, kind in layout.schema.items():
            spellings.setdefault(name.casefold(), name)
            types[name.casefold()].add(kind)
    return {key: pl.Field(spellings[key], _common_type(kinds)) for key, kinds in types.items()}


def _conformed(frame: pl.LazyFrame, layout: _Layout, common: dict[str, pl.Field]) -> pl.LazyFrame:
    """Return a scan with the columns of its folders, and with the common names and types."""
    values = [pl.lit(text, pl.String).alias(name) for name, text in layout.folder_values.items()]
    casts = []
    renames: dict[str, str] = {}
    schema = layout.schema
    for at, (name, kind) in enumerate(schema.items()):
        wanted = common[name.casefold()]
        if kind != wanted.dtype:
            casts.append(_cast(pl.nth(at), kind, wanted.dtype))
        # Two spellings in one file stay two columns.
        if wanted.name not in schema and wanted.name not in renames.values():
            renames[name] = wanted.name
    if values:
        frame = frame.with_columns(values)
    if casts:
        frame = frame.with_columns(casts)
    return frame.rename(renames) if renames else frame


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


def _cast(column: pl.Expr, kind: pl.DataType, common: Any) -> pl.Expr:
    """Return a column in the common type. For the types named here, that is always text."""
    if kind == pl.Time:  # a cast would drop the fraction of a second
        return column.dt.to_string("%T%.f")
    has_no_cast = kind.is_nested() or kind.is_extension() or kind in (pl.Binary, pl.Duration)
    if has_no_cast:
        return column.map_batches(_as_text, pl.String, is_elementwise=True)
    return column.cast(common)


def _as_text(column: pl.Series) -> pl.Series:
    return pl.Series(as_text(column.to_arrow()))

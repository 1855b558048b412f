"""The types of Parquet and Spark that Arrow lacks: notes on what is lost, and INT96's unit."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ...arrays import leaf_arrays, to_numpy
from ...errors import printable
from ...parquet.descriptions import GEOPARQUET, json_entry
from ...parquet.metadata import ConvertedType, PhysicalType
from .columns import BATCH_ROWS, SPARK, SPARK_SCHEMA
from .parquet_file import Decoder, ParquetInput

_MAX_MICROSECONDS = (2**63 - 1) // 1000 - 1
"""Times further from 1970 than this, such as 9999-12-31, do not fit in nanoseconds."""


def type_notes(file: ParquetInput) -> Iterator[str]:
    """Yield a note for each column whose meaning the result cannot keep."""
    key_values = file.schema.metadata or {}
    geometries = json_entry(key_values, GEOPARQUET).get("columns", {})
    spark_types = {
        field["name"]: json.dumps(field["type"])
        for field in json_entry(key_values, SPARK_SCHEMA).get("fields", [])
    }
    int96_may_shift = file.int96_columns if _calendars_differ(key_values) else []
    for column, (name, leaves) in enumerate(zip(file.schema.names, file.leaves, strict=True)):
        elements = [element for leaf in leaves for element in (*leaf.groups, leaf.element)]
        types = [element.logical_type for element in elements if element.logical_type]
        subject = f"the column {printable(name, 60)!r}"
        if any(kind.variant for kind in types):
            yield f"{subject} is a VARIANT, and is stored as the struct of bytes that encodes it"
        if any(kind.geometry or kind.geography for kind in types) and name not in geometries:
            yield f"{subject} is a GEOMETRY or GEOGRAPHY, and is stored as WKB without its CRS"
        if any(element.converted_type == ConvertedType.INTERVAL for element in elements):
            yield f"{subject} is an interval, and is stored as text such as '3 days'"
        if re.search(r'"interval (year|month|day|hour|minute|second)', spark_types.get(name, "")):
            yield f"{subject} is a Spark interval, and becomes a count of months or microseconds"
        if column in int96_may_shift:
            yield f"{subject} is INT96 in another calendar, so Spark will shift times before 1900"


def _calendars_differ(key_values: dict[bytes, bytes]) -> bool:
    """Return whether Spark reads the file's INT96 times and its other times in two calendars."""
    version = key_values.get(SPARK + b"version")
    if version is None:
        return False
    int96_is_julian = version < b"3.1" or SPARK + b"legacyINT96" in key_values
    others_are_julian = version < b"3.0" or SPARK + b"legacyDateTime" in key_values
    return int96_is_julian != others_are_julian


def choose_int96_unit(file: ParquetInput) -> tuple[str, list[str]]:
    """Return the unit that keeps the values of INT96 times, and notes if neither does.

    Microseconds are preferred, as Spark writes no more and cannot open nanosecond timestamps.
    """
    in_nanoseconds = ParquetInput(file.stream, "ns")
    with_nanoseconds = []
    all_fit = True
    for column in file.int96_columns:
        pairs = zip(_int96_values(file, column), _int96_values(in_nanoseconds, column), strict=True)
        has_nanoseconds = False
        for microseconds, nanoseconds in pairs:
            # For a time that does not fit, both sides wrap around alike.
            has_nanoseconds |= bool((microseconds * 1000 != nanoseconds).any())
            all_fit &= bool((np.abs(microseconds) <= _MAX_MICROSECONDS).all())
        if has_nanoseconds:
            with_nanoseconds.append(file.schema.field(column).name)
    if with_nanoseconds and all_fit:
        return "ns", []
    return "us", [
        f"the column {printable(name, 60)!r} loses its nanoseconds, as the file also has times "
        "outside the years 1678 to 2261"
        for name in with_nanoseconds
    ]


def _int96_values(file: ParquetInput, column: int) -> Iterator[Any]:
    """Yield the INT96 values of a column as integers, without the nulls."""
    decoder = Decoder(file, file.stream, file.groups, [column], 1 << 20)
    for (piece,) in decoder.batches([column], BATCH_ROWS):
        for leaf, array in zip(file.leaves[column], leaf_arrays(piece), strict=True):
            if leaf.element.type == PhysicalType.INT96:
                yield to_numpy(array.drop_null().view(pa.int64()))

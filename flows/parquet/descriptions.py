"""The footer entries in which pandas and GeoParquet describe columns by name.

`attach_descriptions` moves each description onto its column's field. It then follows a field that
is renamed, and is dropped with one that is replaced. `gather_descriptions` makes the entries again.
"""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

PANDAS = b"pandas"
GEOPARQUET = b"geo"

NULLABLE_IN_PANDAS = {PANDAS: b'{"numpy_type": "Int64"}'}
"""The metadata of an int64 field that pandas must not turn into floats if it has a null."""

_NULLABLE_DTYPES = {
    "int8": "Int8",
    "int16": "Int16",
    "int32": "Int32",
    "int64": "Int64",
    "uint8": "UInt8",
    "uint16": "UInt16",
    "uint32": "UInt32",
    "uint64": "UInt64",
    "float": "Float32",
    "double": "Float64",
    "bool": "boolean",
    "string": "string",
    "large_string": "string",
}
_LAST_GEOPARQUET_VERSION = "1.1.0"
"""Later versions require Parquet's GEOMETRY type, and Polars opens no file that has it."""


def json_entry(metadata: Mapping[bytes, bytes] | None, key: bytes) -> dict[str, Any]:
    """Return an entry that is a JSON object. One that is missing or malformed is empty."""
    try:
        return dict(json.loads((metadata or {})[key]))
    except (KeyError, ValueError, TypeError):
        return {}


def attach_descriptions(fields: list[pa.Field], entries: Mapping[bytes, bytes]) -> list[pa.Field]:
    """Return the fields, each with what an input's footer entries say of it."""
    pandas_columns = json_entry(entries, PANDAS).get("columns", [])
    in_pandas = {column.get("field_name"): column for column in pandas_columns}
    geo = json_entry(entries, GEOPARQUET)
    described = []
    for field in fields:
        metadata = field.metadata or {}
        if field.name in in_pandas:
            metadata[PANDAS] = json.dumps(in_pandas[field.name])
        # An entry may have outlived its geometry, which is bytes or nested coordinates.
        kind = getattr(field.type, "storage_type", field.type)
        if field.name in geo.get("columns", {}) and (kind.num_fields or "binary" in str(kind)):
            metadata[GEOPARQUET] = json.dumps(geo | {"name": field.name})
        described.append(field.with_metadata(metadata))
    return described


def gather_descriptions(schema: pa.Schema) -> pa.Schema:
    """Return the schema with footer entries in place of its fields' descriptions."""
    fields = []
    pandas_columns = []
    geometries = {}
    entries = schema.metadata or {}
    for field in schema:
        metadata = field.metadata or {}
        pandas_columns.append(_pandas_column(field, json.loads(metadata.pop(PANDAS, "{}"))))
        if GEOPARQUET in metadata:
            geometries[field.name] = json.loads(metadata.pop(GEOPARQUET))
        fields.append(field.with_metadata(metadata))
    if any(PANDAS in (field.metadata or {}) for field in schema):
        entries[PANDAS] = json.dumps({"index_columns": [], "columns": pandas_columns})
    if geometries:
        entries[GEOPARQUET] = json.dumps(_geo_entry(geometries, schema))
    return pa.schema(fields, entries)


def _pandas_column(field: pa.Field, given: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": field.name,
        "field_name": field.name,
        "pandas_type": "object",  # which leaves the choice to the reader
        "numpy_type": _dtype(field.type, given),
        "metadata": given.get("metadata"),  # where fastparquet keeps the time zone
    }


def _dtype(kind: pa.DataType, given: dict[str, Any]) -> str:
    """Return a column's dtype, or "object" if its Arrow type says all.

    The input's dtype is not simply copied. It may be stale, or one that pandas lacks, and pandas
    then opens no column of the file. fastparquet needs to be told the unit of dates and times.
    """
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return f"datetime64[{getattr(kind, 'unit', 'ns')}]"
    nullable = _NULLABLE_DTYPES.get(str(kind), "object")
    dtypes = {given.get("numpy_type"), given.get("pandas_type")}  # fastparquet swaps the two
    return nullable if dtypes & {nullable, f"{kind}[pyarrow]"} else "object"


def _geo_entry(geometries: dict[str, Any], schema: pa.Schema) -> dict[str, Any]:
    """Return the entry for some columns. Each has its input's entry, with its ``name`` there."""
    structs = {field.name for field in schema if pa.types.is_struct(field.type)}
    primary = next(iter(geometries))
    columns = {}
    for name, geo in geometries.items():
        column = columns[name] = geo["columns"][geo["name"]]
        if "covering" in column and column["covering"]["bbox"]["xmin"][0] not in structs:
            del column["covering"]  # the column of bounding boxes was renamed or retyped
        if geo["name"] == geo.get("primary_column"):
            primary = name
    version = min(geo.get("version", ""), _LAST_GEOPARQUET_VERSION)
    return {"version": version, "primary_column": primary, "columns": columns}

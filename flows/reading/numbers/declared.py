"""``--types``: turn other columns into the declared types, exactly or not at all."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Mask, matches, string_parts, to_mask
from ...settings.types import Declared
from ..rows import Notation, Reason
from ..typed.arrow_types import as_text
from .decimal_marks import Clue
from .numerals import Shapes, judge_shapes

ISO_TIME = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?( ?(Z|UTC|[-+]\d\d(:?\d\d)?))?)?$"
FLOAT_DIGITS = 15
"""A float keeps any number of this many digits, unless that is near the ends of its range."""

_NUMERIC_FORMAT = re.compile(r"(%[dmYHMS]|[-/.: T])+")
_TYPES = {
    "text": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}


class Converted(NamedTuple):
    """A column in its declared type."""

    values: pa.Array
    misfits: Mask
    clues: frozenset[Clue]


def arrow_type(declared: Declared) -> pa.DataType:
    """Return the type that a column gets in the result."""
    if declared.kind == "decimal":
        return pa.decimal128(declared.precision, declared.scale)
    return _TYPES[declared.kind]


def convert(
    column: pa.Array, declared: Declared, numeric: Mask | None, notation: Notation
) -> Converted:
    """Convert a column of any type through its text. An empty cell becomes null."""
    kind = arrow_type(declared)
    no_misfits = np.zeros(len(column), bool)
    if column.type == kind:
        return Converted(column, no_misfits, frozenset())
    written = as_text(column)
    if declared.kind == "text":
        return Converted(written, no_misfits, frozenset())
    plain = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if plain not in (pa.string(), pa.large_string()):
        numeric = np.ones(len(column), bool)
        declared = declared._replace(format=None)
    is_number = declared.kind in ("int", "decimal", "float")
    shapes = judge_shapes(written, numeric, notation) if is_number else None
    clues = shapes.clues if shapes else frozenset()

    values = _cast_if_all_regular(written, declared, shapes)
    if values is not None:
        return Converted(values, no_misfits, clues)
    from .loose_values import convert_loosely

    values, misfits = convert_loosely(written, declared, shapes)
    return Converted(values.cast(kind), to_mask(misfits), clues)


def _cast_if_all_regular(
    text: pa.Array, declared: Declared, shapes: Shapes | None
) -> pa.Array | None:
    """Cast a column whose cells are all in the standard form, or return None.

    This takes microseconds, where each of the Polars calls in `loose_values` takes a millisecond.
    """
    kind = arrow_type(declared)
    try:
        if shapes:
            return _cast_numbers(text, kind, shapes)
        if declared.format:
            return _parse_times(text, kind, declared.format)
        if declared.kind == "timestamp" and (
            matches(text, ISO_TIME).sum() + text.null_count < len(text)
        ):
            return None
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _cast_numbers(text: pa.Array, kind: pa.DataType, shapes: Shapes) -> pa.Array | None:
    for shape in shapes.judged:
        if shape.reason not in (0, Reason.EMPTY) or not shape.is_plain:
            return None
    data, offsets = string_parts(text)
    longest = np.diff(offsets).max(initial=0)
    has_exponent = b"e" in data[offsets[0] : offsets[-1]].tobytes().lower()
    if not pa.types.is_floating(kind):
        return None if has_exponent or longest > 18 else text.cast(kind)
    values = text.cast(kind)
    if longest <= FLOAT_DIGITS and not has_exponent:
        return values
    return values if values.cast(pa.string()).equals(text) else None


def _parse_times(text: pa.Array, kind: pa.DataType, form: str) -> pa.Array | None:
    """Parse times, and check that they print back the same, because PyArrow accepts 30 February."""
    has_clock = re.search("%[HMS]", form)
    if not _NUMERIC_FORMAT.fullmatch(form) or (has_clock and kind == pa.date32()):
        return None
    if not all(part in form for part in ("%Y", "%m", "%d")):
        return None
    distinct = text.dictionary_encode()
    times = pc.strptime(distinct.dictionary, form, "s")
    if not pc.strftime(times, form).equals(distinct.dictionary):
        return None
    if len(times) and pc.min(pc.year(times)).as_py() < 1000:
        return None
    return times.cast(kind).take(distinct.indices)

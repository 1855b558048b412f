"""``--types``: turn other columns into the declared types, exactly or not at all."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from solver.rules import MAX_N

from ...arrays import Mask, string_parts, texts, to_arrow, to_mask, to_numpy
from ...settings.types import Declared
from ..rows import Notation, Reason, only_where
from ..typed.arrow_types import as_text
from .decimal_marks import Clues
from .floats import read_floats
from .numerals import INT_DIGITS, Shapes, as_shown, judge_shapes
from .times import read_times

_TRUTH_WORDS = texts(["true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"])
_TRUTHS = to_arrow(np.repeat([True, False], 5))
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
    """Where a cell has a value that the type cannot hold exactly."""
    clues: Clues = frozenset()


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
        return Converted(column, no_misfits)
    written = as_text(column)
    plain = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if plain not in (pa.string(), pa.large_string()):
        numeric = np.ones(len(column), bool)
        declared = declared._replace(format=None)
    if declared.kind in ("int", "decimal", "float"):
        return _convert_numbers(written, declared, numeric, notation)
    if not declared.format:  # text, and any column that holds only standard forms, takes one call
        with suppress(pa.ArrowInvalid):
            written[:1].cast(kind)  # try one cell first, as a failing cast of all is slow
            return Converted(written.cast(kind), no_misfits)

    # Dates, times and Booleans repeat their values, so each distinct text is read once.
    cells = written.dictionary_encode(null_encoding="encode")
    text = pc.utf8_trim_whitespace(cells.dictionary)
    if declared.kind == "bool":
        values = _TRUTHS.take(pc.index_in(pc.utf8_lower(text), _TRUTH_WORDS))
    else:
        values = read_times(text, kind, declared.format)
    _, offsets = string_parts(text)
    is_filled = np.diff(offsets) > 0
    misfits = is_filled & to_mask(values.is_null())
    return Converted(values.take(cells.indices), misfits.take(to_numpy(cells.indices)))


def _convert_numbers(
    text: pa.Array, declared: Declared, numeric: Mask | None, notation: Notation
) -> Converted:
    if declared.kind == "float":
        shapes = judge_shapes(text, numeric, notation)
        values, fits = read_floats(shapes)
    else:
        shapes = judge_shapes(as_shown(text, numeric, notation), numeric, notation)
        values, fits = _read_exactly(shapes, declared)
    is_filled = to_mask(text.is_valid()) & (shapes.per_row("reason") != Reason.EMPTY)
    return Converted(only_where(values, fits & is_filled), is_filled & ~fits, shapes.clues)


def _read_exactly(shapes: Shapes, declared: Declared) -> tuple[pa.Array, Mask]:
    """Return integers or decimals, and where they fit."""
    words, reasons = shapes.magnitudes(declared.precision or INT_DIGITS, declared.scale)
    negative = shapes.per_row("negative").astype(bool)
    fits = reasons == 0
    if declared.kind == "int":
        fits &= words[:, 0] <= np.uint64(MAX_N) + negative
        values = to_arrow(words[:, 0].astype(np.int64))
    else:
        values = pa.Array.from_buffers(
            arrow_type(declared), len(words), [None, pa.py_buffer(words)]
        )
    if negative.any():
        values = pc.if_else(to_arrow(negative), pc.negate(values), values)
    return values, fits

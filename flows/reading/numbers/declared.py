"""``--types``: turn other columns into the declared types, exactly or not at all."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from solver.rules import MAX_N

from ...arrays import Mask, string_parts, texts, to_arrow, to_mask, to_numpy, typed_array
from ...parquet.spans import Column, TextSpans, spans_of
from ...settings.types import Declared
from ..csv.splitter import as_arrow
from ..rows import Notation, Reason
from ..typed.arrow_types import as_text
from .decimal_marks import Clues
from .floats import read_floats
from .numerals import Shapes, as_shown, judge_shapes
from .plain import FLOAT_DIGITS, INT_DIGITS, Plain
from .times import read_times

_FEW_CELLS = 200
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
    column: Column, declared: Declared, numeric: Mask | None, notation: Notation
) -> Converted:
    """Convert a column of any type through its text. An empty cell becomes null."""
    kind = arrow_type(declared)
    no_misfits = np.zeros(len(column), bool)
    if not isinstance(column, TextSpans):
        if column.type == kind:
            return Converted(column, no_misfits)
        stored = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if stored not in (pa.string(), pa.large_string()):
            numeric = np.ones(len(column), bool)
            declared = declared._replace(format=None)
        column = as_text(column)
    if declared.kind in ("int", "decimal", "float"):
        return _convert_numbers(spans_of(column), declared, numeric, notation)
    written = as_arrow(column)
    if not declared.format:  # text, and any column that holds only standard forms, takes one call
        with suppress(pa.ArrowInvalid):
            if len(written) > _FEW_CELLS:
                written[:1].cast(kind)  # try one cell first, as a failing cast of many is slow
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
    cells: TextSpans, declared: Declared, numeric: Mask | None, notation: Notation
) -> Converted:
    """Read the plain cells quickly, and judge the others by their shapes."""
    plain = Plain.of(cells)
    values, fits = read_plain(plain, declared, notation)
    clues = plain.clues(numeric)
    misfits = cells.is_present() & ~fits
    rows = np.flatnonzero(misfits)
    if len(rows):
        text = as_arrow(cells[rows])
        numeric = None if numeric is None else numeric[rows]
        if declared.kind == "float":
            shapes = judge_shapes(text, numeric, notation)
            values[rows], fits[rows] = read_floats(shapes)
        else:
            shapes = judge_shapes(as_shown(text, numeric, notation), numeric, notation)
            values[rows], fits[rows] = _read_exactly(shapes, declared)
        misfits[rows] = ~fits[rows] & (shapes.per_row("reason") != Reason.EMPTY)
        clues |= shapes.clues
    valid = None if fits.all() else fits
    return Converted(typed_array(arrow_type(declared), values, valid), misfits, clues)


def read_plain(plain: Plain, declared: Declared, notation: Notation) -> tuple[NDArray[Any], Mask]:
    """Return values as Arrow holds them, and where they are known to fit."""
    if declared.kind == "float":
        return plain.floats()
    values, fits = plain.scaled(declared.precision or INT_DIGITS, declared.scale)
    if notation.is_sheet:
        fits &= np.abs(plain.digits) < 10**FLOAT_DIGITS  # `as_shown` may round longer ones
    if declared.kind == "decimal":  # which has a low and a high word
        values = np.column_stack([values, values >> 63])
    return values, fits


def _read_exactly(shapes: Shapes, declared: Declared) -> tuple[NDArray[Any], Mask]:
    """Return integers or decimals as Arrow holds them, and where they fit."""
    words, reasons = shapes.magnitudes(declared.precision or INT_DIGITS, declared.scale)
    negative = shapes.per_row("negative").astype(bool)
    fits = reasons == 0
    if declared.kind == "int":
        fits &= words[:, 0] <= np.uint64(MAX_N) + negative
    low, high = words.view(np.int64).T
    high[negative] = ~high[negative] + (low[negative] == 0)
    low[negative] *= -1
    return low if declared.kind == "int" else words.view(np.int64), fits

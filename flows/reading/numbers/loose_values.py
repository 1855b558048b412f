"""Convert text to a declared type however people write it, and find the cells that do not fit."""

import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

import numpy as np
import polars as pl
import pyarrow as pa

from ...settings.types import Declared
from .declared import FLOAT_DIGITS, ISO_TIME
from .numerals import Shapes

_TRUE = ["true", "t", "yes", "y", "1"]
_FALSE = ["false", "f", "no", "n", "0"]


def convert_loosely(
    written: pa.Array, declared: Declared, shapes: Shapes | None
) -> tuple[pa.Array, pa.Array]:
    """Return the values, and where a cell does not fit. Numbers come with their ``shapes``."""
    text = pl.Series("text", written).str.strip_chars()
    if shapes:
        numbers = _plain_numbers(shapes)
        values = _floats(numbers, text) if declared.kind == "float" else _exact(numbers, declared)
    elif declared.kind == "bool":
        words = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
        lower = text.str.to_lowercase()
        values = lower.replace_strict(words, default=None, return_dtype=pl.Boolean)
    else:
        values = _times(text, declared)
    misfits = values.is_null() & (text.str.len_bytes() > 0).fill_null(False)
    return values.to_arrow(), misfits.to_arrow()


def _plain_numbers(shapes: Shapes) -> pl.Series:
    """Return numbers without grouping and with a decimal point, and null for what is no number."""
    text = pl.Series("text", shapes.text)

    def where(holds: list[bool]) -> pl.Series:
        return pl.Series(np.array(holds, bool)[shapes.indices])

    if not all(shape.is_plain or shape.reason for shape in shapes.judged):
        signed = text.str.replace("\u2212", "-", literal=True)
        text = signed.str.replace_all(r"[^\d+\-eE]", "")
        for mark in ".,":
            if any(has_mark := [shape.mark == mark for shape in shapes.judged]):
                marked = signed.str.replace_all(rf"[^\d+\-eE{mark}]", "")
                text = marked.str.replace(",", ".", literal=True).zip_with(where(has_mark), text)
    is_no_number = where([bool(shape.reason) for shape in shapes.judged])
    return text.set(is_no_number, None)


def _floats(numbers: pl.Series, text: pl.Series) -> pl.Series:
    values = numbers.cast(pl.Float64, strict=False)
    # A float keeps any 15 digits, unless the number is near the ends of its range.
    may_change = (numbers.str.len_bytes() > FLOAT_DIGITS) | numbers.str.contains(r"[eE][-+]?\d{3}")
    if may_change.any():
        rows = (may_change & (values.cast(pl.String) != numbers)).arg_true()
        changed = [
            row
            for row, text in zip(rows, numbers.gather(rows), strict=True)
            if not _survives_as_float(text)
        ]
        values = values.scatter(changed, None)
    if values.null_count() > text.null_count():
        words = text.str.contains(r"(?i)^[-+]?(nan|inf|infinity)$").fill_null(False)
        values = text.cast(pl.Float64, strict=False).zip_with(words, values)
    return values


def _survives_as_float(text: str) -> bool:
    """Return whether a number comes back when its float is printed with as many digits.

    >>> _survives_as_float("0.10000000000000001"), _survives_as_float("9.007199254740993e15")
    (True, False)
    """
    mantissa = text.lower().partition("e")[0].lstrip("+-")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0")
    digits = len(mantissa.replace(".", "").lstrip("0"))
    try:
        return not digits or Decimal(f"{float(text):.{digits - 1}e}") == Decimal(text)
    except InvalidOperation:  # its exponent is past any limit
        return False


def _exact(numbers: pl.Series, declared: Declared) -> pl.Series:
    """Convert to an integer or a decimal. Extra decimals must be zeros, as Polars would round."""
    if declared.kind == "int":
        values = numbers.cast(pl.Int64, strict=False)
        if values.null_count() == numbers.null_count():
            return values
    if len(rows := numbers.str.contains_any(["e", "E"]).arg_true()):
        short = numbers.gather(rows).str.extract(r"^(.*[eE][-+]?0*\d\d?)$")
        numbers = numbers.scatter(rows, [text and f"{Decimal(text):f}" for text in short])
    has_more = numbers.str.contains(rf"\.[0-9]{{{declared.scale}}}0*[1-9]").fill_null(False)
    kind = pl.Decimal(declared.precision or 19, declared.scale)
    values = numbers.set(has_more, None).cast(kind, strict=False)
    return values.cast(pl.Int64, strict=False) if declared.kind == "int" else values


def _times(text: pl.Series, declared: Declared) -> pl.Series:
    """Read times, and turn those with an offset into UTC. Each distinct text is parsed once."""
    distinct = text.unique().drop_nulls()
    is_past_microseconds = distinct.str.contains(r":[0-9]{2}[.,][0-9]{6}0*[1-9]")
    distinct = distinct.filter((distinct != "") & ~is_past_microseconds)
    times = pl.Series(dtype=pl.Datetime("us")).extend_constant(None, len(distinct))
    for reading in _readings(distinct, declared.format):
        if not (times := times.fill_null(reading)).null_count():
            break
    if declared.kind == "date":
        times = times.dt.date().set((times != times.dt.truncate("1d")).fill_null(False), None)
    return text.replace_strict(distinct, times, default=None).cast(times.dtype)


def _readings(text: pl.Series, form: str | None) -> Iterator[pl.Series]:
    """Yield the times that each allowed form gives, the first choice first."""

    def parsed(source: pl.Series, form: str) -> pl.Series:
        times = source.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        return _without_second_60(times, source, form).dt.replace_time_zone(None)

    if form:
        times = parsed(text, form)
        yield times.set((times.dt.year() < 1000).fill_null(False), None)  # %Y takes "24" as 24
        # A sheet's date cells arrive as ISO text. They are accepted too, unless the declared format
        # also starts with the year, and could read them differently.
        if form.startswith("%Y-%d"):
            return
    iso = text.set(~text.str.contains(f"(?-u){ISO_TIME}"), None)
    yield parsed(iso, "%Y-%m-%d")
    iso = iso.str.replace(r" ?(Z|UTC)$", "").str.replace("T", " ").str.replace(r" ([-+])", "$1")
    for clock in ("%H:%M:%S%.f", "%H:%M:%S%.f%#z", "%H:%M", "%H:%M%#z"):
        yield parsed(iso, f"%Y-%m-%d {clock}")


def _without_second_60(times: pl.Series, text: pl.Series, form: str) -> pl.Series:
    """Turn times with second 60 into null, because Polars reads them as the next minute.

    A "60" is in the seconds if putting 59 in its place gives a time with second 59.
    """
    if not re.search("%[-_0]?[STXrc+]", form):
        return times
    suspects = ((times.dt.second() == 0) & text.str.contains("60", literal=True)).arg_true()
    trials = {
        written[: found.start()] + "59" + written[found.end() :]: row
        for row, written in zip(suspects, text.gather(suspects), strict=True)
        for found in re.finditer("60", written)
    }
    if not trials:
        return times
    tried = pl.Series(list(trials)).str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return times.scatter(pl.Series(list(trials.values())).filter(tried.dt.second() == 59), None)

"""Read dates and times: in ISO form, or in a declared ``strftime`` format."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Indices, matches, to_mask, to_numpy
from ..rows import only_where

_TIME = pa.timestamp("us")
_DAY = r"\d{4}-(0[1-9]|1[0-2])-[0-3]\d"
_CLOCK = r"[T ]([01]\d|2[0-3])(:[0-5]\d(:[0-5]\d(\.\d{1,6})?)?)?"
_LOCAL = rf"^{_DAY}({_CLOCK})?$"
_WITH_OFFSET = rf"^{_DAY}{_CLOCK}(Z|[-+]\d\d(:?\d\d)?)$"
_LOOSE_ENDING = r"(:\d\d)(?:(\.\d{1,6})0*)? ?(?:UTC|(Z|[-+][\d:]+))?$"
_DAY_MICROSECONDS = 86_400_000_000
_YEAR_1000 = np.datetime64("1000", "us").astype(np.int64)
_SECONDS = {
    "%[-_0]?S": "60",
    "%[TX]": "%H:%M:60",
    "%r": "%I:%M:60 %p",
    "%c": "%a %b %e %H:%M:60 %Y",
    r"%\+": "%FT%H:%M:60%.f%#z",
}
"""Each directive that reads seconds, and a format that takes only second 60 in its place."""


def read_times(text: pa.Array, kind: pa.DataType, form: str | None) -> pa.Array:
    """Return dates or timestamps in UTC, with null where a text is not exactly one."""
    times = None
    for reading in _readings(text, form):
        times = reading if times is None else pc.coalesce(times, reading)
        if times.null_count == text.null_count:
            break
    if kind == _TIME:
        return times
    return only_where(times, _microseconds(times) % _DAY_MICROSECONDS == 0).cast(kind)


def _microseconds(times: pa.Array) -> Indices:
    return to_numpy(times.view(pa.int64()))


def _readings(text: pa.Array, form: str | None) -> Iterator[pa.Array]:
    """Yield the times that each allowed form gives, the first choice first."""
    if form:
        yield _parse_format(text, form)
        # A sheet's date cells arrive as ISO text. They are accepted too, unless the declared format
        # also starts with the year, and could read them differently.
        if form.startswith("%Y-%d"):
            return
    # PyArrow takes no zeros past the microseconds, no space before an offset, and no "UTC".
    text = pc.replace_substring_regex(text, _LOOSE_ENDING, r"\1\2\3")
    for pattern, kind in ((_LOCAL, _TIME), (_WITH_OFFSET, pa.timestamp("us", "UTC"))):
        yield _cast_or_null(only_where(text, matches(text, pattern)), kind).view(_TIME)


def _cast_or_null(text: pa.Array, kind: pa.DataType) -> pa.Array:
    """Cast, with null for a date such as 30 February.

    PyArrow fails the whole cast and does not say where, so the array is halved until that is found.
    """
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        if not (half := len(text) // 2):
            return pa.nulls(1, kind)
    return pa.concat_arrays([_cast_or_null(text[:half], kind), _cast_or_null(text[half:], kind)])


def _parse_format(text: pa.Array, form: str) -> pa.Array:
    """Parse with Polars, because PyArrow reads no fractions and accepts 30 February."""
    import polars as pl

    cells = pl.Series(text)
    parsed = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    times = parsed.to_arrow().view(_TIME)
    # Polars takes the year "24" as 24, drops nanoseconds, and takes second 60 as the next minute.
    is_wrong = _microseconds(times) < _YEAR_1000
    is_wrong |= matches(text, r":\d\d[.,]\d{6}0*[1-9]")
    leap_form = form
    for directive, with_60 in _SECONDS.items():
        leap_form = re.sub(directive, with_60, leap_form)
    if leap_form != form and matches(text, "60").any():
        is_wrong |= to_mask(cells.str.to_date(leap_form, strict=False).to_arrow().is_valid())
    return only_where(times, ~is_wrong)

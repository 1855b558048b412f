"""Turn JSON values into columns of text, without making a Python object for each."""

import json
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ...arrays import Bytes, Mask, matches, string_parts, take, texts, to_arrow, to_numpy
from ..csv.splitter import (
    MISSING,
    PLAIN,
    Dialect,
    Spans,
    as_plain,
    cut,
    places_of,
    span,
    span_bounds,
    split,
)
from ..text import CR, LF
from .records import Records

QUOTE, _BACKSLASH, _COLON, _COMMA, _SPACE = b'"\\:, '

LENIENT = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)

_AS_CSV = Dialect(_COMMA, QUOTE, _BACKSLASH, spaced=True)


class JsonValues(NamedTuple):
    """The values of some records, by key and then by row."""

    text: Bytes
    spans: Spans
    quoted: Mask

    @classmethod
    def of_lines(cls, laid_out: bytes, width: int) -> Self:
        """Read one value from each line, row after row. An absent value's line is empty."""
        text = np.frombuffer(laid_out, np.uint8)
        stops = places_of(text, LF)
        starts = np.append(0, stops + 1)[:-1]
        first = text[starts]
        quoted = first == QUOTE
        spans = span(starts + quoted, stops - quoted, PLAIN)
        spans[(first == LF) | (first == ord("n"))] = MISSING
        return cls(text, spans.reshape(-1, width).T.copy(), quoted.reshape(-1, width).T)

    def column(self, index: int) -> pa.Array:
        """Return strings without their quotes and escapes, null as null, and the rest as it is."""
        column = cut(self.text, self.spans[index])
        data, offsets = string_parts(column)
        text = data[: offsets[-1]].tobytes()
        if _BACKSLASH not in text and CR not in text:
            return column
        import pyarrow.compute as pc

        if CR in text:
            column = pc.replace_substring(column, "\r", "\n")
        # A nested value keeps its escapes, so each text is told apart by whether it was a string.
        distinct = column.dictionary_encode()
        escaped = np.flatnonzero(matches(distinct.dictionary, r"\\"))
        indices = to_numpy(distinct.indices).astype(np.int64)
        is_string = self.quoted[index] & np.isin(indices, escaped) & (self.spans[index] != MISSING)
        used = np.unique(indices[is_string])
        quoted = '","'.join(take(distinct.dictionary, used).to_pylist())
        plain = texts(LENIENT.decode(f'["{quoted}"]'))
        indices[is_string] = len(distinct.dictionary) + np.searchsorted(used, indices[is_string])
        choices = pa.concat_arrays([distinct.dictionary, plain])
        return choices.take(to_arrow(indices, self.spans[index] != MISSING))


def cut_flat_objects(records: Records, keys: tuple[str, ...]) -> JsonValues | None:
    """Return the values of flat objects that all have these keys in this order, or else None.

    If its colons are replaced by commas, such an object is a line of CSV: a key, a value, a key,
    and so on. This does not check that it is valid JSON.
    """
    if (text := records.objects()) is None:
        return None
    starts = records.starts - records.starts[0]
    stops = records.stops - records.starts[0]
    as_csv = text - (text == _COLON) * np.uint8(_COLON - _COMMA)
    as_csv[starts] = _SPACE
    as_csv[stops - 1] = _COMMA
    found = split(as_csv, _AS_CSV, range(2 * len(keys)), len(starts))
    if not np.array_equal(found.stops, stops) or (found.fields != 2 * len(keys) + 1).any():
        return None

    values = JsonValues(text, found.spans[1::2], np.empty((len(keys), len(starts)), bool))
    for key, names, spans, quoted in zip(keys, found.spans[::2], *values[1:], strict=True):
        if not cut(text, names).equals(pa.repeat(texts([key])[0], len(names))):
            return None
        first, end = span_bounds(spans)
        quoted[:] = text.take(first - 1) == QUOTE
        spans[:] = as_plain(spans)  # JSON has more escapes than CSV, so `column` undoes them all
        if not quoted.all():
            first_byte = text.take(first)
            last_byte = text.take(end - 1)
            is_nested = (first_byte == ord("[")) | (first_byte == ord("{"))
            is_padded = (first_byte <= QUOTE) | (last_byte <= QUOTE)
            if ((is_nested | is_padded) & ~quoted).any():
                return None
            spans[(first_byte == ord("n")) & ~quoted] = MISSING
    return values

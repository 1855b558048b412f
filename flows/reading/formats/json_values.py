"""Parse JSON records, and keep each value as written: no number passes through a float."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa

from solver.kernels import kernel

from ..arrays import Bytes, Indices, Mask, matches, string_parts, take, texts, to_arrow, to_numpy
from ..text import CR, LF
from .splitter import MISSING, PLAIN, Spans, cut, places_of, span

BARE = None
"""The key of a record that is no object."""

_QUOTE, _BACKSLASH = b'"\\'
_ABSENT = msgspec.Raw(b"")
_ENCODER = msgspec.json.Encoder()
_LENIENT = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)
_SPACE = re.compile(r"[ \t\r\n]*")

_AS_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_AS_VALUE = msgspec.json.Decoder(msgspec.Raw).decode


class Values(NamedTuple):
    """The values of some records, by key and then by row."""

    laid_out: bytes
    spans: Spans
    quoted: Mask

    @classmethod
    def of(cls, laid_out: bytes, width: int) -> Self:
        """Find the values in what `lay_out` gave."""
        data = np.frombuffer(laid_out, np.uint8)
        stops = places_of(data, LF)
        starts = np.append(0, stops + 1)[:-1]
        quoted, absent = (first := data[starts]) == _QUOTE, (first == LF) | (first == ord("n"))
        spans = span(starts + quoted, stops - quoted, PLAIN)
        spans[absent] = MISSING
        return cls(laid_out, spans.reshape(-1, width).T.copy(), quoted.reshape(-1, width).T)

    def column(self, index: int) -> pa.Array:
        """Return strings without their quotes and escapes, null as null, and the rest as it is."""
        column = cut(np.frombuffer(self.laid_out, np.uint8), self.spans[index])
        data, offsets = string_parts(column)
        if _BACKSLASH not in (text := data[: offsets[-1]].tobytes()) and CR not in text:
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
        plain = texts(_LENIENT.decode(f'["{quoted}"]'))
        indices[is_string] = len(distinct.dictionary) + np.searchsorted(used, indices[is_string])
        choices = pa.concat_arrays([distinct.dictionary, plain])
        return choices.take(to_arrow(indices, self.spans[index] != MISSING))


def members(record: bytes) -> dict[str | None, Any] | None:
    """Return a record's raw values by key, or None if it has a key twice.

    Raise ValueError if it is not JSON.
    """
    try:
        if not record.lstrip().startswith(b"{"):
            return {BARE: _AS_VALUE(record)}
        found: dict[Any, Any] = _AS_OBJECT(record)
        if record.count(b'"') == 2 * len(found) + b"".join(found.values()).count(b'"'):
            return found
    except msgspec.DecodeError:
        pass
    return _lenient_members(record.decode().strip(" \t\r\n"))


def _lenient_members(text: str) -> dict[str | None, Any] | None:
    """Take what msgspec will not: NaN and Infinity as Python writes them, and tabs in strings."""
    if not isinstance(parsed := _LENIENT.decode(text), dict):
        return {BARE: msgspec.Raw(text.encode())}

    def next_value(after: int) -> tuple[Any, int, int]:
        start = _SPACE.match(text, after + 1).end()  # type: ignore[union-attr]
        value, stop = _LENIENT.raw_decode(text, start)
        return value, start, _SPACE.match(text, stop).end()  # type: ignore[union-attr]

    found, at = {}, 0
    while parsed and text[at] != "}":
        key, _, colon = next_value(at)
        _, start, at = next_value(colon)
        if key in found:
            return None
        found[key] = msgspec.Raw(text[start:at].rstrip().encode())
    return found


@lru_cache(maxsize=8)
def _lines_decoder(keys: tuple[str, ...], only_these: bool) -> Callable[[Any], list[Any]] | None:
    if any(re.search(r'["\\\0-\x1f\ud800-\udfff]', key) for key in keys):
        return None  # msgspec has no field of such a name
    names = {f"key_{index}": key for index, key in enumerate(keys)}
    fields = [(name, msgspec.Raw, _ABSENT) for name in names]
    row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=only_these, gc=False)
    return msgspec.json.Decoder(row).decode_lines


def lay_out_quickly(
    lines: Bytes, count: int, keys: tuple[str, ...], only_these: bool
) -> bytes | None:
    """Do as `lay_out` for ``count`` lines, each of which starts and ends as an object does.

    Return None unless each is one sound object and, with ``only_these``, has no other key and no
    key twice.
    """
    if not (decode := _lines_decoder(keys, only_these)):
        return None
    try:
        rows = decode(lines.data)
    except msgspec.DecodeError:
        return None
    if len(keys) == 1:
        laid_out = _ENCODER.encode_lines(map(attrgetter("key_0"), rows))
    else:
        laid_out = _ENCODER.encode_lines(chain.from_iterable(map(msgspec.structs.astuple, rows)))
    if only_these:
        # msgspec takes the last of a repeated key, which leaves the other's quotes unaccounted for.
        values = np.frombuffer(laid_out, np.uint8)
        is_end = values == LF
        accounted = 2 * np.count_nonzero(is_end[1:] > is_end[:-1]) + np.count_nonzero(
            values == _QUOTE
        )
        if accounted != np.count_nonzero(lines == _QUOTE):
            return None
    return laid_out if len(rows) == count else None


def glance_at(text: bytes, starts: Indices, stops: Indices, key: str) -> bytes:
    """Do as `lay_out` for one key without parsing, or return nothing.

    It must stand once in each record, before plain digits. It may be a nested key, or be in a
    malformed record, so what this gives is good only for planning.
    """
    name = np.frombuffer(json.dumps(key).encode() + b":", np.uint8)
    data = np.frombuffer(text, np.uint8)
    return _digits_after(data, starts, stops, name, places_of(data, ord(":"))).tobytes()


@kernel
def _digits_after(
    data: Bytes, starts: Indices, stops: Indices, name: Bytes, colons: Indices
) -> Bytes:
    found, size, row = np.empty(len(data), np.uint8), 0, 0
    for colon in colons[np.searchsorted(colons, starts[0] + len(name)) :]:
        same = 1
        while same < len(name) and data[colon - same] == name[-1 - same]:
            same += 1
        if same == len(name) and colon < stops[-1]:
            first = at = colon + 1 + (data[colon + 1] == ord(" "))
            while ord("0") <= data[at] <= ord("9"):
                found[size], size, at = data[at], size + 1, at + 1
            is_plain = at > first and (data[at] == ord(",") or data[at] == ord("}"))
            if not (is_plain and row < len(starts) and starts[row] < colon < stops[row]):
                return found[:0]
            found[size], size, row = ord("\n"), size + 1, row + 1
    return found[: size if row == len(starts) else 0]


def lay_out(rows: Iterable[dict[Any, Any]], keys: Sequence[str]) -> bytes:
    """Return each row's values under ``keys``, a line each, so that no object is left for any."""
    return _ENCODER.encode_lines(row.get(key, _ABSENT) for row in rows for key in keys)


def on_one_line(record: bytes) -> bytes:
    """Return a record without LF, for `lay_out`. `Values.column` puts it back."""
    return record.replace(b"\r\n", b"\n").replace(b"\n", b"\r")

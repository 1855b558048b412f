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

from ..arrays import Bytes, Indices, Mask, take, texts, to_arrow, to_numpy
from ..text import CR, LF
from .splitter import MISSING, PLAIN, cut, span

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
    """The values of some records, by row and then by key."""

    data: Bytes
    starts: Indices
    stops: Indices

    @classmethod
    def of(cls, laid_out: bytes, width: int) -> Self:
        """Find the values in what `lay_out` gave."""
        data = np.frombuffer(laid_out, np.uint8)
        stops = np.flatnonzero(data == LF)
        return cls(data, np.r_[0, stops + 1][:-1].reshape(-1, width), stops.reshape(-1, width))

    def is_number(self, column: int) -> Mask:
        return self.data[self.starts[:, column]] != _QUOTE  # type: ignore[no-any-return]

    def column(self, index: int) -> pa.Array:
        """Return strings without their quotes and escapes, null as null, and the rest as it is."""
        starts, stops = self.starts[:, index], self.stops[:, index]
        first = self.data[starts]
        quoted, absent = first == _QUOTE, (starts == stops) | (first == ord("n"))
        spans = span(starts + quoted, stops - quoted, PLAIN)
        column = cut(self.data, np.where(absent, MISSING, spans))
        written = column.buffers()[2].slice(0, int((stops - starts - 2 * quoted)[~absent].sum()))
        if _BACKSLASH not in (text := written.to_pybytes()) and CR not in text:
            return column
        import pyarrow.compute as pc

        if CR in text:
            column = pc.replace_substring(column, "\r", "\n")
        escaped = pc.and_kleene(pc.match_substring(column, "\\"), to_arrow(quoted))
        distinct = column.filter(escaped).dictionary_encode()
        plain = _LENIENT.decode('["' + '","'.join(distinct.dictionary.to_pylist()) + '"]')
        return pc.replace_with_mask(column, escaped, take(texts(plain), to_numpy(distinct.indices)))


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
def _row_decoder(keys: tuple[str, ...]) -> Callable[[bytes], Any] | None:
    """Return the quick way, for objects with no other keys than these."""
    if any(re.search(r'["\\\0-\x1f\ud800-\udfff]', key) for key in keys):
        return None
    names = {f"key_{index}": key for index, key in enumerate(keys)}
    fields = [(name, msgspec.Raw, _ABSENT) for name in names]
    row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(row).decode


def lay_out_quickly(
    records: list[bytes], keys: tuple[str, ...], kept: range, joined: bytes
) -> bytes | None:
    """Do as `lay_out`, unless a record is anything but a sound object with known keys.

    Only if all keys are ``kept`` is a repeated one seen. ``joined`` is all the records.
    """
    if not (decode := _row_decoder(keys)):
        return None
    try:
        if len(kept) == 1 < len(keys):
            return _ENCODER.encode_lines(map(attrgetter(f"key_{kept[0]}"), map(decode, records)))
        rows = map(msgspec.structs.astuple, map(decode, records))
        laid_out = _ENCODER.encode_lines(chain.from_iterable(rows))
    except msgspec.DecodeError:
        return None
    # msgspec takes the last of a repeated key, which leaves the other's quotes unaccounted for.
    values, written = np.frombuffer(laid_out, np.uint8), np.frombuffer(joined, np.uint8)
    is_end = values == LF
    present = np.count_nonzero(is_end[1:] > is_end[:-1])
    accounted = 2 * present + np.count_nonzero(values == _QUOTE)
    sound = len(kept) == len(keys) and accounted == np.count_nonzero(written == _QUOTE)
    return laid_out if sound else None


def lay_out(rows: Iterable[dict[Any, Any]], keys: Sequence[str]) -> bytes:
    """Return each row's values under ``keys``, a line each, so that no object is left for any."""
    return _ENCODER.encode_lines(row.get(key, _ABSENT) for row in rows for key in keys)


def on_one_line(record: bytes) -> bytes:
    """Return a record without LF, for `lay_out`. `Values.column` puts it back."""
    return record.replace(b"\r\n", b"\n").replace(b"\n", b"\r")

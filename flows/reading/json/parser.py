"""Parse JSON records with msgspec, and keep each value as written: no number becomes a float.

msgspec holds the GIL, and its cost is in the objects that it makes. So there are three ways:

1. Flat objects that all have the same keys are only checked, and then cut up where they lie.
2. Other objects with known keys are parsed some hundreds at a time.
3. The rest are parsed one by one, which finds the bad ones and the new keys.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from ...errors import FileError, printable
from ..rows import Batch, Reason
from ..text import LF
from .records import Records
from .values import LENIENT, QUOTE, JsonValues, cut_flat_objects

BARE = None
"""The key of a record that is no object."""

_RECORDS_AT_A_TIME = 512
"""A small number, so that one odd record slows few others, and other threads get the GIL."""

_ABSENT = msgspec.Raw(b"")
_SPACE = re.compile(r"[ \t\r\n]*")

_BARE_NUMBERS = re.compile(rb"(?:(?:[1-9][0-9]*+|0)(?:\.[0-9]++)?+(?:[ \t\r\n]++|\Z))*+")

_AS_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_AS_VALUE = msgspec.json.Decoder(msgspec.Raw).decode
_AS_VALUES = msgspec.json.Decoder(msgspec.Raw).decode_lines
_ONE_A_LINE = msgspec.json.Encoder().encode_lines


def parse(
    records: Records, keys: tuple[str, ...], n_index: int
) -> tuple[Records, Batch, dict[str, int]]:
    """Return the records, their batch, and the first row of each key that is not among ``keys``."""
    known_keys = set(keys)
    new_keys: dict[str, int] = {}
    faults = np.zeros(len(records.lines), np.uint8)

    def lay_out(part: Records) -> bytes:
        """Return the values of each record, one on each line."""
        together = _lay_out_together(part, keys) or _lay_out_bare(part, len(keys))
        if together or not len(part.lines):
            return together or b""
        first_row = int(np.searchsorted(records.starts, part.starts[0]))
        rows = list(_one_by_one(part, keys[n_index]))
        for index, row in enumerate(rows, first_row):
            if row is None:
                faults[index] = Reason.MALFORMED_JSON
            elif not known_keys.issuperset(row):
                new_keys.update({key: index for key in row if key not in known_keys})
                known_keys.update(row)
        return _ONE_A_LINE((row or {}).get(key, _ABSENT) for row in rows for key in keys)

    values = _flat_values(records, keys)
    if not values:
        laid_out = b"".join(map(lay_out, records.parts(_RECORDS_AT_A_TIME)))
        values = JsonValues.of_lines(laid_out, len(keys))
    batch = Batch(
        columns=lambda indices: list(map(values.column, indices)),
        lines=records.lines.take,
        records=records.as_written,
        size=records.size(),
        faults=faults,
        numeric=lambda index: ~values.quoted[index],
        empty_rows=records.empty_rows,
    )
    return records, batch, new_keys


def _lay_out_bare(records: Records, width: int) -> bytes | None:
    """Return the records of a one-column file, one on each line, if all are plain numbers."""
    if width > 1 or not len(records.lines):
        return None
    text = records.text[records.starts[0] : records.stops[-1]]
    if not _BARE_NUMBERS.fullmatch(text):
        return None
    numbers = text.split()
    is_one_a_record = sum(map(len, numbers)) == (records.stops - records.starts).sum()
    if not is_one_a_record or len(numbers) != len(records.lines):
        return None
    return b"\n".join([*numbers, b""])


def _flat_values(records: Records, keys: tuple[str, ...]) -> JsonValues | None:
    """Return the values of valid, flat objects that all have exactly these keys, in this order."""
    sample = records.chosen(slice(_RECORDS_AT_A_TIME))  # the first record usually rules this out
    values = cut_flat_objects(sample, keys)
    if values and len(records.lines) > len(sample.lines):
        values = cut_flat_objects(records, keys)
    if not values:
        return None
    try:
        return values if len(_AS_VALUES(values.text.data)) == len(records.lines) else None
    except msgspec.DecodeError:
        return None


@lru_cache(maxsize=8)
def _lines_decoder(keys: tuple[str, ...]) -> Callable[[Any], list[Any]] | None:
    if any(re.search(r'["\\\0-\x1f\ud800-\udfff]', key) for key in keys):
        return None  # msgspec cannot declare a field with such a name
    names = {f"key_{index}": key for index, key in enumerate(keys)}
    fields = [(name, msgspec.Raw, _ABSENT) for name in names]
    row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(row).decode_lines


def _lay_out_together(records: Records, keys: tuple[str, ...]) -> bytes | None:
    """Return each record's values under ``keys``, a line each, if all are valid objects.

    No object may have any other key, or the same key twice.
    """
    lines = records.objects()
    decode = _lines_decoder(keys)
    if lines is None or not decode:
        return None
    try:
        rows = decode(lines.data)
    except msgspec.DecodeError:
        return None
    laid_out = _ONE_A_LINE(chain.from_iterable(map(msgspec.structs.astuple, rows)))
    # msgspec keeps only the last value of a repeated key. Counting the quotes reveals the lost one.
    values = np.frombuffer(laid_out, np.uint8)
    is_end = values == LF
    filled_lines = np.count_nonzero(is_end[1:] > is_end[:-1])
    if 2 * filled_lines + np.count_nonzero(values == QUOTE) != np.count_nonzero(lines == QUOTE):
        return None
    return laid_out if len(rows) == len(records.lines) else None


def _one_by_one(records: Records, n_key: str) -> Iterator[dict[Any, Any] | None]:
    """Yield each record's raw values by key, or None if it is malformed. A bare value is N."""
    for line, record in zip(records.lines.tolist(), records.each(), strict=True):
        try:
            found = members(record)
        except ValueError:
            if records.in_array:  # an array has no line ends, so a bad item may hide several rows
                item = printable(record.decode(), 60)
                place = f"in the item {item!r}" if item else "by an extra comma"
                raise FileError(
                    f"the JSON array is broken at line {line:,}, {place}; correct it there"
                ) from None
            found = None
        yield {n_key: found[BARE]} if found and BARE in found else found


def members(record: bytes) -> dict[str | None, Any] | None:
    """Return a record's raw values by key, or None if a key is repeated or is not valid Unicode.

    Raise ValueError if it is not JSON.
    """
    try:
        if not record.lstrip().startswith(b"{"):
            return {BARE: _AS_VALUE(record)}
        found: dict[Any, Any] = _AS_OBJECT(record)
        if record.count(b'"') == 2 * len(found) + b"".join(found.values()).count(b'"'):
            return found
    except (msgspec.DecodeError, UnicodeError):
        pass
    return _lenient_members(record.decode().strip(" \t\r\n"))


def _lenient_members(text: str) -> dict[str | None, Any] | None:
    """Parse what msgspec refuses: Python's NaN and Infinity, and tabs in strings."""
    if not isinstance(parsed := LENIENT.decode(text), dict):
        return {BARE: msgspec.Raw(text.encode())}

    def next_value(after: int) -> tuple[Any, int, int]:
        start = _SPACE.match(text, after + 1).end()  # type: ignore[union-attr]
        value, stop = LENIENT.raw_decode(text, start)
        return value, start, _SPACE.match(text, stop).end()  # type: ignore[union-attr]

    found = {}
    at = 0
    while parsed and text[at] != "}":
        key, _, colon = next_value(at)
        _, start, at = next_value(colon)
        if key in found or re.search("[\ud800-\udfff]", key):
            return None
        found[key] = msgspec.Raw(text[start:at].rstrip().encode())
    return found

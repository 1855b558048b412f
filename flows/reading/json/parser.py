"""Turn JSON records into columns of text. Python's `json` judges what the scanner declines."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ...arrays import Indices
from ...errors import FileError, printable
from ...parquet.spans import TextSpans
from ..csv.splitter import cut_columns, span_starts
from ..evidence import Evidence
from ..headers.header import HEAD_ROWS, check_width
from ..rows import Batch, Reason
from .records import Records
from .scanner import MAX_DEPTH, QUOTE, scan

decode = json.JSONDecoder(strict=False, parse_int=float, object_pairs_hook=tuple).decode
"""Allows tabs in strings and integers of any length, and gives an object as a tuple of pairs."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def parse(records: Records, keys: tuple[str, ...], n_index: int) -> Batch:
    """Return the records as a batch. A key that is not among ``keys`` is reported as evidence."""
    text, spans, declined = scan(records, keys, len(keys), n_index)
    # A new key may be in every record from here on, so the scanner is told of it.
    all_keys = with_new_keys(keys, keys_of(records, declined[:HEAD_ROWS]))
    if all_keys != keys:
        text, spans, declined = scan(records, all_keys, len(keys), n_index)

    faults = np.zeros(len(records.lines), np.uint8)
    declined_keys = list(keys_of(records, declined))
    known_keys = set(all_keys)
    for row, own_keys in zip(declined, declined_keys, strict=True):
        if own_keys is None:
            faults[row] = Reason.MALFORMED_JSON
        elif known_keys.issuperset(own_keys):  # the scanner has no other reason left
            raise _too_deep(records.lines[row])
    new_keys = with_new_keys(all_keys, declined_keys)[len(keys) :]

    return Batch(
        partial(cut_columns, text, spans),
        records.lines.take,
        records.as_written,
        records.size(),
        faults,
        numeric=lambda index: text[span_starts(spans[index]) - 1] != QUOTE,
        evidence=partial(Evidence, new_keys=new_keys),
        empty_rows=records.empty_rows,
        spans=lambda index: TextSpans(text, spans[index]),
    )


def keys_of(records: Records, rows: slice | Indices) -> Iterator[list[str] | None]:
    """Yield each record's keys, or None if it is malformed. A value that is no object has none."""
    for line, record in zip(records.lines[rows], records.as_written(rows).to_pylist(), strict=True):
        try:
            parsed = decode(record)
        except RecursionError:
            raise _too_deep(line) from None
        except ValueError:
            if records.in_array:  # an array has no line ends, so a bad item may hide several rows
                place = f"in the item {printable(record, 60)!r}" if record else "by an extra comma"
                raise FileError(
                    f"the JSON array is broken at line {line:,}, {place}; correct it there"
                ) from None
            yield None
            continue
        keys = [key for key, _ in parsed] if isinstance(parsed, tuple) else []
        is_valid = len(set(keys)) == len(keys) and not _SURROGATE.search("".join(keys))
        yield keys if is_valid else None


def with_new_keys(keys: Sequence[str], more: Iterable[Sequence[str] | None]) -> tuple[str, ...]:
    """Return ``keys``, and then the other keys of some records, as they first appear."""
    all_keys = dict.fromkeys(keys)
    for own_keys in filter(None, more):
        all_keys |= dict.fromkeys(own_keys)
        check_width(len(all_keys))
    return tuple(all_keys)


def _too_deep(line: int) -> FileError:
    return FileError(
        f"line {line:,} is nested deeper than the limit of {MAX_DEPTH} levels; flatten it"
    )

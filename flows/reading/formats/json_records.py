"""JSON Lines, and a JSON array of numbers or objects. Every key is a column of text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from ...errors import FileError, printable
from ..arrays import Indices, texts
from ..header import check_width, choose_column, columns_named
from ..rows import (
    BATCH_CELLS,
    Batch,
    Opener,
    ReadAgainError,
    Reason,
    Reasons,
    Request,
    Rows,
    text_schema,
)
from ..text import LF, MAX_RECORD_BYTES, check_length, utf8_pieces, whole_lines
from .json_array import MAX_DEPTH, OPENING, array_items, punctuation
from .json_values import BARE, Values, lay_out, lay_out_quickly, members, on_one_line

FREE_CELLS = 20_000_000
CELLS_A_BYTE = 10
"""Past `FREE_CELLS`, records times keys may be at most this many times the bytes so far."""

_RECORDS_AT_A_TIME = 1 << 12
"""One odd record sends only so many the slow way, and the GIL is let go in between."""

_SHAPE = "divsub needs JSON Lines, or an array of numbers or objects; in pandas, orient='records'"

_Records = tuple[list[bytes], Indices, int]
"""Records, their lines, and the count of empty lines among them."""


def read_json(open_stream: Opener, request: Request) -> Rows:
    """Open JSON in either form."""
    keys, wanted = request.findings.keys, request.options.column
    if not keys:
        _learn_keys_up_to_n(open_stream, request)
    names = list(keys)
    n_index = choose_column(names, wanted)
    kept = range(n_index, n_index + 1) if request.only_n else range(len(names))
    in_array, blocks = _records(open_stream, request)
    count = size = 0

    def parse(records: list[bytes], lines: Indices, faults: Reasons) -> bytes:
        """Return the kept values of some records, note their faults, and learn their keys."""
        nonlocal count, size
        count, size = count + len(records), size + len(joined := b"".join(records))
        if count * len(keys) > max(FREE_CELLS, CELLS_A_BYTE * size):
            raise FileError(
                f"its {len(keys):,} or more keys are too sparse: as columns, they pass the limit "
                f"of {CELLS_A_BYTE} cells for each byte. Nest them under one key"
            )
        if in_array and LF in joined:
            records = list(map(on_one_line, records))
        if (quick := lay_out_quickly(records, tuple(keys), kept, joined)) is not None:
            return quick
        parsed = []
        for row, record in enumerate(records):
            try:
                found = members(record)
            except ValueError:
                if in_array:  # with no line ends to go by, rows may have run together
                    item = printable(record.decode(), 60)
                    cause = f"the JSON array is broken at line {lines[row]:,}, in the item {item!r}"
                    raise FileError(cause) from None
                found = None
            faults[row] = Reason.MALFORMED_JSON * (found is None)
            parsed.append({names[n_index]: found[BARE]} if found and BARE in found else found or {})
            keys.update(dict.fromkeys(parsed[-1]))  # type: ignore[arg-type]
        check_width(len(keys))
        return lay_out(parsed, names[kept.start : kept.stop])

    def batch(records: list[bytes], lines: Indices, empty_rows: int) -> Batch:
        faults = np.zeros(len(records), np.uint8)
        parts = (
            slice(at, at + _RECORDS_AT_A_TIME) for at in range(0, len(records), _RECORDS_AT_A_TIME)
        )
        laid_out = b"".join([parse(records[part], lines[part], faults[part]) for part in parts])
        values = cache(lambda: Values.of(laid_out, len(kept)))
        return Batch(
            lambda indices: [values().column(index - kept.start) for index in indices],
            lines.take,
            lambda rows: texts([records[row].strip().decode() for row in rows.tolist()]),
            faults,
            lambda index: values().is_number(index - kept.start),
            empty_rows=empty_rows,
        )

    def batches() -> Iterator[Batch]:
        most = max(BATCH_CELLS // len(kept), 1)
        for records, lines, empty_rows in blocks:
            for at in range(0, max(len(records), 1), most):
                yield batch(records[at : at + most], lines[at : at + most], empty_rows * (not at))
        rows.schema = text_schema(list(keys))
        missed_keys = len(keys) > len(names) and not request.only_n
        if missed_keys or choose_column(list(keys), wanted) != n_index:
            raise ReadAgainError

    rows = Rows(text_schema(names), n_index, batches())
    return rows


def _learn_keys_up_to_n(open_stream: Opener, request: Request) -> None:
    """Read on until N has a key. The other keys can be learnt on the way."""
    keys, wanted = request.findings.keys, request.options.column
    for records, _, _ in _records(open_stream, request)[1]:
        for record in records:
            with suppress(ValueError):
                found = members(record) or {}
                if len(records) == 1 and found and _is_by_column(found):
                    raise FileError(f"it is one object that holds whole columns; {_SHAPE}")
                new = [key for key in found if key is not BARE and key not in keys]
                keys.update(dict.fromkeys(new))
                check_width(len(keys))
                if new and columns_named(new, wanted):
                    return
    if not keys:
        keys[(wanted or ["n"])[0]] = None


def _is_by_column(found: dict[str | None, Any]) -> bool:
    return BARE not in found and all(bytes(raw)[:1] in b"[{" for raw in found.values())


def _records(open_stream: Opener, request: Request) -> tuple[bool, Iterator[_Records]]:
    """Return whether the file is an array, and its records."""
    pieces, first = utf8_pieces(open_stream, request), b""
    while not first.strip():
        check_length(len(first), 1)
        if not (more := next(pieces, b"")):
            raise FileError("it is empty, without even a record")
        first += more
    if re.match(rb"\s*{[ \t]*[\r\n]", first):
        raise FileError(f"it is one object over several lines; {_SHAPE}")
    if OPENING.match(first):
        return True, ((items, lines, 0) for items, lines in array_items(first, pieces))
    return False, _lines(whole_lines(chain([first], pieces)))


def _lines(blocks: Iterator[bytes]) -> Iterator[_Records]:
    line = 1
    for block in blocks:
        records = block.splitlines() if b"\r" in block else block.removesuffix(b"\n").split(b"\n")
        count, sizes = len(records), np.fromiter(map(len, records), np.int64, len(records))
        if sizes.max() > MAX_RECORD_BYTES:
            check_length(sizes.max(), line + int(sizes.argmax()))
        for row in np.flatnonzero(sizes > MAX_DEPTH).tolist():
            if records[row].count(b"[") + records[row].count(b"{") > MAX_DEPTH:
                punctuation(records[row], line + row)
        rows = np.arange(count)
        if not sizes.all() or any(map(bytes.isspace, records)):
            rows = np.flatnonzero([bool(record.strip()) for record in records])
            records = [records[row] for row in rows.tolist()]
        yield records, line + rows, count - len(records)
        line += count

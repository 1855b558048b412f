"""JSON Lines, and a JSON array of numbers or objects. Every key is a column of text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...errors import FileError, printable
from ...parallel import in_order
from ..arrays import Indices, texts
from ..header import HEAD_ROWS, check_width, choose_column, columns_named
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
from ..text import LF, check_length, utf8_pieces, whole_lines
from .json_array import MAX_DEPTH, OPENING, array_items, punctuation
from .json_values import BARE, Values, glance_at, lay_out, lay_out_quickly, members, on_one_line
from .splitter import places_of

FREE_CELLS = 20_000_000
CELLS_A_BYTE = 10
"""Past `FREE_CELLS`, records times keys may be at most this many times the bytes so far."""

_RECORDS_AT_A_TIME = 512
"""One odd record sends only so many the slow way, and other threads get the GIL in between."""

_SHAPE = "divsub needs JSON Lines, or an array of numbers or objects; in pandas, orient='records'"


class _Records(NamedTuple):
    """Records, each on a line of ``text``."""

    text: bytes
    starts: Indices
    stops: Indices
    lines: Indices
    """In the file."""
    empty_rows: int = 0

    def part(self, start: int, count: int) -> "_Records":
        rows = slice(start, start + count)
        empty_rows = 0 if start else self.empty_rows
        return _Records(
            self.text, self.starts[rows], self.stops[rows], self.lines[rows], empty_rows
        )

    def each(self) -> Iterator[bytes]:
        return map(self.text.__getitem__, map(slice, self.starts.tolist(), self.stops.tolist()))


def read_json(open_stream: Opener, request: Request) -> Rows:
    """Open JSON in either form.

    To read N alone is twice as quick, but shows no other key. A pass that wants all columns
    and meets a new key therefore learns the rest of them, and has to be made again.
    """
    keys, wanted = request.findings.keys, request.options.column
    if not keys:
        _learn_first_keys(open_stream, request)
    names = tuple(keys)
    n_index = choose_column(names, wanted)
    first, kept = (n_index, names[n_index : n_index + 1]) if request.only_n else (0, names)
    in_array, blocks = _records(open_stream, request)

    def parse(records: _Records, faults: Reasons, seen: dict[Any, None]) -> bytes:
        """Return the kept values of some records, and note their faults and their keys."""
        data = np.frombuffer(records.text, np.uint8)
        if ((data[records.starts] == ord("{")) & (data[records.stops - 1] == ord("}"))).all():
            lines = data[records.starts[0] : records.stops[-1]]
            if quick := lay_out_quickly(lines, len(faults), kept, not request.only_n):
                return quick
        parsed = []
        for row, record in enumerate(records.each()):
            try:
                found = members(record)
            except ValueError:
                if in_array:  # with no line ends to go by, rows may have run together
                    line, item = records.lines[row], printable(record.decode(), 60)
                    cause = f"the JSON array is broken at line {line:,}, in the item {item!r}"
                    raise FileError(cause) from None
                found = None
            faults[row] = Reason.MALFORMED_JSON * (found is None)
            parsed.append({names[n_index]: found[BARE]} if found and BARE in found else found or {})
            seen.update(dict.fromkeys(parsed[-1]))
        return lay_out(parsed, kept)

    def batch(records: _Records) -> tuple[Batch, dict[str, None]]:
        """Return a batch, and the keys of those records that took the slow way."""
        faults, size, seen = (
            np.zeros(len(records.lines), np.uint8),
            _RECORDS_AT_A_TIME,
            dict[str, None](),
        )
        # The first pass only sizes the table, so past the start a glance will do if N is plain.
        glances = request.only_n and len(records.lines) and records.lines[0] > HEAD_ROWS
        laid_out = glances and glance_at(records.text, records.starts, records.stops, kept[0])
        starts = range(0, len(faults), size)
        parts = (parse(records.part(at, size), faults[at:][:size], seen) for at in starts)
        values = cache(partial(Values.of, laid_out or b"".join(parts), len(kept)))

        def written(rows: Indices) -> pa.Array:
            chosen = records._replace(starts=records.starts[rows], stops=records.stops[rows])
            return texts([text.strip().replace(b"\r", b"\n").decode() for text in chosen.each()])

        return Batch(
            lambda indices: [values().column(index - first) for index in indices],
            records.lines.take,
            written,
            faults,
            lambda index: ~values().quoted[index - first],
            empty_rows=records.empty_rows,
        ), seen

    count = size = 0

    def parts() -> Iterator[_Records]:
        nonlocal count, size
        most = max(BATCH_CELLS // len(kept), 1)
        for records in blocks:
            count, size = count + len(records.lines), size + len(records.text)
            for at in range(0, max(len(records.lines), 1), most):
                _check_sparseness(count, len(keys), size)
                yield records.part(at, most)

    def batches() -> Iterator[Batch]:
        for made, seen in in_order(batch, parts()):
            keys.update(seen)
            check_width(len(keys))
            if request.only_n or len(keys) == len(names):
                yield made
        _check_sparseness(count, len(keys), size)
        if choose_column(list(keys), wanted) != n_index or (
            len(keys) > len(names) and not request.only_n
        ):
            raise ReadAgainError

    return Rows(text_schema(names), n_index, batches())


def _check_sparseness(records: int, keys: int, size: int) -> None:
    if records * keys > max(FREE_CELLS, CELLS_A_BYTE * size):
        raise FileError(
            f"its {keys:,} or more keys are too sparse: as columns, they pass the limit of "
            f"{CELLS_A_BYTE} cells for each byte. Nest them under one key"
        )


def _learn_first_keys(open_stream: Opener, request: Request) -> None:
    """Learn the keys of the first records, and of as many more as it takes to find N."""
    keys, wanted, has_n = request.findings.keys, request.options.column, False
    in_array, blocks = _records(open_stream, request)
    for records in blocks:
        for row, record in enumerate(records.each()):
            if has_n and row >= HEAD_ROWS:
                break
            with suppress(ValueError):
                if (found := members(record)) is None:
                    continue
                if len(records.lines) == 1 and not in_array and not keys:
                    _check_lone_record(record, found, wanted)
                if new := [key for key in found if key is not BARE and key not in keys]:
                    keys.update(dict.fromkeys(new))
                    check_width(len(keys))
                    has_n |= bool(columns_named(new, wanted))
        if has_n:
            return
    if not keys:
        keys[(wanted or ["n"])[0]] = None


def _check_lone_record(record: bytes, found: dict[Any, Any], wanted: Sequence[str]) -> None:
    """Fail a file of one record that is a whole table, or else more likely an error message."""
    is_object = record.lstrip().startswith(b"{")
    if is_object and found and all(bytes(raw)[:1] in b"[{" for raw in found.values()):
        raise FileError(f"it is one object that holds whole columns; {_SHAPE}")
    if record.strip() == b"null" or (
        is_object and len(found) < 2 and not columns_named(list(found), wanted)
    ):
        raise FileError(
            f"all that it holds is {printable(record.decode(), 80)!r}; if it is no failed export, "
            "give --column"
        )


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
        return True, (_items(*found) for found in array_items(first, pieces))
    return False, _lines(whole_lines(chain([first], pieces)))


def _items(items: list[bytes], lines: Indices) -> _Records:
    sizes = np.fromiter(map(len, items := list(map(on_one_line, items))), np.int64, len(items))
    stops = np.cumsum(sizes + 1) - 1
    return _Records(b"\n".join([*items, b""]), stops - sizes, stops, lines)


def _lines(blocks: Iterator[bytes]) -> Iterator[_Records]:
    line = 1
    for block in blocks:
        text = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
        text = text if text.endswith(b"\n") else text + b"\n"
        stops = places_of(data := np.frombuffer(text, np.uint8), LF)
        starts = np.append(0, stops[:-1] + 1)
        sizes = stops - starts
        check_length(sizes.max(), line + int(sizes.argmax()))
        if sizes.max() > MAX_DEPTH:
            openings = np.searchsorted(np.flatnonzero(data | 0x20 == ord("{")), np.append(0, stops))
            for row in np.flatnonzero(np.diff(openings) > MAX_DEPTH).tolist():
                punctuation(text[starts[row] : stops[row]], line + row)
        filled = sizes > 0
        for row in np.flatnonzero(filled & (data[starts] <= ord(" "))).tolist():
            filled[row] = bool(text[starts[row] : stops[row]].strip())
        rows = np.flatnonzero(filled)
        yield _Records(text, starts[rows], stops[rows], line + rows, len(stops) - len(rows))
        line += len(stops)

"""JSON Lines, and a JSON array of numbers or objects.

Records are split at their top-level punctuation and each value is kept as written. A JSON library
would turn some numbers into floats, and would give up on a whole block for one bad line.
"""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from solver.kernels import Int, U, inline, kernel

from ...errors import FileError
from ..arrays import Bytes, Mask, texts, to_arrow, to_numpy
from ..header import check_width, choose_column, columns_named
from ..rows import BATCH_CELLS, Batch, Opener, Reason, Request, Rows, text_schema
from ..text import (
    CR,
    ESCAPED,
    LF,
    MISSING,
    NUMBER,
    PLAIN,
    QUOTE,
    SPACE,
    Cells,
    Text,
    cut_records,
    ends_line,
    marks,
    next_mark,
)

MAX_DEPTH = 256

_COMMA, _COLON, _BACKSLASH, _OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY = b",:\\{}[]"

_ARRAY_OPENING = re.compile(rb'\s*\[(?![^\r\n]*\][ \t]*[\r\n]+[{["\d])')
"""An opening bracket, but not of a first line that is whole and has more lines after it."""

_ESCAPES = tuple(b'"\\/bfnrt')
_NULL = tuple(b"null")
_HEX = tuple(b"0123456789abcdefABCDEF")
_IN_WORD = np.array([bool(re.match(rb"[\w+.-]", bytes([byte]))) for byte in range(256)])
"""The bytes of a number, or of a word such as true or NaN."""

_START, _STOP, _LINE, _MALFORMED, _MEMBERS = range(5)
"""What `_split` notes for each record. `_MEMBERS` is where its members end."""

_KEY, _VALUE = range(2)

_MORE, _CLOSED, _TOO_DEEP, _BROKEN = range(4)
"""How `_split` ended: in want of more text, at the array's last bracket, or at a fault."""


class _Block(NamedTuple):
    data: Bytes
    records: NDArray[np.int64]
    members: NDArray[np.int32]
    """The spans of each member's key and value. A bare value is a member without a key."""
    keys: pa.DictionaryArray
    empty_rows: int


def read_json(open_stream: Opener, request: Request) -> Rows:
    """Open JSON in either form. Every key that appears is a column, and every column is text."""
    names = {name: index for index, name in enumerate(request.names or [])}

    def learn(block: _Block) -> _Block:
        for key in block.keys.dictionary.to_pylist():
            names.setdefault(key, len(names))
        check_width(len(names))
        return block

    if not names:
        for _ in map(learn, _blocks(Text(open_stream(), request.encoding, []))):
            if request.only_n and columns_named(list(names), request.column):
                break  # the other keys can be learnt on the way
        names = names or {request.column or "n": 0}
    n_index = choose_column(list(names), request.column)
    kept = range(n_index, n_index + 1) if request.only_n else range(len(names))

    def batches() -> Iterator[Batch]:
        text = Text(open_stream(), request.encoding, rows.notes)
        for block in _blocks(text, BATCH_CELLS // len(kept)):
            yield _batch(learn(block), names, n_index, kept)
        rows.schema = text_schema(list(names))

    rows = Rows(text_schema(list(names)), n_index, batches())
    return rows


def _blocks(text: Text, most: int = BATCH_CELLS) -> Iterator[_Block]:
    if re.match(rb"\s*{[ \t]*[\r\n]", text.data):
        raise FileError("it is a JSON object over several lines, not an array or JSON Lines")
    opening = _ARRAY_OPENING.match(text.data)
    in_array = opening is not None
    # An editor shows every item of a one-line array in the same line, so these are counted.
    counted = 0 if in_array and not re.search(rb"[\r\n]", text.data.strip()) else None
    if opening:
        text.use(opening.end(), len(opening[0].splitlines()))
    while True:
        data = text.array
        records, members, used, line, empty, outcome = _split(
            data, text.final, text.line, in_array, min(most, len(data) // 2 + 1)
        )
        if outcome == _TOO_DEEP:
            raise FileError(f"line {line:,} is nested deeper than the limit of {MAX_DEPTH}")
        if outcome == _BROKEN or (in_array and outcome == _MORE and text.final and not used):
            raise FileError(f"the JSON array is cut short or broken at line {line:,}")
        if counted is not None:
            records[:, _LINE] = counted + 1 + np.arange(len(records))
            counted += len(records)
        keys = Cells(data, members, _unescape).column(_KEY).dictionary_encode()
        yield _Block(data, records, members, keys, empty)
        text.use(used, line)
        if outcome == _CLOSED:
            while not text.final and not text.data.strip():
                text.use(len(text.data), line)
            if text.data.strip():
                raise FileError(f"more follows the JSON array that ends in line {line:,}")
        if outcome == _CLOSED or (text.final and not text.data and not in_array):
            return


def _batch(block: _Block, names: dict[str, int], n_index: int, kept: range) -> Batch:
    columns = np.array([*map(names.get, block.keys.dictionary.to_pylist()), n_index], np.int64)
    keys = to_numpy(block.keys.indices)
    spans = _arrange(block.records, block.members, keys, columns, kept.start, len(kept))
    n_index -= kept.start
    cells = Cells(block.data, spans, _unescape)
    return Batch(
        n=partial(cells.column, n_index),
        columns=partial(cells.columns_but, n_index),
        lines=block.records[:, _LINE].take,
        records=partial(cut_records, block.data, block.records),
        faults=(block.records[:, _MALFORMED] != 0) * np.uint8(Reason.MALFORMED_JSON),
        numeric=spans[:, n_index, 2] == NUMBER,
        empty_rows=block.empty_rows,
    )


def _unescape(column: pa.Array, escaped: Mask) -> pa.Array:
    import pyarrow.compute as pc

    mask = to_arrow(escaped)
    quoted = '["' + '","'.join(column.filter(mask).to_pylist()) + '"]'
    return pc.replace_with_mask(column, mask, texts(json.loads(quoted, strict=False)))


@kernel
def _arrange(
    records: NDArray[np.int64],
    members: NDArray[np.int32],
    keys: NDArray[np.int32],
    columns: NDArray[np.int64],
    first_column: int,
    width: int,
) -> NDArray[np.int32]:
    """Put values in their rows and columns. A key given twice spoils its record.

    ``columns`` has the column of each of ``keys``, and then that of a bare value.
    """
    spans = np.zeros((len(records), width, 3), np.int32)
    last_row = np.full(columns.max() + 1, -1)
    first = 0
    for row in range(len(records)):
        for member in range(first, records[row, _MEMBERS]):
            column = columns[-1 if members[member, _KEY, 2] == MISSING else keys[member]]
            records[row, _MALFORMED] |= last_row[column] == row
            last_row[column] = row
            if 0 <= column - first_column < width:
                for part in range(3):
                    spans[row, column - first_column, part] = members[member, _VALUE, part]
        first = records[row, _MEMBERS]
    return spans


@inline
def _string_end(data: Bytes, at: Int) -> tuple[Int, Int]:
    """Return where the string that opens at ``at`` closes, and its kind; `MISSING` if it is bad."""
    kind = PLAIN
    at += 1
    while at < len(data) and data[U(at)] != LF and data[U(at)] != CR:
        if data[U(at)] == QUOTE:
            return at, kind
        if data[U(at)] == _BACKSLASH and at + 1 < len(data) and data[U(at + 1)] >= SPACE:
            at += 1
            valid = data[U(at)] in _ESCAPES
            if data[U(at)] == ord("u"):
                valid = at + 4 < len(data)
                for digit in data[at + 1 : at + 5]:
                    valid &= digit in _HEX
            kind = ESCAPED if valid and kind != MISSING else MISSING
        elif data[U(at)] == _BACKSLASH:
            kind = MISSING
        at += 1
    return at - 1, MISSING


@inline
def _skip_space(data: Bytes, at: Int, stop: Int) -> Int:
    while at < stop and data[U(at)] <= SPACE:
        at += 1
    return at


@inline
def _find(data: Bytes, at: Int, stop: Int, closer: Int) -> tuple[Int, Int]:
    """Return the next comma or ``closer`` outside all strings and brackets, and the depth met."""
    depth, deepest = 0, 0
    while at < stop:
        byte = data[U(at)]
        if byte == QUOTE:
            at, _ = _string_end(data, at)
        elif depth == 0 and (byte == _COMMA or byte == closer):
            break
        elif byte == _OPEN_OBJECT or byte == _OPEN_ARRAY:
            depth += 1
            deepest = max(deepest, depth)
        elif byte == _CLOSE_OBJECT or byte == _CLOSE_ARRAY:
            depth -= 1
        at += 1
    return at, deepest


@inline
def _value(
    data: Bytes, at: Int, stop: Int, members: NDArray[np.int32], member: Int, part: Int
) -> Int:
    """Note the span of the value at ``at``. Return where the next token is, or -1 if it is bad."""
    if at >= stop:
        return -1
    start, byte, kind = at, data[U(at)], PLAIN
    if byte == QUOTE:
        end, kind = _string_end(data, at)
        if kind == MISSING:
            return -1
        start, at = at + 1, end + 1
    elif byte == _OPEN_OBJECT or byte == _OPEN_ARRAY:
        while at < stop and (at == start or data[U(at)] == _COMMA):
            at, _ = _find(data, at + 1, stop, byte + 2)  # "}" and "]" are two on from their mates
        at = end = at + 1
    else:
        while at < stop and _IN_WORD[data[U(at)]]:
            at += 1
        end, kind = at, NUMBER
        is_null = at - start == len(_NULL)
        for index in range(len(_NULL) * is_null):
            is_null &= data[U(start + index)] == _NULL[index]
        if is_null:
            end, kind = start, MISSING
        if at == start:
            return -1
    members[U(member), part, 0], members[U(member), part, 1] = start, end
    members[U(member), part, 2] = kind
    return _skip_space(data, at, stop) if at <= stop else -1


@inline
def _members(data: Bytes, at: Int, stop: Int, members: NDArray[np.int32], count: Int) -> Int:
    """Note the members of one record after the first ``count``. Return the new count, or -1."""
    if data[U(at)] != _OPEN_OBJECT:
        members[U(count), _KEY, 0] = members[U(count), _KEY, 1] = 0
        members[U(count), _KEY, 2] = MISSING
        return count + 1 if _value(data, at, stop, members, count, _VALUE) == stop else -1
    if data[U(stop - 1)] != _CLOSE_OBJECT:
        return -1
    stop -= 1
    at = _skip_space(data, at + 1, stop)
    while at < stop:
        at = _value(data, at, stop, members, count, _KEY) if data[U(at)] == QUOTE else -1
        if at < 0 or data[U(at)] != _COLON:
            return -1
        at = _value(data, _skip_space(data, at + 1, stop), stop, members, count, _VALUE)
        if at < 0 or (at < stop and data[U(at)] != _COMMA):
            return -1
        at, count = _skip_space(data, at + 1, stop), count + 1
    return count


@kernel
def _split(
    data: Bytes, final: bool, line: int, in_array: bool, most: int
) -> tuple[NDArray[np.int64], NDArray[np.int32], int, int, int, int]:
    """Split up to ``most`` whole records off the start of ``data``, which starts in ``line``.

    Return the records, their members, the bytes used, the next line, the count of empty lines
    passed over, and how it ended.
    """
    size = len(data)
    line_ends = marks(data, LF, CR, LF)
    records = np.empty((most, 5), np.int64)
    members = np.empty((size // 2 + 2, 2, 3), np.int32)
    row, count, used, empty, outcome = 0, 0, 0, 0, _MORE
    while row < most and used < size and outcome == _MORE:
        end, depth = used, 0
        if in_array:
            end, depth = _find(data, used, size, _CLOSE_ARRAY)
        else:
            end = next_mark(line_ends, used)
            end += end < size and not ends_line(data, end)
            if end - used > MAX_DEPTH:
                at = used - 1
                while at < end and depth <= MAX_DEPTH:
                    at, depth = _find(data, at + 1, end, 0)
        if depth > MAX_DEPTH:
            outcome = _TOO_DEEP
            break
        # An array's item needs its comma or bracket, and a last CR may be half of a CR LF.
        if (in_array and end == size) or (not final and end + 1 >= size):
            break
        start, stop, first_line = _skip_space(data, used, end), end, line
        while stop > start and data[U(stop - 1)] <= SPACE:
            stop -= 1
        if in_array:
            for at in range(used, end):
                first_line = line if at == start else first_line
                line += ends_line(data, at)
            outcome = _CLOSED if data[U(end)] == _CLOSE_ARRAY else _MORE
        else:
            line += 1
        if start < stop:
            counted = _members(data, start, stop, members, count)
            if in_array and counted < 0:  # with no line ends to go by, rows may have run together
                line, outcome = first_line, _BROKEN
            count = max(count, counted)
            records[U(row), _START], records[U(row), _STOP] = start, stop
            records[U(row), _LINE], records[U(row), _MALFORMED] = first_line, counted < 0
            records[U(row), _MEMBERS] = count
            row += 1
        elif outcome == _MORE:
            empty += 1
        used = min(end + 1, size)
    return records[:row], members[:count], used, line, empty, outcome

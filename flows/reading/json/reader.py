"""JSON Lines, and a JSON array of numbers or objects. Every key is a column of text."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from ...errors import FileError, printable
from ...execution.batches import map_batches
from ..headers.header import HEAD_ROWS, choose_column, columns_named
from ..rows import BATCH_CELLS, Batch, Opener, Request, Rows, text_schema
from ..text import Utf8Text, check_lengths
from .parser import decode, keys_of, parse, with_new_keys
from .records import Blocks, RecordFinder, Records

FREE_CELLS = 20_000_000
CELLS_A_BYTE = 10
"""Past `FREE_CELLS`, records times keys may be at most this many times the bytes so far."""

_START_BYTES = 1 << 20
"""This much of a text shows whether it is an array, and whether that is on one line."""

_SHAPE = "divsub needs JSON Lines, or an array of numbers or objects; in pandas, orient='records'"

_KEY_OF_OBJECTS = r'(?i)"([^"]*+)"\s*+:[\s\[]*+\{(?:[^{}]|\{[^{}]*+\})*?"(?:%s)"\s*:'
"""Matches a key whose value is an object that has a given key, or an array of such objects."""


def read(open_stream: Opener, request: Request) -> Rows:
    """Open JSON in either form."""
    wanted = request.options.column
    text = Utf8Text(open_stream(), request.detected.encoding)
    start = text.start(_START_BYTES).rstrip().decode(errors="replace")
    if not start:
        raise FileError("it is empty, without even a record; export it again, or remove it")
    if re.match(r"{[ \t]*[\r\n]", start):
        _refuse_nested_records(start, wanted)
        raise FileError(f"it is one object over several lines; {_SHAPE}")
    finder = RecordFinder(text, start)
    blocks = finder.find()
    keys = request.detected.keys
    if not keys:
        keys, blocks = _first_keys(blocks, start, wanted)
    # N's key may first appear further down. Detection fails the file if it never does.
    n_index = choose_column(keys, wanted) if columns_named(keys, wanted) else 0
    return Rows(
        text_schema(keys),
        n_index,
        _batches(blocks, keys, n_index),
        finder.count,
        request.detected._replace(keys=keys),
    )


def _batches(blocks: Blocks, keys: tuple[str, ...], n_index: int) -> Iterator[Batch]:
    """Parse records on all cores."""
    parts = _parts(blocks, len(keys))
    all_keys = keys
    for batch in map_batches(partial(parse, keys=keys, n_index=n_index), parts, Records.size):
        all_keys = with_new_keys(all_keys, [batch.evidence().new_keys])  # refuses too many
        yield batch


def _parts(blocks: Blocks, width: int) -> Blocks:
    """Divide blocks into batches, up to a record by which the file has too many cells."""
    rows = 0
    size = 0
    for records in blocks:
        sizes = records.stops - records.starts
        check_lengths(sizes, records.lines)
        cells = width * (rows + np.arange(1, len(sizes) + 1))
        if np.any(cells > np.maximum(FREE_CELLS, CELLS_A_BYTE * (size + np.cumsum(sizes + 1)))):
            raise FileError(
                "its keys are too sparse: as columns, they pass the limit of "
                f"{CELLS_A_BYTE} cells for each byte. Nest them under one key"
            )
        rows += len(sizes)
        size += np.sum(sizes + 1)
        yield from records.parts(BATCH_CELLS // width)


def _first_keys(
    blocks: Blocks, start: str, wanted: tuple[str, ...]
) -> tuple[tuple[str, ...], Blocks]:
    """Return the keys of the first records, and all blocks. Bare values get N's name as a key."""
    head = []
    own_keys: list[list[str] | None] = []
    for records in blocks:
        head.append(records)
        own_keys += keys_of(records, slice(HEAD_ROWS - len(own_keys)))
        if len(own_keys) == HEAD_ROWS:
            break
    keys = with_new_keys((), own_keys)
    lacks_n = not columns_named(keys, wanted)
    if lacks_n:
        _refuse_nested_records(start, wanted)
    if own_keys == [list(keys)] and not head[0].in_array:
        _refuse_lone_record(head, lacks_n)
    return keys or wanted[:1] or ("n",), chain(head, blocks)


def _refuse_nested_records(start: str, wanted: tuple[str, ...]) -> None:
    """Fail a file whose N is one level down, as in ``{"count": 1, "data": [{"n": 6}]}``."""
    names = "|".join(map(re.escape, wanted or ["n"]))
    if nested := re.search(_KEY_OF_OBJECTS % names, start):
        raise FileError(
            f"its records are nested under the key {printable(nested[1], 60)!r}; export only "
            "those, as JSON Lines or as an array"
        )


def _refuse_lone_record(head: list[Records], lacks_n: bool) -> None:
    """Fail a file of one record that is a whole table, or is more likely an error message."""
    (record,) = [text.as_py() for records in head for text in records.as_written(slice(1))]
    parsed = decode(record)
    is_object = isinstance(parsed, tuple)
    if is_object and parsed and all(isinstance(value, list | tuple) for _, value in parsed):
        raise FileError(f"it is one object that holds whole columns; {_SHAPE}")
    if parsed is None or (is_object and len(parsed) < 2 and lacks_n):
        raise FileError(
            f"all that it holds is {printable(record, 80)!r}, so it may be a failed "
            "export. If the file is valid, name its N column with --column"
        )

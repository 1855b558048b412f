"""JSON Lines, and a JSON array of numbers or objects. Every key is a column of text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from ...errors import FileError, printable
from ...execution.batches import map_batches
from ..evidence import Evidence
from ..headers.header import HEAD_ROWS, check_width, choose_column, columns_named
from ..rows import BATCH_CELLS, Batch, Opener, Request, Rows, text_schema
from ..text import Utf8Text
from .parser import BARE, members, parse
from .records import SHAPE, Records, find_records

FREE_CELLS = 20_000_000
CELLS_A_BYTE = 10
"""Past `FREE_CELLS`, records times keys may be at most this many times the bytes so far."""


def read(open_stream: Opener, request: Request) -> Rows:
    """Open JSON in either form."""
    wanted = request.options.column
    text = Utf8Text(open_stream, request)
    counts = []

    def count(records: Records) -> Records:
        counts.append(len(records.lines))
        return records

    blocks: Iterator[Records] = map(count, find_records(text.pieces()))
    keys = request.detected.keys
    if not keys:
        head = _first_blocks(blocks)
        keys = _first_keys(head, wanted)
        blocks = chain(head, blocks)
    # N's key may first appear further down. Detection fails the file if it never does.
    n_index = choose_column(keys, wanted) if columns_named(keys, wanted) else 0
    return Rows(
        text_schema(keys),
        n_index,
        _batches(blocks, keys, n_index),
        lambda: sum(counts),
        replace(request.detected, keys=keys),
        encoding=lambda: text.encoding,
    )


def _batches(blocks: Iterator[Records], keys: tuple[str, ...], n_index: int) -> Iterator[Batch]:
    """Parse records on all cores. A key that is not among ``keys`` is reported as evidence."""
    batch_rows = max(BATCH_CELLS // len(keys), 1)
    parts = (part for records in blocks for part in records.parts(batch_rows))
    sparseness = _Sparseness(len(keys))
    for records, batch, new_keys in map_batches(
        partial(parse, keys=keys, n_index=n_index), parts, Records.size
    ):
        sparseness.check(records, new_keys)
        batch.evidence = partial(Evidence, new_keys=tuple(new_keys))
        yield batch


class _Sparseness:
    """Refuses a file at the first record where it has too many keys for its size."""

    def __init__(self, known_keys: int) -> None:
        self._known_keys = known_keys
        self._first_rows: dict[str, int] = {}
        self._rows = 0
        self._bytes = 0

    def check(self, records: Records, new_keys: dict[str, int]) -> None:
        """Take the next records, and the row among them in which each new key first appears."""
        for key, row in new_keys.items():
            self._first_rows.setdefault(key, self._rows + row)
        sizes = records.stops - records.starts + 1
        most_keys = self._known_keys + len(self._first_rows)
        if (self._rows + len(sizes)) * most_keys > FREE_CELLS:
            rows = self._rows + np.arange(1, len(sizes) + 1)
            keys = self._known_keys + np.searchsorted(list(self._first_rows.values()), rows)
            allowed = np.maximum(FREE_CELLS, CELLS_A_BYTE * (self._bytes + np.cumsum(sizes)))
            if (rows * keys > allowed).any():
                raise FileError(
                    "its keys are too sparse: as columns, they pass the limit of "
                    f"{CELLS_A_BYTE} cells for each byte. Nest them under one key"
                )
        check_width(most_keys)
        self._rows += len(sizes)
        self._bytes += int(sizes.sum())


def _first_blocks(blocks: Iterator[Records]) -> list[Records]:
    """Read until there are `HEAD_ROWS` records."""
    head = []
    count = 0
    for records in blocks:
        head.append(records)
        count += len(records.lines)
        if count >= HEAD_ROWS:
            break
    return head


def _first_keys(head: list[Records], wanted: Sequence[str]) -> tuple[str, ...]:
    """Return the keys of the first records. Bare values get N's name as their key."""
    each = (record for records in head for record in records.chosen(slice(HEAD_ROWS)).each())
    first_records = list(islice(each, HEAD_ROWS))
    keys: dict[str, None] = {}
    for record in first_records:
        try:
            found = members(record) or {}
        except ValueError:
            continue
        if len(first_records) == 1 and not head[0].in_array:
            _check_lone_record(record, found, wanted)
        keys.update({key: None for key in found if key is not BARE})
        check_width(len(keys))
    return tuple(keys) or tuple(wanted[:1]) or ("n",)


def _check_lone_record(record: bytes, found: dict[Any, Any], wanted: Sequence[str]) -> None:
    """Fail a file of one record that is a whole table, or is more likely an error message."""
    is_object = record.lstrip().startswith(b"{")
    if is_object and found and all(bytes(raw)[:1] in b"[{" for raw in found.values()):
        raise FileError(f"it is one object that holds whole columns; {SHAPE}")
    says_little = is_object and len(found) < 2 and not columns_named(list(found), wanted)
    if says_little or record.strip() == b"null":
        raise FileError(
            f"all that it holds is {printable(record.decode(), 80)!r}, so it may be a failed "
            "export. If the file is valid, name its N column with --column"
        )

"""JSON Lines, and a JSON array of numbers or objects. Every key is a column of text."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ...errors import FileError, printable
from ...parallel import in_order
from ..header import HEAD_ROWS, check_width, choose_column, columns_named
from ..rows import BATCH_CELLS, Batch, Opener, ReadAgainError, Request, Rows, text_schema
from ..text import utf8_pieces
from .json_parser import BARE, members, parse
from .json_text import SHAPE, Records, find_records

FREE_CELLS = 20_000_000
CELLS_A_BYTE = 10
"""Past `FREE_CELLS`, records times keys may be at most this many times the bytes so far."""


def read_json(open_stream: Opener, request: Request) -> Rows:
    """Open JSON in either form."""
    keys, wanted = request.findings.keys, request.options.column
    if not keys:
        keys.update(_first_keys(find_records(utf8_pieces(open_stream, request)), wanted))
    names = tuple(keys)
    n_index = choose_column(names, wanted)
    blocks = find_records(utf8_pieces(open_stream, request))
    return Rows(text_schema(names), n_index, _batches(blocks, names, n_index, request))


def _batches(
    blocks: Iterator[Records], names: tuple[str, ...], n_index: int, request: Request
) -> Iterator[Batch]:
    """Parse records on all cores.

    To read N alone is twice as quick, but shows no other key. A pass that wants all columns
    and meets a new key therefore learns the rest of them, and has to be made again.
    """
    keys, count, size = request.findings.keys, 0, 0
    batch_rows = BATCH_CELLS if request.only_n else max(BATCH_CELLS // len(names), 1)

    def parts() -> Iterator[Records]:
        nonlocal count, size
        for records in blocks:
            count, size = count + len(records.lines), size + len(records.text)
            for part in records.parts(batch_rows):
                _check_sparseness(count, len(keys), size)
                yield part

    def lacks_columns() -> bool:
        return len(keys) > len(names) and not request.only_n

    parser = partial(parse, keys=names, n_index=n_index, only_n=request.only_n)
    for batch, keys_met in in_order(parser, parts()):
        keys.update(keys_met)
        check_width(len(keys))
        if not lacks_columns():
            yield batch
    _check_sparseness(count, len(keys), size)
    if choose_column(list(keys), request.options.column) != n_index or lacks_columns():
        raise ReadAgainError


def _check_sparseness(records: int, keys: int, size: int) -> None:
    if records * keys > max(FREE_CELLS, CELLS_A_BYTE * size):
        raise FileError(
            f"its {keys:,} or more keys are too sparse: as columns, they pass the limit of "
            f"{CELLS_A_BYTE} cells for each byte. Nest them under one key"
        )


def _first_keys(blocks: Iterator[Records], wanted: Sequence[str]) -> dict[str, None]:
    """Return the keys of the first records, and of as many more as it takes to find N."""
    keys: dict[str, None] = {}
    has_n = False
    for records in blocks:
        for row, record in enumerate(records.each()):
            if has_n and row >= HEAD_ROWS:
                break
            with suppress(ValueError):
                if (found := members(record)) is None:
                    continue
                if len(records.lines) == 1 and not records.in_array and not keys:
                    _check_lone_record(record, found, wanted)
                if new := [key for key in found if key is not BARE and key not in keys]:
                    keys.update(dict.fromkeys(new))
                    check_width(len(keys))
                    has_n |= bool(columns_named(new, wanted))
        if has_n:
            break
    return keys or {(wanted or ["n"])[0]: None}


def _check_lone_record(record: bytes, found: dict[Any, Any], wanted: Sequence[str]) -> None:
    """Fail a file of one record that is a whole table, or else more likely an error message."""
    is_object = record.lstrip().startswith(b"{")
    if is_object and found and all(bytes(raw)[:1] in b"[{" for raw in found.values()):
        raise FileError(f"it is one object that holds whole columns; {SHAPE}")
    says_little = is_object and len(found) < 2 and not columns_named(list(found), wanted)
    if says_little or record.strip() == b"null":
        raise FileError(
            f"all that it holds is {printable(record.decode(), 80)!r}; if it is no failed export, "
            "give --column"
        )

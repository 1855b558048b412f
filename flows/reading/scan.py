"""One pass over an input with every row checked: what the survey and the join both do."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np

from solver.rules import Positions

from ..stages.discover import Source
from ..storage import storage_for
from .arrays import to_arrow, to_mask
from .formats import open_rows
from .rows import Batch, Indices, Reason, Reasons, Request, Rows
from .values import read_values

_T = TypeVar("_T")


class Checked(NamedTuple):
    """A batch, divided into good and bad rows."""

    batch: Batch
    positions: Positions
    """Of the good rows only."""
    reasons: Reasons
    bad: Indices
    marks: set[str]
    offset: int
    """Roughly how far into the stored file the reading has come."""


@contextmanager
def scan(
    source: Source, request: Request, decimal_mark: str | None
) -> Iterator[tuple[Rows, Iterator[Checked]]]:
    """Open an input, and read its batches one ahead of the caller."""
    storage, files = storage_for(source.path), []

    def open_file() -> BinaryIO:
        files.append(storage.open(source.path))
        return files[-1]

    with open_rows(source.name, open_file, request) as rows:
        # Only between two reads: `tell` during one spoils a buffered file's idea of its place.
        placed = ((batch, files[-1].tell()) for batch in rows.batches)
        with closing(_ahead(placed)) as batches:
            yield rows, (_check(rows, batch, decimal_mark, offset) for batch, offset in batches)


def _check(rows: Rows, batch: Batch, decimal_mark: str | None, offset: int) -> Checked:
    notation = rows.notation._replace(decimal_mark=decimal_mark)
    if batch.faults is not None and batch.faults.any():
        # What stands in the N field of a broken row is no evidence of the decimal mark.
        column = batch.n().take(to_arrow(np.arange(len(batch.faults)), batch.faults == 0))
        positions, reasons, marks = read_values(column, notation, batch.numeric)
        reasons = np.where(batch.faults, batch.faults, reasons)
    else:
        positions, reasons, marks = read_values(batch.n(), notation, batch.numeric)
    bad = np.flatnonzero(reasons) if reasons.any() else np.empty(0, np.int64)
    if rows.one_column_text and len(bad):
        import pyarrow.compute as pc

        split = to_mask(pc.match_substring_regex(batch.records(bad), r'^("[^"]*")?[^"]*[,;\t|]'))
        reasons[bad[split & (reasons[bad] == Reason.NOT_A_NUMBER)]] = Reason.TOO_MANY_FIELDS
    return Checked(
        batch, positions[reasons == 0] if len(bad) else positions, reasons, bad, marks, offset
    )


def _ahead(items: Iterator[_T]) -> Generator[_T, None, None]:
    """Yield ``items`` while a thread makes the next one. A single item starts no thread."""
    ready = list(islice(items, 2))
    if len(ready) == 2:
        yield ready.pop(0)
        with ThreadPoolExecutor(1) as pool:
            while ready:
                following = pool.submit(list, islice(items, 1))
                yield ready.pop()
                ready = following.result()
    yield from ready

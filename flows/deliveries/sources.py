"""Open what a result is made from: an input, or a stored result that stands in for its input."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from solver.progress import Progress

from ..arrays import Indices, to_numpy
from ..output.columns import N, added_fields
from ..reading.content import Content
from ..reading.opening import choose_format, open_rows
from ..reading.rows import Batch, OpenRows, Request, Rows
from ..settings.formats import Format
from .facts import StoredResult


class FileToRead(NamedTuple):
    path: str
    name: str
    """The name that shows its format."""
    size: int


class OpenSource(NamedTuple):
    """The bytes that a result is made from, their format, and a way to read their rows."""

    content: Content
    format: Format
    open_rows: OpenRows


@contextmanager
def open_file(
    file: FileToRead, given_format: str | None, progress: Progress
) -> Iterator[OpenSource]:
    """Open a file as it is."""
    with Content(file.path, file.name, file.size, progress) as content:
        kind = choose_format(content, given_format)
        yield OpenSource(content, kind, partial(open_rows, content, kind))


@contextmanager
def as_input_rows(open_parquet: OpenRows, result: StoredResult, request: Request) -> Iterator[Rows]:
    """Open a result as its input's rows: without the added columns, and under the old names."""
    options = result.provenance.options
    added = added_fields(moves="moves" in options, lineage="lineage" in options)

    def with_input_lines(batch: Batch) -> Batch:
        def lines(rows: Indices) -> Indices:
            if "lineage" not in options:
                return np.zeros_like(rows)
            return to_numpy(batch.columns([line_index])[0])[rows]

        return replace(batch, lines=lines)

    with open_parquet(request._replace(is_result=True)) as rows:
        line_index = len(rows.schema) - 2
        width = len(rows.schema) - len(added) - len(result.provenance.missing_columns)
        ours = {field.name for field in (N, *added)}
        names = [_name_in_input(name, ours) for name in rows.schema.names[:width]]
        names[rows.n_index] = (result.provenance.column or "n").rpartition("!")[2]
        fields = map(pa.Field.with_name, rows.schema, names)
        rows.schema = pa.schema(fields, rows.schema.metadata)
        rows.stored = rows.stored and rows.stored[:width]
        rows.batches = map(with_input_lines, rows.batches)
        yield rows


def _name_in_input(name: str, ours: set[str]) -> str:
    """Undo the renaming of a column whose name clashed with one of ours."""
    stem = name.removesuffix("_input")
    return stem if stem.casefold() in ours else name

"""Open the file that a result is made from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from solver.progress import Progress

from ..reading.content import Content
from ..reading.opening import choose_format, open_rows
from ..reading.rows import OpenRows, Request, Rows
from ..settings.formats import Format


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
    file: FileToRead,
    given_format: str | None,
    partitions: Mapping[str, str | None],
    progress: Progress,
) -> Iterator[OpenSource]:
    """Open a file as it is."""
    with Content(file.path, file.name, file.size, progress) as content:
        kind = choose_format(content, given_format)
        yield OpenSource(content, kind, partial(open_in_partitions, content, kind, partitions))


@contextmanager
def open_in_partitions(
    content: Content, kind: Format, partitions: Mapping[str, str | None], request: Request
) -> Iterator[Rows]:
    """Open rows, and tell them the values of the ``key=value`` folders above their input."""
    with open_rows(content, kind, request) as rows:
        rows.partitions = partitions
        yield rows

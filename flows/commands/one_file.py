"""What ``inspect`` and ``annotate`` share: one input, read as a run would read it."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ..catalog.paths import partition_values
from ..deliveries.sources import open_in_partitions
from ..errors import FileError, RunError, describe
from ..reading.content import Content
from ..reading.detection import BatchKeeper, Detection, detect
from ..reading.opening import choose_format
from ..reading.rows import Batch, Request, Rows
from ..reports.text import short
from ..settings.file import load_settings
from ..settings.formats import Format
from ..settings.options import ReadingOptions
from ..storage import as_typed, location, storage_for

_T = TypeVar("_T")


class OneFile(NamedTuple):
    """An input that has been read once to detect its format."""

    name: str
    content: Content
    kind: Format
    detection: Detection
    open_again: Callable[[], Rows]

    def map(self, rows: Rows, work: Callable[[Batch], _T]) -> Generator[_T]:
        """Yield ``work`` of each batch in order. An error names the input."""
        with _naming_in_errors(self.name):
            yield from rows.map(work)


def reading_options(name: str, given: dict[str, Any]) -> ReadingOptions:
    """Return the options under which a run would read this input."""
    settings = load_settings(given | {"inputs": name, "output": "unused"})
    if settings.config:
        print(f"divsub: using the settings in {short(settings.config)}", file=sys.stderr)
    return settings.for_input(as_typed(name), storage_for(name).resolve(name))


@contextmanager
def one_file(
    name: str, options: ReadingOptions, keeper: BatchKeeper | None = None
) -> Iterator[OneFile]:
    """Open an input. A pipe is first copied to a temporary file, as it is read twice."""
    name = location(name)
    storage = storage_for(name)
    path = storage.absolute(name)
    kind = "file" if name == "-" else storage.kind(path)
    if kind != "file":
        raise RunError(f"{name} {'is a folder; give one file' if kind else 'does not exist'}")
    is_pipe = name == "-" or not (storage.is_remote or os.path.isfile(path))
    with ExitStack() as stack:
        if is_pipe or name.startswith("/dev/"):
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            pipe = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
            shutil.copyfileobj(pipe, copy)
            copy.flush()
            path = copy.name
            is_pipe = True
        with _naming_in_errors(name):
            stamp = storage.stamp(path)
            content = stack.enter_context(Content(path, name, stamp.size))
            file_format = choose_format(content, options.format, guess=is_pipe)
            partitions = partition_values(storage.resolve(path), as_typed(path))
            opener = partial(open_in_partitions, content, file_format, partitions)
            detection = detect(opener, options, keeper=keeper)

        @_naming_in_errors(name)
        def open_again() -> Rows:
            return stack.enter_context(opener(Request(options, detection.format)))

        yield OneFile(name, content, file_format, detection, open_again)
        with _naming_in_errors(name):
            if storage.stamp(path) != stamp:
                raise FileError("it changed while it was being read; try again when it is complete")


@contextmanager
def _naming_in_errors(name: str) -> Iterator[None]:
    """Turn an error in reading into a `FileError` that starts with the input's name."""
    try:
        yield
    except (RunError, SystemError):
        raise
    except Exception as error:  # each library raises its own type of error for a bad file
        raise FileError(f"{name}: {describe(error)}") from error

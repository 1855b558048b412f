"""What ``inspect`` and ``annotate`` share: one input, read as a run would read it."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from ..errors import FileError, RunError, describe
from ..reading.content import Content
from ..reading.detection import Detection, detect
from ..reading.rows import Request, Rows
from ..reports.text import short
from ..settings.file import load_settings
from ..settings.options import ReadingOptions, location
from ..storage import storage_for


class OneFile(NamedTuple):
    """An input that has been read once to detect its format, and is open again."""

    content: Content
    found: Detection
    rows: Rows


def reading_options(name: str, given: dict[str, Any]) -> ReadingOptions:
    """Return the options under which a run would read this input."""
    settings = load_settings(given | {"inputs": name, "output": "unused"})
    if settings.config:
        print(f"divsub: using the settings in {short(settings.config)}", file=sys.stderr)
    storage = storage_for(name)
    as_given = name if name.startswith("s3://") else os.path.abspath(name)
    return settings.for_input(as_given, storage.resolve(name))


@contextmanager
def one_file(name: str, options: ReadingOptions) -> Iterator[OneFile]:
    """Open an input. A pipe is first copied to a temporary file, as it is read twice."""
    storage = storage_for(name := location(name))
    path = storage.absolute(name)
    kind = "file" if name == "-" else storage.kind(path)
    if kind != "file":
        raise RunError(f"{name} {'is a folder; give one file' if kind else 'does not exist'}")
    is_pipe = name == "-" or not (name.startswith("s3://") or os.path.isfile(path))
    with ExitStack() as stack:
        if is_pipe or name.startswith("/dev/"):
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            pipe = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
            shutil.copyfileobj(pipe, copy)
            copy.flush()
            path = copy.name
            is_pipe = True
        try:
            stamp = storage.stamp(path)
            content = stack.enter_context(
                Content(path, name, options.format, stamp.size, guess=is_pipe)
            )
            found = detect(content, options)
            request = Request(options, found.format)
            yield OneFile(content, found, stack.enter_context(content.rows(request)))
            if storage.stamp(path) != stamp:
                raise FileError("it changed while it was being read; try again when it is complete")
        except (RunError, BrokenPipeError, SystemError):
            raise
        except Exception as error:  # each library raises its own type of error for a bad file
            raise FileError(f"{name}: {describe(error)}") from error

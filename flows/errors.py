"""The kinds of error, and how an error is worded for the user."""

import os
import re
import traceback
from collections.abc import Sequence

OUR_FAULT = "This is a fault in divsub; please report it"


class UsageError(ValueError):
    """The settings are invalid, so nothing was tried."""


class RunError(Exception):
    """The run as a whole cannot go on."""


class FileError(Exception):
    """One input cannot be solved as it is. The others go on, and a retry would not help."""

    def __init__(self, cause: str, **for_report: object) -> None:
        super().__init__(cause)
        self.for_report = for_report


def describe(error: BaseException) -> str:
    """Return the cause of ``error`` on one line, without the credentials of any URL in it."""
    if isinstance(error, MemoryError):
        return f"out of memory ({error}); give a lower --memory or --threads"
    if type(error).__name__ == "BadZipFile":
        return f"it is a zip archive that is cut short or damaged ({error}); copy it again"
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    if isinstance(error, OSError) and error.strerror and error.filename:
        text += f": {error.filename}"
    return re.sub(r"://[^/\s]*@", "://", " ".join(text.split())) or type(error).__name__


def show_traceback_if_asked() -> None:
    """Print the error being handled, if ``DIVSUB_DEBUG`` is set."""
    if os.environ.get("DIVSUB_DEBUG"):
        traceback.print_exc()


def printable(text: str, limit: int | None = None) -> str:
    """Return ``text`` with control characters escaped, cut to ``limit`` characters."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 3] + "..."
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def at_most(texts: Sequence[str], most: int, rest: str = "and {:,} more") -> list[str]:
    """Return the first texts, and then one that counts the others."""
    others = len(texts) - most
    return [*texts[:most], rest.format(others)] if others > 0 else list(texts)


def first_few(items: Sequence[object], most: int, width: int = 40) -> str:
    """Return the start of a list on one line, safe to print.

    >>> first_few([1, 2, 3], 2)
    '1, 2, and 1 more'
    """
    return ", ".join(printable(text, width) for text in at_most(list(map(str, items)), most))

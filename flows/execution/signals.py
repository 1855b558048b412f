"""Let Ctrl-C and SIGTERM stop a run, without being mistaken for an error in a file.

Python raises a signal's exception in the main thread, wherever that is. Libraries swallow it or
wrap it: out of a Numba kernel it comes as a `SystemError`.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from solver.progress import Progress
from solver.threads import in_order

_Item = TypeVar("_Item")
_T = TypeVar("_T")


def stoppable_map(
    work: Callable[[_Item, Progress], _T], items: Sequence[_Item], at_once: int, progress: Progress
) -> list[_T]:
    """Return ``work(item)`` for each item. This thread only waits, so it receives signals cleanly.

    After a signal or an error, running work stops when it next reports progress.
    """
    stopped = threading.Event()
    errors: list[Exception] = []

    def unless_stopped(count: int) -> None:
        if stopped.is_set():
            raise errors[0] if errors else KeyboardInterrupt
        progress(count)

    def attempt(item: _Item) -> _T:
        try:
            return work(item, unless_stopped)
        except Exception as error:
            errors.append(error)
            stopped.set()
            raise

    return list(in_order(attempt, items, at_once, stop=stopped))


@contextmanager
def with_signals() -> Iterator[None]:
    """If a library has wrapped a signal's exception in another error, raise the original."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while isinstance(cause, Exception):
            cause = cause.__cause__
        raise cause or error  # noqa: B904

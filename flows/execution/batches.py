"""Work on the batches of all files in parallel, within one budget of threads and memory."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from typing import TypeVar

from solver.threads import in_order, thread_count

_Item = TypeVar("_Item")
_T = TypeVar("_T")


BUDGET_BYTES = 768 << 20
"""What the batches in flight may take together, across all files and stages."""

_streams: set[object] = set()
"""The calls of `map_batches` that are under way. Each gets an equal share of the budget."""


def map_batches(
    work: Callable[[_Item], _T], batches: Iterable[_Item], size_of: Callable[[_Item], int]
) -> Generator[_T]:
    """Yield ``work(batch)`` for each batch in order, while threads work on the next ones.

    ``size_of`` estimates the memory that a batch takes while it is worked on.
    """
    threads = thread_count()
    errors = []

    def until_error() -> Iterator[_Item]:
        try:
            yield from batches
        except Exception as error:
            errors.append(error)

    def is_full(started: Collection[_Item]) -> bool:
        # One stream may only feed another and use little processor time, so each gets twice its
        # share of the threads.
        most = min(threads, 2 * threads // len(_streams))
        size = sum(map(size_of, started))
        return len(started) > 1 and (len(started) > most or size > BUDGET_BYTES // len(_streams))

    _streams.add(is_full)
    try:
        yield from in_order(work, until_error(), threads, is_full)
    finally:
        _streams.remove(is_full)
    if errors:  # raised only after the earlier results, so that a file's first fault is reported
        raise errors[0]

"""The callback through which long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[int], None]
"""Called with the units of work done since the last call. It may raise to stop the work."""


def silent(count: int) -> None:
    """Report progress to nobody."""

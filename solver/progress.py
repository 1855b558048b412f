"""How long work says that it is moving."""

from collections.abc import Callable

Progress = Callable[[int], None]
"""Told how many more units of work are done. It may raise to stop the work."""


def silent(count: int) -> None:
    """Report progress to nobody."""

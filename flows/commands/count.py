"""``divsub count``: each player's wins in a range."""

import time

from solver import PLAYERS, count_wins

from ..errors import UsageError
from ..execution.progress import TerminalDisplay
from .numbers import parse_positions

_SAMPLE = 2**29
"""The positions that are timed to estimate a long count. They take about a tenth of a second."""

_ESTIMATE_ABOVE = 100 * _SAMPLE
"""Shorter ranges are not estimated, so that timing the sample adds little to any count."""

_LONG_SECONDS = 180

_UNITS = {"years": 365 * 86_400, "days": 86_400, "hours": 3_600, "minutes": 60}


def count(first: str, last: str) -> None:
    """Print a tab-separated line for each player: the name, the wins and their share."""
    start, end = parse_positions([first, last]).tolist()
    if start > end:
        raise UsageError(f"FIRST, {start}, is larger than LAST, {end}; swap them")
    total = end - start + 1
    display = TerminalDisplay()
    if total > _ESTIMATE_ABOVE:
        seconds = _seconds_per_position(end) * total
        if seconds > _LONG_SECONDS:
            display.say(
                f"counting {total:,} positions will take about {_in_words(seconds)}; "
                "press Ctrl-C to stop"
            )
    with display.bar("count", total) as progress:
        wins = count_wins(start, end, progress=progress)
    for player, won in zip(reversed(PLAYERS), (wins.jon, wins.arya), strict=True):
        print(f"{player}\t{won}\t{won / total:.4%}")


def _seconds_per_position(end: int) -> float:
    """Time a sample from the end of a range, where counting is slowest."""
    count_wins(end, end)  # loads the kernels, which must not be timed
    started = time.perf_counter()
    count_wins(end - _SAMPLE + 1, end)
    return (time.perf_counter() - started) / _SAMPLE


def _in_words(seconds: float) -> str:
    """Return a duration of two minutes or more in a fitting unit.

    >>> _in_words(200), _in_words(90_000), _in_words(2e8)
    ('3 minutes', '25 hours', '6 years')
    """
    unit = next(unit for unit, length in _UNITS.items() if seconds >= 2 * length)
    return f"{seconds / _UNITS[unit]:,.0f} {unit}"

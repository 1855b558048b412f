"""``divsub count``: each player's wins in a range."""

import time

from humanize import naturaldelta

from solver import PLAYERS, count_wins

from ..errors import UsageError
from ..execution.progress import TerminalDisplay
from .numbers import parse_positions

_SAMPLE = 2**29
"""The positions that are timed to estimate a long count. They take about a tenth of a second."""

_LONG_COUNT = 10**12
"""A count of more positions than this may take minutes, so its time is estimated first."""


def count(first: str, last: str) -> None:
    """Print a tab-separated line for each player: the name, the wins and their share."""
    start, end = parse_positions([first, last]).tolist()
    if start > end:
        raise UsageError(f"FIRST, {start}, is larger than LAST, {end}; swap them")
    total = end - start + 1
    display = TerminalDisplay()
    if total > _LONG_COUNT:
        duration = naturaldelta(_seconds_per_position(end) * total)
        display.say(
            f"counting {total:,} positions will take about {duration}; press Ctrl-C to stop"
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

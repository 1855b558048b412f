"""``divsub count``: each player's wins in a range."""

from collections.abc import Iterator

import numpy as np

from solver import PLAYERS, Solver, count_wins

from ..errors import UsageError
from ..execution.progress import TerminalDisplay
from .numbers import parse_positions

_LONGEST_MAP = 10_000
_MAP_WIDTH = 50


def count(first: str, last: str, map: bool = False) -> None:
    """Print a tab-separated line for each player: the name, the wins and their share.

    With ``map``, first draw who wins from each N.
    """
    start, end = parse_positions([first, last]).tolist()
    if start > end:
        raise UsageError(f"FIRST, {start}, is larger than LAST, {end}; swap them")
    total = end - start + 1
    if map:
        if total > _LONGEST_MAP:
            raise UsageError(
                f"--map draws at most {_LONGEST_MAP:,} numbers, and this range has {total:,}; "
                "give a shorter one, or leave --map out"
            )
        print(*_map_lines(start, end), sep="\n")
    with TerminalDisplay().bar("count", total) as progress:
        wins = count_wins(start, end, progress=progress)
    for player, won in zip(reversed(PLAYERS), (wins.jon, wins.arya), strict=True):
        print(f"{player}\t{won}\t{won / total:.4%}")


def _map_lines(first: int, last: int) -> Iterator[str]:
    """Yield a character for each N, in lines that start at round numbers, and then a key."""
    positions = first + np.arange(last - first + 1)
    jon_wins = Solver.for_positions(positions).jon_wins(positions)
    indent = first % _MAP_WIDTH
    marks = " " * indent + "".join("." if wins else "#" for wins in jon_wins)
    for offset in range(0, len(marks), _MAP_WIDTH):
        label = first - indent + offset
        yield f"{label:>{len(str(last))}}  {marks[offset : offset + _MAP_WIDTH]}"
    yield "(# Arya wins, . Jon wins)"

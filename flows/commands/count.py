"""``divsub count``: each player's wins in a range."""

from solver import PLAYERS, count_wins

from ..errors import UsageError
from ..execution.progress import TerminalDisplay
from .numbers import parse_positions


def count(first: str, last: str) -> None:
    """Print a tab-separated line for each player: the name, the wins and their share."""
    start, end = parse_positions([first, last]).tolist()
    if start > end:
        raise UsageError(f"FIRST, {start}, is larger than LAST, {end}; swap them")
    total = end - start + 1
    with TerminalDisplay().bar("count", total) as progress:
        wins = count_wins(start, end, progress=progress)
    for player, won in zip(reversed(PLAYERS), (wins.jon, wins.arya), strict=True):
        print(f"{player}\t{won}\t{won / total:.4%}")

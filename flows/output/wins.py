"""Count the wins among solved rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from solver import PLAYERS
from solver.rules import Positions

from ..arrays import Mask

SIZES = ("below 10^3", *(f"10^{p} to 10^{p + 3}" for p in range(3, 18, 3)), "from 10^18")

SHOWN_ANSWERS = 5


@dataclass
class WinCounts:
    """Solved rows, by size of N and by winner."""

    counts: Positions = field(default_factory=lambda: np.zeros((len(SIZES), 2), np.int64))
    """For each size, the rows and then Jon's wins."""
    largest: int = 0
    first: list[dict[str, Any]] = field(default_factory=list)
    """The N and the winner of the first few rows."""

    @classmethod
    def of(cls, positions: Positions, jon_wins: Mask) -> "WinCounts":
        wins = cls(largest=int(positions.max(initial=0)))
        for n, jon_won in zip(positions[:SHOWN_ANSWERS].tolist(), jon_wins, strict=False):
            wins.first.append({"n": n, "winner": PLAYERS[int(jon_won)]})
        # A size's counts are those below its end, less those below its start.
        last_size = (len(str(wins.largest)) - 1) // 3
        rows_before = jon_before = 0
        for size in range(last_size):
            is_below = positions < 1000 ** (size + 1)
            rows = int(np.count_nonzero(is_below))
            jon = int(np.count_nonzero(is_below & jon_wins))
            wins.counts[size] = rows - rows_before, jon - jon_before
            rows_before, jon_before = rows, jon
        wins.counts[last_size] = (
            len(positions) - rows_before,
            np.count_nonzero(jon_wins) - jon_before,
        )
        return wins

    def by_size(self) -> dict[str, dict[str, int]]:
        """Return the wins of each player, for each size that has rows."""
        sizes = zip(SIZES, self.counts.tolist(), strict=True)
        return {size: _by_player(*counts) for size, counts in sizes if any(counts)}

    def in_all(self) -> dict[str, int]:
        return _by_player(*self.counts.sum(axis=0).tolist())

    def add(self, other: "WinCounts") -> None:
        self.counts = self.counts + other.counts
        self.largest = max(self.largest, other.largest)
        self.first = (self.first + other.first)[:SHOWN_ANSWERS]


def _by_player(rows: int, jon_wins: int) -> dict[str, int]:
    arya, jon = PLAYERS
    return {jon: jon_wins, arya: rows - jon_wins}

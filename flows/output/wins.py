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

    counts: Positions = field(
        default_factory=lambda: np.zeros((len(SIZES), len(PLAYERS)), np.int64)
    )
    largest: int = 0
    first: list[dict[str, Any]] = field(default_factory=list)
    """The N and the winner of the first few rows."""

    @classmethod
    def of(cls, positions: Positions, jon_wins: Mask) -> "WinCounts":
        wins = cls(largest=int(positions.max(initial=0)))
        for n, jon_won in zip(positions[:SHOWN_ANSWERS].tolist(), jon_wins, strict=False):
            wins.first.append({"n": n, "winner": PLAYERS[int(jon_won)]})
        rows_so_far = 0
        jon_so_far = 0
        for size in range(len(SIZES)):
            is_last = wins.largest < 1000 ** (size + 1)
            below = None if is_last else positions < 1000 ** (size + 1)
            rows = len(positions) if below is None else int(np.count_nonzero(below))
            jon = int(np.count_nonzero(jon_wins if below is None else below & jon_wins))
            wins.counts[size] = (rows - jon) - (rows_so_far - jon_so_far), jon - jon_so_far
            rows_so_far = rows
            jon_so_far = jon
            if is_last:
                break
        return wins

    def add(self, other: "WinCounts") -> None:
        self.counts = self.counts + other.counts
        self.largest = max(self.largest, other.largest)
        self.first = (self.first + other.first)[:SHOWN_ANSWERS]

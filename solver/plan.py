"""Choose the table size that answers a set of positions soonest."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from solver.kernels import U, kernel, leading_zeros
from solver.rules import Positions
from solver.table import largest_limit
from solver.windows import SMALLEST_TABLE, multipliers

FREE_TABLE = 2**24
"""A table of this size takes about a millisecond, so no plan saves on it."""

# Costs in nanoseconds on all cores. Only their proportions matter, and the optimum is flat.
_POSITION_COST = 0.045
_WINDOW_COST = 8.0
_MEASURE_COST = 5.0
_BEYOND_COST = 60.0
"""The cost to select, sort and put back one position past the table, even a repeated one."""


def _by_bit_length() -> Positions:
    return np.zeros(64, np.int64)


@dataclass(frozen=True)
class Spread:
    """How positions are spread over the 64 bit lengths. Spreads add up."""

    counts: Positions = field(default_factory=_by_bit_length)
    apart: Positions = field(default_factory=_by_bit_length)
    """Roughly how many positions are neither a repeat nor a neighbour of another."""
    maxima: Positions = field(default_factory=_by_bit_length)

    @classmethod
    def of(cls, positions: Positions) -> Self:
        """Measure valid positions."""
        spread = cls()
        _measure(positions, spread.counts, spread.apart, spread.maxima)
        return spread

    @classmethod
    def if_dense(cls, ceilings: list[tuple[int, int]]) -> Self | None:
        """Estimate the spread of groups of positions, each given as its largest and its count.

        Return None unless a table that covers the largest costs less than reading all the
        positions.
        """
        largest, counts = np.array(ceilings, np.int64).T
        if table_cost(int(largest.max())) > _MEASURE_COST * counts.sum():
            return None
        by_length = _by_bit_length()
        np.add.at(by_length, [n.bit_length() for n in largest.tolist()], counts)
        return cls(by_length, by_length, cls.of(largest).maxima)

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(
            self.counts + other.counts,
            self.apart + other.apart,
            np.maximum(self.maxima, other.maxima),
        )

    @property
    def count(self) -> int:
        """How many positions there are."""
        return int(self.counts.sum())

    @property
    def largest(self) -> int:
        """The largest position, or 0 when there is none."""
        return int(self.maxima.max())

    def count_beyond(self, limit: int) -> int:
        """Return an upper bound for the number of positions past ``limit``."""
        return int(self.counts[self.maxima > limit].sum())


@kernel
def _measure(positions: Positions, counts: Positions, apart: Positions, maxima: Positions) -> None:
    recent = np.zeros(1024, U)
    for n in positions:
        length = U(64 - leading_zeros(n))
        counts[length] += 1
        maxima[length] = max(maxima[length], n)
        neighbourhood = U(n) >> U(6)
        slot = neighbourhood * U(0x9E3779B97F4A7C15) >> U(54)  # Fibonacci hashing
        apart[length] += recent[slot] != neighbourhood
        recent[slot] = neighbourhood


def table_cost(limit: int) -> float:
    """Estimate the nanoseconds to build a table."""
    return _POSITION_COST * limit


def window_cost(spread: Spread, limit: int) -> float:
    """Estimate the nanoseconds to answer the positions that a table to ``limit`` leaves."""
    beyond = spread.maxima > limit
    if not beyond.any():
        return 0.0
    windows = np.searchsorted(multipliers()[0], spread.maxima[beyond] // limit, side="right")
    return float(
        _WINDOW_COST * spread.apart[beyond] @ windows + _BEYOND_COST * spread.count_beyond(limit)
    )


def plan_table(spread: Spread, memory: int) -> int:
    """Return the cheapest table limit among those that fit in ``memory`` bytes."""
    ceiling = min(spread.largest, max(largest_limit(memory), SMALLEST_TABLE))
    if ceiling <= FREE_TABLE:
        return ceiling
    limits = {ceiling, *map(int, spread.maxima), *(2**power for power in range(63))}
    return min(
        (limit for limit in limits if FREE_TABLE <= limit <= ceiling),
        key=lambda limit: table_cost(limit) + window_cost(spread, limit),
    )

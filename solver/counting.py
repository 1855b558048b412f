"""Count each player's wins over a range of N, a piece at a time. See docs/algorithm.md."""

from itertools import chain
from typing import NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from solver.kernels import U, Words, kernel
from solver.memory import default_memory
from solver.progress import Progress, silent
from solver.rules import Positions, as_position
from solver.table import build_table, fill, largest_limit
from solver.threads import in_pieces
from solver.windows import UndecidedError, multipliers

PIECE = 2**25
"""Positions that a thread counts at a time. Their runs take at most 16 MiB."""

LARGEST_TABLE = 2**31
"""A larger table than this, 256 MiB, would save little."""

MARGIN = 16
"""Words below a run in which a reset is looked for."""


class Wins(NamedTuple):
    """From how many positions each player wins."""

    jon: int
    arya: int


def count_wins(first: SupportsIndex, last: SupportsIndex, *, progress: Progress = silent) -> Wins:
    """Count the winners of ``first`` to ``last``, both included, anywhere from 0 to 2^63-1.

    ``progress`` is told of every position once. ValueError means that the range runs backwards.

    >>> count_wins(1, 1000)
    Wins(jon=821, arya=179)
    """
    low = as_position(first)
    high = as_position(last)
    if low > high:
        raise ValueError(f"the range is empty: its first N, {low}, is above its last, {high}")
    # A table is only worth building for a range that contains its own quotients. It always covers
    # two pieces, so that no run beyond it comes near 0.
    useful = (
        min(high // 2, LARGEST_TABLE, largest_limit(default_memory())) if low < high // 2 else 0
    )
    table = build_table(min(high, max(useful, 2 * PIECE)), silent)
    ks, children = multipliers()

    def count_piece(start: int, stop: int) -> tuple[int, int]:
        run = _solve_run(table[:-1], ks, children, start // 64, (stop - 1) // 64, MARGIN)
        if not len(run):
            raise UndecidedError(f"N from {start} to {stop - 1} are undecided: no reset was found")
        return stop - start, _count_losing(run, start % 64, -stop % 64)

    arya = int(low <= 1 <= high)  # Arya also wins from 1, which is not marked as losing
    for done, losing in in_pieces(count_piece, chain(range(low, high + 1, PIECE), [high + 1])):
        arya += losing
        progress(done)
    return Wins(high - low + 1 - arya, arya)


@kernel
def _solve_run(
    table: Words, ks: Positions, children: NDArray[np.uint32], first: int, last: int, margin: int
) -> Words:
    """Return words ``first`` to ``last``, or none if a reset is more than ``margin`` words away.

    Run i holds the words from ``first // ks[i] - margin`` to ``last // ks[i]``.
    """
    beyond = np.searchsorted(ks, last // len(table), side="right")
    if not beyond:
        return table[first : last + 1]
    runs = [table[first // k - margin :] for k in ks[: children[beyond - 1, 3] + 1]]
    for i in range(beyond - 1, -1, -1):
        start = first // ks[i] - margin
        floor = start - margin
        parts = [
            runs[children[i, d - 2]][floor // d - (first // (d * ks[i]) - margin) :]
            for d in range(2, 6)
        ]
        runs[i] = np.empty(last // ks[i] + 1 - start, U)
        if not fill(runs[i], start, (parts[0], parts[1], parts[2], parts[3]), floor):
            return table[:0]
    return runs[0][margin:]


def _count_losing(run: Words, skip_low: int, skip_high: int) -> int:
    """Count the set bits of ``run``, ignoring some at each end."""
    outside = int(run[0]) % 2**skip_low, int(run[-1]) >> 64 - skip_high
    return int(np.bitwise_count(run).sum()) - sum(map(int.bit_count, outside))

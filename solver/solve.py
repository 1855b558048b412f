"""Say who wins from a position, and with which move.

Positions up to a limit are looked up in a table. Larger ones are solved with windows.
"""

import threading
from functools import cache
from typing import NamedTuple, Self, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solver.kernels import Bytes, kernel
from solver.memory import available_memory, default_memory
from solver.plan import FREE_TABLE, Spread, plan_table, table_cost, window_cost
from solver.progress import Progress, silent
from solver.rules import (
    FIRST_PLAYABLE,
    MOVES,
    PLAYERS,
    Move,
    Player,
    Positions,
    as_position,
    as_positions,
)
from solver.table import build_table, look_up, table_bytes
from solver.windows import SMALLEST_TABLE, solve_beyond


class BestMoves(NamedTuple):
    """Jon's advised move from each position, as an index into `MOVES`, and the number it leaves.

    Both are -1 where Arya wins.
    """

    move: NDArray[np.int8]
    next_n: Positions


class Solver:
    """Exact answers for every N from 0 to 2^63-1. Threads may share one.

    The solver holds a table of ``table_limit / 8`` bytes. The limit changes the speed, never an
    answer.

    >>> Solver(table_limit=1000).jon_wins([0, 1, 3, 6, 10**18]).tolist()
    [False, False, True, False, True]
    """

    def __init__(self, table_limit: SupportsIndex = FREE_TABLE, *, progress: Progress = silent):
        self.table_limit = as_position(table_limit)
        self._limit = max(self.table_limit, SMALLEST_TABLE)
        if self._limit > FREE_TABLE and table_bytes(self._limit) > available_memory():
            raise MemoryError(
                f"a table to {self._limit:,} needs {table_bytes(self._limit):,} bytes, more than "
                "is available; a smaller one gives the same answers"
            )
        self._table = build_table(self._limit, progress)

    @classmethod
    def for_positions(cls, positions: ArrayLike, *, memory: int | None = None) -> Self:
        """Build the table that answers ``positions`` soonest, in at most ``memory`` bytes.

        The default is half of the available memory.

        >>> positions = [6, 10**18]
        >>> Solver.for_positions(positions).jon_wins(positions).tolist()
        [False, True]
        """
        spread = Spread.of(as_positions(positions).ravel())
        return cls(plan_table(spread, default_memory() if memory is None else memory))

    def jon_wins(self, positions: ArrayLike, *, progress: Progress = silent) -> NDArray[np.bool_]:
        """Return whether Jon wins from each position, in the shape given."""
        checked = as_positions(positions)
        answers = self._answer(checked.ravel(), progress, moves=False)
        return answers.astype(np.bool_).reshape(checked.shape)

    def best_moves(self, positions: ArrayLike, *, progress: Progress = silent) -> BestMoves:
        """Return the winning move that leaves the smallest number, for each position.

        >>> move, next_n = Solver().best_moves([12, 6])
        >>> str(MOVES[move[0]]), next_n.tolist()
        ('divide 2', [6, -1])
        """
        checked = as_positions(positions)
        flat = checked.ravel()
        move, next_n = _choose_moves(flat, self._answer(flat, progress, moves=True))
        return BestMoves(move.reshape(checked.shape), next_n.reshape(checked.shape))

    def _winning_moves(self, n: int) -> int:
        """Return a bit for each of `MOVES` that wins from one valid position."""
        return int(self._answer(np.array([n]), silent, moves=True)[0])

    def _answer(self, positions: Positions, progress: Progress, *, moves: bool) -> Bytes:
        """Return a byte for each position, which is 0 where Arya wins.

        With ``moves``, the byte has a bit for each of `MOVES` that wins.
        """
        answers = look_up(self._table, self._limit, positions, moves)
        looked_up = len(positions)
        if positions.max(initial=0) > self._limit:
            beyond = np.flatnonzero(positions > self._limit)
            distinct, inverse = np.unique(positions[beyond], return_inverse=True)
            answers[beyond] = solve_beyond(self._table, self._limit, distinct, progress)[inverse]
            looked_up -= len(distinct)
        progress(looked_up)
        return answers


@kernel
def _choose_moves(positions: Positions, winning: Bytes) -> tuple[NDArray[np.int8], Positions]:
    """Of each position's ``winning`` moves, pick the one that leaves the smallest number."""
    move = np.empty(len(positions), np.int8)
    next_n = np.empty(len(positions), np.int64)
    for i, n in enumerate(positions):
        best = -1
        smallest = n
        for index in range(8):  # `MOVES`: subtract 2 to 5, and then divide by 2 to 5
            left = n - (index + 2) if index < 4 else n // (index - 2)
            better = (winning[i] >> index & 1) & (left < smallest)
            best, smallest = (index, left) if better else (best, smallest)
        move[i] = best
        next_n[i] = smallest if winning[i] else -1
    return move, next_n


class StreamSolver:
    """Answer batches whose positions are not known in advance.

    The table starts small. A larger one is built once it would have saved more time on the batches
    so far than it takes to build.
    """

    def __init__(self) -> None:
        self._solver = _shared_solver()
        self._seen = Spread()
        self._lock = threading.Lock()

    def jon_wins(self, positions: ArrayLike) -> NDArray[np.bool_]:
        """Return whether Jon wins from each position."""
        checked = as_positions(positions)
        with self._lock:
            self._seen += Spread.of(checked.ravel())
            spent = window_cost(self._seen, self._solver.table_limit)
            if spent:  # otherwise the table has answered every position
                limit = plan_table(self._seen, default_memory())
                if spent > table_cost(limit) + window_cost(self._seen, limit):
                    self._solver = Solver(limit)
        return self._solver.jon_wins(checked)


@cache
def _shared_solver() -> Solver:
    return Solver()


def winner(n: SupportsIndex) -> Player:
    """Return who wins from ``n``, an integer from 0 to 2^63-1.

    >>> winner(6), winner(10**18)
    ('Arya', 'Jon')
    """
    return PLAYERS[_shared_solver()._winning_moves(as_position(n)) != 0]


class Outcome(NamedTuple):
    """One of Jon's legal first moves, the number it leaves, and who then wins."""

    move: Move
    next_n: int
    winner: Player


def explain(n: SupportsIndex) -> list[Outcome]:
    """Return the outcome of every legal move from ``n``. There is none from 0 or 1.

    >>> [(str(move), left) for move, left, who in explain(8) if who == "Jon"]
    [('subtract 2', 6)]
    """
    position = as_position(n)
    winning = _shared_solver()._winning_moves(position)
    return [
        Outcome(move, move.apply(position), PLAYERS[winning >> index & 1])
        for index, move in enumerate(MOVES)
        if position >= FIRST_PLAYABLE and move.apply(position) >= 0
    ]


class Turn(NamedTuple):
    """A move that a player makes, and the number it leaves."""

    player: Player
    move: Move
    next_n: int


def play(n: SupportsIndex) -> list[Turn]:
    """Play the game out from ``n``, with Jon first. There is no turn from 0 or 1.

    The winner makes the move that `Solver.best_moves` advises. The loser leaves the largest
    number possible. That is never 1, because the loser never faces a number from 2 to 5.

    >>> [(player, str(move), left) for player, move, left in play(6)]
    [('Jon', 'subtract 2', 4), ('Arya', 'subtract 4', 0)]
    """
    position = as_position(n)
    turns: list[Turn] = []
    while position >= FIRST_PLAYABLE:
        player = PLAYERS[len(turns) % 2 == 0]
        advised = int(_shared_solver().best_moves(position).move)
        move = MOVES[advised] if advised >= 0 else max(MOVES, key=lambda m: m.apply(position))
        position = move.apply(position)
        turns.append(Turn(player, move, position))
    return turns

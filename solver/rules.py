"""The game: its moves, its players and the numbers it can start from."""

import operator
from typing import Literal, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_N = 2**63 - 1

FIRST_PLAYABLE = 2
"""The smallest N from which Jon gets to move.

Arya wins at 0, where Jon cannot move. The rules also give her a game that starts at 1. But a move
to 1 never wins, because whoever makes 1 loses at once. So 1 does not count as a losing position.
"""

Player = Literal["Arya", "Jon"]
PLAYERS: tuple[Player, Player] = ("Arya", "Jon")
"""The names in the order that makes ``PLAYERS[jon_wins]`` the winner."""

Positions = NDArray[np.int64]


class Move(NamedTuple):
    """One of the eight moves; it prints as ``subtract 2`` or ``divide 5``."""

    operation: Literal["subtract", "divide"]
    k: int

    def __str__(self) -> str:
        return f"{self.operation} {self.k}"

    def apply(self, n: int) -> int:
        """Return the number that this move leaves. It is negative if the move is not legal."""
        return n // self.k if self.operation == "divide" else n - self.k


MOVES = (
    *(Move("subtract", k) for k in range(2, 6)),
    *(Move("divide", k) for k in range(2, 6)),
)
"""Every move. Of two equally good moves, the earlier one is advised.

The kernels are written for exactly these moves. If they are changed, `import solver` fails.
"""


def as_position(n: SupportsIndex) -> int:
    """Return ``n`` as an int from 0 to 2^63-1, or raise TypeError or ValueError."""
    if isinstance(n, bool | np.bool_) or not hasattr(n, "__index__"):
        raise TypeError(f"N must be an integer, not {type(n).__name__} ({n!r})")
    position = operator.index(n)
    if position < 0:
        raise ValueError(f"N must not be negative, got {position}")
    if position > MAX_N:
        raise ValueError(f"N is too large: the limit is 2^63-1 = {MAX_N}")
    return position


def as_positions(values: ArrayLike) -> Positions:
    """Return ``values`` as an int64 array of the same shape, checked like `as_position`."""
    if np.ma.is_masked(values):
        raise ValueError("N must not be masked")
    # Left to infer a type, NumPy turns [1, True] into integers and [1, 2**63] into floats.
    array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise ValueError("N must not be null or NaN")
    if array.dtype.kind not in "iu":  # not integers, so each value is checked alone
        return np.array([as_position(n) for n in array.flat], np.int64).reshape(array.shape)
    if array.size:
        # A signed integer can only be too small, and an unsigned one only too large.
        as_position(array.min() if array.dtype.kind == "i" else array.max())
    return array.astype(np.int64, copy=False)

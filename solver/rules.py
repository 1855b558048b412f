"""The game: its moves, its players and the numbers it can start from."""

import operator
from typing import Literal, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_N = 2**63 - 1

FIRST_PLAYABLE = 2
"""Below this Jon has no move, so Arya wins: from 0, and by definition from 1.

As the target of a move 1 is still no losing position, since whoever makes it loses at once.
"""

Player = Literal["Arya", "Jon"]
PLAYERS: tuple[Player, Player] = ("Arya", "Jon")
"""The winner, indexed by whether Jon wins."""

Positions = NDArray[np.int64]


class Move(NamedTuple):
    """One of the eight moves; it prints as ``subtract 2`` or ``divide 5``."""

    operation: Literal["subtract", "divide"]
    k: int

    def __str__(self) -> str:
        return f"{self.operation} {self.k}"

    def apply(self, n: int) -> int:
        """Return the number this move leaves, negative when the move is not legal."""
        return n // self.k if self.operation == "divide" else n - self.k


MOVES = (
    *(Move("subtract", k) for k in range(2, 6)),
    *(Move("divide", k) for k in range(2, 6)),
)
"""Every move, in the order that breaks ties between equally good ones.

The kernels are written for just these, and refuse to be imported with any others.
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
    if array.dtype.kind not in "iu":
        return np.array([as_position(n) for n in array.flat], np.int64).reshape(array.shape)
    if array.size:
        as_position(array.min() if array.dtype.kind == "i" else array.max())
    return array.astype(np.int64, copy=False)

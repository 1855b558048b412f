"""The bit tricks that the table and the windows share.

A word holds 64 consecutive positions, the smallest in the lowest bit.
"""

import numpy as np
from numpy.typing import NDArray

from solver.kernels import Int, U, Words, inline
from solver.rules import FIRST_PLAYABLE, MOVES

if list(MOVES) != [(operation, k) for operation in ("subtract", "divide") for k in (2, 3, 4, 5)]:
    raise NotImplementedError(
        "MOVES has changed, but the kernels in bits.py, table.py, windows.py and solve.py are "
        "written for subtracting 2 to 5 and then dividing by 2 to 5"
    )

_PIECES = (11, 11, 9, 7)
"""How many bits one look-up stretches, for each divisor. Few, so the tables stay in the cache."""


def _stretched(divisor: int, piece: int) -> Words:
    """Tabulate every number of ``piece`` bits with each bit repeated ``divisor`` times."""
    table = np.zeros(1, U)
    for i in range(piece):
        table = np.concatenate([table, table | U((1 << divisor) - 1 << i * divisor)])
    return table


def _subtraction() -> NDArray[np.uint32]:
    """Tabulate, for any 16 unblocked bits, their losses and which of the next 16 stay open."""
    unblocked = np.arange(1 << 16, dtype=np.uint32) | np.uint32(0xFFFF0000)
    for i in range(16):
        unblocked &= ~((unblocked >> i & 1) * np.uint32(0b111100 << i))
    return unblocked


_STRETCHED = np.stack([_stretched(divisor, max(_PIECES)) for divisor in range(2, 6)])
_DOUBLED = _stretched(2, 16).astype(np.uint32)
_SUBTRACTION = _subtraction()
ALL_OPEN = U(0xFFFF)


@inline
def read_bit(words: Words, at: Int) -> Int:
    """Return bit ``at``, as 0 or 1."""
    return words[U(at) >> U(6)] >> (U(at) & U(63)) & U(1)


@inline
def read_word(words: Words, at: Int) -> Int:
    """Return the 64 bits from bit ``at`` on. ``words`` needs one spare word at its end."""
    index = U(at) >> U(6)
    shift = U(at) & U(63)
    return words[index] >> shift | words[index + U(1)] << U(1) << (U(63) - shift)


@inline
def stretched_cells(divisor: Int) -> Int:
    """Return how many bits `stretch` reads: whole pieces, enough for 64 positions at any phase."""
    return _PIECES[divisor - 2] * (3 if divisor == 2 else 2)


@inline
def stretch(losing: Int, divisor: Int, phase: Int) -> Int:
    """Repeat each bit ``divisor`` times, drop ``phase`` bits, and return the next 64.

    This turns losses into the positions that they block: j blocks ``divisor`` positions from
    ``divisor * j`` on. ``phase`` must leave 64 stretched bits, as any below ``divisor`` does.
    """
    piece = _PIECES[divisor - 2]
    stretched = _STRETCHED[divisor - 2]
    mask = U((1 << piece) - 1)
    blocked = stretched[losing & mask] >> U(phase)
    for at in range(piece, stretched_cells(divisor), piece):
        blocked |= stretched[losing >> U(at) & mask] << (U(at * divisor) - U(phase))
    return blocked


@inline
def double(losing: Int) -> Int:
    """Return ``stretch(losing, 2, 0)``, with one look-up less."""
    return U(_DOUBLED[losing & U(0xFFFF)]) | U(_DOUBLED[losing >> U(16) & U(0xFFFF)]) << U(32)


@inline
def subtract(blocked: Int, still_open: Int) -> tuple[Int, Int]:
    """Return a word's losses, and the ``still_open`` to hand to the next word.

    ``still_open`` marks which of the first 16 positions subtract to no loss of the word before.
    """
    losing = U(0)
    for shift in range(0, 64, 16):
        entry = U(_SUBTRACTION[~blocked >> U(shift) & still_open])
        losing |= (entry & ALL_OPEN) << U(shift)
        still_open = entry >> U(16)
    return losing, still_open


@inline
def resets(blocked: Int) -> Int:
    """Mark where five blocked positions in a row begin. No subtraction can cross them."""
    pairs = blocked & blocked >> U(1)
    return pairs & pairs >> U(2) & blocked >> U(4)


@inline
def winning_moves(losing: Words, n: Int, at: Int, quotients_at: tuple[Int, Int, Int, Int]) -> Int:
    """Return a bit for each of `MOVES` that takes ``n`` to a loss.

    In ``losing``, ``n`` is bit ``at``, and ``n // 2`` to ``n // 5`` are the bits ``quotients_at``.
    """
    moves = U(0)
    for k in range(2, 6):
        if n >= k:
            moves |= read_bit(losing, at - k) << U(k - 2)
        moves |= read_bit(losing, quotients_at[k - 2]) << U(k + 2)
    return moves if n >= FIRST_PLAYABLE else U(0)

"""Solve positions past the table, exactly, from short windows. See docs/algorithm.md."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from solver.bits import (
    ALL_OPEN,
    read_word,
    resets,
    stretch,
    stretched_cells,
    subtract,
    winning_moves,
)
from solver.kernels import Int, U, Words, inline, kernel, trailing_zeros
from solver.progress import Progress
from solver.rules import MAX_N, Positions
from solver.threads import in_pieces

FIRST_SPAN = 128
"""Cells in a window at the first try. Each further try doubles it."""

MAX_SPAN = 4096
"""Cells in a window at the last try."""

SMALLEST_TABLE = 2**15 - 1
"""A fifth of this is still wider than the widest window, so no window reaches below 0."""

_PIECE = 1024
"""Positions that a thread takes at a time: about a tenth of a second at most."""

_UNDECIDED = -1

Indices = NDArray[np.uint32]
_Four = tuple[Int, Int, Int, Int]


class UndecidedError(ArithmeticError):
    """The widest windows left an answer unknown. No N is known to do this."""


@cache
def multipliers() -> tuple[Positions, Indices]:
    """Return every k = 2^a 3^b 5^c a window can need, ascending, and the indices of 2k to 5k."""
    largest = 5 * (MAX_N // SMALLEST_TABLE)
    ks = np.ones(1, np.int64)
    for prime in (2, 3, 5):
        powers = [ks]
        while len(powers[-1]):
            powers.append(prime * powers[-1][powers[-1] <= largest // prime])
        ks = np.concatenate(powers)
    ks.sort()
    return ks, np.searchsorted(ks, np.outer(ks, range(2, 6))).astype(np.uint32)


def solve_beyond(
    table: Words, limit: int, positions: Positions, progress: Progress
) -> NDArray[np.uint8]:
    """Return the `winning_moves` of positions past ``limit``. Sorted positions share the most."""
    ks, children = multipliers()
    moves = np.empty(len(positions), np.uint8)

    def solve_piece(start: int, stop: int) -> int:
        pending, span = np.arange(start, stop), FIRST_SPAN
        while len(pending):
            if span > MAX_SPAN:
                raise UndecidedError(
                    f"N = {positions[pending[0]]} is undecided with windows of {MAX_SPAN} cells"
                )
            found = _solve(table, limit, ks, children, positions[pending], span)
            moves[pending] = found
            pending, span = pending[found == _UNDECIDED], 2 * span
        return stop - start

    for done in in_pieces(solve_piece, [*range(0, len(positions), _PIECE), len(positions)]):
        progress(done)
    return moves


@inline
def _blocked_by(cells: Words, width: Int, child: Int, end: Int, divisor: Int, depth: Int) -> Int:
    """Return what ``child`` blocks, ``depth`` words below the top of the window at ``end``."""
    count = stretched_cells(divisor)
    down, shift = divmod(64 * depth // divisor + count - 1, 64)
    word = U(width * child + width - 1 - down)
    source = cells[word] >> U(63 - shift)
    if down:
        source |= cells[word + U(1)] << U(1) << U(shift)
    # Stretched, the child's last cell reaches up to four positions past `end`.
    above = U(64 * depth % divisor + divisor - 1) - U(end) % U(divisor)
    return stretch(source, divisor, U(count * divisor - 64) - above)


@inline
def _blocked_word(cells: Words, width: Int, children: _Four, end: Int, depth: Int) -> Int:
    return (
        _blocked_by(cells, width, children[0], end, 2, depth)
        | _blocked_by(cells, width, children[1], end, 3, depth)
        | _blocked_by(cells, width, children[2], end, 4, depth)
        | _blocked_by(cells, width, children[3], end, 5, depth)
    )


@inline
def _down_to_reset(blocked: Int, depth: Int, trusted: Int) -> Int:
    """Count cells from the window's top down to this word's lowest trusted reset; 0 if none."""
    skip = min(max(64 * (depth + 1) - trusted, 0), 63)
    found = resets(blocked) >> U(skip)
    return 64 * (depth + 1) - skip - np.int64(trailing_zeros(found)) if found else 0


@inline
def _solve_windows(
    cells: Words,
    certain: Positions,
    ends: Positions,
    children: Indices,
    windows: Indices,
    width: Int,
    span: Int,
) -> None:
    """Solve ``windows``, the last one first, each from its four children."""
    stop = len(windows)
    while stop:
        # As in the table, the windows of one doubling do not depend on each other. Two short
        # loops over them let the processor overlap their look-ups.
        start, last = stop, windows[stop - 1]
        while start and children[windows[U(start - 1)], 0] > last:
            start -= 1
            i = windows[U(start)]
            four = (children[i, 0], children[i, 1], children[i, 2], children[i, 3])
            # From the top down, the cells whose four quotients are all certain.
            trusted = span
            for k in range(2, 6):
                trusted = min(trusted, k * certain[four[k - 2]] - (k - 1))
            decided = 0
            for depth in range(width - 2, -1, -2):
                at = U(width * i + width - 1 - depth)
                cells[at - U(1)] = lower = _blocked_word(cells, width, four, ends[i], depth + 1)
                cells[at] = upper = _blocked_word(cells, width, four, ends[i], depth)
                decided = (
                    decided
                    or _down_to_reset(lower, depth + 1, trusted)
                    or _down_to_reset(upper, depth, trusted)
                )
            certain[i] = decided
        for turn in range(start, stop):
            # Starting as if no loss came before can spoil only the cells below the reset.
            still_open = ALL_OPEN
            for word in range(width):
                at = U(width * windows[U(turn)] + word)
                cells[at], still_open = subtract(cells[at], still_open)
        stop = start


@kernel
def _solve(
    table: Words, limit: int, ks: Positions, children: Indices, positions: Positions, span: int
) -> NDArray[np.int16]:
    """Return each position's `winning_moves`, or `_UNDECIDED` where ``span`` is too narrow.

    Window i is ``width`` words of ``cells`` and ends at the position ``ends[i] = n // ks[i]``.
    Its top ``certain[i]`` cells are known, and the rest unknown.
    """
    width = (span + 127) // 128 * 2
    count = min(len(ks), np.searchsorted(ks, 5 * (positions.max() // limit)) + 1)
    cells = np.zeros(count * width, U)
    ends = np.zeros(count, np.int64)
    certain = np.zeros(count, np.int64)
    stale = np.empty(count, np.uint32)
    moves = np.empty(len(positions), np.int16)

    for query, n in enumerate(positions):
        # A window that ends where it did for the position before is still good, and what it
        # was made from need not be looked at. `ends` descend, so those in the table come last.
        stale_count, beyond, last, i = 0, 0, U(0), U(0)
        while i <= last:
            end = np.int64(U(n) // U(ks[i]))
            if end != ends[i]:
                ends[i] = end
                stale[U(stale_count)] = i
                stale_count += 1
                if end > limit:
                    beyond, last = stale_count, U(children[i, 3])
            i += U(1)

        for word in range(width):
            for leaf in stale[beyond:stale_count]:
                first = ends[leaf] + 1 - 64 * (width - word)
                cells[U(width * leaf + word)] = read_word(table, first)
                certain[leaf] = span
        if width == 2:  # the same call, but compiled for a constant
            _solve_windows(cells, certain, ends, children, stale[:beyond], 2, span)
        else:
            _solve_windows(cells, certain, ends, children, stale[:beyond], width, span)

        # Windows 0 to 4 end at n, n // 2, ..., n // 5. A cell is certain only if its quotients are.
        if certain[0] > 5:
            size = 64 * width
            tops = (2 * size - 1, 3 * size - 1, 4 * size - 1, 5 * size - 1)
            moves[query] = winning_moves(cells, n, size - 1, tops)
        else:
            moves[query] = _UNDECIDED
    return moves

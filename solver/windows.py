"""Solve positions past the table, exactly, from short windows. See docs/algorithm.md."""

from functools import cache
from typing import NamedTuple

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
from solver.kernels import Bytes, Int, U, Words, inline, kernel, prefetch, trailing_zeros
from solver.progress import Progress
from solver.rules import MAX_N, Positions
from solver.threads import in_pieces

FIRST_SPAN = 256
"""Cells that a window may grow to at the first try. Each further try doubles it."""

MAX_SPAN = 4096
"""Cells that a window may grow to at the last try."""

SMALLEST_TABLE = 2**15 - 1
"""A fifth of this is still wider than the widest window, so no window reaches below 0."""

BATCH = 32
"""Positions whose windows are solved side by side, so that the processor overlaps their work."""

NEIGHBOURS = 2**13
"""Positions this close gain more by sharing windows, one after another, than by a batch."""

_PIECE = 1024
"""Positions that a thread takes at a time: about a tenth of a second at most."""

_ENOUGH = 33
"""Every window has this many certain cells: the halves of any 64 positions in a row."""


class UndecidedError(ArithmeticError):
    """The widest windows left an answer unknown. No N is known to do this."""


@cache
def multipliers() -> tuple[Positions, NDArray[np.uint32]]:
    """Return every k = 2^a 3^b 5^c a window can need, ascending, and the indices of 2k to 5k."""
    largest = 5 * (MAX_N // SMALLEST_TABLE)
    products = [1]
    for prime in (2, 3, 5):
        for k in products:  # this also visits the products that it adds
            if prime * k <= largest:
                products.append(prime * k)
    ks = np.sort(products)
    return ks, np.searchsorted(ks, np.outer(ks, range(2, 6))).astype(np.uint32)


def solve_beyond(table: Words, limit: int, positions: Positions, progress: Progress) -> Bytes:
    """Return the `winning_moves` of ascending positions past ``limit``."""
    ks, children = multipliers()
    moves = np.empty(len(positions), np.uint8)

    def solve_piece(start: int, stop: int) -> int:
        apart = np.count_nonzero(np.diff(positions[start:stop]) > NEIGHBOURS)
        batch = min(BATCH, stop - start) if 2 * apart > stop - start else 1
        at = start
        span = FIRST_SPAN
        while at < stop:
            if span > MAX_SPAN:
                raise UndecidedError(
                    f"N = {positions[at]} or one of the next few is undecided with windows of "
                    f"{MAX_SPAN} cells"
                )
            at += _solve(table, limit, ks, children, positions[at:stop], moves[at:], batch, span)
            span *= 2
        return stop - start

    for done in in_pieces(solve_piece, [*range(0, len(positions), _PIECE), len(positions)]):
        progress(done)
    return moves


class _Windows(NamedTuple):
    """The windows of a batch. Window i of the position n in a slot ends at ``n // ks[i]``."""

    table: Words
    limit: Int
    ks: Positions
    children: NDArray[np.uint32]
    losing: Words
    """At ``[depth, i, slot]``, the word that lies ``depth`` words below the window's top one."""
    certain: NDArray[np.int16]
    """At ``[i, slot]``, how many of the window's top cells are known. The rest are unknown."""


@inline
def _blocked_by(losing: Words, child: Int, slot: Int, end: Int, divisor: Int, depth: Int) -> Int:
    """Return what ``child`` blocks, ``depth`` words below the top of the window at ``end``."""
    # Stretched, the child's last cell reaches up to four positions past `end`.
    past = U(divisor - 1) - end % U(divisor)
    cell, above = divmod(U(64 * depth) + past, U(divisor)) if depth else (U(0), past)
    count = stretched_cells(divisor)
    down, shift = divmod(cell + U(count - 1), U(64))
    source = losing[down, child, slot] >> (U(63) - shift)
    if down:
        source |= losing[down - U(1), child, slot] << U(1) << shift
    return stretch(source, divisor, U(count * divisor - 64) - above)


@inline
def _blocked_word(
    losing: Words, children: NDArray[np.uint32], slot: Int, end: Int, depth: Int
) -> Int:
    blocked = U(0)
    for divisor in range(2, 6):
        blocked |= _blocked_by(losing, children[divisor - 2], slot, end, divisor, depth)
    return blocked


@inline
def _down_to_reset(blocked: Int, depth: Int, trusted: Int) -> Int:
    """Count cells from the window's top down to this word's lowest trusted reset; 0 if none."""
    skip = max(64 * (depth + 1) - trusted, 0)
    starts = resets(blocked) >> U(skip)
    return 64 * (depth + 1) - skip - np.int64(trailing_zeros(starts)) if starts else 0


@inline
def _deepen(windows: _Windows, n: Int, i: Int, slot: Int, top: Int, blocked: Words) -> bool:
    """Make more cells certain in window i, or else in a window that it is made from.

    ``top`` is what is blocked in its top word, and ``blocked`` has room for all its words.
    Return False if a window would outgrow that.
    """
    table, limit, ks, _, losing, certain = windows
    span = 64 * len(blocked)
    end = U(n) // U(ks[i])
    blocked[0] = top
    first_depth = 1
    while end > limit:
        # From the top down, the cells whose four quotients are all certain.
        children = windows.children[i]
        trusted = span
        shallowest = i
        for k in range(2, 6):
            reach: Int = k * certain[children[k - 2], slot] - (k - 1)
            if reach < trusted:
                trusted = reach
                shallowest = children[k - 2]
        for depth in range(first_depth, (trusted + 63) >> 6):
            blocked[U(depth)] = _blocked_word(losing, children, slot, end, depth)
            cells = _down_to_reset(blocked[U(depth)], depth, trusted)
            if cells > certain[i, slot]:
                still_open = ALL_OPEN
                certain[i, slot] = cells
                for word in range(depth, -1, -1):
                    losing[U(word), i, slot], still_open = subtract(blocked[U(word)], still_open)
                return True
        if shallowest == i:
            return False
        i = shallowest
        end = U(n) // U(ks[shallowest])
        first_depth = 0
    known = certain[i, slot]
    if known == span:
        return False
    losing[U(known >> 6), i, slot] = read_word(table, end - U(known + 63))
    certain[i, slot] += 64
    return True


@inline
def _list_stale(
    windows: _Windows, ns: Positions, shared_ends: Positions, stale: NDArray[np.uint32]
) -> Int:
    """List the windows to be solved for ``ns``, and return how many they are.

    A window that ends in the same place for every position of this batch and the last is still
    valid. The windows that it was made from need no check either.
    """
    count = 0
    last = U(0)
    i = U(0)
    while i <= last:
        k = windows.ks[i]
        end = np.int64(U(ns[-1]) // U(k))
        shared = ns[0] >= end * k
        if not shared or end != shared_ends[i]:
            shared_ends[i] = end if shared else -1
            stale[U(count)] = i
            count += 1
            if U(end) > windows.limit:
                last = U(windows.children[i, 3])
        i += U(1)
    return count


@inline
def _read_tops(windows: _Windows, ns: Positions, i: Int, count: Int) -> None:
    """Read the top word of window i from the table, for the first ``count`` of ``ns``."""
    k = U(windows.ks[i])
    soon = U(windows.ks[max(i, U(2)) - U(2)])
    for slot in range(count):
        prefetch(windows.table, U(ns[slot]) // soon >> U(6))
        # A window that would begin below 0 is needed only by larger positions of the batch.
        first = max(U(ns[slot]) // k, U(63)) - U(63)
        windows.losing[0, i, slot] = read_word(windows.table, first)
        windows.certain[i, slot] = 64


@kernel
def _solve(
    table: Words,
    limit: int,
    ks: Positions,
    children: NDArray[np.uint32],
    positions: Positions,
    moves: Bytes,
    batch: int,
    span: int,
) -> int:
    """Set each position's `winning_moves`. Return how many were set before ``span`` ran out."""
    count = min(len(ks), np.searchsorted(ks, 5 * (positions[-1] // limit)) + 1)
    losing = np.empty((span // 64, count, batch), U)
    certain = np.empty((count, batch), np.int16)
    windows = _Windows(table, U(limit), ks, children, losing, certain)
    shared_ends = np.full(count, -1)
    stale = np.empty(count, np.uint32)
    tops = np.empty(batch, U)
    blocked = np.empty(span // 64, U)

    for first in range(0, len(positions), batch):
        ns = positions[first : first + batch]
        in_table = len(ns)
        for turn in range(_list_stale(windows, ns, shared_ends, stale) - 1, -1, -1):
            i = U(stale[U(turn)])
            k = U(ks[i])
            while in_table and U(ns[U(in_table - 1)]) // k > windows.limit:
                in_table -= 1
            _read_tops(windows, ns, i, in_table)
            # Short loops without a branch let the processor overlap the slots.
            for slot in range(U(in_table), U(len(ns))):
                tops[slot] = _blocked_word(losing, children[i], slot, U(ns[slot]) // k, 0)
            for slot in range(U(in_table), U(len(ns))):
                # This starts as if no loss came before. Only the cells below the reset can be wrong
                # as a result.
                losing[0, i, slot], _ = subtract(tops[slot], ALL_OPEN)
                certain[i, slot] = _down_to_reset(tops[slot], 0, 64)
            for slot in range(U(in_table), U(len(ns))):
                while certain[i, slot] < _ENOUGH:
                    if not _deepen(windows, ns[slot], i, slot, tops[slot], blocked):
                        return first

        # Windows 0 to 4 end at n, n // 2, ..., n // 5.
        for index, n in enumerate(ns):
            at = 64 * index + 63
            step = 64 * batch
            quotients = (at + step, at + 2 * step, at + 3 * step, at + 4 * step)
            moves[first + index] = winning_moves(losing.ravel(), n, at, quotients)
    return len(positions)

"""The table: one bit for each position, which is set if the position is losing.

A word holds 64 positions, and is solved in two steps. First, every position that can divide to a
losing one is marked as *blocked*. Then each other position is losing unless it can subtract to a
losing one. No subtraction can jump five blocked positions in a row, so work can start afresh at
such a *reset*. See docs/algorithm.md.
"""

import numpy as np

from solver.bits import ALL_OPEN, double, read_bit, resets, stretch, subtract, winning_moves
from solver.kernels import Bytes, Int, U, Words, inline, kernel, leading_zeros, prefetch
from solver.progress import Progress
from solver.rules import FIRST_PLAYABLE, MOVES, Positions
from solver.threads import IN_HAND, in_pieces

LANES = 12
"""A thread fills this many runs of words side by side, so that the processor overlaps the work."""

GROUP = 60
"""A number of words that divides evenly by every divisor and by `LANES`."""

CHUNK_WORDS = 128 * GROUP
"""The blocked positions are marked for this many words at a time: 60 KiB."""

PIECE_WORDS = 1 << 19
"""The most words that a thread takes at a time: 4 MiB, a few milliseconds."""

SERIAL_WORDS = IN_HAND << 16
"""The first words are filled on one thread, because so few are not worth sharing out."""

_INDEX_BITS = 20
"""Look-ups are sorted 2^20 at a time, each as one word: its index in these bits, and its position.

The other 44 bits are enough for the positions of a 2 TiB table.
"""

_CACHED_LIMIT = 2**26
"""A table up to this limit stays in the processor's caches, so its look-ups need no sorting."""

_AHEAD = 64
"""How many look-ups ahead a word is prefetched."""

Quotients = tuple[Words, Words, Words, Words]
"""The solved words that a run reaches when it is divided by 2, 3, 4 and 5."""


def table_bytes(limit: int) -> int:
    """Return the size of a table that covers 0 to ``limit``."""
    return (limit // 64 + 2) * 8


def largest_limit(memory: int) -> int:
    """Return the limit of the largest table that fits in ``memory`` bytes."""
    return (memory // 8 - 1) * 64 - 1


def build_table(limit: int, progress: Progress) -> Words:
    """Return the losing bits of 0 to ``limit``, followed by a spare word."""
    table = np.zeros(table_bytes(limit) // 8, U)
    table[0] = _first_word()
    known = 1
    words = len(table) - 1

    def fill_piece(start: int, stop: int) -> int:
        # `fill` always finds a reset here, because the first word has one.
        fill(table[start:stop], start, (table, table, table, table), 0)
        return stop - start

    # Positions from a up to 2a divide only to positions below a, so they can be filled in any
    # order. While the table is small, one thread doubles it again and again.
    while known < min(words, SERIAL_WORDS):
        known += fill_piece(known, min(2 * known, words))
    progress(64 * (known - 1))
    # Then threads share the work. The pieces are so short that all those in progress lie between
    # some a and 2a, so none depends on another.
    bounds = [known]
    while (end := bounds[-1]) < words:
        bounds.append(min(end + min(end // (2 * IN_HAND), PIECE_WORDS), words))
    for filled in in_pieces(fill_piece, bounds):
        progress(64 * filled)
    return table


def _first_word() -> int:
    """Solve 0 to 63 by the rules. `fill` cannot, because it needs their quotients solved first."""
    losing = {0}
    for n in range(FIRST_PLAYABLE, 64):
        if not any(move.apply(n) in losing for move in MOVES):
            losing.add(n)
    return sum(1 << n for n in losing)


@inline
def _blocked_by(losing: Int, divisor: Int, part: Int) -> Int:
    """Return the positions in word ``divisor * w + part`` that divide to a loss in word w.

    ``losing`` is word w.
    """
    return stretch(losing >> U(64 * part // divisor), divisor, 64 * part % divisor)


@inline
def _blocked_word(quotients: Quotients, floor: Int, word: Int) -> Int:
    """Return the positions in one word that some division takes to a loss."""
    blocked = U(0)
    for divisor in range(2, 6):
        losing = quotients[divisor - 2][word // divisor - floor // divisor]
        blocked |= _blocked_by(losing, divisor, word % divisor)
    return blocked


@inline
def _open_at(quotients: Quotients, floor: Int, word: Int) -> Int:
    """Return the ``still_open`` that `subtract` needs to start on ``word``.

    It is worked out from the nearest reset below. If there is none above ``floor``, return 0.
    """
    for start in range(word - 1, floor - 1, -1):
        if resets(_blocked_word(quotients, floor, start)):
            still_open = ALL_OPEN
            for index in range(start, word):
                _, still_open = subtract(_blocked_word(quotients, floor, index), still_open)
            return still_open
    return U(0)


@inline
def _block(blocked: Words, quotients: Words, divisor: Int) -> None:
    """Mark in ``blocked`` the positions that ``divisor`` takes to a loss in ``quotients``."""
    for index in range(len(blocked) // divisor):
        losing = quotients[index]
        for part in range(divisor):
            blocked[U(divisor * index + part)] |= _blocked_by(losing, divisor, part)


@inline
def _block_groups(blocked: Words, quotients: Quotients, floor: Int, first: Int) -> None:
    """Fill ``blocked`` with the `_blocked_word` of each word from ``first`` on.

    It is quicker than a word at a time. ``first`` and the length must be multiples of `GROUP`.
    """
    halves = quotients[0][first // 2 - floor // 2 :]
    quarters = quotients[2][first // 4 - floor // 4 :]
    for index in range(len(blocked) // 4):
        for half in range(2):
            # Dividing by 4 is halving twice, so the quarters are merged into the halves first.
            losing = halves[2 * index + half] | double(quarters[index] >> U(32 * half))
            for part in range(2):
                blocked[4 * index + 2 * half + part] = double(losing >> U(32 * part))
    _block(blocked, quotients[1][first // 3 - floor // 3 :], 3)
    _block(blocked, quotients[3][first // 5 - floor // 5 :], 5)


@kernel
def fill(run: Words, start: int, quotients: Quotients, floor: int) -> bool:
    """Solve the words from number ``start`` on, and put them in ``run``.

    ``floor`` is the lowest word in which to look for a reset. Return False if none is found. The
    ``quotients`` for a divisor d must begin at word ``floor // d``.
    """
    blocked = np.empty(CHUNK_WORDS, U)
    still_open = np.empty(LANES, U)
    while len(run):
        if start % GROUP or len(run) < GROUP:  # the odd words before or after the whole groups
            lanes = 1
            length = min(len(run), GROUP - start % GROUP)
            for step in range(length):
                blocked[step] = _blocked_word(quotients, floor, start + step)
        else:
            lanes = LANES
            length = min(len(run), CHUNK_WORDS) // GROUP * GROUP // LANES
            _block_groups(blocked[: lanes * length], quotients, floor, start)
        for lane in range(lanes):
            still_open[lane] = _open_at(quotients, floor, start + lane * length)
            if not still_open[lane]:
                return False
        for step in range(length):
            for lane in range(LANES):  # a constant, so that the loop is unrolled
                if lane < lanes:
                    at = U(lane * length + step)
                    run[at], still_open[lane] = subtract(blocked[at], still_open[lane])
        run = run[lanes * length :]
        start = start + lanes * length
    return True


@kernel
def _in_visiting_order(positions: Positions, limit: Int) -> Words:
    """Sort positions by which 256th of the table they are in, and tag each with its index.

    A look-up in a large table mostly waits for the processor to find the memory page, and a
    prefetch does not shorten that wait. In this order, each page has to be found only once.
    """
    tagged = np.empty(len(positions), U)
    shift = U(64 - 8 - leading_zeros(limit))
    starts = np.zeros(2**8 + 1, np.uint32)
    for n in positions:
        starts[(U(min(n, limit)) >> shift) + U(1)] += 1
    starts = np.cumsum(starts)
    for i in range(len(positions)):
        n = min(positions[i], limit)
        at = starts[U(n) >> shift]
        starts[U(n) >> shift] += 1
        tagged[at] = n << _INDEX_BITS | i
    return tagged


@inline
def _answer(table: Words, n: Int, moves: bool) -> Int:
    if moves:
        return winning_moves(table, n, n, (n // 2, n // 3, n // 4, n // 5))
    return U(n >= FIRST_PLAYABLE) & ~read_bit(table, n)


@kernel
def look_up(table: Words, limit: int, positions: Positions, moves: bool) -> Bytes:
    """Return 1 for each position from which Jon wins, and 0 for the others.

    With ``moves``, return each position's `winning_moves` instead, which takes longer.
    Positions past ``limit`` get a meaningless answer.
    """
    answers = np.empty(len(positions), np.uint8)
    size = 1 << _INDEX_BITS
    if limit <= _CACHED_LIMIT:
        for i in range(len(positions)):
            answers[i] = _answer(table, min(positions[i], limit), moves)
        return answers
    for start in range(0, len(positions), size):
        batch = answers[start : start + size]
        order = _in_visiting_order(positions[start : start + size], limit)
        for turn, tagged in enumerate(order):
            soon = order[U(min(turn + _AHEAD, len(order) - 1))] >> U(_INDEX_BITS + 6)
            prefetch(table, soon)
            if moves:
                for k in range(2, 6):
                    prefetch(table, soon // U(k))
            batch[tagged & U(size - 1)] = _answer(table, np.int64(tagged >> U(_INDEX_BITS)), moves)
    return answers

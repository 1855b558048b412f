"""The DP table: one bit a position, set where the position is losing."""

import numpy as np
from numpy.typing import NDArray

from solver.bits import ALL_OPEN, double, read_bit, resets, stretch, subtract, winning_moves
from solver.kernels import Int, U, Words, inline, kernel, leading_zeros, prefetch
from solver.progress import Progress
from solver.rules import FIRST_PLAYABLE, MOVES, Positions
from solver.threads import IN_HAND, in_pieces

LANES = 12
"""Runs of words that one thread fills in turn, so that the processor overlaps their look-ups."""

GROUP = 60
"""A number of words that divides evenly by every divisor and by `LANES`."""

CHUNK_WORDS = 128 * GROUP
"""Words whose blocked positions are made in one go: 60 KiB."""

PIECE_WORDS = 1 << 19
"""The most words that a thread takes at a time: 4 MiB, a few milliseconds."""

SERIAL_WORDS = IN_HAND << 16
"""Words that are filled on one thread, because so few are not worth sharing out."""

_INDEX_BITS = 20
"""Look-ups are ordered 2^20 at a time. That leaves room for the positions of a 2 TiB table."""

_NEAR_TABLE = 2**26
"""Up to here a table stays close to the processor, and look-ups may come in any order."""

_AHEAD = 64
"""How many look-ups ahead a word is prefetched."""

Quotients = tuple[Words, Words, Words, Words]
"""Runs of solved words: those that division by 2, 3, 4 and 5 leads to."""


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
        # No search for a reset can fail here: the first word has one.
        fill(table[start:stop], start, (table, table, table, table), 0)
        return stop - start

    # Positions in [a, 2a) divide only into positions below a. While a is small, one thread doubles
    # the table.
    while known < min(words, SERIAL_WORDS):
        known += fill_piece(known, min(2 * known, words))
    progress(64 * (known - 1))
    # After that, the pieces in progress all lie within one doubling, so none depends on another.
    bounds = [known]
    while (end := bounds[-1]) < words:
        bounds.append(min(end + min(end // (2 * IN_HAND), PIECE_WORDS), words))
    for filled in in_pieces(fill_piece, bounds):
        progress(64 * filled)
    return table


def _first_word() -> int:
    """Solve 0 to 63 directly. They divide into their own word, and 1 is not a losing position."""
    losing = {0}
    for n in range(FIRST_PLAYABLE, 64):
        if not any(move.apply(n) in losing for move in MOVES):
            losing.add(n)
    return sum(1 << n for n in losing)


@inline
def _blocked_by(losing: Int, divisor: Int, part: Int) -> Int:
    """Return what word w of the table blocks in word ``divisor * w + part``."""
    return stretch(losing >> U(64 * part // divisor), divisor, 64 * part % divisor)


@inline
def _blocked_word(quotients: Quotients, floor: Int, word: Int) -> Int:
    blocked = U(0)
    for divisor in range(2, 6):
        losing = quotients[divisor - 2][word // divisor - floor // divisor]
        blocked |= _blocked_by(losing, divisor, word % divisor)
    return blocked


@inline
def _open_at(quotients: Quotients, floor: Int, word: Int) -> Int:
    """Work out `subtract`'s state on entering ``word``, from the last reset. 0 if there is none."""
    for start in range(word - 1, floor - 1, -1):
        if resets(_blocked_word(quotients, floor, start)):
            still_open = ALL_OPEN
            for index in range(start, word):
                _, still_open = subtract(_blocked_word(quotients, floor, index), still_open)
            return still_open
    return U(0)


@inline
def _block(blocked: Words, quotients: Words, divisor: Int) -> None:
    """Add to ``blocked`` what division by ``divisor`` blocks."""
    for index in range(len(blocked) // divisor):
        losing = quotients[index]
        for part in range(divisor):
            blocked[U(divisor * index + part)] |= _blocked_by(losing, divisor, part)


@inline
def _block_groups(blocked: Words, quotients: Quotients, floor: Int, first: Int) -> None:
    """Set `_blocked_word` for whole groups of words from ``first`` on, but quicker."""
    halves = quotients[0][first // 2 - floor // 2 :]
    quarters = quotients[2][first // 4 - floor // 4 :]
    for index in range(len(blocked) // 4):
        for half in range(2):
            # To divide by 4 is to halve twice.
            losing = halves[2 * index + half] | double(quarters[index] >> U(32 * half))
            for part in range(2):
                blocked[4 * index + 2 * half + part] = double(losing >> U(32 * part))
    _block(blocked, quotients[1][first // 3 - floor // 3 :], 3)
    _block(blocked, quotients[3][first // 5 - floor // 5 :], 5)


@kernel
def fill(run: Words, start: int, quotients: Quotients, floor: int) -> bool:
    """Solve ``run``, the words from ``start`` on. Return False if no reset lies above ``floor``.

    The run of quotients for the divisor d begins at word ``floor // d``.
    """
    blocked = np.empty(CHUNK_WORDS, U)
    still_open = np.empty(LANES, U)
    while len(run):
        if start % GROUP or len(run) < GROUP:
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
    """Return each position, with its index in the low bits, grouped by its 256th of the table.

    In a large table a look-up mostly waits for its memory page to be found, which prefetching
    does not shorten. Visiting one part at a time finds each page once.
    """
    tagged = np.empty(len(positions), U)
    shift = U(64 - 8 - leading_zeros(limit))
    starts = np.zeros(2**8 + 1, np.uint32)
    for n in positions:
        starts[(U(min(n, limit)) >> shift) + U(1)] += 1
    for part in range(2**8):
        starts[part + 1] += starts[part]
    for i in range(len(positions)):
        n = min(positions[i], limit)
        at = starts[U(n) >> shift]
        starts[U(n) >> shift] = at + 1
        tagged[at] = n << _INDEX_BITS | i
    return tagged


@inline
def _answer(table: Words, n: Int, moves: bool) -> Int:
    if moves:
        return winning_moves(table, n, n, (n // 2, n // 3, n // 4, n // 5))
    return U(n >= FIRST_PLAYABLE) & ~read_bit(table, n)


@kernel
def look_up(table: Words, limit: int, positions: Positions, moves: bool) -> NDArray[np.uint8]:
    """Return each position's `winning_moves` or, quicker, just 1 where it has any.

    Positions past ``limit`` get a meaningless answer.
    """
    answers = np.empty(len(positions), np.uint8)
    size = 1 << _INDEX_BITS
    if limit <= _NEAR_TABLE:
        for i in range(len(positions)):
            answers[i] = _answer(table, min(positions[i], limit), moves)
        return answers
    for start in range(0, len(positions), size):
        found = answers[start : start + size]
        order = _in_visiting_order(positions[start : start + size], limit)
        for turn, tagged in enumerate(order):
            soon = order[U(min(turn + _AHEAD, len(order) - 1))] >> U(_INDEX_BITS + 6)
            prefetch(table, soon)
            if moves:
                for k in range(2, 6):
                    prefetch(table, soon // U(k))
            found[tagged & U(size - 1)] = _answer(table, np.int64(tagged >> U(_INDEX_BITS)), moves)
    return answers

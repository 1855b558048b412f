"""The DP table: one bit a position, set where the position is losing."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from solver.bits import ALL_OPEN, read_bit, resets, stretch, subtract, winning_moves
from solver.kernels import Int, U, Words, inline, kernel, leading_zeros
from solver.progress import Progress
from solver.rules import FIRST_PLAYABLE, MOVES, Positions
from solver.threads import in_pieces

LANES = 4
"""Runs of words that one thread fills in turn, so that the processor overlaps their look-ups."""

CHUNK_WORDS = 60 * 64
"""Words whose blocked positions are made in one go: a multiple of every divisor, in 30 KiB."""

PIECE_WORDS = 1 << 18
"""Words that a thread takes at a time: 2 MiB, a millisecond or two."""

_INDEX_BITS = 18
"""Look-ups are ordered 2^18 at a time, in the L2 cache. That leaves room for a 4 TiB table."""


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
    known, words = 1, len(table) - 1
    while known < words:
        # Division from [a, 2a) reads only below a, so a doubling's pieces are independent.
        stop = min(2 * known, words)
        bounds = [*range(known, stop, PIECE_WORDS), stop]
        for filled in in_pieces(partial(_fill, table, known), bounds):
            progress(64 * filled)
        known = stop
    return table


def _first_word() -> int:
    """Solve 0 to 63 from the rules: they divide into their own word, and 1 is no loss."""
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
def _blocked_word(table: Words, word: Int) -> Int:
    blocked = U(0)
    for divisor in range(2, 6):
        blocked |= _blocked_by(table[word // divisor], divisor, word % divisor)
    return blocked


@kernel
def _open_at(table: Words, known: int, word: int) -> Int:
    """Work out `subtract`'s state on entering ``word``, from the first ``known`` words alone."""
    start = word - 1
    while start >= known and not resets(_blocked_word(table, start)):
        start -= 1
    # Right if no reset was found, and after a reset it does not matter.
    _, still_open = subtract(~table[known - 1], ALL_OPEN)
    for index in range(max(start, known), word):
        _, still_open = subtract(_blocked_word(table, index), still_open)
    return still_open


@inline
def _block(blocked: Words, table: Words, base: Int, divisor: Int) -> None:
    """Add to ``blocked``, the words from ``base`` on, what division by ``divisor`` blocks."""
    for index, losing in enumerate(table[base // divisor :][: CHUNK_WORDS // divisor]):
        for part in range(divisor):
            blocked[U(divisor * index + part)] |= _blocked_by(losing, divisor, part)


@kernel
def _fill(table: Words, known: int, start: int, stop: int) -> int:
    """Fill words ``start`` to ``stop`` from the first ``known`` words, and return how many."""
    words = np.empty(CHUNK_WORDS, U)
    still_open = np.empty(LANES, U)
    for base in range(start - start % 60, stop, CHUNK_WORDS):
        words[:] = 0
        # Spelled out, so that each loop is compiled for its own constant.
        _block(words, table, base, 2)
        _block(words, table, base, 3)
        _block(words, table, base, 4)
        _block(words, table, base, 5)
        first, last = max(base, start), min(base + CHUNK_WORDS, stop)
        length = (last - first + LANES - 1) // LANES
        for lane in range(LANES):
            still_open[lane] = _open_at(table, known, min(first + lane * length, last))
        for step in range(length):
            for lane in range(LANES):
                word = U(first + lane * length + step)
                if word < U(last):
                    table[word], still_open[lane] = subtract(
                        words[word - U(base)], still_open[lane]
                    )
    return stop - start


@kernel
def _in_visiting_order(positions: Positions, limit: Int) -> Words:
    """Return each position, with its index in the low bits, grouped by its part of the table.

    In a large table a look-up mostly waits for its memory page to be found. Visiting one part at
    a time halves that.
    """
    tagged = np.empty(len(positions), U)
    if limit < 2**26 or len(positions) < 2**12:
        for i in range(len(positions)):
            tagged[i] = min(positions[i], limit) << _INDEX_BITS | i
        return tagged
    shift = U(64 - 6 - leading_zeros(limit))
    starts = np.zeros(2**6 + 1, np.uint32)
    for n in positions:
        starts[(U(min(n, limit)) >> shift) + U(1)] += 1
    for part in range(2**6):
        starts[part + 1] += starts[part]
    for i in range(len(positions)):
        n = min(positions[i], limit)
        at = starts[U(n) >> shift]
        starts[U(n) >> shift] = at + 1
        tagged[at] = n << _INDEX_BITS | i
    return tagged


@kernel
def look_up(table: Words, limit: int, positions: Positions, moves: bool) -> NDArray[np.uint8]:
    """Return each position's `winning_moves` or, quicker, just 1 where it has any.

    Positions past ``limit`` get a meaningless answer.
    """
    answers, size = np.empty(len(positions), np.uint8), 1 << _INDEX_BITS
    for start in range(0, len(positions), size):
        found = answers[start : start + size]
        for tagged in _in_visiting_order(positions[start : start + size], limit):
            n, i = np.int64(tagged >> U(_INDEX_BITS)), tagged & U(size - 1)
            if moves:
                found[i] = winning_moves(table, n, n, (n // 2, n // 3, n // 4, n // 5))
            else:
                found[i] = (n >= FIRST_PLAYABLE) & (read_bit(table, n) == 0)
    return answers

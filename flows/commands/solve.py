"""``divsub solve`` and ``divsub explain``: answers without files."""

import codecs
import io
import os
import sys
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from solver import MAX_N, PLAYERS, StreamSolver, explain, winner
from solver.rules import Positions

from ..errors import UsageError, printable
from ..reading.arrays import Mask, string_parts, strings, take, texts, to_arrow
from ..reading.numerals import read_numerals
from ..reading.rows import Notation, Reason
from ..reading.text import BLOCK_BYTES, LF

_LONGEST_LINE = 1 << 16


def _complaint(text: str, reason: int) -> str:
    return (
        f"{printable(text.strip(), 60)!r} is {Reason(reason).label}; "
        f"N is a whole number from 0 to {MAX_N}, in plain digits if in doubt"
    )


def _parse(arguments: Sequence[str]) -> Positions:
    positions, reasons, _ = read_numerals(texts(arguments), None, Notation())
    for index in np.flatnonzero(reasons)[:1]:
        raise UsageError(_complaint(arguments[index], reasons[index]))
    return positions


def solve(arguments: Sequence[str]) -> int:
    """Print each N with its winner, and return the exit status."""
    solver, status, line = StreamSolver(), 0, 1

    def answer(positions: Positions) -> None:
        sys.stdout.buffer.write(_answer_lines(positions, solver.jon_wins(positions)))
        sys.stdout.buffer.flush()

    if arguments:
        answer(_parse(arguments))
        return 0
    for lines in _input_lines():
        positions, reasons, _ = read_numerals(lines, None, Notation(spaces_group=False))
        answer(positions[reasons == 0])
        for index in np.flatnonzero(reasons > Reason.EMPTY).tolist():
            complaint = _complaint(lines[index].as_py(), reasons[index])
            print(f"divsub: line {line + index}: {complaint}", file=sys.stderr)
            status = 3
        line += len(lines)
    return status


def _input_lines() -> Iterator[pa.Array]:
    """Yield whole lines of standard input as soon as they arrive."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), True)
    rest, more = b"", True
    while more:
        block = os.read(sys.stdin.fileno(), BLOCK_BYTES)
        more = bool(block)
        text = rest + decoder.decode(block or b"\n", not more).encode()
        data = np.frombuffer(text, np.uint8)
        offsets = np.r_[0, np.flatnonzero(data == LF) + 1].astype(np.int32)
        yield strings(data, offsets)
        rest = text[offsets[-1] :]
        if len(rest) > _LONGEST_LINE:
            raise UsageError(f"a line is longer than {_LONGEST_LINE:,} bytes; give one N a line")


def _answer_lines(positions: Positions, wins: Mask) -> memoryview:
    """Return a line of N, a tab and the winner for each position."""
    endings = take(texts([f"{player}\n" for player in PLAYERS]), wins.astype(np.int64))
    numbers = to_arrow(positions).cast(pa.string())
    data, offsets = string_parts(pc.binary_join_element_wise(numbers, endings, texts(["\t"])[0]))
    return data[: offsets[-1]].data


def explain_position(argument: str) -> int:
    """Print the winner and every legal move, and return the exit status."""
    n = int(_parse([argument])[0])
    outcomes = explain(n)
    print(f"{n}: {winner(n)} wins")
    if not outcomes:
        print("  Jon cannot move." if n == 0 else "  By definition: the game is over at 1.")
    for move, left, who in outcomes:
        outcome = "makes 1: loses at once" if left == 1 else f"leaves {left}: {who} wins"
        print(f"  {move!s:<10}  {outcome}")
    return 0

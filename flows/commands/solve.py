"""``divsub solve``: the winner of each N, without files."""

import codecs
import io
import os
import sys
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from solver import PLAYERS, StreamSolver
from solver.rules import Positions

from ..arrays import Mask, string_parts, strings, take, texts, to_arrow
from ..errors import UsageError
from ..reading.rows import Notation, Reason
from ..reading.text import BLOCK_BYTES, LF
from .numbers import complaint, parse_positions, read_with_powers

_LONGEST_LINE = 1 << 16


def solve(numbers: Sequence[str]) -> int:
    """Print each N with its winner, and return the exit status."""
    solver = StreamSolver()
    status = 0
    line = 1

    def answer(positions: Positions) -> None:
        sys.stdout.buffer.write(_answer_lines(positions, solver.jon_wins(positions)))
        sys.stdout.buffer.flush()

    if numbers:
        answer(parse_positions(numbers))
        return 0
    for lines in _input_lines():
        positions, reasons = read_with_powers(lines, Notation(spaces_group=False))
        answer(positions[reasons == 0])
        for index in np.flatnonzero(reasons > Reason.EMPTY).tolist():
            cause = complaint(lines[index].as_py(), reasons[index])
            print(f"divsub: line {line + index}: {cause}", file=sys.stderr)
            status = 3
        line += len(lines)
    return status


def _input_lines() -> Iterator[pa.Array]:
    """Yield whole lines of standard input as soon as they arrive."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), True)
    rest = b""
    more = True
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

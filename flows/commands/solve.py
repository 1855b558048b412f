"""``divsub solve``: the winner of each N, without files."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from solver import PLAYERS, StreamSolver
from solver.rules import Positions

from ..arrays import texts, to_numpy
from ..errors import UsageError
from ..reading.rows import Reason
from ..reading.text import BLOCK_BYTES, MAX_RECORD_BYTES
from .numbers import complaint, parse_positions, read_with_powers


def solve(numbers: Sequence[str]) -> int:
    """Print each N with its winner, and return the exit status."""
    solver = StreamSolver()
    status = 0
    line = 1

    def answer(positions: Positions) -> None:
        answers = zip(positions.tolist(), solver.jon_wins(positions).tolist(), strict=True)
        print("".join(f"{n}\t{PLAYERS[wins]}\n" for n, wins in answers), end="", flush=True)

    if numbers:
        answer(parse_positions(numbers))
        return 0
    for lines in _input_lines():
        by_line = pc.ascii_split_whitespace(lines)
        words = by_line.values
        positions, reasons = read_with_powers(words)
        answer(positions[reasons == 0])
        word_lines = line + to_numpy(by_line.value_parent_indices())
        for index in np.flatnonzero(reasons > Reason.EMPTY).tolist():
            cause = complaint(words[index].as_py(), reasons[index])
            print(f"divsub: line {word_lines[index]}: {cause}", file=sys.stderr)
            status = 3
        line += len(lines)
    return status


def _input_lines() -> Iterator[pa.Array]:
    """Yield whole lines of standard input as soon as they arrive."""
    with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
        while block := stream.read1(BLOCK_BYTES):
            rest = b"" if block.endswith(b"\n") else stream.readline(MAX_RECORD_BYTES)
            if len(rest) == MAX_RECORD_BYTES:
                raise UsageError(
                    f"a line is longer than {MAX_RECORD_BYTES:,} bytes; give one N a line"
                )
            text = (block + rest).decode(errors="replace").removesuffix("\n")
            yield pc.split_pattern(texts([text]), "\n").values

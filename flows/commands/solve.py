"""``divsub solve``: the winner of each N, without files."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from solver import MOVES, PLAYERS, Solver, StreamSolver
from solver.rules import Positions

from ..arrays import texts, to_numpy
from ..errors import UsageError
from ..reading.rows import Reason
from ..reading.text import BLOCK_BYTES, MAX_RECORD_BYTES
from .numbers import complaint, parse_positions, read_with_powers


def solve(numbers: Sequence[str], moves: bool = False) -> int:
    """Print each N with its winner, and perhaps the winning move. Return the exit status."""
    solver = StreamSolver()
    status = 0
    line = 1

    def answer(positions: Positions) -> None:
        lines = _with_moves(positions) if moves else _with_winners(positions, solver)
        print("".join(lines), end="", flush=True)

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


def _with_winners(positions: Positions, solver: StreamSolver) -> Iterator[str]:
    for n, jon_wins in zip(positions.tolist(), solver.jon_wins(positions).tolist(), strict=True):
        yield f"{n}\t{PLAYERS[jon_wins]}\n"


def _with_moves(positions: Positions) -> Iterator[str]:
    """Yield N, the winner, the move and the number it leaves. Arya's lines have no move."""
    arya, jon = PLAYERS
    names = [str(move) for move in MOVES]
    best = Solver.for_positions(positions).best_moves(positions)
    answers = zip(positions.tolist(), best.move.tolist(), best.next_n.tolist(), strict=True)
    for n, move, next_n in answers:
        yield f"{n}\t{jon}\t{names[move]}\t{next_n}\n" if move >= 0 else f"{n}\t{arya}\t\t\n"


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

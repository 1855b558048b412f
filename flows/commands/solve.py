"""``divsub solve``: the winner of each N, without files."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from solver import MOVES, PLAYERS, Solver, StreamSolver
from solver.rules import Positions

from ..arrays import string_parts, take, texts, to_arrow, to_numpy
from ..errors import UsageError, printable
from ..reading.rows import Reason
from ..reading.text import BLOCK_BYTES, MAX_RECORD_BYTES
from ..settings.formats import format_of
from .numbers import complaint, parse_positions, read_with_powers


def solve(numbers: Sequence[str], moves: bool = False) -> int:
    """Print each N with its winner, and perhaps the winning move. Return the exit status."""
    solver = StreamSolver()
    status = 0
    line = 1

    def answer(positions: Positions) -> None:
        rest = _winners_and_moves(positions) if moves else [_winners(positions, solver)]
        _print_lines([to_arrow(positions).cast(pa.string()), *rest])

    if numbers:
        _refuse_files(numbers)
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


def _refuse_files(arguments: Sequence[str]) -> None:
    """Point a user who gives a file to the command that takes one."""
    _, reasons = read_with_powers(texts(arguments))
    for argument, reason in zip(arguments, reasons, strict=True):
        if reason == Reason.NOT_A_NUMBER and (
            format_of(argument, None) or os.path.isfile(argument)
        ):
            name = printable(shlex.quote(argument))
            raise UsageError(f"solve takes numbers; for a file, use `divsub annotate {name}`")


def _winners(positions: Positions, solver: StreamSolver) -> pa.Array:
    return take(texts([f"\t{name}\n" for name in PLAYERS]), solver.jon_wins(positions).astype(int))


def _winners_and_moves(positions: Positions) -> list[pa.Array]:
    """Return the winner, the move and the number it leaves. Arya's lines have no move."""
    arya, jon = PLAYERS
    best = Solver.for_positions(positions).best_moves(positions)
    outcomes = texts([f"\t{arya}\t\t", *(f"\t{jon}\t{move}\t" for move in MOVES)])
    next_n = to_arrow(best.next_n, best.move >= 0).cast(pa.string())
    return [take(outcomes, best.move.astype(int) + 1), next_n, texts(["\n"])[0]]


def _print_lines(parts: list[pa.Array]) -> None:
    """Print the parts of each line one after the other."""
    lines = pc.binary_join_element_wise(*parts, texts([""])[0], null_handling="skip")
    data, offsets = string_parts(lines)
    print(str(data[: offsets[-1]].data, "utf-8"), end="", flush=True)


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

"""The table, the windows and counting, against the textbook loop in C."""

import statistics
import subprocess

import numpy as np

from benchmarks.timing import HERE, clock, heading, row
from solver import Solver, count_wins

LIMIT = 10**9


def measure(work, options):
    program = work / "textbook"
    subprocess.run(["cc", "-O3", HERE / "textbook.c", "-o", program], check=True)
    runs = [subprocess.check_output([program, str(LIMIT)]).split() for _ in range(options.repeats)]
    textbook = statistics.median(float(seconds) for seconds, _ in runs)

    solver = Solver(LIMIT)
    assert count_wins(1, LIMIT).arya == int(runs[0][1])
    solver.jon_wins([2**63 - 1])
    Solver.for_positions([0])

    heading("Solver", "Work", "Seconds", "Against the textbook loop")
    row("textbook loop in C, to 10^9", textbook, "")
    seconds = clock(lambda: Solver(LIMIT), 3 * options.repeats)
    row("table to 10^9", f"{seconds:.3f}", f"{textbook / seconds:.0f}x faster")
    for name, top in [("10^12", 10**12), ("10^15", 10**15), ("2^63", 2**63)]:
        positions = np.random.default_rng().integers(top // 2, top, 100_000)
        seconds = clock(lambda n=positions: Solver.for_positions(n).jon_wins(n), options.repeats)
        rate = round(len(positions) * textbook / seconds, -3)
        row(f"100,000 N in the upper half below {name}", seconds, f"{rate:,.0f} N in its time")
    for name, first in [("1", 1), ("10^18", 10**18)]:
        seconds = clock(lambda n=first: count_wins(n, n + LIMIT - 1), 3 * options.repeats)
        row(f"count of 10^9 N from {name}", f"{seconds:.3f}", f"{textbook / seconds:.0f}x faster")

    heading("Look-ups on one thread", "N below", "Batch", "Nanoseconds each")
    for name, top in [("10^6", 10**6), ("10^9", LIMIT)]:
        solver = Solver(top)
        for size in (100_000, 1_000_000):
            batches = np.random.default_rng().integers(0, top, (10**7 // size, size))
            seconds = clock(lambda s=solver, b=batches: [*map(s.jon_wins, b)], options.repeats)
            row(name, f"{size:,}", f"{1e9 * seconds / batches.size:.1f}")

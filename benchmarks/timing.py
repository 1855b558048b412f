"""Time whole processes, side by side."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
DIVSUB = Path(sys.executable).with_name("divsub")


class Timing(NamedTuple):
    seconds: float
    peak_mib: float


def divsub(source, target, *options, tracked=False):
    return [DIVSUB, "run", source, "-o", target, *options, *([] if tracked else ["--no-tracking"])]


def rival(name, source, target, *job):
    return [sys.executable, HERE / "rivals.py", name, source, target, *job]


# A child's peak memory starts from its parent's, so a small process stands in between.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


def once(command, stdin=os.devnull, may_fail=False):
    with open(stdin) as file:
        launch = [sys.executable, "-c", _LAUNCHER, *command]
        done = subprocess.run(launch, stdin=file, capture_output=True, text=True, check=True)
    seconds, peak, status = map(float, done.stdout.split())
    if status not in (0, 3, 1 if may_fail else 0):
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return Timing(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def peak_with_children(command):
    """Return the most MiB that a process and its children held together, sampled every 10 ms."""
    peak = 0
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.01)
    assert process.returncode == 0, command
    return peak / 2**20


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def race(commands, repeats, best_of=(), only_once=()):
    """Run ``{name: (command, output to remove first)}`` in turns, and return the medians.

    To save time, those of ``only_once`` are not repeated. Nor are those of ``best_of`` that first
    took a fifth longer than the best of them.
    """
    timings = {name: [] for name in commands}

    def is_repeated(name):
        if name in best_of:
            return timings[name][0].seconds < 1.2 * min(timings[n][0].seconds for n in best_of)
        return name not in only_once

    for turn in range(repeats):
        for name, (command, output) in commands.items():
            if turn == 0 or is_repeated(name):
                if output:
                    remove(output)
                timings[name].append(once(command))
    return {
        name: Timing(*map(statistics.median, zip(*runs, strict=True)))
        for name, runs in timings.items()
    }


def clock(work, repeats=1):
    """Return the median seconds of a call in this process."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(
        "|",
        " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )

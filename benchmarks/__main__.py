"""Print the figures of docs/performance.md, as Markdown tables."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import old_output, other_paths, solver_speed, team, whole_runs
from tests.processes import isolate

PARTS = {
    "runs": whole_runs.measure,
    "small": whole_runs.measure_small_files,
    "startup": whole_runs.measure_startup,
    "paths": other_paths.measure,
    "memory": whole_runs.measure_memory,
    "solver": solver_speed.measure,
    "commands": team.measure,
    "old": old_output.measure,
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)"
)
parser.add_argument("--scale", type=float, default=1.0, help="of the rows and files")
parser.add_argument("--repeats", type=int, default=3, help="runs that each median is taken from")
parser.add_argument("--only", default="", metavar="TEXT", help="only rows with this in the name")
parser.add_argument("--chart", type=Path, metavar="PNG", help="draw the whole runs here")
options = parser.parse_args()
if unknown := set(options.parts) - PARTS.keys():
    parser.error(f"no such part: {', '.join(unknown)}")

with tempfile.TemporaryDirectory() as folder:
    isolate(f"{folder}/prefect")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # without bytecode, imports take twice as long
    for part in options.parts or PARTS:
        PARTS[part](Path(folder), options)

"""The commands on stored results: on few, on many, and on one large one."""

import contextlib

import duckdb

from benchmarks.shapes import ordinary, save, small_files
from benchmarks.timing import DIVSUB, HERE, clock, divsub, heading, once, remove, row

SYNC = (HERE.parent / "examples/sync.sql").read_text()
TYPES = "--types=amount=decimal(12,2),day=date"


def timings(work, source):
    """Return the seconds of each command, as one history goes through them."""
    output = work / "out"
    seconds = {}

    def time(name, *command):
        seconds[name] = once(command).seconds

    time("`run --dry-run`, all new", *divsub(source, output, "--dry-run"))
    time("`run --types`, all new", *divsub(source, output, TYPES))
    remove(output)
    time("`run`, all new", *divsub(source, output))
    time("`run`, nothing to do", *divsub(source, output))
    source = source.rename(work / "moved")
    time("`run`, all moved", *divsub(source, output))
    time("`status --max-age 2h`", DIVSUB, "status", output, "--max-age", "2h")
    time("`forget --dry-run`, by name", DIVSUB, "forget", output, *source.iterdir(), "--dry-run")
    time("`forget`, by name", DIVSUB, "forget", output, *source.iterdir())
    time("`undo` of that", DIVSUB, "undo", output)
    once([DIVSUB, "forget", output, source])
    time("`restore`", DIVSUB, "restore", output, output / "superseded/results/*")
    for inputs in ("there", "gone"):
        for name, option in {"--moves": "--moves", "--types": TYPES}.items():
            time(f"`rewrite {name}`, inputs {inputs}", DIVSUB, "rewrite", output, option)
            once([DIVSUB, "undo", output])
        source = source.rename(work / f"archive-{inputs}")
    with contextlib.chdir(work), duckdb.connect(work / "warehouse.db") as db:
        seconds["`sync.sql`"] = clock(lambda: db.execute(SYNC))
    for path in (source, output, work / "warehouse.db"):
        remove(path)
    return seconds


def measure(work, options):
    rows = round(20_000_000 * options.scale)
    remove(work / "out")
    counts = 30, round(3000 * options.scale)
    columns = [timings(work, small_files(work, count)) for count in counts]
    (work / "large").mkdir()
    save(ordinary(rows), work / "large/rows.csv")
    columns.append(timings(work, work / "large"))
    sizes = *(f"{count:,} files" for count in counts), f"One of {rows / 1e6:g}M rows"
    heading("Commands, in seconds", "Command", *sizes)
    for name in columns[0]:
        row(name, *(column[name] for column in columns))

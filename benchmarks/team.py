"""The settings file, --mirror, --pad-short-lines and the sync script, at two sizes."""

import contextlib

import duckdb

from benchmarks.shapes import ordinary, save, small_files
from benchmarks.timing import HERE, clock, divsub, heading, once, race, remove, row

SYNC = (HERE.parent / "examples/sync.sql").read_text()


def settings_file(work, count):
    source, output = small_files(work, count), work / "out"
    sections = (f'[[files]]\nmatch = "*{digit}.csv"\ncolumn = "n"\n' for digit in range(10))
    (config := work / "ten.toml").write_text("".join(sections))
    entries = {
        "with": (divsub(source, output, "--config", config), output),
        "without": (divsub(source, output), output),
    }
    return [timing.seconds for timing in race(entries, 1).values()]


def mirror(work, count):
    source, output = small_files(work, count), work / "out"
    once(divsub(source, output))
    for path in sorted(source.iterdir())[::2]:
        path.unlink()
    without = once(divsub(source, output)).seconds
    return once(divsub(source, output, "--mirror")).seconds, without


def pad_short_lines(work, rows):
    (source := work / "small").mkdir()
    frame, output = ordinary(rows).select("n", "id", "key", "day", "tag"), work / "out"
    whole = save(frame, source / "whole.csv")
    (short := source / "short.csv").write_bytes(whole.read_bytes().replace(b",tag7\n", b"\n"))
    entries = {
        "with": (divsub(short, output, "--pad-short-lines"), output),
        "without": (divsub(whole, output), output),
    }
    return [timing.seconds for timing in race(entries, 3).values()]


def sync(work, count):
    source, output = small_files(work, count), work / "out"
    once(divsub(source, output))
    with contextlib.chdir(work), duckdb.connect(work / "warehouse.db") as db:
        first = clock(lambda: db.execute(SYNC))
        save(ordinary(100), source / "0.csv")
        once(divsub(source, output))
        seconds = clock(lambda: db.execute(SYNC)), first
    remove(work / "warehouse.db")
    return seconds


CASES = [
    ("a settings file of ten sections, against none; files", settings_file, 300),
    ("`--mirror` with half of the files gone, against an idle run; files", mirror, 300),
    ("`--pad-short-lines` on 2% of the lines, against whole lines; rows", pad_short_lines, 500_000),
    ("`sync.sql` after one change, against the first sync; files", sync, 300),
]


def measure(work, options):
    heading("Options", "Work", "Size", "Seconds", "Against, s")
    for name, timed, usual in (case for case in CASES if options.only in case[0]):
        for size in (usual, 10 * usual):
            remove(work / "out")
            row(name if size == usual else "", f"{size:,}", *timed(work, size))
            remove(work / "small")
    remove(work / "out")

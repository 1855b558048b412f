"""Other formats, options and commands, against what a library alone takes."""

import gzip

import numpy as np
import openpyxl
import polars as pl

from benchmarks.shapes import draw, ordinary, save
from benchmarks.timing import DIVSUB, clock, divsub, heading, race, remove, rival, row
from solver import winner_expr


def wide(work, rows):
    values = np.random.default_rng().integers(0, 10**6, (199, rows))
    others = {f"c{index}": column for index, column in enumerate(values)}
    return save(draw(rows).drop("id").with_columns(**others), work / "wide.parquet")


def two_columns(work, rows):
    return save(draw(rows), work / "rows.parquet")


def packed(work, rows):
    path = work / "rows.csv.gz"
    path.write_bytes(gzip.compress(draw(rows).write_csv().encode(), 1))
    return path


def xlsx(work, rows):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in [("id", "n"), *draw(rows).iter_rows()]:
        sheet.append(cells)
    book.save(path := work / "rows.xlsx")
    return path


def with_bad_rows(work, rows):
    n = pl.when(pl.col("n") % 100 == 0).then(pl.format("x{}", "n")).otherwise(pl.col("n").cast(str))
    return save(draw(rows).with_columns(n=n), work / "rows.csv")


def ordinary_csv(work, rows):
    return save(ordinary(rows), work / "rows.csv")


def run(*flags):
    return lambda source, target: divsub(source, target, *flags)


def annotate(source, target):
    return [DIVSUB, "annotate", source, "-o", target.with_suffix(".csv")]


def inspect(source, target):
    return [DIVSUB, "inspect", source]


TYPES = "--types=amount=decimal(12,2),day=date"
CASES = [
    # name, rows, input, command, the library alone
    ("Parquet of 200 columns", 500_000, wide, run(), "floor"),
    ("two-column CSV with gzip", 10_000_000, packed, run(), "floor_text"),
    ("two-column xlsx", 500_000, xlsx, run(), "floor_xlsx"),
    ("two-column CSV with 1% bad rows", 10_000_000, with_bad_rows, run(), "floor_text"),
    ("two-column Parquet with `--moves`", 10_000_000, two_columns, run("--moves"), "floor"),
    ("ordinary CSV with `--types`", 3_000_000, ordinary_csv, run(TYPES), "floor_types"),
    ("`annotate`, ordinary CSV to CSV", 3_000_000, ordinary_csv, annotate, "floor_csv"),
    ("`inspect`, ordinary CSV", 3_000_000, ordinary_csv, inspect, "floor_infer"),
]


def measure(work, options):
    heading("Other paths", "Path", "Rows", "Seconds", "Library alone, s")
    ours, theirs = work / "ours", work / "theirs"
    for name, full_rows, make, command, floor in CASES:
        if options.only not in name:
            continue
        rows = round(full_rows * options.scale)
        source = make(work, rows)
        entries = {
            "ours": (command(source, ours), ours),
            "theirs": (rival(floor, source, theirs), theirs),
        }
        race(entries, 1)  # compiles the kernels
        timings = race(entries, options.repeats)
        row(name, f"{rows:,}", timings["ours"].seconds, timings["theirs"].seconds)
        for path in (source, ours, theirs):
            remove(path)
    if options.only in "`winner_expr`":
        frame = draw(round(10_000_000 * options.scale))
        query = frame.lazy().select(winner_expr("n"))
        draw(100).select(winner_expr("n"))  # loads the kernels
        row("`winner_expr`", f"{len(frame):,}", clock(query.collect, options.repeats), "")

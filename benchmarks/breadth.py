"""Every other path, at a small and a large size, against what a library alone takes."""

import gzip
import os
import socket
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import openpyxl
import polars as pl

from benchmarks.shapes import draw, ordinary, save, small_files
from benchmarks.timing import DIVSUB, clock, divsub, heading, once, race, remove, rival, row
from divsub import scan_results
from solver import winner, winner_expr
from tests.processes import dask_cluster, free_port, prefect_server, running, until


def wide(work, rows):
    values = np.random.default_rng().integers(0, 10**6, (199, rows))
    return save(
        draw(rows).drop("id").with_columns(**{f"c{i}": v for i, v in enumerate(values)}),
        work / "wide.parquet",
    )


def plain(suffix):
    return lambda work, rows: save(draw(rows), work / f"rows.{suffix}")


def packed(work, rows):
    (path := work / "rows.csv.gz").write_bytes(gzip.compress(draw(rows).write_csv().encode(), 1))
    return path


def utf16(work, rows):
    (path := work / "rows.csv").write_text(draw(rows).write_csv(), "utf-16")
    return path


def xlsx(work, rows):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in [("id", "n"), *draw(rows).iter_rows()]:
        sheet.append(cells)
    book.save(path := work / "rows.xlsx")
    return path


def rewritten(value):
    return lambda work, rows: save(draw(rows).with_columns(n=value), work / "rows.csv")


def bad(percent):
    return rewritten(
        pl.when(pl.col("n") % 100 < percent)
        .then(pl.format("x{}", "n"))
        .otherwise(pl.col("n").cast(str))
    )


def mixed(work, rows):
    """One N in a thousand is of any size up to 2^63."""
    frame, random = draw(rows, 10**6), np.random.default_rng()
    huge = pl.Series(random.integers(0, 2**63, rows) >> random.integers(0, 40, rows))
    return save(
        frame.with_columns(n=pl.when(pl.col("id") % 1000 == 0).then(huge).otherwise("n")),
        work / "rows.parquet",
    )


def ordinary_csv(work, rows):
    return save(ordinary(rows), work / "rows.csv")


ROWS, ORDINARY_ROWS = (1_000_000, 10_000_000), (300_000, 3_000_000)
CASES = [
    # name, sizes, input, options, the library alone
    ("small files", (300, 3000), small_files, [], "floor_each"),
    ("small files, tracked", (300, 3000), small_files, None, "floor_each"),
    ("200 columns", (50_000, 500_000), wide, [], "floor"),
    ("gzip", ROWS, packed, [], "floor"),
    ("UTF-16", ROWS, utf16, [], "floor_utf16"),
    ("JSON Lines", ROWS, plain("jsonl"), [], "floor"),
    ("xlsx", (50_000, 500_000), xlsx, [], "floor_xlsx"),
    ("N written as 42.0", ROWS, rewritten(pl.format("{}.0", "n")), [], "floor_text"),
    ("1% bad rows", ROWS, bad(1), [], "floor_text"),
    ("50% bad rows", ROWS, bad(50), [], "floor_text"),
    ("--moves", ROWS, plain("parquet"), ["--moves"], "floor"),
    ("mixed sizes of N", ROWS, mixed, [], "floor"),
    ("--lineage", ORDINARY_ROWS, ordinary_csv, ["--lineage"], "floor_text"),
    (
        "--types",
        ORDINARY_ROWS,
        ordinary_csv,
        ["--types=amount=decimal(12,2),day=date"],
        "floor_types",
    ),
]


def _report(name, sizes, ours, theirs=None):
    alone = ["", ""] if theirs is None else [theirs, f"{ours[1] / theirs:.1f}x"]
    row(name, " / ".join(f"{size:,}" for size in sizes), *ours, *alone)


def _files(work, options):
    ours, theirs = work / "out", work / "floor"
    for name, sizes, make, flags, floor in CASES:
        if options.only not in name:
            continue
        timings = []
        for size in (sizes[0] // 10, *sizes):  # the first only warms up
            source = make(work, size)
            command = divsub(source, ours, *flags or [], tracked=flags is None)
            entries = {"ours": (command, ours), "theirs": (rival(floor, source, theirs), theirs)}
            if name == "small files":
                entries["rerun"] = command, None
            timings.append(race(entries, options.repeats))
            remove(source)
        _report(name, sizes, [t["ours"].seconds for t in timings[1:]], timings[2]["theirs"].seconds)
        if "rerun" in entries:
            _report(
                "the same, with nothing to do", sizes, [t["rerun"].seconds for t in timings[1:]]
            )


def _one_file(work, options):
    for name, sizes, arguments, floor, suffix in [
        ("`annotate` to CSV", ORDINARY_ROWS, ["annotate", "-o"], "floor_csv", "csv"),
        ("`annotate` to Parquet", ORDINARY_ROWS, ["annotate", "-o"], "floor_text", "parquet"),
        ("`annotate` to xlsx", (5_000, 50_000), ["annotate", "-o"], "floor_to_xlsx", "xlsx"),
        ("`inspect`", ORDINARY_ROWS, ["inspect"], "floor_infer", ""),
    ]:
        if options.only in name:
            timings, target = [], work / f"target.{suffix}"
            for size in sizes:
                source = ordinary_csv(work, size)
                command = [DIVSUB, *arguments, *[target] * bool(suffix), source]
                entries = {
                    "ours": (command, target),
                    "theirs": (rival(floor, source, target), target),
                }
                timings.append(race(entries, options.repeats))
            _report(name, sizes, [t["ours"].seconds for t in timings], timings[1]["theirs"].seconds)


def _outputs(work, options):
    sizes, output = (200, 2000), work / "out"
    if options.only in "`scan_results`, `status`, files":
        scans, statuses = [], []
        for count in sizes:
            remove(output)
            once(divsub(source := small_files(work, count), output))
            scans.append(clock(lambda: scan_results(output).collect(), options.repeats))
            statuses.append(once([DIVSUB, "status", output]).seconds)
            remove(source)
        alone = clock(lambda: pl.read_parquet(output / "results"), options.repeats)
        _report("`scan_results`, files", sizes, scans, alone)
        _report("`status`, files", sizes, statuses)
    if options.only in "`count`":
        sizes = (10**9, 10**10)
        for name, first in [("`count` from 1", 1), ("`count` from 10^18", 10**18)]:
            commands = {
                size: ([DIVSUB, "count", str(first), str(first + size - 1)], None) for size in sizes
            }
            _report(name, sizes, [t.seconds for t in race(commands, options.repeats + 1).values()])


def _calls(work, options):
    def solve(frame):
        frame.select("n").write_csv(work / "lines", include_header=False)
        return min(once([DIVSUB, "solve"], work / "lines").seconds for _ in range(2))

    def loop(frame):
        positions = frame["n"].to_list()
        return clock(lambda: list(map(winner, positions)))

    def expression(frame):
        return clock(lambda: frame.lazy().select(winner_expr("n")).collect(), options.repeats)

    for name, sizes, below, timed in [
        ("`solve`, lines", (100_000, 1_000_000), 10**9, solve),
        ("`winner()` in a loop, N below 10^6", (100_000, 1_000_000), 10**6, loop),
        ("`winner()` in a loop, N below 10^18", (1000, 10_000), 10**18, loop),
        ("`winner_expr`", ROWS, 10**9, expression),
    ]:
        if options.only in name:
            timed(draw(100, below))
            _report(name, sizes, [timed(draw(size, below)) for size in sizes])


@contextmanager
def s3_server():
    import s3fs

    port = free_port()
    env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "benchmark",
        "AWS_SECRET_ACCESS_KEY": "benchmark",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    with running("moto_server", "-H", "127.0.0.1", "-p", port), patch.dict(os.environ, env):
        until(lambda: socket.create_connection(("127.0.0.1", port))).close()
        s3fs.S3FileSystem.clear_instance_cache()  # of an earlier server's address
        s3 = s3fs.S3FileSystem()
        s3.mkdir("rows")
        yield s3


def _remote(work, options):
    if options.only in "S3":
        with s3_server() as s3:
            timings = []
            for rows in ROWS:
                s3.put_file(str(plain("parquet")(work, rows)), url := "s3://rows/rows.parquet")
                ours = divsub(url, "s3://rows/out", "--force")
                theirs = rival("floor", url, "s3://rows/floor.parquet")
                timings.append(
                    race({"ours": (ours, None), "theirs": (theirs, None)}, options.repeats)
                )
        _report(
            "S3 (moto)", ROWS, [t["ours"].seconds for t in timings], timings[1]["theirs"].seconds
        )
    if options.only in "Dask":
        with (
            prefect_server(work) as api,
            dask_cluster() as (address, _),
            patch.dict(os.environ, api.env),
        ):
            timings, out = [], work / "out"
            for rows in ROWS:
                (folder := work / "parts").mkdir()
                for part in range(10):
                    save(draw(rows // 10), folder / f"{part}.parquet")
                entries = {
                    "ours": (divsub(folder, out, "--dask", address, tracked=True), out),
                    "theirs": (divsub(folder, out, tracked=True), out),
                }
                race(entries, 1)
                timings.append(race(entries, options.repeats))
                remove(folder)
        name = "Dask, ten files (against a tracked local run)"
        _report(name, ROWS, [t["ours"].seconds for t in timings], timings[1]["theirs"].seconds)


def measure(work, options):
    heading(
        "Other paths", "Path", "Sizes", "Small, s", "Large, s", "Library alone, large, s", "Ratio"
    )
    for part in (_files, _one_file, _outputs, _calls, _remote):
        part(work, options)

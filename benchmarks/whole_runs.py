"""Whole processes against the rivals."""

import subprocess
import sys

import polars as pl

from benchmarks.shapes import draw, ordinary, save
from benchmarks.timing import divsub, heading, race, remove, rival, row

SHAPES = [
    # name, rows, how they are drawn, and the file's suffix
    ("ordinary Parquet", 20_000_000, ordinary, "parquet"),
    ("ordinary Parquet from PyArrow", 20_000_000, ordinary, "pyarrow.parquet"),
    ("ordinary CSV", 20_000_000, ordinary, "csv"),
    ("ordinary JSON Lines", 5_000_000, ordinary, "jsonl"),
    ("two-column Parquet", 50_000_000, draw, "parquet"),
    ("two-column CSV", 50_000_000, draw, "csv"),
]

# Prints a run's processor seconds: those in all, and those outside the pool that has every core.
_THREAD_TIMES = """
import sys, threading, time, psutil
from divsub.commands.main import main
main()
pool = {thread.native_id for thread in threading.enumerate() if thread.name.startswith("divsub_")}
shared = sum(t.user_time + t.system_time for t in psutil.Process().threads() if t.id in pool)
print(time.process_time(), time.process_time() - shared)
"""


def _result(output):
    return next(output.glob("results/*.parquet")) if output.is_dir() else output


def _answers(output):
    columns = pl.col("id").cast(pl.Int64), "n", pl.col("winner") == "Jon"
    return pl.scan_parquet(_result(output)).select(columns).collect()


def _entries(source, work):
    rivals = {"peer": "peer", "Polars copy": "floor"}
    if source.suffix == ".csv":
        rivals["peer that infers types"] = "typed_peer"
    entries = {"divsub": (divsub(source, work / "out"), work / "out")}
    for label, name in rivals.items():
        entries[label] = rival(name, source, target := work / f"{name}.parquet"), target
    return entries


def measure_startup(work, options):
    source, output = save(draw(2), work / "two.csv"), work / "out"
    entries = {
        "divsub --no-tracking": (divsub(source, output), output),
        "divsub, tracked": (divsub(source, output, tracked=True), output),
        "the peer as a stock Prefect flow": (rival("peer_flow", source, work / "p.parquet"), None),
    }
    race(entries, 1)  # makes Prefect's database
    heading("Start-up, on a two-row file", "Process", "Seconds")
    for name, (seconds, _) in race(entries, options.repeats).items():
        row(name, seconds)


def measure(work, options):
    charted, shares = {}, []
    heading("Whole runs", "Input", "Process", "Seconds", "Against divsub", "Peak MiB", "Output MB")
    for name, rows, drawn, suffix in (shape for shape in SHAPES if options.only in shape[0]):
        source, rows = work / f"rows.{suffix}", round(rows * options.scale)
        entries = _entries(source, work)
        save(drawn(100_000).with_columns(pl.col("n") // 10), source)
        race(entries, 1)  # compiles everybody's kernels
        save(drawn(rows), source)
        title = f"{name}, {rows / 1e6:g}M rows"
        charted[title] = timings = race(entries, options.repeats)
        assert _answers(work / "out").equals(_answers(entries["peer"][1]))
        for label, (seconds, peak) in timings.items():
            size = round(_result(entries[label][1]).stat().st_size / 1e6)
            ratio = f"{seconds / timings['divsub'].seconds:.2f}x"
            row(title if label == "divsub" else "", label, seconds, ratio, round(peak), size)
            remove(entries[label][1])
        command = [sys.executable, "-c", _THREAD_TIMES, *entries["divsub"][0][1:]]
        total, serial = map(float, subprocess.run(command, capture_output=True).stdout.split())
        shares.append(
            [name, total, serial, f"{serial / total:.0%}", serial + (total - serial) / 16]
        )
        remove(source)
    heading("Serial work", "Input", "Processor seconds", "Serial", "Share", "On 16 cores, at most")
    for share in shares:
        row(*share)
    if options.chart:
        from benchmarks.chart import draw_chart

        draw_chart(charted, options.chart)


def measure_memory(work, options):
    heading("Peak memory, MiB", "Input", "A quarter of the rows", "Twice the rows")
    for name, rows, drawn, suffix in SHAPES:
        if suffix in ("parquet", "csv") and options.only in name:
            source, peaks = work / f"rows.{suffix}", []
            for share in (0.25, 2):
                save(drawn(round(rows * share * options.scale)), source)
                peaks.append(
                    round(race({name: _entries(source, work)["divsub"]}, 1)[name].peak_mib)
                )
            row(name, *peaks)
            remove(source)

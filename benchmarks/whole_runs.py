"""Whole processes against the rivals."""

import polars as pl
import pyarrow.parquet as pq

from benchmarks.shapes import draw, ordinary, save, small_files
from benchmarks.timing import divsub, heading, peak_with_children, race, remove, rival, row

SHAPES = [
    # name, rows, how they are drawn, and the file's suffix
    ("ordinary Parquet", 20_000_000, ordinary, "parquet"),
    ("ordinary Parquet from PyArrow", 20_000_000, ordinary, "pyarrow.parquet"),
    ("ordinary CSV", 20_000_000, ordinary, "csv"),
    ("ordinary JSON Lines", 5_000_000, ordinary, "jsonl"),
    ("two-column Parquet", 50_000_000, draw, "parquet"),
    ("two-column CSV", 50_000_000, draw, "csv"),
]


def _result(output):
    return next(output.glob("results/*.parquet")) if output.is_dir() else output


def _answers(output):
    columns = pl.col("id").cast(pl.Int64), "n", pl.col("winner") == "Jon"
    return pl.scan_parquet(_result(output)).select(columns).collect()


def _entries(source, work):
    rivals = {"in-memory peer": "peer", "streaming peer": "streaming_peer"}
    if source.suffix == ".csv":
        rivals["streaming peer that infers types"] = "typed_streaming_peer"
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
    charted = {}
    heading("Whole runs", "Input", "Process", "Seconds", "Against divsub", "Peak MiB", "Output MB")
    for name, rows, drawn, suffix in (shape for shape in SHAPES if options.only in shape[0]):
        source, rows = work / f"rows.{suffix}", round(rows * options.scale)
        entries = _entries(source, work)
        save(drawn(100_000).with_columns(pl.col("n") // 10), source)
        race(entries, 1)  # compiles everybody's kernels
        save(drawn(rows), source)
        title = f"{name}, {rows / 1e6:g}M rows"
        charted[title] = timings = race(entries, options.repeats)
        assert _answers(work / "out").equals(_answers(entries["streaming peer"][1]))
        for label, (seconds, peak) in timings.items():
            size = round(_result(entries[label][1]).stat().st_size / 1e6)
            ratio = f"{seconds / timings['divsub'].seconds:.2f}x"
            row(title if label == "divsub" else "", label, seconds, ratio, round(peak), size)
            remove(entries[label][1])
        remove(source)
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


def measure_small_files(work, options):
    source, output, theirs = small_files(work, 3000), work / "out", work / "peer"
    types = "--types=amount=decimal(12,2),day=date"
    entries = {
        "divsub": (divsub(source, output), output),
        "many-files peer": (rival("many_files_peer", source, theirs), theirs),
        "divsub --types": (divsub(source, output, types), output),
    }
    race(entries, 1)
    timings = race(entries, options.repeats + 2)
    heading("3,000 CSV files of 100 ordinary rows", "Process", "Seconds", "Against divsub")
    for name, (seconds, _) in timings.items():
        row(name, seconds, f"{seconds / timings['divsub'].seconds:.2f}x")
    for path in (source, output, theirs):
        remove(path)


def measure_threads(work, options):
    def ten_files(folder):
        for index in range(10):
            save(ordinary(round(4_000_000 * options.scale)), folder / f"{index}.csv")

    def tiny_groups(count):
        table = ordinary(10 * count).to_arrow()
        return lambda folder: pq.write_table(table, folder / "a.parquet", row_group_size=10)

    def many_files(folder):
        small_files(folder, 3000)

    heading("Peak memory with child processes, MiB", "Input", "Default", "--threads 32")
    folder, output = work / "inputs", work / "out"
    for name, make in {
        "ten ordinary CSV files of 4M rows": ten_files,
        "3,000 small files": many_files,
        "5,000 row groups of 10 rows": tiny_groups(5000),
        "50,000 row groups of 10 rows": tiny_groups(50_000),
    }.items():
        folder.mkdir()
        make(folder)
        peaks = []
        for threads in ([], ["--threads", "32"]):
            remove(output)
            peaks.append(round(peak_with_children(divsub(folder, output, *threads))))
        row(name, *peaks)
        remove(folder)
    remove(output)

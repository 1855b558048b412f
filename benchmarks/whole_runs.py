"""Whole processes against the rivals."""

import polars as pl

from benchmarks.shapes import TYPES, contacts, draw, nested, ordinary, save, small_files
from benchmarks.timing import divsub, heading, peak_with_children, race, remove, rival, row

SHAPES = [
    # name, rows, how they are drawn, and the file's suffix
    ("ordinary Parquet", 20_000_000, ordinary, "parquet"),
    ("ordinary Parquet from PyArrow", 20_000_000, ordinary, "pyarrow.parquet"),
    ("ordinary CSV", 20_000_000, ordinary, "csv"),
    ("CSV of contacts", 8_000_000, contacts, "csv"),
    ("ordinary JSON Lines", 5_000_000, ordinary, "jsonl"),
    ("nested JSON Lines with uneven keys", 5_000_000, nested, "uneven.jsonl"),
    ("two-column Parquet", 50_000_000, draw, "parquet"),
    ("two-column CSV", 50_000_000, draw, "csv"),
]

PEERS = {"in-memory peer": "peer", "streaming peer": "streaming_peer"}
"""The peers that do the same job as divsub: text stays text."""

INFERRING = "peer that infers types"
INFERRING_PEERS = {".csv": "streaming_peer", ".jsonl": "peer"}
"""For each text format, the faster of the peers if it may infer types, which is another job."""


def _result(output):
    return next(output.glob("results/*.parquet")) if output.is_dir() else output


def megabytes(output):
    return round(_result(output).stat().st_size / 1e6)


def answers(output):
    scan = pl.scan_csv if output.suffix == ".csv" else pl.scan_parquet
    columns = pl.col("id").cast(pl.Int64), "n", pl.col("winner") == "Jon"
    return scan(_result(output)).select(columns).collect()


def _entries(source, work):
    entries = {"divsub": (divsub(source, work / "out"), work / "out")}
    for label, name in PEERS.items():
        entries[label] = rival(name, source, target := work / f"{name}.parquet"), target
    if name := INFERRING_PEERS.get(source.suffix):
        target = work / "inferred.parquet"
        entries[INFERRING] = rival(name, source, target, "inferred"), target
    return entries


def measure_startup(work, options):
    source, output = save(draw(2), work / "two.csv"), work / "out"
    entries = {
        "divsub --no-tracking": (divsub(source, output), output),
        "divsub, tracked": (divsub(source, output, tracked=True), output),
        "the peer as a stock Prefect flow": (rival("peer_flow", source, work / "p.parquet"), None),
    }
    race({"first": entries["divsub, tracked"]}, 1)  # makes Prefect's database
    heading("Start-up, on a two-row file", "Process", "Seconds")
    for name, (seconds, _) in race(entries, options.repeats).items():
        row(name, seconds)
    remove(output)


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
        timings = race(entries, options.repeats, best_of=PEERS, only_once=[INFERRING])
        charted[title] = {label: timings[label].seconds for label in ("divsub", *PEERS)}
        assert answers(work / "out").equals(answers(entries["streaming peer"][1]))
        for label, (seconds, peak) in timings.items():
            size = megabytes(entries[label][1])
            ratio = f"{seconds / timings['divsub'].seconds:.2f}x"
            row(title if label == "divsub" else "", label, seconds, ratio, round(peak), size)
            remove(entries[label][1])
        remove(source)
    heading(
        "Against the fastest peer that does the same job", "Input", "divsub, s", "Times as fast"
    )
    for title, seconds in charted.items():
        fastest = min(seconds[label] for label in PEERS)
        row(title, seconds["divsub"], f"{fastest / seconds['divsub']:.2f}x")
    if options.chart:
        from benchmarks.chart import draw_chart

        draw_chart(charted, options.chart)


def measure_memory(work, options):
    heading("Peak MiB, with child processes", "Input", "Default", "--threads 32")
    folder, output = work / "inputs", work / "out"
    for files, full_rows in [(1, 4_000_000), (1, 40_000_000), (10, 4_000_000)]:
        folder.mkdir()
        rows = round(full_rows * options.scale)
        for index in range(files):
            save(ordinary(rows), folder / f"{index}.csv")
        peaks = []
        for threads in ([], ["--threads", "32"]):
            peaks.append(round(peak_with_children(divsub(folder, output, *threads))))
            remove(output)
        row(f"ordinary CSV, {files} x {rows / 1e6:g}M rows", *peaks)
        remove(folder)


def measure_small_files(work, options):
    source, output, theirs = small_files(work, 3), work / "out", work / "peer"
    entries = {
        "divsub": (divsub(source, output), output),
        "divsub again, with nothing to do": (divsub(source, output), None),
        "divsub with five `--types`": (divsub(source, output, TYPES), output),
        "divsub, tracked": (divsub(source, output, tracked=True), output),
        "many-files peer": (rival("many_files_peer", source, theirs), theirs),
    }
    race(entries, 1)  # compiles everybody's kernels
    remove(source)
    small_files(work, count := round(3000 * options.scale))
    timings = race(entries, options.repeats)
    heading(f"{count:,} CSV files of 100 ordinary rows", "Process", "Seconds", "Against divsub")
    for name, (seconds, _) in timings.items():
        row(name, seconds, f"{seconds / timings['divsub'].seconds:.2f}x")
    for path in (source, output, theirs):
        remove(path)

"""Other formats, options and commands, each against the faster of its peers."""

import statistics
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from benchmarks.shapes import TYPES, contacts, ordinary, save, small_files, with_bad_rows
from benchmarks.timing import DIVSUB, clock, divsub, heading, once, race, remove, rival, row
from benchmarks.whole_runs import PEERS, answers, megabytes
from divsub import scan_results


class Case(NamedTuple):
    name: str
    rows: int
    drawn: Callable
    suffix: str
    job: str = "text"
    """The job of the peers, as `rivals` lists them."""
    command: str = "run"


CASES = [
    Case("ordinary CSV with five `--types`", 10_000_000, ordinary, "csv", job="declared"),
    Case("ordinary Arrow IPC", 10_000_000, ordinary, "arrow"),
    Case("Arrow IPC of contacts", 4_000_000, contacts, "arrow"),
    Case("Parquet with one bad row in 50,000", 10_000_000, with_bad_rows, "parquet", "filtered"),
    Case("ordinary JSON Lines with gzip", 2_000_000, ordinary, "jsonl.gz"),
    Case("JSON Lines of contacts with gzip", 1_000_000, contacts, "jsonl.gz"),
    Case("ordinary xlsx", 200_000, ordinary, "xlsx"),
    Case("`annotate`, ordinary CSV to CSV", 5_000_000, ordinary, "csv", command="annotate"),
    Case("`inspect`, against `run`", 5_000_000, ordinary, "csv", command="inspect"),
]


def _entries(case, source, work):
    """Return the command and the output of divsub, and then those of its peers."""
    output = work / "out"
    run = divsub(source, output, *[TYPES] if case.job == "declared" else []), output
    if case.command == "inspect":
        return {"divsub": ([DIVSUB, "inspect", source], None), "`run`": run}
    entries = {"divsub": run}
    suffix = "parquet"
    if case.command == "annotate":
        suffix = "csv"
        entries["divsub"] = [DIVSUB, "annotate", source, "-o", work / "out.csv"], work / "out.csv"
    for label, name in PEERS.items():
        if name == "peer" or case.suffix != "xlsx":  # Polars cannot stream a workbook
            target = work / f"{name}.{suffix}"
            entries[label] = rival(name, source, target, case.job), target
    return entries


def _measure_case(case, work, options):
    source = work / f"rows.{case.suffix}"
    entries = _entries(case, source, work)
    save(case.drawn(min(case.rows // 20, 50_000)), source)
    race(entries, 1)  # compiles everybody's kernels
    rows = round(case.rows * options.scale)
    save(case.drawn(rows), source)
    peers = list(entries)[1:]
    timings = race(entries, options.repeats, best_of=peers)
    peer = min(peers, key=lambda label: timings[label].seconds)
    ours, theirs = timings["divsub"], timings[peer]
    outputs = [entries[label][1] for label in ("divsub", peer)]
    sizes = ""
    if all(outputs):
        assert answers(outputs[0]).equals(answers(outputs[1]))
        sizes = " / ".join(str(megabytes(output)) for output in outputs)
    ratio = theirs.seconds / ours.seconds
    peaks = f"{ours.peak_mib:.0f} / {theirs.peak_mib:.0f}"
    row(case.name, f"{rows:,}", ours.seconds, theirs.seconds, ratio, peaks, sizes)
    for path in filter(None, [source, *(output for _, output in entries.values())]):
        remove(path)


def _measure_scan(work, options):
    """Read all rows of many results in this process, against Polars' own glob."""
    count = round(3000 * options.scale)
    source, output = small_files(work, count), work / "out"
    once(divsub(source, output))
    queries = [
        lambda: scan_results(output).collect(),
        lambda: pl.scan_parquet(output / "results/**/*.parquet").collect(),
    ]
    assert [len(query()) for query in queries] == [100 * count] * 2
    turns = [list(map(clock, queries)) for _ in range(3 * options.repeats)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    name = f"`scan_results` on {count:,} results"
    row(name, f"{100 * count:,}", ours, theirs, theirs / ours, "", "")
    remove(source)
    remove(output)


def measure(work, options):
    columns = "divsub, s", "Peer, s", "Times as fast", "Peak MiB", "Output MB"
    heading("Other formats, options and commands", "Path", "Rows", *columns)
    for case in CASES:
        if options.only in case.name:
            _measure_case(case, work, options)
    if options.only in "`scan_results`":
        _measure_scan(work, options)

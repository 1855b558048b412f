"""Inputs whose cost could be out of all proportion, each beside a plain one."""

from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import s3fs

from benchmarks.breadth import s3_server
from benchmarks.shapes import ordinary, save
from benchmarks.timing import divsub, heading, once, remove, row
from tests.site import Site


def _numbers(rows, columns):
    values = np.random.default_rng().integers(0, 10**6, (columns, rows))
    return pa.table({f"c{index}" if index else "n": column for index, column in enumerate(values)})


def _groups(path, *tables):
    with pq.ParquetWriter(path, tables[0].schema, store_schema=False, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table)


def large_cell(folder, awkward):
    text = ["x" * 3_000_000 if awkward else "x", *map(str, range(1_000_000))]
    table = _numbers(len(text), 1).append_column("text", [text])
    _groups(folder / "a.parquet", table[:1], table[1:])


def small_last_group(folder, awkward):
    table = _numbers(20_000, 2000)
    _groups(folder / "a.parquet", table, *[table[:1]] * awkward)


def long_repeated_text(folder, awkward):
    indices = np.repeat(np.int32([0, 1]), 200_000)
    text = pa.DictionaryArray.from_arrays(indices, ["a", "b" * (20_000 if awkward else 1)])
    table = _numbers(len(text), 1).set_column(0, "n", [np.arange(-1, len(text) - 1)])
    _groups(folder / "a.parquet", table.append_column("text", text))


def sparse_keys(folder, awkward):
    lines = (f'{{"n": {n}, "k{n % 19_000 * awkward}": 1}}\n' for n in range(30_000))
    (folder / "a.jsonl").write_text("".join(lines))


def same_names(folder, awkward):
    for batch in ("old", "new") if awkward else ("new",):
        remove(folder)
        for day in range(2000):
            (folder / f"{batch}{day}").mkdir(parents=True)
            (folder / f"{batch}{day}/data.csv").write_text("n\n6\n")
        if batch == "old":
            once(divsub(folder, folder.with_name("out")))


def nothing_to_do(folder, awkward):
    save(ordinary(5_000_000 if awkward else 5), folder / "a.csv")
    once(divsub(folder, folder.with_name("out")))


CASES = {
    "a million rows, one with a 3 MB cell": large_cell,
    "2,000 columns, with a last row group of one row": small_last_group,
    "text that turns long and repeated, 4 GB if expanded": long_repeated_text,
    "JSON Lines with 19,000 sparse keys, refused": sparse_keys,
    "2,000 new `data.csv` after 2,000 equal archived ones": same_names,
    "nothing to do for 5 million rows, against 5": nothing_to_do,
}


def _downloaded(work):
    """Return the bytes that a run fetches from S3, for each byte of a wide Parquet file."""
    _groups(path := work / "wide.parquet", *[_numbers(10_000, 101)] * 5)
    fetch, sizes = s3fs.S3File._fetch_range, []

    def counted(file, start, stop):
        sizes.append(len(data := fetch(file, start, stop)))
        return data

    with s3_server() as s3, patch.object(s3fs.S3File, "_fetch_range", counted):
        s3.put_file(str(path), url := "s3://rows/wide.parquet")
        assert Site(work).run(url).files_solved == 1
    return sum(sizes) / path.stat().st_size


def measure(work, options):
    heading("Awkward inputs", "Input", "Seconds", "Plain, s", "Peak MiB", "Plain, MiB")
    folder, output = work / "awkward", work / "out"
    for name, make in CASES.items():
        timings = []
        for awkward in (True, False) if options.only in name else ():
            remove(output)
            folder.mkdir()
            make(folder, awkward)
            timings.append(once(divsub(folder, output), may_fail=make is sparse_keys))
            remove(folder)
        if timings:
            row(name, *(t.seconds for t in timings), *(round(t.peak_mib) for t in timings))
    remove(output)
    if options.only in "S3":
        print(f"\nA Parquet file of 101 columns on S3 is fetched {_downloaded(work):.2f} times.")

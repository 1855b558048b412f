"""What a user could write instead: ``python rivals.py NAME INPUT OUTPUT [JOB]``.

Each imports only what it needs, as a script of its own would. The jobs are:

- ``text``, the default: all columns of CSV and JSON but N stay text, as in divsub.
- ``inferred``: Polars guesses the types, which turns 007 into 7.
- ``declared``: five columns of an ordinary file get the types that the benchmark gives divsub.
- ``filtered``: rows with a negative N are dropped.
"""

import sys
from pathlib import Path

import numpy as np

_READERS = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".jsonl": "ndjson",
    ".arrow": "ipc",
    ".xlsx": "excel",
}


def _polars(verb, source, job):
    import polars as pl

    suffix = Path(source.removesuffix(".gz")).suffix
    kind = _READERS[suffix]
    frame = getattr(pl, f"{verb}_{kind}")(source, **_read_options(source, job))
    return frame.filter(pl.col("n") >= 0) if job == "filtered" else frame


def _textbook(losing):
    # Unsigned, or Numba spends most of its time on negative indices and on rounding down.
    two, three, four, five = np.uint64(2), np.uint64(3), np.uint64(4), np.uint64(5)
    losing[0] = True
    for n in range(np.uint64(6), np.uint64(len(losing))):
        losing[n] = not (
            losing[n // two] | losing[n // three] | losing[n // four] | losing[n // five]
            | losing[n - two] | losing[n - three] | losing[n - four] | losing[n - five]
        )  # fmt: skip


def _arya_wins(largest):
    import numba

    losing = np.zeros(largest + 2, np.bool_)
    numba.njit(cache=True)(_textbook)(losing)
    losing[1] = True
    return losing


def _read_options(source, job):
    """Return the options with which Polars reads a file for a job.

    As text, Polars still writes each JSON number and nested value anew, so that 1.10 becomes 1.1.
    """
    import polars as pl

    if job == "inferred":
        return {}
    types = {"n": pl.Int64}
    if job == "declared":
        types.update(id=pl.Int64, day=pl.Date, amount=pl.Decimal(12, 2))
        types.update(flag=pl.Boolean, score=pl.Float64)
    if source.endswith((".csv", ".csv.gz")):
        return {"infer_schema": False, "schema_overrides": types}
    if source.endswith((".jsonl", ".jsonl.gz")):
        keys = pl.scan_ndjson(source).collect_schema()
        return {"schema": dict.fromkeys(keys, pl.String) | types}
    return {}


def peer(source, target, job="text"):
    """The textbook loop under Numba, a Polars read, a NumPy gather and a Polars write."""
    import polars as pl

    frame = _polars("read", source, job)
    n = frame["n"].to_numpy()
    index = pl.Series(_arya_wins(int(n.max()))[n]).cast(pl.UInt8)
    players = pl.Series(["Jon", "Arya"], dtype=pl.Enum(["Jon", "Arya"]))
    frame = frame.with_columns(winner=players.gather(index))
    if target.endswith(".csv"):
        frame.write_csv(target)
    else:
        frame.write_parquet(target)


def _winners(arya_wins):
    import polars as pl

    kind = pl.Enum(["Jon", "Arya"])
    players = pl.Series(["Jon", "Arya"], dtype=kind)

    def gather(n):
        return players.gather(pl.Series(arya_wins[n.to_numpy()]).cast(pl.UInt8))

    return pl.col("n").map_batches(gather, kind, is_elementwise=True)


def streaming_peer(source, target, job="text"):
    """One pass for the largest N, and then a gather on each batch of a Polars stream."""
    import polars as pl

    frame = _polars("scan", source, job)
    largest = frame.select(pl.col("n").max()).collect(engine="streaming").item()
    frame = frame.with_columns(winner=_winners(_arya_wins(largest)))
    if target.endswith(".csv"):
        frame.sink_csv(target)
    else:
        frame.sink_parquet(target, compression_level=1)


def many_files_peer(source, target):
    """Read a folder's files on four threads, build the table, and write each on four threads."""
    from concurrent.futures import ThreadPoolExecutor

    import polars as pl

    paths = sorted(Path(source).iterdir())
    Path(target).mkdir()
    players = pl.Series(["Jon", "Arya"], dtype=pl.Enum(["Jon", "Arya"]))

    def read(path):
        return pl.read_csv(path, infer_schema=False, schema_overrides={"n": pl.Int64})

    def write(path, frame):
        winner = players.gather(arya_wins[frame["n"].to_numpy()].astype(np.uint32))
        frame.with_columns(winner=winner).write_parquet(
            f"{target}/{path.name}.parquet", compression_level=1
        )

    with ThreadPoolExecutor(4) as pool:
        frames = list(pool.map(read, paths))
        arya_wins = _arya_wins(max(frame["n"].max() for frame in frames))
        list(pool.map(write, paths, frames))


def peer_flow(source, target):
    """The peer as one task of a stock Prefect flow."""
    from prefect import flow, task

    flow(lambda: task(peer)(source, target), name="peer")()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

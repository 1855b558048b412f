"""What a user could write instead: ``python rivals.py NAME INPUT OUTPUT``.

Each imports only what it needs, as a script of its own would.
"""

import sys
from pathlib import Path

import numpy as np


def _polars(verb, source, **options):
    import polars as pl

    suffix = Path(source.removesuffix(".gz")).suffix
    kind = {".csv": "csv", ".parquet": "parquet", ".jsonl": "ndjson"}[suffix]
    return getattr(pl, f"{verb}_{kind}")(source, **options)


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


def _as_text(source):
    """Return the options with which Polars reads all columns but N as text, as divsub does.

    Polars still writes each JSON number and nested value anew, so that 1.10 becomes 1.1.
    """
    import polars as pl

    if source.endswith(".csv"):
        return {"infer_schema": False, "schema_overrides": {"n": pl.Int64}}
    if source.endswith(".jsonl"):
        keys = pl.scan_ndjson(source).collect_schema()
        return {"schema": dict.fromkeys(keys, pl.String) | {"n": pl.Int64}}
    return {}


def peer(source, target, as_text=True):
    """The textbook loop under Numba, a Polars read, a NumPy gather and a Polars write."""
    import polars as pl

    frame = _polars("read", source, **_as_text(source) if as_text else {})
    n = frame["n"].to_numpy()
    index = pl.Series(_arya_wins(int(n.max()))[n]).cast(pl.UInt8)
    players = pl.Series(["Jon", "Arya"], dtype=pl.Enum(["Jon", "Arya"]))
    frame.with_columns(winner=players.gather(index)).write_parquet(target)


def typed_peer(source, target):
    """The peer, but with the types that Polars infers, which turn 007 into 7."""
    peer(source, target, as_text=False)


def _winners(arya_wins):
    import polars as pl

    kind = pl.Enum(["Jon", "Arya"])
    players = pl.Series(["Jon", "Arya"], dtype=kind)

    def gather(n):
        return players.gather(pl.Series(arya_wins[n.to_numpy()]).cast(pl.UInt8))

    return pl.col("n").map_batches(gather, kind, is_elementwise=True)


def streaming_peer(source, target, as_text=True):
    """One pass for the largest N, and then a gather on each batch of a Polars stream."""
    import polars as pl

    frame = _polars("scan", source, **_as_text(source) if as_text else {})
    largest = frame.select(pl.col("n").max()).collect(engine="streaming").item()
    frame = frame.with_columns(winner=_winners(_arya_wins(largest)))
    frame.sink_parquet(target, compression_level=1)


def typed_streaming_peer(source, target):
    """The streaming peer, with the types that Polars infers."""
    streaming_peer(source, target, as_text=False)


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


def floor(source, target):
    """Polars only copying the input to Parquet."""
    _polars("scan", source).sink_parquet(target)


def floor_text(source, target):
    """The floor, with every column kept as text."""
    import polars as pl

    pl.scan_csv(source, infer_schema=False).sink_parquet(target)


def floor_xlsx(source, target):
    import polars as pl
    from python_calamine import CalamineWorkbook

    header, *rows = CalamineWorkbook.from_path(source).get_sheet_by_index(0).to_python()
    pl.DataFrame(rows, header, orient="row").write_parquet(target)


def floor_types(source, target):
    """The floor, with the columns that the benchmark declares."""
    import polars as pl

    types = {"amount": pl.Decimal(12, 2), "day": pl.Date}
    pl.scan_csv(source, infer_schema=False, schema_overrides=types).sink_parquet(target)


def floor_csv(source, target):
    """Polars only copying a CSV to a CSV."""
    import polars as pl

    pl.scan_csv(source, infer_schema=False).sink_csv(target)


def floor_infer(source, target):
    """Polars inferring types from every row."""
    import polars as pl

    pl.scan_csv(source, infer_schema_length=None).collect_schema()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

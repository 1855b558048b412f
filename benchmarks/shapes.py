"""The inputs, drawn afresh each time."""

import numpy as np
import polars as pl

_CITIES = ["Paris", "São Paulo", "Washington, D.C.", 'The "Big" Apple', "Zürich", "Kraków", "Oslo"]


def draw(rows, below=10**9):
    """Two columns: an id that counts up, and N."""
    return pl.DataFrame(
        {"id": np.arange(rows), "n": np.random.default_rng().integers(0, below, rows)}
    )


def ordinary(rows):
    """Nine columns of the usual kinds, with N below 10^6."""
    random = np.random.default_rng()

    def among(values):
        return pl.Series(values).gather(random.integers(0, len(values), rows))

    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "key": "K" + pl.Series(random.integers(0, 10**10, rows)).cast(pl.String),
            "day": pl.Series(random.integers(18_000, 20_000, rows), dtype=pl.Int32).cast(pl.Date),
            "city": among(_CITIES),
            "amount": random.integers(0, 10**6, rows) / 100,
            "flag": random.random(rows) < 0.5,
            "score": random.random(rows),
            "tag": among([f"tag{number}" for number in range(50)]),
            "n": random.integers(0, 10**6, rows),
        }
    )


def nested(rows):
    """The ordinary columns, partly within an object and a list. Some tags and days are null."""
    has_tag = pl.Series(np.random.default_rng().random(rows) < 2 / 3)
    return ordinary(rows).select(
        "id",
        pl.struct("key", "city", "flag").alias("customer"),
        pl.when(has_tag).then("tag"),
        pl.when(pl.col("flag")).then("day"),
        pl.concat_list("amount", "score").alias("values"),
        "n",
    )


def _write_uneven(frame, path):
    """Write JSON Lines without the keys whose values are null, and N first in every other line."""

    def lines(names):
        return frame.select(pl.struct(names).struct.json_encode()).to_series()

    n_first = lines(["n", *frame.drop("n").columns])
    text = lines(frame.columns).zip_with(frame["id"] % 2 == 0, n_first)
    text = text.str.replace_all(r',"\w+":null', "")
    text.to_frame().write_csv(path, include_header=False, quote_style="never")


def save(frame, path):
    if path.name.endswith(".pyarrow.parquet"):
        frame.write_parquet(path, use_pyarrow=True, compression="snappy")
    elif path.name.endswith(".uneven.jsonl"):
        _write_uneven(frame, path)
    else:
        writer = {".csv": "csv", ".parquet": "parquet", ".jsonl": "ndjson"}[path.suffix]
        getattr(frame, f"write_{writer}")(path)
    return path


def small_files(work, count):
    """A folder of CSV files with 100 ordinary rows each."""
    (folder := work / "small").mkdir()
    for index, part in enumerate(ordinary(100 * count).iter_slices(100)):
        part.write_csv(folder / f"{index}.csv")
    return folder

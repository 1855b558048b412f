"""The inputs, drawn afresh each time."""

import gzip

import numpy as np
import polars as pl

_CITIES = ["Paris", "São Paulo", "Washington, D.C.", 'The "Big" Apple', "Zürich", "Kraków", "Oslo"]
_ENDINGS = [*"aeiouaeiou", "an", "er", "in", "on", "el", "é"]
_STREETS = [" Street", " Road", " Avenue", " Lane", " Way"]
_WRITERS = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".jsonl": "ndjson",
    ".arrow": "ipc",
    ".xlsx": "excel",
}

TYPES = "--types=id=int,day=date,amount=decimal(12,2),flag=bool,score=float"
"""The types of the ordinary columns that are not text."""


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


def with_bad_rows(rows):
    """The ordinary columns, with a negative N in one row of 50,000."""
    is_bad = pl.col("id") % 50_000 == 25_000
    return ordinary(rows).with_columns(n=pl.when(is_bad).then(-1).otherwise("n"))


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


def _words(random, count):
    """Made-up words of one to four syllables, of which a few have an accent."""
    syllables = [start + end for start in [*"bdfghklmnprstvw", "st", "ch"] for end in _ENDINGS]
    picks = (random.choice(syllables, random.integers(1, 5)) for _ in range(count))
    return pl.Series(["".join(each) for each in picks])


def contacts(rows):
    """Names, addresses, UUIDs and free text, with empty cells, and N below 10^6."""
    random = np.random.default_rng()

    def among(values):
        """Draw the k-th value about 1/k as often as the first, as with real words and names."""
        return values.gather((len(values) ** random.random(rows)).astype(np.int64) - 1)

    def filled(share):
        return pl.when(pl.lit(pl.Series(random.random(rows) < share)))

    def names(count):
        return among(_words(random, count).str.to_titlecase())

    def digits(low, high):
        return pl.Series(random.integers(low, high, rows)).cast(pl.String)

    hexadecimal = pl.Series(
        random.integers(0, 256, (rows, 16), np.uint8).view("V16").ravel().tolist()
    )
    uuid = hexadecimal.bin.encode("hex").str.replace(
        r"(.{8})(.{4}).(.{3}).(.{3})", "$1-$2-4$3-a$4-"
    )
    vocabulary = _words(random, 20_000)
    lengths = pl.Series(random.integers(3, 17, rows))
    words = [pl.when(pl.lit(lengths) > at).then(pl.lit(among(vocabulary))) for at in range(16)]
    note = pl.concat_str(words, separator=" ", ignore_nulls=True)
    first, last = names(2000), names(30_000)
    street = digits(1, 2000) + " " + names(10_000) + among(pl.Series(_STREETS))
    return pl.select(
        id=np.arange(rows),
        uuid=uuid,
        name=first + " " + last,
        email=filled(0.8).then((first + "." + last + "@example.com").str.to_lowercase()),
        address=filled(0.9).then(street + ", " + digits(10_000, 100_000) + " " + names(3000)),
        phone=filled(0.5).then("+1 " + digits(10**9, 10**10)),
        note=filled(0.6).then(filled(0.05).then('"' + note + '", again').otherwise(note)),
        n=random.integers(0, 10**6, rows),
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
    elif path.suffix == ".gz":
        plain = save(frame, path.with_suffix(""))
        path.write_bytes(gzip.compress(plain.read_bytes(), 6))  # the level that gzip itself uses
        plain.unlink()
    else:
        getattr(frame, f"write_{_WRITERS[path.suffix]}")(path)
    return path


def small_files(work, count):
    """A folder of CSV files with 100 ordinary rows each."""
    (folder := work / "small").mkdir()
    for index, part in enumerate(ordinary(100 * count).iter_slices(100)):
        part.write_csv(folder / f"{index}.csv")
    return folder

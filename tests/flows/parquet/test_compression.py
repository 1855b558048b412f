import uuid

import numpy as np
import pyarrow as pa

from divsub.parquet import compression
from divsub.parquet.compression import MOST_GROWTH, Effort, Trial, choose_efforts
from divsub.parquet.writer import plan_file


def trial(uncompressed, all_repeats, long_repeats, no_repeats):
    """A column for which only three of the efforts are of any use."""
    sizes = [all_repeats, long_repeats, 2 * uncompressed, no_repeats]
    return Trial(uncompressed, dict(zip(Effort, sizes, strict=True)))


def test_the_column_that_grows_least_for_its_size_is_the_first_to_get_less_effort():
    growth = 0.75 * MOST_GROWTH * 20  # there is room for this once
    trials = {0: trial(15, 10, 10, 10 + growth), 1: trial(40, 10, 10, 10 + growth)}
    assert choose_efforts(trials) == {0: Effort.LONG_REPEATS, 1: Effort.NO_REPEATS}


def test_a_small_saving_does_not_use_up_the_room_for_a_large_one():
    growth = 0.75 * MOST_GROWTH * 20
    trials = {0: trial(40, 10, 10 + growth, 30), 1: trial(40, 10, 10, 10 + growth)}
    assert choose_efforts(trials) == {0: Effort.ALL_REPEATS, 1: Effort.NO_REPEATS}


def test_copied_columns_make_room_too():
    trials = {0: trial(15, 5, 5, 7)}
    assert choose_efforts(trials) == {0: Effort.LONG_REPEATS}
    assert choose_efforts(trials, other_bytes=30) == {0: Effort.NO_REPEATS}


def test_room_is_not_spent_on_a_change_that_saves_little():
    assert choose_efforts({0: trial(8, 1, 1, 3)}, other_bytes=100) == {0: Effort.LONG_REPEATS}


def test_a_column_that_less_effort_makes_smaller_leaves_its_room_to_another():
    trials = {0: trial(8, 3.5, 2.8, 3.7), 1: trial(15, 5.4, 5.4, 6.8)}
    assert choose_efforts(trials, other_bytes=8) == {0: Effort.LONG_REPEATS, 1: Effort.NO_REPEATS}


def keys(count):
    numbers = np.random.default_rng(0).integers(0, 10**10, count)
    return pa.array([f"K{number}" for number in numbers])


def test_columns_that_pyarrow_encodes_make_room_too():
    def effort_beside(floats):
        columns = [keys(20_000), *map(pa.array, floats)]
        schema = pa.table(columns, list("abcde")[: len(columns)]).schema
        return plan_file(schema, sample=columns.__getitem__).columns[0].effort

    assert effort_beside(np.zeros((4, 20_000))) != Effort.NO_REPEATS
    assert effort_beside(np.random.default_rng(0).random((4, 20_000))) == Effort.NO_REPEATS


def test_random_text_gets_less_effort_than_text_that_repeats():
    random = np.random.default_rng(0)
    columns = [
        pa.array([str(uuid.UUID(bytes=random.bytes(16))) for _ in range(8000)]),
        pa.array([f"https://example.com/orders/{number}" for number in range(8000)]),
    ]
    plan = plan_file(pa.table(columns, ["id", "link"]).schema, sample=columns.__getitem__)
    assert plan.columns[0].effort != Effort.ALL_REPEATS
    assert plan.columns[1].effort != Effort.NO_REPEATS


def test_a_setting_that_zstd_refuses_only_costs_speed(monkeypatch):
    monkeypatch.setitem(compression._OPTIONS, Effort.NO_REPEATS, {987654: 1})
    monkeypatch.setattr(compression, "_compressors", compression._Compressors())
    page = b"0123456789" * 100
    assert compression.zstd.decompress(compression.compress(page, Effort.NO_REPEATS)) == page

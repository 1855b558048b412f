import numpy as np
import pytest

from solver import Solver, table, winner
from solver.threads import IN_HAND
from tests.plain import mover_wins


def build(limit):
    return table.build_table(limit, lambda _: None)


def test_every_position_to_a_million_matches_the_rules():
    assert Solver(10**6).jon_wins(np.arange(10**6 + 1)).tolist() == mover_wins()


@pytest.mark.parametrize(("n", "expected"), [(0, "Arya"), (1, "Arya"), (3, "Jon"), (6, "Arya")])
def test_the_smallest_positions(n, expected):
    assert winner(n) == expected


def test_the_counts_at_powers_of_ten():
    words = build(10**9)
    counts = {3: 179, 5: 18_017, 6: 180_565, 7: 1_805_982, 8: 18_058_180, 9: 180_579_610}
    for power, expected in counts.items():
        whole, rest = divmod(10**power + 1, 64)
        last = int(words[whole]) & (1 << rest) - 1
        # The table marks 0 and not 1, and the count is of 1 and not 0.
        assert np.bitwise_count(words[:whole]).sum() + last.bit_count() == expected
    assert words.nbytes <= 10**9 // 8 + 16


@pytest.mark.parametrize("words", [1, 2, 3, 4, 5, 59, 60, 61, 512, 7679, 7680, 7681, 8192, 8193])
@pytest.mark.parametrize("extra", [-1, 0, 1])
def test_a_table_may_end_on_any_word_lane_or_chunk_boundary(words, extra):
    limit = 64 * words + extra
    wins = table.look_up(build(limit), limit, np.arange(limit + 1), False)
    assert wins.tolist() == mover_wins()[: limit + 1]


@pytest.mark.parametrize("piece", [1, 7, 60, 1000])
def test_threads_may_split_the_table_anywhere(piece, monkeypatch):
    monkeypatch.setattr(table, "PIECE_WORDS", piece)
    monkeypatch.setattr(table, "SERIAL_WORDS", 2 * IN_HAND)
    assert Solver(300_000).jon_wins(np.arange(300_001)).tolist() == mover_wins()[:300_001]


@pytest.mark.parametrize("count", [0, 1, 63, 2**20 + 1])
def test_look_ups_in_a_large_table_come_back_in_their_own_order(count):
    positions = np.random.default_rng(count).integers(0, 2**26, count)
    near, far = Solver(2**26), Solver(2**26 + 1)
    assert np.array_equal(far.jon_wins(positions), near.jon_wins(positions))
    assert np.array_equal(far.best_moves(positions), near.best_moves(positions))


def test_a_table_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="more than is available"):
        Solver(10**18)

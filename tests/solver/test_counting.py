import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solver import MAX_N, Solver, UndecidedError, Wins, count_wins, counting
from tests.plain import mover_wins

ends = st.integers(0, 130) | st.integers(0, 10**6)


def tally(jon_wins):
    jon = int(np.sum(jon_wins))
    return Wins(jon, len(jon_wins) - jon)


@given(ends, ends)
def test_counts_follow_the_rules(one, other):
    first, last = sorted((one, other))
    assert count_wins(first, last) == tally(mover_wins()[first : last + 1])


@pytest.mark.parametrize("piece", [2**14, 50_001])
@pytest.mark.parametrize("first", [0, 1, 2, 32_767, 654_321])
def test_pieces_past_a_small_table_follow_the_rules(first, piece, monkeypatch):
    monkeypatch.setattr(counting, "PIECE", piece)
    monkeypatch.setattr(counting, "default_memory", lambda: 0)
    assert count_wins(first, 10**6) == tally(mover_wins()[first:])


@pytest.mark.parametrize("length", range(26, 64, 3))
def test_counts_at_any_offset_agree_with_single_answers(length):
    random = np.random.default_rng(length)
    count = int(random.integers(1, 50_000))
    first = int(random.integers(2 ** (length - 1), 2**length - count))
    expected = tally(Solver().jon_wins(first + np.arange(count)))
    assert count_wins(first, first + count - 1) == expected


@pytest.mark.parametrize("count", [1, 64, 65, 100_000])
def test_a_range_may_end_at_the_largest_n(count):
    assert count_wins(MAX_N - count + 1, MAX_N) == tally(
        Solver().jon_wins(MAX_N - np.arange(count))
    )


def test_the_known_count_to_ten_billion():
    assert count_wins(1, 10**10) == Wins(jon=8_194_259_700, arya=1_805_740_300)


@pytest.mark.parametrize("first", [0, 10**18 + 7])
def test_progress_adds_up_to_the_length_of_the_range(first):
    steps = []
    wins = count_wins(first, first + 10**8, progress=steps.append)
    assert sum(steps) == sum(wins) == 10**8 + 1
    assert len(steps) > 1


def test_a_range_of_any_length_starts_at_once_and_can_be_interrupted():
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        count_wins(0, MAX_N, progress=interrupt)


def test_without_a_reset_in_reach_there_is_an_error_and_no_guess(monkeypatch):
    monkeypatch.setattr(counting, "MARGIN", 1)
    with pytest.raises(UndecidedError, match="no reset"):
        count_wins(10**18, 10**18 + 10**9)


@pytest.mark.parametrize(
    ("first", "last", "error"),
    [(2, 1, ValueError), (-1, 5, ValueError), (0, 2**63, ValueError), (1, 1e9, TypeError)],
)
def test_a_range_must_run_upwards_between_valid_positions(first, last, error):
    with pytest.raises(error, match="N"):
        count_wins(first, last)

import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solver import MAX_N, MOVES, Solver, UndecidedError, windows, winner
from tests.plain import legal_moves

with Path(__file__).with_name("known_answers.csv").open() as file:
    KNOWN = list(csv.DictReader(file))


@pytest.fixture(scope="module")
def large():
    return Solver(10**9)


def test_a_tiny_table_agrees_with_a_large_one(large):
    scattered = np.random.default_rng(1).integers(0, 10**9, 200_000)
    positions = np.r_[np.arange(2_000_000), np.arange(10**9 - 1_000_000, 10**9), scattered]
    tiny = Solver(0)
    assert np.array_equal(tiny.jon_wins(positions), large.jon_wins(positions))
    assert np.array_equal(tiny.best_moves(positions), large.best_moves(positions))


@pytest.mark.parametrize("span", [64, 128, 512])
def test_windows_of_any_first_span_give_the_same_answers(large, span, monkeypatch):
    monkeypatch.setattr(windows, "FIRST_SPAN", span)
    positions = np.random.default_rng(span).integers(0, 10**9, 20_000)
    assert np.array_equal(Solver(0).best_moves(positions), large.best_moves(positions))


def test_past_the_widest_window_there_is_an_error_and_no_guess(monkeypatch):
    monkeypatch.setattr(windows, "FIRST_SPAN", 64)
    monkeypatch.setattr(windows, "MAX_SPAN", 64)
    with pytest.raises(UndecidedError, match=str(MAX_N)):
        winner(MAX_N)


@pytest.mark.parametrize("batch", [1, 3, 32])
def test_a_batch_may_mix_neighbours_and_any_sizes(large, batch, monkeypatch):
    monkeypatch.setattr(windows, "BATCH", batch)
    monkeypatch.setattr(windows, "NEIGHBOURS", 0)
    random = np.random.default_rng(batch)
    centres = np.exp2(random.uniform(15, 29, 12)).astype(int)
    clusters = [n + random.integers(0, 2**i, random.integers(200)) for i, n in enumerate(centres)]
    positions = np.concatenate([*clusters, [MAX_N]])
    assert np.array_equal(Solver(0).best_moves(positions), large.best_moves(positions))


@pytest.mark.parametrize("limit", [0, 10**6 + 1, 10**8])
def test_the_known_answers(limit):
    solver, positions = Solver(limit), [int(row["n"]) for row in KNOWN]
    found = [
        {
            "n": str(n),
            "winner": "Jon" if wins else "Arya",
            "move": str(MOVES[move]) if move >= 0 else "",
            "next_n": str(left) if left >= 0 else "",
        }
        for n, wins, move, left in zip(
            positions, solver.jon_wins(positions), *solver.best_moves(positions), strict=True
        )
    ]
    assert found == KNOWN


@given(st.integers(2, MAX_N) | st.integers(2**62, MAX_N))
def test_a_position_loses_exactly_when_no_move_reaches_a_loss(n):
    reaches_loss = any(left != 1 and winner(left) == "Arya" for _, left in legal_moves(n))
    assert winner(n) == ("Jon" if reaches_loss else "Arya")


def test_neighbours_that_share_windows_get_the_answers_they_get_alone():
    steps = np.random.default_rng(2).integers(0, 40, 1500)
    positions = MAX_N - np.cumsum(np.random.default_rng(3).integers(0, 2**steps))
    together = Solver().jon_wins(positions).tolist()
    assert together == [winner(n) == "Jon" for n in positions]


@pytest.mark.parametrize("span", [64, 1024])
def test_the_largest_positions_do_not_depend_on_the_span_or_the_table(large, span, monkeypatch):
    positions = np.random.default_rng(span).integers(2**62, 2**63, 300)
    expected = large.best_moves(positions)
    monkeypatch.setattr(windows, "FIRST_SPAN", span)
    assert np.array_equal(Solver(0).best_moves(positions), expected)

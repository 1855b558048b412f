from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from solver import MAX_N, MOVES, Solver, explain, play, winner, winner_expr
from tests.plain import legal_moves, plain_winner

INVALID = [-1, 2**63, 2**64, 1.5, 2.0, True, np.True_, "6", None]


def test_the_advice_beats_every_defence():
    advice = Solver().best_moves(np.arange(3000))

    @cache
    def jon_prevails(n):
        left = int(advice.next_n[n])
        assert (str(MOVES[advice.move[n]]), left) in legal_moves(n)
        return left != 1 and all(
            reply == 1 or jon_prevails(reply) for _, reply in legal_moves(left)
        )

    assert all(jon_prevails(n) for n in range(3000) if plain_winner(n) == "Jon")


def test_the_best_move_leaves_the_smallest_number():
    for n, (move, left) in enumerate(zip(*Solver().best_moves(np.arange(5000)), strict=True)):
        winning = [m for m in legal_moves(n) if m[1] != 1 and plain_winner(m[1]) == "Arya"]
        found = (str(MOVES[move]), left) if move >= 0 else (None, left)
        assert found == min(winning, key=lambda m: m[1], default=(None, -1))


@pytest.mark.parametrize("n", range(50))
def test_explain_gives_every_legal_move(n):
    assert [(str(move), left, who) for move, left, who in explain(n)] == [
        (move, left, "Jon" if left != 1 and plain_winner(left) == "Arya" else "Arya")
        for move, left in legal_moves(n)
    ]


@pytest.mark.parametrize("n", [0, 1])
def test_there_is_nothing_to_play_from_0_and_1(n):
    assert play(n) == []


@given(st.integers(2, 100) | st.integers(2, MAX_N))
@example(MAX_N)
def test_in_a_game_the_winner_follows_the_advice_and_the_loser_holds_on(n):
    turns = play(n)
    faced = [n, *(turn.next_n for turn in turns[:-1])]
    advice = Solver().best_moves(faced)
    for index, (player, move, left) in enumerate(turns):
        legal = legal_moves(faced[index])
        assert player == ("Jon", "Arya")[index % 2]
        assert (str(move), left) in legal
        assert left != 1
        if player == winner(n):
            assert move == MOVES[advice.move[index]]
            assert left == advice.next_n[index]
        else:
            assert left == max(reached for _, reached in legal)
    assert (turns[-1].player, turns[-1].next_n) == (winner(n), 0)
    assert len(turns) < 250


@pytest.mark.parametrize("value", INVALID)
def test_invalid_values_are_refused_everywhere(value):
    solver = Solver(10)
    for call in (winner, explain, play):
        with pytest.raises((TypeError, ValueError), match="N "):
            call(value)
    for call in (solver.jon_wins, solver.best_moves, Solver.for_positions):
        for positions in ([3, value], np.array([value])):
            with pytest.raises((TypeError, ValueError), match="N "):
                call(positions)


def test_arrays_keep_their_shape():
    solver = Solver(10)
    assert solver.jon_wins(np.array([[3, 6], [7, 8]], np.uint8).T).tolist() == [
        [True, False],
        [False, True],
    ]
    assert solver.jon_wins([]).shape == Solver.for_positions([]).best_moves([]).move.shape == (0,)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt64, pl.Int128])
def test_the_expression_streams_and_keeps_nulls(dtype):
    frame = pl.LazyFrame({"n": [6, None, 10**18, 1]}, schema={"n": dtype})
    result = frame.select(winner_expr(pl.col("n"))).collect(engine="streaming")
    assert result["n"].to_list() == ["Arya", None, "Jon", "Arya"]


@pytest.mark.parametrize(
    ("value", "dtype", "message"),
    [
        (-1, pl.Int8, "negative"),
        (2**63, pl.UInt64, "too large"),
        (-(2**70), pl.Int128, "negative"),
        (1.5, pl.Float64, "integer column"),
        (True, pl.Boolean, "integer column"),
    ],
)
def test_the_expression_refuses_invalid_values(value, dtype, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pl.DataFrame({"n": [None, value]}, schema={"n": dtype}).select(winner_expr("n"))


def test_the_expression_sees_only_what_an_earlier_filter_lets_through():
    valid = pl.LazyFrame({"n": [6, -1, 3]}).filter(pl.col("n") >= 0)
    assert valid.filter(winner_expr("n") == "Arya").collect().rows() == [(6,)]

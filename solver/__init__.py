"""The game alone: who wins from N, and how. No data files, no Prefect."""

from solver.counting import Wins, count_wins
from solver.expression import winner_expr
from solver.rules import MAX_N, MOVES, PLAYERS, Move
from solver.solve import BestMoves, Outcome, Solver, StreamSolver, Turn, explain, play, winner
from solver.windows import UndecidedError

__all__ = [
    "MAX_N",
    "MOVES",
    "PLAYERS",
    "BestMoves",
    "Move",
    "Outcome",
    "Solver",
    "StreamSolver",
    "Turn",
    "UndecidedError",
    "Wins",
    "count_wins",
    "explain",
    "play",
    "winner",
    "winner_expr",
]

"""``divsub explain``: why a player wins."""

import solver

from ..reports.text import columns
from .numbers import parse_positions


def explain(number: str, play: bool) -> None:
    """Print the winner, and then every legal move or else one whole game."""
    n = int(parse_positions([number])[0])
    outcomes = solver.explain(n)
    winner = solver.winner(n)
    print(f"{n}: {winner} wins")
    if not outcomes:
        print("  Jon cannot move." if n == 0 else "  By definition: the game is over at 1.")
    elif play:
        turns = solver.play(n)
        print(
            *columns(
                [["", turn.player, str(turn.move), f"leaves {turn.next_n}"] for turn in turns]
            ),
            sep="\n",
        )
        loser = next(player for player in solver.PLAYERS if player != winner)
        print(f"  {loser} {'made 1' if turns[-1].next_n else 'faces 0'}, and loses.")
    else:
        for outcome in outcomes:
            if outcome.next_n == 1:
                effect = "makes 1: loses at once"
            else:
                effect = f"leaves {outcome.next_n}: {outcome.winner} wins"
            print(f"  {outcome.move!s:<10}  {effect}")

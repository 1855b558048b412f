"""The solver as a Polars expression."""

from typing import TYPE_CHECKING, cast

import numpy as np

from solver.rules import PLAYERS, as_position
from solver.solve import StreamSolver

if TYPE_CHECKING:
    import polars as pl


def winner_expr(column: "str | pl.Expr") -> "pl.Expr":
    """Return an Enum of ``Jon`` or ``Arya`` for an integer column, eager or lazy.

    Nulls stay null. Other types raise TypeError, and values outside 0 to 2^63-1 ValueError.

    >>> import polars as pl
    >>> frame = pl.DataFrame({"n": [3, None, 6]})
    >>> frame.with_columns(winner=winner_expr("n"))["winner"].to_list()
    ['Jon', None, 'Arya']
    """
    import polars as pl  # imported late, so that `import solver` stays quick

    players = pl.Series(PLAYERS)
    solver = StreamSolver()

    def winners(batch: pl.Series) -> pl.Series:
        if not (batch.dtype.is_integer() or batch.dtype == pl.Null):
            raise TypeError(f"N must be an integer column, but {batch.name!r} is {batch.dtype}")
        for extreme in filter(None, (batch.min(), batch.max())):  # before the cast can overflow
            as_position(cast(int, extreme))
        wins = solver.jon_wins(batch.cast(pl.Int64).fill_null(0).to_numpy())
        indices = pl.Series(wins.view(np.uint8)).set(batch.is_null(), None)
        return players.gather(indices)

    source = pl.col(column) if isinstance(column, str) else column
    # A strict cast can fail, so Polars will not run this before a filter that guards it.
    return source.map_batches(winners, pl.String, is_elementwise=True).cast(pl.Enum(PLAYERS))

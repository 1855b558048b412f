"""The columns of results and rejects: declared here, and filled here."""

import numpy as np
import pyarrow as pa

from solver import MOVES, PLAYERS, Solver
from solver.progress import Progress
from solver.rules import Positions

from ..reading.arrays import Mask, as_text, take, texts, to_arrow
from ..reading.header import unique_names
from ..reading.rows import Batch, Indices, Reason, Reasons, Rows

_LABELS = pa.dictionary(pa.int32(), pa.string())
_N = pa.field("n", pa.int64(), nullable=False)
_WINNER = pa.field("winner", _LABELS, nullable=False)
_MOVE_FIELDS = [pa.field("move", _LABELS), pa.field("next_n", pa.int64())]

RESULT_COLUMNS = [field.name for field in (_N, _WINNER, *_MOVE_FIELDS)]

REJECTS_SCHEMA = pa.schema(
    [
        ("source", pa.string()),
        ("line", pa.int64()),
        ("value", pa.string()),
        ("record", pa.string()),
        ("reason", pa.string()),
    ]
)

_PLAYER_NAMES = texts(PLAYERS)
_MOVE_NAMES = texts([str(move) for move in MOVES])
_REASON_NAMES = texts(["", *(reason.label for reason in Reason)])


def result_schema(rows: Rows, moves: bool) -> pa.Schema:
    """Return the input's columns with ``n`` in its place, then the answers."""
    answers = [_WINNER, *_MOVE_FIELDS] if moves else [_WINNER]
    others = [field for index, field in enumerate(rows.schema) if index != rows.n_index]
    names = unique_names([f.name for f in others], [f.name for f in (_N, *answers)])
    fields = [field.with_name(name) for field, name in zip(others, names, strict=True)]
    fields.insert(rows.n_index, _N)
    return pa.schema(fields + answers)


def answer_columns(
    solver: Solver, positions: Positions, moves: bool, progress: Progress
) -> tuple[Mask, list[pa.Array]]:
    """Return where Jon wins, and the columns that `result_schema` adds."""
    if moves:
        move, next_n = solver.best_moves(positions, progress=progress)
        wins = move >= 0
        extra = [_labels(move, _MOVE_NAMES, wins), to_arrow(next_n, wins)]
    else:
        wins, extra = solver.jon_wins(positions, progress=progress), []
    return wins, [_labels(wins, _PLAYER_NAMES), *extra]


def _labels(indices: np.ndarray, names: pa.Array, valid: Mask | None = None) -> pa.Array:
    return pa.DictionaryArray.from_arrays(
        to_arrow(indices.astype(np.int32), valid), names, safe=False
    )


def reject_rows(source: str, batch: Batch, reasons: Reasons, rows: Indices) -> pa.RecordBatch:
    """Return some of a batch's rows in `REJECTS_SCHEMA`."""
    columns = [
        take(texts([source]), np.zeros_like(rows)),
        to_arrow(batch.lines(rows)),
        as_text(take(batch.n(), rows)),
        batch.records(rows),
        take(_REASON_NAMES, reasons[rows].astype(np.int64)),
    ]
    return pa.record_batch(columns, schema=REJECTS_SCHEMA)

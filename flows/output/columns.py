"""Define the columns of results and rejects, and compute their values."""

import re
from datetime import datetime
from functools import cache

import numpy as np
import pyarrow as pa

from solver import MOVES, PLAYERS, Solver
from solver.progress import Progress
from solver.rules import Positions

from ..arrays import Indices, Mask, texts, to_arrow
from ..parquet.descriptions import NULLABLE_IN_PANDAS
from ..parquet.flat import CodedText
from ..parquet.spans import TextSpans, spans_of
from ..reading.headers.names import unique_names
from ..reading.rows import Rows
from ..reading.validation import ValidatedBatch, Validator
from ..settings.options import Settings
from ..settings.types import Declared

_LABELS = pa.dictionary(pa.int32(), pa.string())
N = pa.field("n", pa.int64())
"""N is never null. It is nullable, as in most inputs, so that their chunks can be copied."""
WINNER = pa.field("winner", _LABELS, nullable=False)
MOVE_FIELDS = [
    pa.field("move", _LABELS),
    pa.field("next_n", pa.int64(), metadata=NULLABLE_IN_PANDAS),
]
_SOURCE = pa.field("source", pa.string())
_LINE = pa.field("line", pa.int64())
_LOADED_AT = pa.field("loaded_at", pa.timestamp("us", "UTC"))
_LINEAGE_FIELDS = [_SOURCE, _LINE, _LOADED_AT]

REJECTS_SCHEMA = pa.schema(
    [_SOURCE, _LINE, *((name, pa.string()) for name in ("value", "record", "reason"))]
)

_PLAYER_NAMES = texts(PLAYERS)
_MOVE_NAMES = texts([str(move) for move in MOVES])


def added_fields(*, moves: bool, lineage: bool) -> list[pa.Field]:
    """Return the columns that follow the input's."""
    return [WINNER, *(MOVE_FIELDS if moves else []), *(_LINEAGE_FIELDS if lineage else [])]


@cache
def reserved_names(*, lineage: bool) -> set[str]:
    """Return the columns that a ``key=value`` folder in ``results/`` must not be named after."""
    return {field.name for field in (N, *added_fields(moves=True, lineage=lineage))}


def input_fields(rows: Rows, validator: Validator) -> list[pa.Field]:
    """Return the input's columns under ``--types``, and then those that only ``--types`` has."""
    fields = list(rows.schema)
    for index, entry in validator.declared.items():
        fields[index] = _declared_field(entry)
    return [*fields, *map(_declared_field, validator.missing)]


def _declared_field(entry: Declared) -> pa.Field:
    from ..reading.numbers.declared import arrow_type

    metadata = NULLABLE_IN_PANDAS if entry.kind == "int" else None
    return pa.field(entry.name, arrow_type(entry), metadata=metadata)


def result_schema(rows: Rows, validator: Validator, settings: Settings) -> pa.Schema:
    """Return the input's columns with ``n`` in its place, then the added ones."""
    others = input_fields(rows, validator)
    del others[rows.n_index]
    added = added_fields(moves=settings.moves, lineage=settings.lineage)
    names = unique_names([field.name for field in others], [field.name for field in (N, *added)])
    fields = [field.with_name(name) for field, name in zip(others, names, strict=True)]
    fields.insert(rows.n_index, N)
    return pa.schema(fields + added, rows.schema.metadata)


def constant_columns(schema: pa.Schema, settings: Settings) -> list[int]:
    """Return the indices of the result's columns that have one value in all rows."""
    constant = [_SOURCE, _LOADED_AT] if settings.lineage else []
    return [schema.get_field_index(field.name) for field in constant]


def answer_columns(
    solver: Solver, positions: Positions, moves: bool, progress: Progress
) -> tuple[Mask, list[pa.Array]]:
    """Return where Jon wins, and the columns from ``winner`` to ``next_n``."""
    if moves:
        move, next_n = solver.best_moves(positions, progress=progress)
        wins = move >= 0
        extra = [_labels(move, _MOVE_NAMES, wins), to_arrow(next_n, wins)]
    else:
        wins = solver.jon_wins(positions, progress=progress)
        extra = []
    return wins, [_labels(wins, _PLAYER_NAMES), *extra]


def answers_to_write(
    solver: Solver, positions: Positions, moves: bool, progress: Progress
) -> tuple[Mask, list[pa.Array | CodedText]]:
    """Return `answer_columns` for the Parquet writer, which takes a winner quicker as codes."""
    if moves:
        return answer_columns(solver, positions, moves, progress)
    wins = solver.jon_wins(positions, progress=progress)
    return wins, [CodedText(_player_spans(), wins.astype(np.int32))]


@cache
def _player_spans() -> TextSpans:
    return spans_of(_PLAYER_NAMES)


def _labels(indices: np.ndarray, names: pa.Array, valid: Mask | None = None) -> pa.Array:
    return pa.DictionaryArray.from_arrays(
        to_arrow(indices.astype(np.int32), valid), names, safe=False
    )


def lineage_columns(source: str, lines: Indices, loaded_at: str) -> list[pa.Array]:
    """Return the columns of ``--lineage``."""
    time = np.datetime64(datetime.fromisoformat(loaded_at).replace(tzinfo=None), "us")
    times = to_arrow(np.full(len(lines), time.astype(np.int64))).view(_LOADED_AT.type)
    return [_labels(np.zeros_like(lines), texts([source])), to_arrow(lines), times]


def reject_columns(source: str, validated: ValidatedBatch) -> list[pa.Array]:
    """Return a batch's bad rows, in `REJECTS_SCHEMA`. Line 0 is unknown, and becomes null."""
    batch = validated.batch
    rows = validated.bad
    lines = batch.lines(rows)
    return [
        _labels(np.zeros_like(rows), texts([source])),
        to_arrow(lines, lines > 0),
        validated.values(rows),
        batch.records(rows),
        validated.reason_texts(rows),
    ]


def column_types(schema: pa.Schema) -> dict[str, str]:
    """Return each column's type as text, ignoring storage details such as dictionary encoding."""

    def words(kind: pa.DataType) -> str:
        plain = kind.value_type if pa.types.is_dictionary(kind) else kind
        bare = re.sub(r"large_|\b(item|element): | not null", "", str(plain))
        return bare.replace("string", "text")

    return {field.name: words(field.type) for field in schema}

"""Turn the batches of an input into row groups of its result and its rejects.

This takes two steps. `BatchEncoder` encodes all that does not need the table, so the survey can do
that step while it has the rows parsed. `WinnerEncoder` then adds the winners.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from solver import Solver
from solver.progress import Progress
from solver.rules import Positions

from ..arrays import Indices, take, to_arrow
from ..parquet.flat import Integers
from ..parquet.spans import Column, rows_where
from ..parquet.writer import Chunks, FilePlan, plan_file
from ..reading.rows import RowGroupBatch, Rows
from ..reading.validation import RowCounts, ValidatedBatch, Validator
from ..settings.options import Settings
from .columns import (
    REJECTS_SCHEMA,
    answers_to_write,
    constant_columns,
    lineage_columns,
    reject_columns,
    result_schema,
)
from .wins import WinCounts

_SMALL_INPUT_BYTES = 64 << 10
"""An input below this size is not sampled, because dictionaries would save little."""


class EncodedBatch(NamedTuple):
    """An encoded batch that only lacks the winners."""

    counts: RowCounts
    positions: Positions
    lines: Indices
    """The lines of the good rows. Empty without ``--lineage``."""
    columns: Chunks
    rejects: Chunks


class SolvedBatch(NamedTuple):
    """A batch that is ready to be written."""

    result: Chunks
    rejects: Chunks
    counts: RowCounts
    wins: WinCounts


@cache
def rejects_plan() -> FilePlan:
    """Return the plan that all rejects files share."""
    repeating = [REJECTS_SCHEMA.get_field_index(name) for name in ("source", "reason")]
    return plan_file(REJECTS_SCHEMA, repeating=repeating)


class _KnownPlan(NamedTuple):
    """A plan, and all that it was made from."""

    schema: pa.Schema
    n_index: int
    settings: Settings
    plan: FilePlan


_last_plan: _KnownPlan | None = None


def _plan_of_small_input(rows: Rows, validator: Validator, settings: Settings) -> FilePlan:
    """Return the plan of the last such input, if that had the very same schema and settings."""
    global _last_plan
    last = _last_plan
    is_known = last and last.schema is rows.schema and last.settings is settings
    if not (last and is_known and last.n_index == rows.n_index):
        schema = result_schema(rows, validator, settings)
        plan = plan_file(schema, repeating=constant_columns(schema, settings))
        last = _last_plan = _KnownPlan(rows.schema, rows.n_index, settings, plan)
    return last.plan


class BatchEncoder:
    """Encodes the input's own columns and its rejects, on any thread."""

    def __init__(
        self, settings: Settings, source: str, input_bytes: int, rows: Rows, validator: Validator
    ) -> None:
        self._rows = rows
        self._source = source
        self._has_lineage = settings.lineage
        self._missing = {
            at: validator.from_folders.get(entry.name)
            for at, entry in enumerate(validator.missing, len(rows.schema))
        }
        """The result's columns that only ``--types`` has, each with a folder's value or None."""
        is_small = input_bytes <= _SMALL_INPUT_BYTES
        if is_small and not rows.stored:
            self.plan = _plan_of_small_input(rows, validator, settings)
            return
        changed = set(validator.declared)
        if rows.schema.field(rows.n_index).type != pa.int64():
            changed.add(rows.n_index)
        stored = {at: column for at, column in enumerate(rows.stored or []) if at not in changed}
        schema = result_schema(rows, validator, settings)
        repeating = constant_columns(schema, settings)
        if is_small or not (batch := rows.first_batch()):
            self.plan = plan_file(schema, stored, None, repeating)
            return
        first = validator.validate(batch)

        def sample(index: int) -> Column | None:
            if index == rows.n_index:
                return to_arrow(first.positions)
            return first.to_write(index) if index < len(rows.schema) else None

        has_bad_rows = len(first.bad) > 0
        self.plan = plan_file(schema, stored, sample, repeating, has_bad_rows=has_bad_rows)

    def encode(self, validated: ValidatedBatch, counts: RowCounts) -> EncodedBatch:
        batch = validated.batch
        positions = validated.positions
        all_good = len(positions) == len(validated.reasons)
        copied = (
            self.plan.copy(batch.stored) if isinstance(batch, RowGroupBatch) and all_good else {}
        )
        columns = copied | self.plan.encode(self._columns(validated, copied))
        rejects = {}
        if len(validated.bad):
            rejects = rejects_plan().row_group(reject_columns(self._source, validated))
        lines = batch.lines(validated.good) if self._has_lineage else positions[:0]
        return EncodedBatch(counts, positions, lines, columns, rejects)

    def _columns(self, validated: ValidatedBatch, copied: Chunks) -> dict[int, Column | Integers]:
        """Return the good rows of the columns that are not copied."""
        count = len(validated.positions)
        n_index = self._rows.n_index
        others = [at for at in range(len(self._rows.schema)) if at not in copied and at != n_index]
        columns = {at: validated.to_write(at) for at in others}
        if count < len(validated.reasons):
            is_good = validated.reasons == 0
            columns = {at: rows_where(column, is_good) for at, column in columns.items()}
        if n_index not in copied:
            columns[n_index] = Integers(validated.positions, None)
        for at, value in self._missing.items():
            if value is None:
                columns[at] = pa.nulls(count, self.plan.schema.field(at).type)
            else:
                columns[at] = take(value, np.zeros(count, np.int64))
        return columns


class WinnerEncoder(NamedTuple):
    """Adds the winners to the batches of one input, on any thread."""

    settings: Settings
    source: str
    loaded_at: str
    solver: Solver
    progress: Progress

    def solve(self, plan: FilePlan, batch: EncodedBatch) -> SolvedBatch:
        positions = batch.positions
        wins, added = answers_to_write(self.solver, positions, self.settings.moves, self.progress)
        if self.settings.lineage:
            added += lineage_columns(self.source, batch.lines, self.loaded_at)
        answers = plan.encode(dict(enumerate(added, len(plan.columns) - len(added))))
        result = batch.columns | answers
        return SolvedBatch(result, batch.rejects, batch.counts, WinCounts.of(positions, wins))

"""Turn one batch of an input into a row group of its result, and one of its rejects."""

from functools import cache
from typing import NamedTuple

import pyarrow as pa

from solver import Solver
from solver.progress import Progress

from ..arrays import take, to_arrow
from ..deliveries.provenance import Provenance
from ..parquet.writer import EncodedRows, RowGroupEncoder
from ..reading.rows import Batch, Rows
from ..reading.validation import RowCounts, ValidatedBatch, Validator
from ..reports.counts import WinCounts
from ..settings import Settings
from .columns import (
    REJECTS_SCHEMA,
    answer_columns,
    constant_columns,
    lineage_columns,
    reject_columns,
    result_schema,
)


@cache
def rejects_encoder() -> RowGroupEncoder:
    """Return the one that all files share."""
    return RowGroupEncoder(REJECTS_SCHEMA, repeating=[0, 4])


class EncodedBatch(NamedTuple):
    """A batch, ready to be written. There is no group without rows."""

    result: EncodedRows | None
    rejects: EncodedRows | None
    counts: RowCounts
    wins: WinCounts


class BatchEncoder:
    """Joins the batches of one input, on any thread."""

    def __init__(
        self,
        rows: Rows,
        settings: Settings,
        footer: Provenance,
        solver: Solver,
        progress: Progress,
    ) -> None:
        self._rows, self._settings, self._footer = rows, settings, footer
        self._solver, self._progress = solver, progress
        validator = Validator(rows, settings)
        self._check = validator.validate
        self._absent = range(len(rows.schema), len(rows.schema) + len(validator.missing))
        """The result's columns that only ``--types`` has. Those that divsub adds come next."""
        changed = set(validator.declared)
        if rows.schema.field(rows.n_index).type != pa.int64():
            changed.add(rows.n_index)
        stored = {at: column for at, column in enumerate(rows.stored or []) if at not in changed}
        schema = result_schema(rows, validator, settings)
        repeating = constant_columns(schema, settings)
        self.encoder = RowGroupEncoder(schema, stored, rows.sample, repeating)

    def join(self, batch: Batch) -> EncodedBatch:
        validated, settings, footer = self._check(batch), self._settings, self._footer
        positions = validated.positions
        wins, added = answer_columns(self._solver, positions, settings.moves, self._progress)
        if settings.lineage:
            added += lineage_columns(footer.source, batch.lines(validated.good), footer.loaded_at)
        result = self._result(validated, added) if len(positions) else None
        rejects = self._rejects(validated) if len(validated.bad) else None
        return EncodedBatch(result, rejects, RowCounts.of(validated), WinCounts.of(positions, wins))

    def _result(self, validated: ValidatedBatch, added: list[pa.Array]) -> EncodedRows:
        count, n_index = len(validated.positions), self._rows.n_index
        all_good = count == len(validated.reasons)
        stored = validated.batch.stored
        copied = self.encoder.copy(stored) if stored and all_good else {}
        others = [at for at in range(len(self._rows.schema)) if at not in copied and at != n_index]
        columns = dict(zip(others, validated.columns(others), strict=True))
        if not all_good:
            good = validated.good
            columns = {at: take(column, good) for at, column in columns.items()}
        if n_index not in copied:
            columns[n_index] = to_arrow(validated.positions)
        for at in self._absent:
            columns[at] = pa.nulls(count, self.encoder.schema[at].type)
        columns.update(enumerate(added, self._absent.stop))
        return EncodedRows(count, copied | self.encoder.encode(columns))

    def _rejects(self, validated: ValidatedBatch) -> EncodedRows:
        columns = dict(enumerate(reject_columns(self._footer.source, validated)))
        return EncodedRows(len(validated.bad), rejects_encoder().encode(columns))

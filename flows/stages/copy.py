"""Copy a stored result to a new place. Only its provenance and its ``source`` columns change."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from solver.progress import Progress

from ..arrays import dictionary_array, texts, to_arrow
from ..catalog.contents import check_intact
from ..catalog.provenance import FOOTER_KEY
from ..catalog.records import StoredResult
from ..deliveries.actions import Plan
from ..deliveries.apply import Claim, Commit, place_rejects, recover_source
from ..deliveries.writes import Copy, Write
from ..execution.steps import Step, Uncommitted
from ..output.batch_encoder import rejects_plan
from ..parquet.chunks import Chunk, byte_range
from ..parquet.column_plan import ColumnPlan
from ..parquet.metadata import ChunkMetadata, footer_bytes, read_footer
from ..parquet.writer import FilePlan
from ..storage import storage_for
from .file_reports import Written
from .run import Run


def copy_steps(run: Run, plan: Plan) -> dict[Write, Step[Written]]:
    """Return a step for each copy in a plan."""
    return {
        copy: run.step(copy, copy.provenance.rows_solved, copy_file, run.claim)
        for copy in plan.only(Copy)
    }


def copy_file(copy: Copy, claim: Claim, progress: Progress) -> Uncommitted[Written]:
    """Write the drafts. Unless all goes well, they are removed."""
    if rest := rest_of_earlier_try(copy, claim):
        return rest
    stored = copy.stored
    check_intact(stored)
    with ExitStack() as drafts:
        commit = Commit(copy, claim, 2 * stored.provenance.data_bytes, drafts)
        _copy_result(stored, commit, progress)
        rejected = copy_rejects(stored, commit)
        committed = commit.finish(stored.provenance.rows_solved + rejected)
        return Uncommitted(Written(committed), commit.publish, drafts.pop_all(), commit.sync)


def rest_of_earlier_try(write: Write, claim: Claim) -> Uncommitted[Written] | None:
    """Return what is left to do if an earlier try has replaced the source, which is a result."""
    committed = recover_source(write, claim)
    if not committed:
        return None
    rest = partial(place_rejects, write.target, committed.has_rejects, claim.output)
    return Uncommitted(Written(committed), rest, ExitStack())


def _copy_result(stored: StoredResult, commit: Commit, progress: Progress) -> None:
    """Copy the chunks as they are, without decoding them."""
    with storage_for(stored.path).open(stored.path, sequential=True) as file:
        schema = pq.read_schema(file)
        footer = read_footer(file)
        row_groups = footer.row_groups
        footer.row_groups = []
        entries = footer.key_values or []
        footer.key_values = [entry for entry in entries if entry.key != FOOTER_KEY]
        columns = (ColumnPlan(copy=True, dictionary=True, statistics=True),) * len(schema)
        plan = FilePlan(schema.serialize().to_pybytes(), footer_bytes(footer), columns)
        writer = commit.start_result(plan)

        def read(metadata: ChunkMetadata) -> Chunk:
            place = byte_range(metadata)
            file.seek(place.start)
            return Chunk(metadata, memoryview(file.read(len(place))))

        for group in row_groups:
            leaves = (read(column.metadata) for column in group.columns)
            chunks = {at: [next(leaves) for _ in plan.leaves[at]] for at in range(len(schema))}
            if "lineage" in stored.provenance.options:
                sources = {schema.get_field_index("source"): _source_column(commit, group.rows)}
                chunks |= plan.encode(sources)
            writer.add(chunks if group.rows else {})
            progress(group.rows)


def copy_rejects(stored: StoredResult | None, commit: Commit) -> int:
    """Start the new rejects with those of a stored result. Return how many their footer counts."""
    if not (stored and stored.rejects):
        return 0
    plan = rejects_plan()
    with storage_for(stored.path).open(stored.rejects.path) as file:
        rejects = pq.ParquetFile(file)
        for batch in rejects.iter_batches():
            columns = [_source_column(commit, len(batch)), *batch.columns[1:]]
            commit.rejects(plan).add(plan.row_group(columns))
        return int(rejects.metadata.num_rows)


def _source_column(commit: Commit, rows: int) -> pa.Array:
    return dictionary_array(to_arrow(np.zeros(rows, np.int32)), texts([commit.write.input.path]))

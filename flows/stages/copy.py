"""Copy a stored result to a new place. Only its provenance and its ``source`` columns change."""

from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from solver.progress import Progress

from ..arrays import dictionary_array, texts, to_arrow
from ..deliveries.actions import Copy
from ..deliveries.apply import Claim, Commit
from ..deliveries.contents import check_intact
from ..deliveries.facts import StoredResult
from ..deliveries.provenance import FOOTER_KEY
from ..execution.steps import Uncommitted
from ..output.batch_encoder import rejects_plan
from ..parquet.chunks import Chunk, byte_range
from ..parquet.column_plan import ColumnPlan
from ..parquet.metadata import ChunkMetadata, footer_bytes, read_footer
from ..parquet.writer import FilePlan
from ..storage import storage_for
from .file_reports import Written


def copy_file(copy: Copy, claim: Claim, progress: Progress) -> Uncommitted[Written]:
    """Write the drafts. Unless all goes well, they are removed."""
    stored = copy.stored
    check_intact(stored)
    with ExitStack() as drafts:
        commit = Commit(copy, claim, 2 * stored.provenance.data_bytes, drafts)
        _copy_result(stored, commit, progress)
        copy_rejects(stored, commit)
        commit.finish(stored.rows)
        return Uncommitted(Written(commit.superseded), commit.publish, drafts.pop_all())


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


def copy_rejects(stored: StoredResult, commit: Commit) -> None:
    """Start the new rejects with the stored ones."""
    if not stored.rejects:
        return
    plan = rejects_plan()
    with storage_for(stored.path).open(stored.rejects.path) as file:
        for batch in pq.ParquetFile(file).iter_batches():
            columns = [_source_column(commit, len(batch)), *batch.columns[1:]]
            commit.rejects(plan).add(plan.row_group(columns))


def _source_column(commit: Commit, rows: int) -> pa.Array:
    return dictionary_array(to_arrow(np.zeros(rows, np.int32)), texts([commit.write.input.path]))

"""Put files in place, in an order that survives a kill at any point.

`repair` goes first, then a `Commit` for each result that is written, and `supersede` last. Each of
them is safe to start over.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from posixpath import dirname
from typing import Any, NamedTuple

import pyarrow as pa

from ..errors import OUR_FAULT, FileError
from ..output.columns import column_types
from ..parquet.writer import FilePlan, FileWriter
from ..storage import storage_for
from ..storage.base import Draft
from .facts import Stored, StoredFile
from .footer_cache import note_published
from .paths import is_pending, key_of, pending_path, rejects_path_of
from .provenance import FOOTER_KEY, Provenance
from .stored import read_columns, read_stored
from .writes import Write


class Claim(NamedTuple):
    """One run's hold on an output."""

    output: str
    token: str
    """The lock's token. It is empty in a dry run, which takes no lock and writes nothing."""
    run_id: str
    started: str


def repair(claim: Claim) -> Stored:
    """Finish or undo what a killed run began, and return what the output then holds."""
    stored = read_stored(claim.output)
    pending = [r.rejects.path for r in stored.results if r.rejects and is_pending(r.rejects.path)]
    if not claim.token or not (stored.leftovers or stored.stray_rejects or pending):
        return stored
    for path in stored.leftovers:
        storage_for(path).remove(path)
    supersede(stored.stray_rejects, [], claim.output)
    for path in pending:
        _move_if_there(path, rejects_path_of(path))
    return read_stored(claim.output)


def supersede(results: Sequence[StoredFile], published: list[str], output: str) -> None:
    """Move results and their rejects to ``superseded/``, once the ``published`` ones are safe."""
    for folder in set(map(dirname, published)):
        storage_for(output).sync(folder)
    for result in results:
        for file in result.with_rejects:  # after a kill in between, `repair` moves the rejects
            _move_if_there(file.path, file.superseded_path(output))


def _move_if_there(path: str, target: str) -> None:
    storage = storage_for(path)
    if storage.kind(path):  # an earlier try may have got this far
        storage.move(path, target)
        storage.sync(dirname(target))


@dataclass
class _DraftedFile:
    writer: FileWriter
    draft: Draft
    record: bytes = b""
    """The provenance in its footer, once that is written."""

    def finish(self, provenance: Provenance) -> None:
        entry = provenance.footer_entry()
        self.record = entry[FOOTER_KEY]
        self.writer.finish(entry)
        self.draft.flush()

    def publish(self, final_path: str, output: str) -> None:
        note_published(output, final_path, self.draft.publish(), self.record)


@dataclass
class Commit:
    """The drafts of one result and its rejects. Closing ``drafts`` removes unpublished ones."""

    write: Write
    claim: Claim
    most_bytes: int
    drafts: ExitStack
    superseded: str | None = None
    """Where the old result goes, if `finish` finds that it must be kept."""
    _rejects: _DraftedFile | None = None

    def start_result(self, plan: FilePlan) -> FileWriter:
        self._schema = plan.schema
        self._result = self._start(self.write.target.result, plan)
        return self._result.writer

    def rejects(self, plan: FilePlan) -> FileWriter:
        """Return the writer of the rejects. Only the first call starts that file."""
        self._rejects = self._rejects or self._start(self._pending, plan)
        return self._rejects.writer

    @property
    def _pending(self) -> str:
        return pending_path(self.write.target.rejects, self.claim.output)

    def _start(self, path: str, plan: FilePlan) -> _DraftedFile:
        starting = storage_for(path).draft(path, self.claim.output, self.most_bytes)
        draft = self.drafts.enter_context(starting)
        return _DraftedFile(FileWriter(draft.write, plan), draft)

    def finish(self, rows: int, **fields: Any) -> None:
        """Write the footers, with these further fields of `Provenance`. Nothing is visible yet.

        ``rows`` is the source's own count. The values in the written chunks must add up to it.
        """
        solved = self._result.writer.rows
        rejected = self._rejects.writer.rows if self._rejects else 0
        if solved + rejected != rows:
            raise FileError(
                f"it has {rows:,} rows, but {solved:,} were solved and {rejected:,} rejected. "
                f"{OUR_FAULT}"
            )
        output, _, run_id, started = self.claim
        path, _, old = self.write.target
        planned = self.write.provenance
        files = list(filter(None, [self._result, self._rejects]))
        hashes = [file.writer.data_hash.hexdigest() for file in files]
        if old and self.write.keeps_old and not _has_data(old, hashes, self._schema):
            self.superseded = old.superseded_path(output)
            fields["supersedes"] = [self.superseded.removeprefix(f"{output}/"), *planned.supersedes]
        for file, data_hash in zip(files, hashes, strict=True):
            provenance = replace(
                planned,
                rows_solved=solved,
                loaded_at=planned.loaded_at or started,
                written_at=started,
                run_id=run_id,
                write_id=key_of(f"{run_id} {started} {path}"),  # a retried flow run keeps its id
                data_bytes=file.writer.data_bytes,
                data_hash=data_hash,
                **fields,
            )
            file.finish(provenance)

    def publish(self) -> None:
        """Put both files in place. Up to the result's rename, the old pair stays as it was."""
        output = self.claim.output
        storage = storage_for(output)
        result, rejects, old = self.write.target
        old_rejects = old and old.rejects
        storage.confirm_claim(output, self.claim.token)
        if self._rejects:
            self._rejects.publish(rejects, output)  # in the work folder, where no reader looks
            storage.sync(dirname(self._pending))
        if old and self.superseded:
            for file in reversed(old.with_rejects):
                copy = file.superseded_path(output)
                # An earlier try may have made the copy, and then replaced the original.
                if not storage.kind(copy):
                    storage.copy(file.path, copy, output)
        if old and old.path != result:
            _move_if_there(old.path, result)  # so that there are never two

        self._result.publish(result, output)  # the commit: after a kill, `repair` does the rest
        if self._rejects or old_rejects:  # otherwise `supersede` does it for many files
            storage.sync(dirname(result))
        if self._rejects:
            _move_if_there(self._pending, rejects)
        if old_rejects and not (self._rejects and old_rejects.path == rejects):
            storage.remove(old_rejects.path)


def _has_data(result: StoredFile, hashes: list[str], schema: pa.Schema) -> bool:
    """Return whether a result and its rejects have these hashes, which leave out the columns."""
    if hashes != [file.provenance and file.provenance.data_hash for file in result.with_rejects]:
        return False
    return list(read_columns(result.path).items()) == list(column_types(schema).items())

"""Put files in place, in an order that survives a kill at any point.

`repair` goes first, then a `Commit` for each result that is written, and `supersede` last. Each of
them is safe to start over.
"""

from contextlib import ExitStack
from dataclasses import replace
from posixpath import dirname
from typing import Any, NamedTuple

from ..errors import OUR_FAULT, FileError
from ..parquet.writer import FilePlan, FileWriter
from ..storage import storage_for
from ..storage.base import Draft
from .actions import Supersede, Write
from .facts import Stored, StoredFile
from .paths import is_pending, key_of, pending_path, rejects_path_of, superseded_path
from .provenance import Provenance
from .stored import read_stored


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
    for rejects in stored.stray_rejects:
        _move_to_superseded(rejects, claim.output)
    for path in pending:
        _move_if_there(path, rejects_path_of(path))
    return read_stored(claim.output)


def supersede(actions: list[Supersede], published: list[str], claim: Claim) -> dict[str, Supersede]:
    """Move results to ``superseded/`` once ``published`` ones are safe, and return their paths."""
    storage = storage_for(claim.output)
    for folder in set(map(dirname, published)):
        storage.sync(folder)
    moved = {}
    for action in actions:
        moved[_move_to_superseded(action.result, claim.output)] = action
        if action.rejects:  # after a kill before this, the next run's `repair` moves them
            _move_to_superseded(action.rejects, claim.output)
    return moved


def _move_to_superseded(file: StoredFile, output: str) -> str:
    target = superseded_path(file.path, file.write_id, output)
    _move_if_there(file.path, target)
    return target


def _move_if_there(path: str, target: str) -> None:
    storage = storage_for(path)
    if storage.kind(path):  # an earlier try may have got this far
        storage.move(path, target)
        storage.sync(dirname(target))


class _DraftedFile(NamedTuple):
    writer: FileWriter
    draft: Draft

    def finish(self, provenance: Provenance) -> None:
        data_hash = self.writer.data_hash.hexdigest()
        provenance = replace(provenance, data_bytes=self.writer.data_bytes, data_hash=data_hash)
        self.writer.finish(provenance.footer_entry())
        self.draft.flush()


def _has_same_data(new: _DraftedFile | None, old: StoredFile | None) -> bool:
    if not (new and old):
        return not new and not old
    return bool(old.provenance and old.provenance.data_hash == new.writer.data_hash.hexdigest())


class Commit:
    """The drafts of one result and its rejects. Closing ``drafts`` removes unpublished ones."""

    def __init__(self, write: Write, claim: Claim, most_bytes: int, drafts: ExitStack) -> None:
        self._drafts = drafts
        self._write = write
        self._target = write.target
        self._claim = claim
        self._most_bytes = most_bytes
        self._storage = storage_for(claim.output)
        self._pending = pending_path(write.target.rejects, claim.output)
        self._result: _DraftedFile | None = None
        self._rejects: _DraftedFile | None = None
        self.superseded: str | None = None
        """Where the old result goes, if `finish` finds that it must be kept."""

    def start_result(self, plan: FilePlan) -> FileWriter:
        self._result = self._start(self._target.result, plan)
        return self._result.writer

    def rejects(self, plan: FilePlan) -> FileWriter:
        """Return the writer of the rejects. Only the first call starts that file."""
        self._rejects = self._rejects or self._start(self._pending, plan)
        return self._rejects.writer

    def _start(self, path: str, plan: FilePlan) -> _DraftedFile:
        draft = self._drafts.enter_context(
            self._storage.draft(path, self._claim.output, self._most_bytes)
        )
        return _DraftedFile(FileWriter(draft.write, plan), draft)

    def finish(self, rows: int, **fields: Any) -> None:
        """Write the footers, with these further fields of `Provenance`. Nothing is visible yet.

        ``rows`` is the source's own count. The values in the written chunks must add up to it.
        """
        assert self._result
        solved = self._result.writer.rows
        rejected = self._rejects.writer.rows if self._rejects else 0
        if solved + rejected != rows:
            raise FileError(
                f"it has {rows:,} rows, but {solved:,} were solved and {rejected:,} rejected. "
                f"{OUR_FAULT}"
            )
        output, _, run_id, started = self._claim
        planned = self._write.provenance
        old = self._target.old_result
        is_same = _has_same_data(self._result, old) and _has_same_data(
            self._rejects, self._target.old_rejects
        )
        if old and self._write.keeps_old and not is_same:
            self.superseded = superseded_path(old.path, old.write_id, output)
            fields["supersedes"] = [self.superseded.removeprefix(f"{output}/"), *planned.supersedes]
        provenance = replace(
            planned,
            rows_solved=solved,
            loaded_at=planned.loaded_at or started,
            written_at=started,
            run_id=run_id,
            write_id=key_of(f"{run_id} {self._target.result}"),
            **fields,
        )
        for file in filter(None, (self._result, self._rejects)):
            file.finish(provenance)

    def publish(self) -> None:
        """Put both files in place. Up to the result's rename, the old pair stays as it was."""
        assert self._result
        target = self._target
        self._storage.confirm_claim(self._claim.output, self._claim.token)
        if self._rejects:
            self._rejects.draft.publish()  # in the work folder, where no reader looks
            self._storage.sync(dirname(self._pending))
        if self.superseded:
            self._copy_to_superseded(target.old_rejects)
            self._copy_to_superseded(target.old_result)
        if target.old_result and target.old_result.path != target.result:
            _move_if_there(target.old_result.path, target.result)  # so that there are never two

        self._result.draft.publish()  # the commit: after a kill, `repair` does the rest
        if self._rejects or target.old_rejects:  # otherwise `supersede` does it for many files
            self._storage.sync(dirname(target.result))
        if self._rejects:
            _move_if_there(self._pending, target.rejects)
        if target.old_rejects and not (self._rejects and target.old_rejects.path == target.rejects):
            self._storage.remove(target.old_rejects.path)

    def _copy_to_superseded(self, file: StoredFile | None) -> None:
        if file:
            copy = superseded_path(file.path, file.write_id, self._claim.output)
            # An earlier try may have made the copy, and then replaced the original.
            if not self._storage.kind(copy):
                self._storage.copy(file.path, copy, self._claim.output)

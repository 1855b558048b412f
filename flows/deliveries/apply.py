"""Put files in place, in an order that survives a kill at any point.

`repair` goes first, then a `Commit` for each result that is written, and `supersede` last. Each of
them is safe to start over.
"""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from posixpath import dirname
from typing import Any, NamedTuple

from ..catalog.footer_cache import note_published
from ..catalog.paths import is_pending, key_in, key_of, pending_path, rejects_path_of
from ..catalog.provenance import FOOTER_KEY, Provenance
from ..catalog.records import Stored, StoredFile, StoredResult
from ..catalog.stored import has_schema, read_file, read_stored
from ..errors import OUR_FAULT, FileError
from ..parquet.writer import FilePlan, FileWriter
from ..storage import map_concurrently_if_remote, storage_for
from ..storage.base import Draft
from .writes import Target, Write


class Claim(NamedTuple):
    """One run's hold on an output."""

    output: str
    token: str
    """The lock's token. It is empty in a dry run, which takes no lock and writes nothing."""
    run_id: str
    started: str

    def write_id(self, path: str) -> str:
        """Return the id of the result that this run writes at a path."""
        return key_of(f"{self.run_id} {self.started} {path}")  # a retried flow run keeps its id


class Committed(NamedTuple):
    """What has become of one write."""

    rows: int
    reasons: dict[str, int]
    has_rejects: bool
    superseded: str | None
    """Where the old result went, if it was kept."""

    @classmethod
    def of(cls, result: StoredResult, old_id: str | None, output: str) -> "Committed":
        """Read it from the footer of the new result. ``old_id`` names the one that it replaced."""
        provenance = result.provenance
        kept = (f"{output}/{path}" for path in provenance.supersedes if key_in(path) == old_id)
        return cls(
            provenance.rows_solved, provenance.reasons, bool(result.rejects), next(kept, None)
        )


def repair(claim: Claim) -> Stored:
    """Finish or undo what a killed run began, and return what the output then holds."""
    stored = read_stored(claim.output)
    pending = [r.rejects.path for r in stored.results if r.rejects and is_pending(r.rejects.path)]
    if not claim.token or not (stored.leftovers or stored.stray_rejects or pending):
        return stored
    for path in stored.leftovers:
        storage_for(path).remove(path)
    supersede(stored.stray_rejects, [], claim.output)
    _move_all({path: rejects_path_of(path) for path in pending}, claim.output)
    return read_stored(claim.output)


def supersede(results: Sequence[StoredFile], published: list[str], output: str) -> None:
    """Move results and their rejects to ``superseded/``, once the ``published`` ones are safe."""
    for folder in set(map(dirname, published)):
        storage_for(output).sync(folder)
    rejects = [result.rejects for result in results if result.rejects]
    for files in (results, rejects):  # after a kill in between, `repair` moves the rejects
        _move_all({file.path: file.superseded_path(output) for file in files}, output)


def move_back(moves: Sequence[tuple[StoredFile, StoredFile]], output: str) -> None:
    """Rename results and their rejects, each from ``superseded/`` to the paths of its partner."""
    # After a kill in between, `repair` returns the rejects to `superseded/`.
    rejects = {
        old.rejects.path: new.rejects.path for old, new in moves if old.rejects and new.rejects
    }
    _move_all(rejects, output)
    _move_all({old.path: new.path for old, new in moves}, output)


def remove_from_superseded(results: Sequence[StoredFile], output: str) -> None:
    """Remove the copies of results whose rows are safely back in ``results/``."""
    rejects = [result.rejects for result in results if result.rejects]
    for files in (results, rejects):
        paths = [file.superseded_path(output) for file in files]
        map_concurrently_if_remote(storage_for(output).remove, paths, output)


def _move_all(targets: dict[str, str], output: str) -> None:
    storage = storage_for(output)

    def move(path: str) -> None:
        if storage.kind(path):  # an earlier try may have got this far
            storage.move(path, targets[path])

    map_concurrently_if_remote(move, targets, output)
    for folder in set(map(dirname, targets.values())):
        with suppress(FileNotFoundError):  # nothing was there to move
            storage.sync(folder)


def recover_source(write: Write, claim: Claim) -> Committed | None:
    """Before a retry, undo the first try's rename, or return its commit.

    Only a write that replaces its own source needs this, as the retry could not read that source.
    """
    output = claim.output
    storage = storage_for(output)
    target = write.target
    source = write.stored_source
    if not (source and target.old and source.path == target.old.path):
        return None
    if source.path != target.result and not storage.kind(target.result):
        return None
    file = read_file(target.result)
    if file.provenance and file.write_id == claim.write_id(target.result):
        places = (pending_path(target.rejects, output), target.rejects)
        found = (read_file(path) for path in places if storage.kind(path))
        rejects = next((each for each in found if each.write_id == file.write_id), None)
        result = StoredResult(file.path, file.provenance, file.write_id, rejects)
        return Committed.of(result, source.write_id, output)
    if source.path != target.result:
        storage.confirm_claim(output, claim.token)
        storage.move(target.result, source.path)
    return None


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
    _must_keep_old: bool = False
    _rejects: _DraftedFile | None = None

    def start_result(self, plan: FilePlan) -> FileWriter:
        self._plan = plan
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

    def finish(self, rows: int, **fields: Any) -> Committed:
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
        claim = self.claim
        old = self.write.target.old
        planned = self.write.provenance
        files = list(filter(None, [self._result, self._rejects]))
        hashes = [file.writer.data_hash.hexdigest() for file in files]
        superseded = None
        if old and self.write.keeps_old and not self._has_rows_of(old, hashes):
            self._must_keep_old = True
            superseded = old.superseded_path(claim.output)
            fields["supersedes"] = [
                superseded.removeprefix(f"{claim.output}/"),
                *planned.supersedes,
            ]
        for file, data_hash in zip(files, hashes, strict=True):
            provenance = replace(
                planned,
                rows_solved=solved,
                loaded_at=planned.loaded_at or claim.started,
                written_at=claim.started,
                run_id=claim.run_id,
                write_id=claim.write_id(self.write.target.result),
                data_bytes=file.writer.data_bytes,
                data_hash=data_hash,
                **fields,
            )
            file.finish(provenance)
        return Committed(solved, provenance.reasons, bool(self._rejects), superseded)

    def _has_rows_of(self, old: StoredFile, hashes: list[str]) -> bool:
        """Return whether the new files have the data and the schema of the old ones."""
        old_hashes = [file.provenance and file.provenance.data_hash for file in old.with_rejects]
        if old is not self.write.may_have_rows_of or hashes != old_hashes:
            return False
        # An earlier try may have copied the old result, renamed it, or replaced it with its equal.
        places = (old.superseded_path(self.claim.output), old.path, self.write.target.result)
        path = next(filter(storage_for(old.path).kind, places), old.path)
        return has_schema(path, self._plan.footer)

    def sync(self) -> None:
        """Wait for the disk now, so that `publish` need not."""
        for file in filter(None, [self._result, self._rejects]):
            file.draft.sync()
        with suppress(Exception):  # `publish` tries again, and reports the cause
            self._keep_old()

    def _keep_old(self) -> None:
        """Copy the old result to ``superseded/``, if that is still to be done."""
        output = self.claim.output
        storage = storage_for(output)
        old = self.write.target.old
        if not (old and self._must_keep_old):
            return
        storage.confirm_claim(output, self.claim.token)
        for file in reversed(old.with_rejects):
            copy = file.superseded_path(output)
            if storage.kind(copy):  # an earlier try made it, and may have replaced the original
                storage.sync(dirname(copy))
            else:
                storage.copy(file.path, copy, output)
        self._must_keep_old = False

    def publish(self) -> None:
        """Put both files in place. Up to the result's rename, the old pair stays as it was."""
        output = self.claim.output
        storage = storage_for(output)
        target = self.write.target
        old = target.old
        storage.confirm_claim(output, self.claim.token)
        if self._rejects:
            self._rejects.publish(target.rejects, output)  # where no reader looks yet
            storage.sync(dirname(self._pending))
        self._keep_old()
        if old and old.path != target.result:
            _move_all({old.path: target.result}, output)  # so that there are never two

        self._result.publish(target.result, output)  # the commit; `repair` can do the rest
        place_rejects(target, bool(self._rejects), output)


def place_rejects(target: Target, has_rejects: bool, output: str) -> None:
    """Follow a result's commit: move its rejects into place, and remove those of the old one."""
    storage = storage_for(output)
    old_rejects = target.old and target.old.rejects
    if has_rejects or old_rejects:  # otherwise `supersede` syncs once for many files
        storage.sync(dirname(target.result))
    if has_rejects:
        _move_all({pending_path(target.rejects, output): target.rejects}, output)
    if old_rejects and not (has_rejects and old_rejects.path == target.rejects):
        storage.remove(old_rejects.path)

"""Carry a plan out, in an order that survives a kill at any point.

`repair` goes first, then a `Commit` for each input that is solved, and `supersede` last. Each of
them is safe to start over.
"""

from collections.abc import Container, Iterable
from contextlib import ExitStack
from dataclasses import replace
from posixpath import dirname
from typing import NamedTuple

from ..parquet.writer import FilePlan, FileWriter
from ..storage import storage_for
from ..storage.base import Draft
from .actions import Discard, PublishRejects, Repair, Supersede, SupersedeRejects, Write
from .facts import StoredFile
from .paths import final_path, pending_path, superseded_path
from .provenance import Provenance


def repair(repairs: list[Repair], output: str) -> None:
    """Finish or undo what a killed run began."""
    for action in repairs:
        match action:
            case Discard(path):
                storage_for(output).remove(path)
            case SupersedeRejects(rejects):
                _move_to_superseded(rejects, output)
            case PublishRejects(pending):
                _move_if_there(pending, final_path(pending))


def sync_results(paths: Iterable[str]) -> None:
    """Make published results outlast a loss of power, before anything relies on them."""
    for folder in set(map(dirname, paths)):
        storage_for(folder).sync(folder)


def supersede(actions: list[Supersede], committed: Container[str], output: str) -> list[str]:
    """Supersede the results whose successors are all committed, and return where they went."""
    is_due = {
        after: all(path in committed for path in after) for after in {a.after for a in actions}
    }
    moved = []
    for action in actions:
        if is_due[action.after]:
            moved.append(_move_to_superseded(action.result, output))
            if action.rejects:  # after a kill before this, the next run's `repair` moves them
                _move_to_superseded(action.rejects, output)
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


class Commit(ExitStack):
    """The drafts of one result and its rejects. They are removed on exit unless published."""

    def __init__(self, write: Write, output: str, most_bytes: int) -> None:
        super().__init__()
        self._write = write
        self._output = output
        self._most_bytes = most_bytes
        self._storage = storage_for(output)
        self._pending = pending_path(write.rejects_path, output)
        self._result: _DraftedFile | None = None
        self._rejects: _DraftedFile | None = None

    def start_result(self, plan: FilePlan) -> FileWriter:
        self._result = self._start(self._write.result_path, plan)
        return self._result.writer

    def start_rejects(self, plan: FilePlan) -> FileWriter:
        self._rejects = self._start(self._pending, plan)
        return self._rejects.writer

    def _start(self, path: str, plan: FilePlan) -> _DraftedFile:
        draft = self.enter_context(self._storage.draft(path, self._output, self._most_bytes))
        return _DraftedFile(FileWriter(draft.write, plan), draft)

    def finish(self, provenance: Provenance) -> None:
        """Write the footers. Nothing is visible yet."""
        for each in filter(None, (self._result, self._rejects)):
            each.finish(provenance)

    def publish(self) -> None:
        """Put both files in place. Up to the result's rename, the old pair stays as it was."""
        assert self._result
        write = self._write
        if self._rejects:
            self._rejects.draft.publish()  # in the work folder, where no reader looks
            self._storage.sync(dirname(self._pending))
        if write.keeps_copy:
            self._copy_to_superseded(write.overwrites)
            self._copy_to_superseded(write.old_rejects)
        if write.overwrites and write.overwrites.path != write.result_path:
            _move_if_there(write.overwrites.path, write.result_path)  # so that there are never two

        self._result.draft.publish()  # the commit: after a kill, `repair` does the rest
        if self._rejects or write.old_rejects:  # otherwise `sync_results` does it for many files
            self._storage.sync(dirname(write.result_path))
        if self._rejects:
            _move_if_there(self._pending, write.rejects_path)
        old_rejects = write.old_rejects
        if old_rejects and not (self._rejects and old_rejects.path == write.rejects_path):
            self._storage.remove(old_rejects.path)

    def _copy_to_superseded(self, file: StoredFile | None) -> None:
        if file:
            target = superseded_path(file.path, file.write_id, self._output)
            # An earlier try may have made the copy, and then replaced the original.
            if not self._storage.kind(target):
                self._storage.copy(file.path, target, self._output)

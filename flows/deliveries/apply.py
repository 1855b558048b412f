"""Carry a plan out, in an order that survives a kill at any point.

`repair` goes first, then a `Commit` for each input that is solved, and `supersede` last. Each of
them is safe to start over.
"""

from collections.abc import Callable, Container
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from ..parquet.writer import FileWriter, RowGroupEncoder
from ..storage import storage_for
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


def supersede(actions: list[Supersede], committed: Container[str], output: str) -> list[str]:
    """Supersede the results whose successors are all committed, and return where they went."""
    is_due = {
        after: all(path in committed for path in after) for after in {a.after for a in actions}
    }
    moved = []
    for action in actions:
        if is_due[action.after]:
            moved.append(_move_to_superseded(action.result, output))
            if action.rejects:  # after a kill before this, the next run finds them stray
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


class _Draft(NamedTuple):
    writer: FileWriter
    publish: Callable[[], None]

    def finish(self, provenance: Provenance) -> None:
        data_hash = self.writer.data_hash.hexdigest()
        provenance = replace(provenance, data_bytes=self.writer.data_bytes, data_hash=data_hash)
        self.writer.finish(provenance.footer_entry())


class Commit(ExitStack):
    """The drafts of one result and its rejects. Unless they are published, they go on exit."""

    def __init__(self, write: Write, output: str, most_bytes: int) -> None:
        super().__init__()
        self._write = write
        self._output = output
        self._most_bytes = most_bytes
        self._storage = storage_for(output)
        self._pending = pending_path(write.rejects_path, output)
        self._result: _Draft | None = None
        self._rejects: _Draft | None = None

    def start_result(self, encoder: RowGroupEncoder) -> FileWriter:
        self._result = self._start(self._write.result_path, encoder)
        return self._result.writer

    def start_rejects(self, encoder: RowGroupEncoder) -> FileWriter:
        self._rejects = self._start(self._pending, encoder)
        return self._rejects.writer

    def _start(self, path: str, encoder: RowGroupEncoder) -> _Draft:
        draft = self.enter_context(self._storage.draft(path, self._output, self._most_bytes))
        return _Draft(FileWriter(draft.write, encoder), draft.publish)

    def publish(self, provenance: Provenance) -> None:
        """Put both files in place. Up to the result's rename, the old pair stays as it was."""
        assert self._result
        write = self._write
        self._result.finish(provenance)
        if self._rejects:
            self._rejects.finish(provenance)
            self._rejects.publish()  # in the work folder, where no reader looks
        if write.keeps_copy:
            self._copy_to_superseded(write.overwrites)
            self._copy_to_superseded(write.old_rejects)
        if write.overwrites and write.overwrites.path != write.result_path:
            _move_if_there(write.overwrites.path, write.result_path)  # so that both never stand

        self._result.publish()  # the commit: after a kill, `repair` does the rest
        if self._rejects:
            self._storage.move(self._pending, write.rejects_path)
        old_rejects = write.old_rejects
        if old_rejects and not (self._rejects and old_rejects.path == write.rejects_path):
            self._storage.remove(old_rejects.path)

    def _copy_to_superseded(self, file: StoredFile | None) -> None:
        if file:
            target = superseded_path(file.path, file.write_id, self._output)
            # An earlier try may have made the copy, and then replaced the original.
            if not self._storage.kind(target):
                self._storage.copy(file.path, target, self._output)

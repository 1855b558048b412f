"""Put one delivery's result and rejects in place, in an order that survives a kill."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from ..output.footer import Footer, place_of
from ..output.holdings import superseded_path
from ..parquet.writer import FileWriter, RowGroupEncoder
from ..settings import Settings
from ..storage import storage_for
from .joiner import Joined, rejects_encoder
from .match import Delivery


class _File(NamedTuple):
    assembly: FileWriter
    publish: Callable[[], None]

    def finish(self, footer: Footer) -> None:
        size, digest = self.assembly.data_bytes, self.assembly.data_hash.hexdigest()
        self.assembly.finish(replace(footer, data_bytes=size, data_hash=digest).entry())


class Drafts(ExitStack):
    """A result and, from the first bad row on, its rejects. Unless committed, they go on exit."""

    def __init__(self, delivery: Delivery, output: str, encoder: RowGroupEncoder) -> None:
        super().__init__()
        self._delivery, self._output, self._storage = delivery, output, storage_for(output)
        self._result = self._start(delivery.result, encoder)
        self._rejects: _File | None = None

    def _start(self, path: str, encoder: RowGroupEncoder) -> _File:
        survey = self._delivery.survey
        most_bytes = 4 * survey.content_bytes + 64 * survey.spread.count
        draft = self.enter_context(self._storage.draft(path, self._output, most_bytes))
        return _File(FileWriter(draft.write, encoder), draft.publish)

    def add(self, joined: Joined) -> None:
        if joined.result:
            self._result.assembly.add(joined.result)
        if joined.rejects:
            if not self._rejects:
                self._rejects = self._start(self._delivery.rejects, rejects_encoder())
            self._rejects.assembly.add(joined.rejects)

    def rows(self) -> tuple[int, int]:
        """Return how many have been written to the result, and to the rejects."""
        return self._result.assembly.rows, self._rejects.assembly.rows if self._rejects else 0

    def commit(self, footer: Footer) -> str | None:
        """Publish both, and return where a result of other content was kept.

        The result goes after the rejects: until it is there, the next run does the file again.
        """
        files = [file for file in (self._rejects, self._result) if file]
        for file in files:
            file.finish(footer)
        kept = self._keep_other_content()
        for file in files:
            file.publish()
        earlier, displaced = self._delivery.earlier, self._delivery.displaced
        if earlier and earlier.rejects and not self._rejects:
            self._storage.remove(self._delivery.rejects)
        if displaced and displaced.result and displaced.footer:  # `rearrange` has withdrawn it
            return superseded_path(displaced.result, self._output)
        return kept

    def _keep_other_content(self) -> str | None:
        delivery, kept = self._delivery, None
        for file in reversed(delivery.earlier.files if delivery.earlier else []):
            if file.footer and file.footer.fingerprint not in delivery.survey.fingerprints:
                # A try that failed halfway has made this copy, and may have replaced the original.
                if not self._storage.kind(to := superseded_path(file, self._output)):
                    self._storage.copy(file.path, to, self._output)
                kept = to if file.path == delivery.result else kept
        return kept


def new_footer(
    delivery: Delivery, settings: Settings, output: str, run_id: str, now: str
) -> Footer:
    """Return the footer but for its counts. A delivery keeps its load time through a redo."""
    source, stamp, earlier = delivery.source, delivery.survey.job.stamp, delivery.earlier
    same = None if delivery.is_new or not earlier else earlier.footer
    supersedes = list(same.supersedes) if same else []
    for old in (None if same else earlier, delivery.displaced, *delivery.replaces_parts):
        if old and old.result and old.footer:
            supersedes.append(superseded_path(old.result, output).removeprefix(f"{output}/"))
    return Footer(
        source=source.path,
        name=source.name,
        size=stamp.size,
        modified=stamp.modified,
        fingerprint=delivery.survey.fingerprints[0],
        options=settings.result_options(),
        rows_solved=0,
        reasons={},
        loaded_at=same.loaded_at if same else now,
        run_id=run_id,
        place=place_of(source.path, output),
        version=stamp.version,
        written_at=now,
        supersedes=supersedes,
    )

"""Tell a delivery that has moved from a new one with equal content.

A file is the delivery that a result holds when it has that content, that content is gone from its
old path, and the file shows a *trace* of the old one: its path but for the extensions, or else its
modification time under the same Hive folders. S3 keeps no times, so there the trace is the name.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import product
from posixpath import splitext

from ..errors import FileError
from ..output.footer import Footer
from ..output.holdings import Holding, input_paths
from ..output.paths import hive_folders
from ..reading.formats import stem
from ..storage import storage_for
from .compare import holds
from .discover import Source
from .survey import Survey


class Unclaimed:
    """The results that no input has claimed by its path, indexed by their traces."""

    def __init__(
        self, holdings: Iterable[Holding], sources: list[Source], surveys: list[Survey], output: str
    ) -> None:
        self._output, self._claimed = output, set[Holding]()
        self._inputs = {source.path for source in sources}
        self._surveyed = {survey.job.source.path: survey for survey in surveys}
        self._by_trace: dict[Hashable, list[Holding]] = defaultdict(list)
        for holding in holdings:
            if footer := holding.footer:
                for trace in self._traces_left(footer):
                    self._by_trace[footer.fingerprint, trace].append(holding)
                # Format 1 hashed packed bytes. Once they are unpacked, path and time must do.
                unpacked, extension = splitext(footer.source)
                if footer.format_version == 1 and extension.lower() in (".gz", ".zst"):
                    self._by_trace[footer.modified, unpacked].append(holding)

    def claim(self, survey: Survey) -> Holding | None:
        """Return the result that this delivery got before it moved, if there is one."""
        as_unpacked = survey.job.stamp.modified, survey.job.source.path
        for key in (*product(survey.fingerprints, _traces_shown(survey)), as_unpacked):
            candidates = self._by_trace.get(key, [])
            while candidates:  # one that does not qualify now never will, so this is linear
                holding = candidates.pop()
                if holding not in self._claimed and self._is_gone(holding):
                    self._claimed.add(holding)
                    return holding
        return None

    def _traces_left(self, footer: Footer) -> Iterator[Hashable]:
        hive = hive_folders(footer.source)
        yield from (stem(path) for path in input_paths(footer, self._output))
        # Some packers and file systems keep whole seconds only.
        yield from ((hive, time) for time in {footer.modified, footer.modified // 10**9 * 10**9})
        yield hive, stem(footer.name), storage_for(footer.source).moves_keep_times

    def _is_gone(self, holding: Holding) -> bool:
        assert holding.footer
        # In a copy of a whole project, what counts is the copy's input, and not the original's.
        paths = input_paths(holding.footer, self._output)
        path = paths[0] if paths[0] in self._inputs else paths[-1]
        return not self._still_holds(path, holding.footer)

    def _still_holds(self, path: str, footer: Footer) -> bool:
        if survey := self._surveyed.get(path):
            return footer.fingerprint in survey.fingerprints
        storage = storage_for(path)
        try:
            return storage.resolve(path) == path and holds(path, storage.stamp(path), footer)
        except (FileNotFoundError, NotADirectoryError, FileError):
            return False
        except PermissionError:  # S3's word for a missing object, under some credentials
            return storage.moves_keep_times


def _traces_shown(survey: Survey) -> Iterator[Hashable]:
    source = survey.job.source
    hive, keeps_times = hive_folders(source.path), storage_for(source.path).moves_keep_times
    yield stem(source.path)
    if keeps_times:
        yield hive, survey.job.stamp.modified
    # The old name, below its prefix, may have gained folders in front and words behind.
    name = stem(source.name)
    starts = [0, *(slash.end() for slash in re.finditer("/", name))]
    stops = [len(name), *(m.start() for m in re.finditer(r"[\W_]", name) if m.start() > starts[-1])]
    for old_kept_times in (False,) if keeps_times else (False, True):
        yield from ((hive, name[start:stop], old_kept_times) for stop in stops for start in starts)

"""Recognise an input that has moved, so that its result follows it and is not doubled."""

from collections import defaultdict
from collections.abc import Iterable

from ..errors import FileError
from ..output.footer import Provenance, read_provenance
from ..output.paths import hive_folders, stem_of
from ..storage import storage_for
from .discover import Source


class Unclaimed:
    """Results whose input is not in this run: it was archived, or it has moved."""

    def __init__(self, results: Iterable[tuple[str, str]]) -> None:
        """Take each result's stem and path. Footers are read only where a stem matches."""
        self._unread: dict[str, list[str]] = defaultdict(list)
        self._by_size: dict[tuple[str, int], dict[str, Provenance]] = defaultdict(dict)
        for stem, result in sorted(results):
            self._unread[stem].append(result)
        self.stems = set(self._unread)

    def left_by(self, source: Source) -> str | None:
        """Return the result that ``source`` got before it moved, if there is one."""
        stem = stem_of(source)
        for result in self._unread.pop(stem, []):
            if old := read_provenance(storage_for(result), result):
                self._by_size[stem, old.size][result] = old
        candidates = self._by_size.get((stem, source.size), {})
        for result, old in sorted(candidates.items(), key=lambda pair: pair[1].name != source.name):
            if _has_moved(old, source):
                del candidates[result]
                return result
        return None


def _has_moved(old: Provenance, source: Source) -> bool:
    """Tell a move from an equal new delivery, whose predecessor's result must stay."""
    storage, old_storage = storage_for(source.path), storage_for(old.source)
    if hive_folders(old.source) != hive_folders(source.path):
        return False
    try:
        stamp = storage.stamp(source.path)
        by_time = storage.moves_keep_times and old_storage.moves_keep_times
        if (old.modified != stamp.modified) if by_time else (old.name != source.name):
            return False
        return storage.fingerprint(source.path, stamp) == old.fingerprint and not (
            old_storage.kind(old.source) == "file"
            and old_storage.resolve(old.source) == old.source
            and old_storage.fingerprint(old.source, old_storage.stamp(old.source))
            == old.fingerprint
        )
    except (FileNotFoundError, PermissionError, FileError):
        return False  # if it is the input's fault, the survey will report it

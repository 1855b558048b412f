"""The actions that publish a result: they solve an input or a stored result, or copy one."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from solver.progress import Progress, silent

from ..catalog.contents import check_intact
from ..catalog.paths import partition_values
from ..catalog.provenance import FORMAT_VERSION, Provenance
from ..catalog.records import StoredFile, StoredResult
from ..errors import FileError
from ..reading.detection import Detection
from ..reading.validation import RowCounts
from ..settings.options import Settings
from ..storage import storage_for
from .facts import Input
from .sources import FileToRead, OpenSource, open_file
from .stored_rows import as_input_rows, check_as_good_as_input


class Target(NamedTuple):
    """Where a new result and its rejects go, and the result whose place they take."""

    result: str
    rejects: str
    old: StoredFile | None


class Solved(NamedTuple):
    """What reading and solving a source has shown."""

    fingerprint: str
    format_name: str
    detection: Detection
    counts: RowCounts
    result_columns: list[str]

    def column_fields(self) -> dict[str, Any]:
        """Return the fields of `Provenance` that say how the result's columns came about."""
        detection = self.detection
        names = zip(self.result_columns, detection.columns, strict=False)
        return {
            "missing_columns": detection.missing_columns,
            "folder_columns": detection.folder_columns,
            "renamed_columns": {ours: theirs for ours, theirs in names if ours != theirs},
        }


@dataclass(frozen=True, eq=False)
class Write(ABC):
    """Publish a result."""

    input: Input
    target: Target
    provenance: Provenance
    """The record for the footer, as far as it is known before the rows are written."""
    keeps_old: bool
    """Whether the old result goes to ``superseded/``, unless the new data is the same."""

    @property
    @abstractmethod
    def reads(self) -> FileToRead:
        """The file that the result is made from."""

    @property
    def stored_source(self) -> StoredResult | None:
        """The stored result that it is made from, and whose rejects the new ones start with."""
        return None

    @property
    def may_have_rows_of(self) -> StoredFile | None:
        """The result that is dropped, and not superseded, if the new one has the same rows."""
        return self.target.old


class Solve(Write):
    """Read some source's rows, and solve them."""

    @property
    def survey_key(self) -> str:
        """Names the survey of the source, also in a plan that has been made again."""
        return self.reads.path

    @property
    def partitions(self) -> dict[str, str | None]:
        """The values of the ``key=value`` folders above the input."""
        return partition_values(self.input.path, self.input.source.as_given)

    @abstractmethod
    def settings(self, of_run: Settings) -> Settings:
        """Return the settings under which the source is read."""

    @abstractmethod
    def open(
        self, settings: Settings, progress: Progress = silent
    ) -> AbstractContextManager[OpenSource]:
        """Open the source."""

    @abstractmethod
    def check_survey(self, source: OpenSource, detection: Detection, settings: Settings) -> None:
        """Raise `FileError` if the source, as it has been read, must not be used."""

    @abstractmethod
    def footer_fields(self, solved: Solved) -> dict[str, Any]:
        """Return the fields of `Provenance` that only the source's rows could settle."""


@dataclass(frozen=True, eq=False)
class Load(Solve):
    """Solve the input: a new delivery, or one that has other options now or a damaged result."""

    duplicate_of: str | None = None

    @property
    def is_new(self) -> bool:
        return not self.provenance.loaded_at

    @property
    def reads(self) -> FileToRead:
        return FileToRead(self.input.path, self.input.source.name, self.input.stamp.size)

    def settings(self, of_run: Settings) -> Settings:
        return of_run.for_input(self.input.source.as_given, self.input.path)

    def open(
        self, settings: Settings, progress: Progress = silent
    ) -> AbstractContextManager[OpenSource]:
        return open_file(self.reads, settings.format, self.partitions, progress)

    def check_survey(self, source: OpenSource, detection: Detection, settings: Settings) -> None:
        """Accept it. Detection has refused whatever is unclear in an input."""

    def footer_fields(self, solved: Solved) -> dict[str, Any]:
        path = self.reads.path
        if storage_for(path).stamp(path) != self.input.stamp:
            raise FileError("it changed while it was being read; the next run will load it")
        detection = solved.detection
        sheet = detection.format.sheet
        return solved.column_fields() | {
            "fingerprint": solved.fingerprint,
            "reasons": dict(solved.counts.reasons),
            "column": f"{sheet}!{detection.column}" if sheet else detection.column,
            "totals_skipped": len(solved.counts.total_lines),
            "first_totals": solved.counts.first_totals,
            "input_format": solved.format_name,
            "number_clues": sorted(map(list, detection.clues)),
            "made_from": "input",
            "delimiter": detection.format.character("delimiter"),
            "read_as_format": FORMAT_VERSION,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Reload(Load):
    """Solve a result's input again for ``rewrite``, under the options in the new footer."""

    found_at: str
    """Where the input is. In a copy of a whole project, that is not the path in the footer."""

    @property
    def reads(self) -> FileToRead:
        return super().reads._replace(path=self.found_at)

    @property
    def survey_key(self) -> str:
        return self.target.result  # under --append, several results may have this input's content

    def settings(self, of_run: Settings) -> Settings:
        return _settings_with(self.provenance.options, of_run)


@dataclass(frozen=True, eq=False)
class FromStored(Write):
    """Make a result from a stored one, without the input."""

    stored: StoredResult

    @property
    def reads(self) -> FileToRead:
        return FileToRead(self.stored.path, "", self.stored.provenance.data_bytes)

    @property
    def stored_source(self) -> StoredResult | None:
        return self.stored


class Copy(FromStored):
    """Copy a stored result, whose input has moved or which is restored. No row changes."""

    @property
    def may_have_rows_of(self) -> StoredFile | None:
        return self.stored


class Rewrite(FromStored, Solve):
    """Solve the rows of a stored result again, in the place of its input, which is gone."""

    def settings(self, of_run: Settings) -> Settings:
        # The input's delimiter helps to decide what a number such as 1.200 means, as in a run.
        delimiter = {"delimiter": self.stored.provenance.delimiter}
        return _settings_with(delimiter | self.provenance.options, of_run)

    @contextmanager
    def open(self, settings: Settings, progress: Progress = silent) -> Iterator[OpenSource]:
        with open_file(self.reads, "parquet", self.partitions, progress) as source:
            open_rows = partial(as_input_rows, source.open_rows, self.stored.provenance)
            yield source._replace(open_rows=open_rows)

    def check_survey(self, source: OpenSource, detection: Detection, settings: Settings) -> None:
        check_intact(self.stored)
        check_as_good_as_input(self.stored.provenance, source.open_rows, detection, settings)

    def footer_fields(self, solved: Solved) -> dict[str, Any]:
        source = self.stored.provenance
        clues = None
        if source.number_clues is not None:
            clues = sorted(map(list, {*map(tuple, source.number_clues), *solved.detection.clues}))
        is_current = self.target.old and self.target.old.path == self.stored.path
        return solved.column_fields() | {
            "reasons": dict(Counter(source.reasons) + solved.counts.reasons),
            "number_clues": clues,
            "made_from": "result" if is_current else "earlier version",
            "column": source.column,
            "delimiter": source.delimiter,
            "read_as_format": source.read_as_format,
        }


def _settings_with(options: dict[str, Any], of_run: Settings) -> Settings:
    return _cached_settings(json.dumps(options), of_run.output)


@lru_cache(maxsize=64)
def _cached_settings(options: str, output: str) -> Settings:
    """Thousands of results have the same options, and checking those each time would be slow."""
    return Settings(inputs=(output,), output=output, **json.loads(options))

"""The actions that publish a result: they solve an input or a stored result, or copy one."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

from solver.progress import Progress, silent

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
            "added_columns": self.result_columns[len(detection.columns) :],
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

    @property
    def replaced_rows(self) -> int:
        """The solved rows of the result whose place it takes."""
        old = self.target.old
        return old.provenance.rows_solved if old and old.provenance and self.keeps_old else 0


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
        return self.input.settings(of_run)

    def open(
        self, settings: Settings, progress: Progress = silent
    ) -> AbstractContextManager[OpenSource]:
        return open_file(self.reads, settings.format, self.partitions, progress)

    def check_survey(self, source: OpenSource, detection: Detection, settings: Settings) -> None:
        """Accept it. Detection has refused whatever is unclear in an input."""

    def footer_fields(self, solved: Solved) -> dict[str, Any]:
        path = self.reads.path
        now = storage_for(path).stamp(path)
        # On S3, a tag may change an object's time. Locally, the version follows every change.
        if (now.size, now.version) != (self.input.stamp.size, self.input.stamp.version):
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

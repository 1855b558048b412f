"""The facts that a plan is made from: the inputs, and what the output holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..catalog.provenance import Provenance
from ..catalog.records import StoredFile, StoredResult
from ..catalog.seen import Seen
from ..execution.steps import Failure
from ..settings.options import Settings
from ..storage import Stamp

NO_STAMP = Stamp(0, 0, "")
"""Stands for the stamp of a folder, or of a file that could not be examined."""


class Source(NamedTuple):
    """Where a file or a folder was found."""

    path: str
    """The resolved path, which identifies an input."""
    as_given: str
    """The whole path, with links not followed. A ``[[files]]`` section may match either."""
    root: str
    """The folder that its argument names, or starts from."""
    name: str = ""
    """The path below ``root``, with links not followed."""
    stamp: Stamp | None = None
    """The file's stamp, if its folder's listing had that."""
    named: bool = False
    """Whether an argument names this file itself."""
    dataset: str | None = None
    """The folder whose ``_SUCCESS`` makes it a part of a dataset."""


class Discovery(NamedTuple):
    """The files and folders that the input arguments led to."""

    sources: list[Source]
    ignored: list[str]
    """The files whose names show that they hold no data."""
    refused: dict[str, str]
    """Folders that cannot be listed or must not be read, each with the cause."""
    empty_arguments: set[str]
    arguments_lacking: Callable[[str], set[str]]
    """Return the arguments that would have found a file at a path, and did not."""


@dataclass(frozen=True, eq=False)
class Input:
    """A file that the run has found."""

    source: Source
    options: dict[str, Any]
    """The options that shape its result, where they are not at their default."""
    append: bool
    given: frozenset[str] = frozenset()
    """The options that the user has set, even if only to turn them off."""
    stamp: Stamp = NO_STAMP
    fingerprint: str | None = None
    """The hash of its content, once that is known."""
    has_rows: bool = True
    is_waiting: bool = False
    failure: Failure | None = None

    @property
    def path(self) -> str:
        return self.source.path

    @property
    def is_ready(self) -> bool:
        return not (self.is_waiting or self.failure)

    def settings(self, of_run: Settings) -> Settings:
        """Return a run's settings, with those of the ``[[files]]`` sections that match."""
        return of_run.for_input(self.source.as_given, self.path)

    @classmethod
    def as_loaded(cls, provenance: Provenance) -> "Input":
        """Return an input as it was when its result was written."""
        source = Source(
            provenance.source,
            provenance.link or provenance.source,
            provenance.root,
            provenance.name,
        )
        return cls(
            source,
            provenance.options,
            provenance.append,
            stamp=provenance.stamp,
            fingerprint=provenance.fingerprint,
        )


class Facts(NamedTuple):
    """All that a run's plan is made from."""

    files: Discovery
    inputs: list[Input]
    results: list[StoredResult]
    damaged: list[StoredFile]
    seen: Seen
    settings: Settings
    output: str
    """The resolved path of the output."""

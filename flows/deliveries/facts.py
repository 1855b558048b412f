"""The facts that a plan is made from: the inputs, and what the output holds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..storage import Stamp
from .provenance import Provenance


class Source(NamedTuple):
    """Where an input was found."""

    path: str
    """The resolved path, which identifies the input."""
    root: str
    """The folder that its argument names, or starts from."""
    name: str
    """The path below ``root``, with links not followed."""
    as_given: str
    """The whole path, with links not followed."""
    named: bool
    """Whether an argument names this file itself."""
    dataset: str | None = None
    """The folder whose ``_SUCCESS`` makes it a part of a dataset."""
    stamp: Stamp | None = None
    """The file's stamp, if its folder's listing had that."""

    @property
    def paths(self) -> tuple[str, str]:
        """The path as it was found, and resolved. A ``[[files]]`` section may match either."""
        return self.as_given, self.path


class Discovery(NamedTuple):
    """The files and folders that the input arguments led to."""

    sources: list[Source]
    ignored: list[str]
    """The files whose names show that they hold no data."""
    refused: dict[str, str]
    """Folders that cannot be listed or must not be read, each with the cause."""
    datasets: set[str]
    """The folders with ``_SUCCESS`` that were listed, wholly or in part."""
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
    state: Literal["ready", "waiting", "failed"] = "ready"
    stamp: Stamp = Stamp(0, 0, "")  # noqa: RUF009
    modified: int | None = None
    """The modification time, on storage where a moved file keeps it."""
    marker: int | None = None
    """The modification time of its dataset's ``_SUCCESS``."""
    fingerprint: str | None = None
    """The hash of its content, once that is known."""
    has_rows: bool = True
    error: str | None = None

    @property
    def path(self) -> str:
        return self.source.path

    @classmethod
    def as_loaded(cls, provenance: Provenance) -> "Input":
        """Return an input as it was when its result was written."""
        root = provenance.source.removesuffix(provenance.name).removesuffix("/")
        return cls(
            Source(
                provenance.source,
                root,
                provenance.name,
                provenance.link or provenance.source,
                named=False,
            ),
            provenance.options,
            provenance.append,
            stamp=provenance.stamp,
            modified=provenance.modified,
            fingerprint=provenance.fingerprint,
        )


class StoredFile(NamedTuple):
    """One Parquet file that divsub wrote."""

    path: str
    provenance: Provenance | None
    """None if its footer is damaged."""
    write_id: str
    """Shared by a result and its rejects. It names their copies in ``superseded/``."""


@dataclass(frozen=True, eq=False)
class StoredResult:
    """A result with a readable footer, and what has become of its input."""

    path: str
    provenance: Provenance
    write_id: str
    rejects: StoredFile | None = None
    input_path: str = ""
    """Where its input is expected: where it was, unless the whole project has been moved."""
    is_intact: bool = True
    """False if its data or its rejects are damaged. Checked only where the input is unchanged."""
    input_is_missing: bool = False
    """Whether this run would have found the input, and did not."""
    argument_is_empty: bool = False
    """Whether an argument that would have found the input has no file at all."""
    content_is_gone: bool = False
    """Whether its content has left `input_path`. Checked only where that can matter."""
    last_modified: int | None = None
    """The input's modification time when it was last seen, if it was touched after its load."""
    last_marker: int | None = None
    """The time of ``_SUCCESS`` when the input was last seen, if that changed after its load."""

    @property
    def rows(self) -> int:
        """The rows in the result and in its rejects."""
        return self.provenance.rows_solved + (self.provenance.rows_rejected if self.rejects else 0)

    @property
    def file(self) -> StoredFile:
        return StoredFile(self.path, self.provenance, self.write_id)


@dataclass(frozen=True)
class Stored:
    """Everything in ``results/`` and ``rejects/``."""

    results: list[StoredResult] = field(default_factory=list)
    """The earliest load first."""
    damaged: list[StoredFile] = field(default_factory=list)
    """Results whose footer cannot be read."""
    stray_rejects: list[StoredFile] = field(default_factory=list)
    """Rejects that belong to none of ``results``."""
    leftovers: list[str] = field(default_factory=list)
    """Left by a killed run: second copies, and rejects that were uncommitted or were redone."""


class Policy(NamedTuple):
    """What the user asks of the run as a whole."""

    output: str
    force: bool = False
    mirror: bool = False
    skip_duplicates: bool = False
    datasets: dict[str, int] = {}  # noqa: RUF012
    """The datasets whose gone parts may be superseded, each with the time of its ``_SUCCESS``."""
    has_refused_folder: bool = False


class Facts(NamedTuple):
    """All that a run's plan is made from."""

    inputs: list[Input]
    stored: Stored
    policy: Policy

"""The files that an output holds, as `stored` returns them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..storage import Stamp
from .paths import SUPERSEDED, key_in
from .provenance import Provenance


@dataclass(frozen=True, eq=False)
class StoredFile:
    """One Parquet file that divsub wrote."""

    path: str
    provenance: Provenance | None
    """None if its footer is damaged."""
    write_id: str
    """Shared by a result and its rejects. It names their copies in ``superseded/``."""
    rejects: "StoredFile | None" = None
    overwritten_as: Stamp | None = None
    """Its stamp, if it is on S3 and may not be what divsub uploaded."""

    @property
    def with_rejects(self) -> list["StoredFile"]:
        """This file, and then its rejects if it has any."""
        return [self, self.rejects] if self.rejects else [self]

    def superseded_path(self, output: str) -> str:
        """Return its place in ``superseded/``, which is the same each time it is asked for."""
        before_key = self.path.removeprefix(f"{output}/").rsplit(".", 2)[0]
        return f"{output}/{SUPERSEDED}/{before_key}.{self.write_id}.parquet"


@dataclass(frozen=True, eq=False)
class StoredResult(StoredFile):
    """A result with a readable footer, and what has become of its input."""

    provenance: Provenance
    input_path: str = ""
    """Where its input is expected: where it was, unless the whole project has been moved."""
    is_intact: bool = True
    """False if its data or that of its rejects is damaged."""
    input_is_missing: bool = False
    """Whether this run would have found the input, and did not."""
    argument_is_empty: bool = False
    """Whether an argument that would have found the input has no file at all."""
    content_is_gone: bool = False
    """Whether its content has left `input_path`. Checked only where that can matter."""
    last_modified: int | None = None
    """The input's modification time when it was last seen, if it was touched after its load."""

    @property
    def rows(self) -> int:
        """The rows in the result and in its rejects."""
        return self.provenance.rows_solved + (self.provenance.rows_rejected if self.rejects else 0)

    def with_provenance(self, **fields: Any) -> "StoredResult":
        return replace(self, provenance=replace(self.provenance, **fields))


class Stored(NamedTuple):
    """Everything in ``results/`` and ``rejects/``."""

    results: list[StoredResult]
    """The earliest load first."""
    damaged: list[StoredFile]
    """Results whose footer cannot be read."""
    stray_rejects: list[StoredFile]
    """Rejects that belong to none of ``results``."""
    leftovers: list[str]
    """Left by a killed run: second copies, and rejects that were uncommitted or were redone."""


def recorded_as_superseded(results: list[StoredResult]) -> set[str]:
    """Return the ``write_id`` of each result that one of these says it replaces."""
    return {key_in(path) for result in results for path in result.provenance.supersedes}

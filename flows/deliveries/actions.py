"""What a plan can ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

from .facts import Input, StoredFile, StoredResult
from .provenance import Provenance


class Skip(NamedTuple):
    """The input is unchanged."""

    input: Input
    result: StoredResult


class SkipDuplicate(NamedTuple):
    """The input's content is loaded already, from another path."""

    input: Input
    original: str


class Leave(NamedTuple):
    """The input waits or has failed, so any older result of its path stays."""

    input: Input
    result: StoredFile | None


class Target(NamedTuple):
    """Where a new result and its rejects go, and the result whose place they take."""

    result: str
    rejects: str
    old: StoredFile | None


@dataclass(frozen=True, eq=False)
class Write:
    """Publish a result."""

    input: Input
    target: Target
    provenance: Provenance
    """The record for the footer, as far as it is known before the rows are written."""
    keeps_old: bool
    """Whether the old result goes to ``superseded/``, unless the new data is the same."""

    @property
    def reads(self) -> tuple[str, int]:
        """The path and the size of the file that the result is made from."""
        return self.input.path, self.input.stamp.size


@dataclass(frozen=True, eq=False)
class Load(Write):
    """Solve the input: a new delivery, or one that has other options now or a damaged result."""

    duplicate_of: str | None = None

    @property
    def is_new(self) -> bool:
        return not self.provenance.loaded_at


@dataclass(frozen=True, eq=False)
class FromStored(Write):
    """Make a result from a stored one, without the input."""

    stored: StoredResult

    @property
    def reads(self) -> tuple[str, int]:
        return self.stored.path, self.stored.provenance.data_bytes


class Copy(FromStored):
    """Copy a stored result, whose input has moved or which is restored. No row changes."""


class Rewrite(FromStored):
    """Solve the rows of a stored result again, perhaps with other options."""


class Supersede(NamedTuple):
    """Move a result and its rejects to ``superseded/``."""

    result: StoredFile
    after: frozenset[str] = frozenset()
    """The inputs that replace it. If one of them waits or fails, it stays."""
    held_because: str | None = None
    """Why it stays in any case."""


Action = Skip | SkipDuplicate | Leave | Write

_Kind = TypeVar("_Kind", bound=Action)


class Plan(NamedTuple):
    """The actions of one run or command."""

    actions: list[Action]
    supersedes: Sequence[Supersede] = ()
    """These follow the other actions."""
    damaged: Sequence[StoredFile] = ()
    """Damaged results that no input can replace."""
    gone: Sequence[str] = ()
    """The inputs that have gone, and whose results stay."""

    def new_loads(self) -> list[Load]:
        return [load for load in self.only(Load) if load.is_new]

    def held_back(self) -> dict[Supersede, str]:
        """Return the results that must stay for now, each with the cause."""
        unfinished = {action.input.path for action in self.only(Leave)}
        is_due = cache(unfinished.isdisjoint)  # many actions share one set of inputs
        return {
            action: action.held_because or "another file waits or has failed"
            for action in self.supersedes
            if action.held_because or not is_due(action.after)
        }

    def only(self, kind: type[_Kind]) -> list[_Kind]:
        return [action for action in self.actions if isinstance(action, kind)]

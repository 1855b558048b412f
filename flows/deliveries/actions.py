"""What a plan can ask for."""

from dataclasses import dataclass, field

from .facts import Input, StoredFile, StoredResult


@dataclass(frozen=True)
class Skip:
    """The input is unchanged."""

    input: Input
    result: StoredResult


@dataclass(frozen=True)
class SkipDuplicate:
    """The input's content is loaded already, from another path."""

    input: Input
    original: str


@dataclass(frozen=True)
class Leave:
    """The input waits or has failed, so any older result of its path stays."""

    input: Input
    result: StoredResult | None


@dataclass(frozen=True, kw_only=True)
class Write:
    """Solve an input, and publish its result."""

    input: Input
    result_path: str
    rejects_path: str
    sequence: dict[str, int]
    overwrites: StoredFile | None = None
    """The result whose place the new one takes."""
    old_rejects: StoredFile | None = None
    keeps_copy: bool = False
    """Whether the earlier result and its rejects are first copied to ``superseded/``."""
    supersedes: tuple[str, ...] = ()
    """The paths in ``superseded/`` of the results that this one replaces, below the output."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Load(Write):
    """The input is a new delivery."""

    duplicate_of: str | None = None


@dataclass(frozen=True, kw_only=True)
class Redo(Write):
    """The delivery is loaded, but has moved, has other options now, or has a damaged result."""

    loaded_at: str


@dataclass(frozen=True)
class Supersede:
    """Move a result and its rejects to ``superseded/``."""

    result: StoredFile
    rejects: StoredFile | None = None
    after: frozenset[str] = field(default_factory=frozenset)
    """The inputs that replace it. Unless all of them are committed, it stays."""


@dataclass(frozen=True)
class PublishRejects:
    """Finish a commit that was killed between its result and its rejects."""

    pending: str


@dataclass(frozen=True)
class SupersedeRejects:
    """Move rejects whose result is gone to ``superseded/``."""

    rejects: StoredFile


@dataclass(frozen=True)
class Discard:
    """Remove a file that was never committed, or that is a second copy."""

    path: str


Repair = PublishRejects | SupersedeRejects | Discard
InputAction = Skip | SkipDuplicate | Leave | Load | Redo


@dataclass(frozen=True)
class Plan:
    """The actions of one run, in the order in which they are applied."""

    repairs: list[Repair]
    inputs: list[InputAction]
    """One action for each input."""
    supersedes: list[Supersede]
    damaged: list[StoredFile]
    """Damaged results that no input can replace."""
    gone: list[StoredResult]
    """Results that stay though their input has gone, from folders where new files are loaded."""

    @property
    def writes(self) -> list[Write]:
        return [action for action in self.inputs if isinstance(action, Write)]

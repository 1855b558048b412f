"""What a plan can ask for. `writes` has the actions that publish a result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

from ..catalog.records import StoredFile, StoredResult
from ..execution.steps import Failure
from .facts import Input
from .writes import Load, Solve, Write


class Skip(NamedTuple):
    """The input is unchanged."""

    input: Input
    result: StoredResult


class SkipDuplicate(NamedTuple):
    """The input's content is loaded already, from another path."""

    input: Input
    original: str


class Keep(NamedTuple):
    """The input waits or has failed, so any older result of its path stays."""

    input: Input
    result: StoredFile | None


class Supersede(NamedTuple):
    """Move a result and its rejects to ``superseded/``."""

    result: StoredFile
    cause: str = ""
    """Why a run supersedes it although its input is gone, to follow the word "as"."""
    after: frozenset[str] = frozenset()
    """The inputs that replace it. If one of them waits or fails, it stays."""
    held_because: str | None = None
    """Why it must stay for now, whatever becomes of those inputs."""


Action = Skip | SkipDuplicate | Keep | Write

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
    left_behind: Sequence[StoredResult] = ()
    """The results of partitions that have gone, while the rest of their dataset is overwritten."""
    folders: Mapping[str, dict[str, Any]] = {}
    """What the next run should know of the folders of datasets."""

    def writes(self) -> list[Write]:
        return [action for action in self.actions if isinstance(action, Write)]

    def solves(self) -> list[Solve]:
        return [action for action in self.actions if isinstance(action, Solve)]

    def new_loads(self) -> list[Load]:
        return [load for load in self.only(Load) if load.is_new]

    def held_back(self) -> dict[Supersede, str]:
        """Return the results that must stay for now, each with the cause."""
        unfinished = {action.input.path for action in self.only(Keep)}
        is_due = cache(unfinished.isdisjoint)  # many actions share one set of inputs
        return {
            action: action.held_because or "another file waits or has failed"
            for action in self.supersedes
            if action.held_because or not is_due(action.after)
        }

    def due(self) -> list[StoredFile]:
        """Return the results that are superseded after the writes."""
        held_back = self.held_back()
        return [action.result for action in self.supersedes if action not in held_back]

    def failing(self, failures: Mapping[Write | Skip, Failure]) -> "Plan":
        """Return the plan with a `Keep` in the place of each action that has failed."""
        kept: dict[Action, Keep] = {}
        for action, failure in failures.items():
            older = action.result if isinstance(action, Skip) else action.target.old
            kept[action] = Keep(replace(action.input, failure=failure), older)
        return self._replace(actions=[kept.get(action, action) for action in self.actions])

    def only(self, kind: type[_Kind]) -> list[_Kind]:
        return [action for action in self.actions if isinstance(action, kind)]

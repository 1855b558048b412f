"""What the stages of one run, or of one command on an output, share."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from solver.threads import using_threads

from ..catalog.footer_cache import keeping_footers
from ..catalog.provenance import timestamp
from ..deliveries.actions import Plan, Skip
from ..deliveries.apply import Claim
from ..deliveries.writes import Write
from ..execution.executor import Executor
from ..execution.steps import Failure, Step, Uncommitted
from ..settings.options import Settings
from ..storage import storage_for
from ..storage.base import WORK_FOLDER

_T = TypeVar("_T")
_Write = TypeVar("_Write", bound=Write)


class Run(NamedTuple):
    settings: Settings
    executor: Executor
    claim: Claim
    staging_folder: str | None
    """A local folder that is emptied after the run. A dry run has none."""
    has_waited: bool
    """Whether another run held the output when this one started."""

    def step(
        self, write: Write, units: int, work: Callable[..., _T | Uncommitted[_T]], *arguments: Any
    ) -> Step[_T]:
        """Return the step that calls ``work`` with a write, these arguments, and its progress."""
        paths = (write.reads.path, self.claim.output)
        bound = partial(work, write, *arguments)
        return Step(write.input.source.name, paths, write.reads.size, units, bound)

    def map(
        self, stage: str, plan: Plan, steps: dict[_Write, Step[_T]]
    ) -> tuple[Plan, dict[_Write, _T]]:
        """Return the plan with a `Keep` for each write that fails, and what the others give."""
        failures: dict[Write | Skip, Failure] = {}
        done = {}
        outcomes = self.executor.map(stage, list(steps.values()))
        for write, outcome in zip(steps, outcomes, strict=True):
            if isinstance(outcome, Failure):
                failures[write] = outcome
            else:
                done[write] = outcome
        return plan.failing(failures), done


@contextmanager
def start_run(settings: Settings, executor: Executor, *, is_dry: bool = False) -> Iterator[Run]:
    """Lock the output, unless this is a dry run."""
    storage = storage_for(settings.output)
    output = storage.resolve(settings.output)
    has_waited = False

    def on_wait() -> None:
        nonlocal has_waited
        has_waited = True
        executor.display.say("waiting for another run to finish")

    with using_threads(settings.threads), ExitStack() as stack:
        token = ""
        staging_folder = None
        if not is_dry:
            token = stack.enter_context(storage.claim(output, on_wait))
            stack.enter_context(keeping_footers(output))
            staging_folder = f"{output}/{WORK_FOLDER}"
            if storage.is_remote:
                temporary = tempfile.TemporaryDirectory(
                    prefix="divsub-", ignore_cleanup_errors=True
                )
                staging_folder = stack.enter_context(temporary)
        stack.callback(executor.close)  # helper processes end before the lock does
        claim = Claim(output, token, executor.run_id, timestamp(time.time()))
        yield Run(settings, executor, claim, staging_folder, has_waited)

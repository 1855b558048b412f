"""Show how far a stage has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from datetime import timedelta
from threading import Event, Lock, Thread

LOG_SECONDS = 10
"""The time between two lines of progress, where there is no terminal."""


class Meter:
    """The work done in one stage. Any thread may call it with a count of further work done."""

    def __init__(self, stage: str, total: int) -> None:
        self.stage = stage
        self._total = max(total, 1)
        self._done = 0
        self._started = time.monotonic()
        self._lock = Lock()

    def __call__(self, count: int) -> None:
        with self._lock:
            self._done += count

    @property
    def percent(self) -> float:
        return min(100 * self._done / self._total, 100)

    def in_words(self) -> str:
        """Return the share done and the time left. Some work must have been reported."""
        seconds_left = (time.monotonic() - self._started) * (100 / self.percent - 1)
        return f"{self.stage} {self.percent:3.0f}%, {timedelta(seconds=round(seconds_left))} left"


@contextmanager
def watched(
    meter: Meter, watch: Callable[[Meter, Event], None], patience: float | None = None
) -> Iterator[Meter]:
    """Run ``watch`` in a thread. After the block, set its event and wait ``patience`` seconds."""
    ended = Event()
    watcher = Thread(target=copy_context().run, args=(watch, meter, ended), daemon=True)
    watcher.start()
    try:
        yield meter
    finally:
        ended.set()
        watcher.join(patience)


class Display:
    """The base class, which shows nothing."""

    def say(self, message: str) -> None:
        """Tell the user what the run is waiting for."""

    def bar(self, stage: str, total: int) -> AbstractContextManager[Meter]:
        """Show a stage's progress for as long as the block lasts."""
        return nullcontext(Meter(stage, total))


class TerminalDisplay(Display):
    """A bar on a terminal; in a log, a line every ten seconds."""

    def say(self, message: str) -> None:
        print(f"divsub: {message}", file=sys.stderr)

    def bar(self, stage: str, total: int) -> AbstractContextManager[Meter]:
        return watched(Meter(stage, total), _draw if sys.stderr.isatty() else _log)


def _log(meter: Meter, ended: Event) -> None:
    while not ended.wait(LOG_SECONDS):
        if 0 < meter.percent < 100:
            print(meter.in_words(), file=sys.stderr)


def _draw(meter: Meter, ended: Event) -> None:
    if ended.wait(0.5):
        return
    from rich import console, progress  # imported late, because most stages end before this

    # While the bar is shown, rich puts whatever else is written to stderr above it.
    with progress.Progress(
        progress.BarColumn(),
        "{task.description}",
        console=console.Console(stderr=True, soft_wrap=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("")
        while not ended.wait(0.1):
            if meter.percent > bar.tasks[0].completed:  # a pager may have paused the stage
                bar.update(
                    task, completed=meter.percent, description=meter.in_words(), refresh=True
                )

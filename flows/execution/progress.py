"""Show how far a stage has come."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from solver.progress import Progress

if TYPE_CHECKING:
    import rich.progress

_LOG_INTERVAL = 10.0


class Display:
    """The base class, which shows nothing. `show` is called every ``interval`` seconds."""

    interval = float("inf")

    def say(self, message: str) -> None:
        """Tell the user what the run is waiting for."""

    def show(self, stage: str, share: float, seconds_left: float) -> None:
        """Show a stage that is under way."""

    def finish(self, stage: str) -> None:
        """Stop showing a stage that has ended."""

    @contextmanager
    def bar(self, stage: str, total: int) -> Iterator[Progress]:
        """Yield a function that adds to the work done, from any thread."""
        lock = threading.Lock()
        done = 0
        first = 0
        start = shown = time.monotonic()

        def advance(count: int) -> None:
            nonlocal done, first, start, shown
            with lock:
                done += count
                now = time.monotonic()
                if not first:  # the time so far may be mostly compiling, which would skew the rate
                    first = done
                    start = now
                elif done > first and now - shown >= self.interval:
                    shown = now
                    left = max(total - done, 0)
                    self.show(stage, done / (done + left), left * (now - start) / (done - first))

        try:
            yield advance
        finally:
            self.finish(stage)


class TerminalDisplay(Display):
    """A bar on a terminal; in a log, a line now and then."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self.interval = 0.1 if self._live else 2.0
        self._logged = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def say(self, message: str) -> None:
        if bar := self._bar:
            bar.console.out(f"divsub: {message}", highlight=False)
        else:
            print(f"divsub: {message}", file=sys.stderr)

    def show(self, stage: str, share: float, seconds_left: float) -> None:
        words = f"{share:4.0%}, {timedelta(seconds=round(seconds_left))} left"
        if self._live:
            bar = self._bar = self._bar or _started_bar(stage)
            bar.update(bar.task_ids[0], completed=share, words=words, refresh=True)
        elif share < 1 and time.monotonic() - self._logged >= _LOG_INTERVAL:
            self._logged = time.monotonic()
            print(stage, words, file=sys.stderr)

    def finish(self, stage: str) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None


def _started_bar(stage: str) -> "rich.progress.Progress":
    from rich import console, progress  # imported late, because most runs end before a bar is shown

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        "{task.fields[words]}",
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(stage, total=1, words="")
    bar.start()
    return bar

"""Helper processes for groups of small files, whose work mostly holds Python's GIL.

No library's pool fits. Forking is unsafe beside Prefect's threads, and `multiprocessing` spawns by
running the caller's script again. loky 3.7 imports modules from the working folder, which may hold
anyone's files, and its workers outlive a killed parent.
"""

import itertools
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, TypeVar

from solver.progress import Progress, silent
from solver.threads import using_threads

_T = TypeVar("_T")

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from divsub.execution.tuning import tune_process; tune_process(1); "
    "from divsub.execution.processes import serve; serve(int(sys.argv[1]))"
)


_residents: dict[tuple[int, int], Any] | None = None
"""In a helper, the value of each `Resident` that it has sent away, by its ticket."""
_ticket_numbers = itertools.count()


class Resident(Generic[_T]):
    """A value that a helper keeps for later work, so that it need not be pickled twice.

    A helper sends only a ticket, and has the value again when the ticket comes back to it.
    Anywhere else, the value is None. From any other process, the value itself travels.
    """

    def __init__(self, value: _T | None, ticket: tuple[int, int] | None = None) -> None:
        self.value = _residents.pop(ticket, None) if ticket and _residents else value
        self._ticket = ticket

    def __reduce__(self) -> tuple[Any, ...]:
        if _residents is None or self.value is None:
            return Resident, (self.value, self._ticket)
        ticket = (os.getpid(), next(_ticket_numbers))
        _residents[ticket] = self.value
        return Resident, (None, ticket)


class HelperDiedError(Exception):
    """A helper has ended without an answer, as when it is killed for lack of memory."""


class Helper:
    """One process, which takes pieces of work in turn. It ends as soon as its parent does."""

    def __init__(self) -> None:
        self._pipe, its_end = Pipe()
        with its_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(its_end.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # the parent's may carry JSON
                pass_fds=[its_end.fileno()],
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
        self._sending = threading.Lock()
        self._receiving = threading.Lock()

    def call(self, work: Callable[[Progress], Any], progress: Progress) -> Any:
        """Return what ``work`` gives in the helper. Meanwhile ``progress`` may raise, to stop."""
        try:
            with self._sending:
                _send(work, self._pipe)
                self._receiving.acquire()  # so that callers receive in the order that they sent
            try:
                while not self._pipe.poll(0.1):
                    progress(0)
                answer = self._pipe.recv()
            finally:
                self._receiving.release()
        except (EOFError, OSError):
            raise HelperDiedError from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()


def _send(message: object, pipe: Connection) -> None:
    pipe.send_bytes(pickle.dumps(message, protocol=5))


def serve(descriptor: int) -> None:
    """Do the work that the parent sends, until it closes the pipe or dies."""
    global _residents
    _residents = {}
    pipe = Connection(descriptor)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def receive() -> None:
        try:
            while True:
                requests.put(pipe.recv())
        finally:
            os._exit(1)  # exit at once: without the parent, the output is not locked

    threading.Thread(target=receive, daemon=True).start()
    with using_threads(1):
        while True:
            try:
                answer = requests.get()(silent)
            except Exception as error:
                answer = error
            _send(answer, pipe)

"""Helper processes for groups of small files, whose work mostly holds Python's GIL.

These are not from `multiprocessing`. Forking is unsafe beside Prefect's threads, and spawning runs
the caller's script again.
"""

import fcntl
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import IO, Any

from solver.progress import Progress, silent
from solver.threads import using_threads

_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from divsub.execution.tuning import tune_process; tune_process(1); "
    "from divsub.execution.processes import serve; serve()"
)


class HelperDiedError(Exception):
    """A helper has ended without an answer, as when it is killed for lack of memory."""


class Helper:
    """One process, which takes pieces of work in turn. It ends as soon as its parent does."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests = self._process.stdin
        self._waiting: deque[Future[Any]] = deque()
        self._sending = threading.Lock()
        self._has_ended = False
        threading.Thread(target=self._receive, args=[self._process.stdout], daemon=True).start()
        with suppress(AttributeError, OSError):  # on Linux, a group then fits in a pipe at once
            for pipe in (self._requests, self._process.stdout):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        with suppress(BrokenPipeError):
            _send(pickle.dumps(sys.path), self._requests)

    def _receive(self, pipe: IO[bytes]) -> None:
        with pipe, suppress(Exception):
            while True:
                answer = pickle.load(pipe)
                self._waiting.popleft().set_result(answer)
        self._has_ended = True

    def call(self, work: Callable[[Progress], Any], progress: Progress) -> Any:
        """Return what ``work`` gives in the helper. Meanwhile ``progress`` may raise, to stop."""
        request = pickle.dumps(work, 5)
        future: Future[Any] = Future()
        with self._sending, suppress(BrokenPipeError):
            self._waiting.append(future)
            _send(request, self._requests)
        while not wait([future], timeout=0.1).done:
            progress(0)
            if self._has_ended and not future.done():
                raise HelperDiedError
        answer = future.result()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            self._requests.close()


def _send(message: bytes, pipe: IO[bytes]) -> None:
    pipe.write(message)
    pipe.flush()


def serve() -> None:
    """Do the work that the parent sends, until it closes the pipe or dies."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # keep what libraries print out of the pipe
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def receive() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(1)  # exit at once: without the parent, the output is not locked

    threading.Thread(target=receive, daemon=True).start()
    while True:
        work = requests.get()
        try:
            with using_threads(1):
                answer = work(silent)
        except Exception as error:
            answer = error
        _send(pickle.dumps(answer, 5), answers)

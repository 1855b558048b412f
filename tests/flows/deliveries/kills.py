"""Kill a run at one of its storage calls without the cost of a process, or make that call fail."""

import errno
import shutil
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from divsub.storage.local import LocalStorage


class Killed(BaseException):
    pass


@contextmanager
def killed_after(calls, *, like_s3=False):
    """Let so many renames and removals through, and no more. Yield a list of those refused.

    With ``like_s3``, a move is a copy and then a removal.
    """
    refused, lock = [], threading.Lock()
    move, remove = LocalStorage.move, LocalStorage.remove

    def count(path):
        nonlocal calls
        with lock:
            calls -= 1
            if calls < 0:
                refused.append(path)
                raise Killed

    def counted_move(self, path, to):
        count(path)
        if like_s3 and not path.endswith(".draft"):
            Path(to).parent.mkdir(parents=True, exist_ok=True)
            Path(to).unlink(missing_ok=True)  # it may be a link to the same file
            shutil.copy(path, to)
            counted_remove(self, path)
        else:
            move(self, path, to)

    def counted_remove(self, path):
        if not path.endswith(".draft"):
            count(path)
        remove(self, path)

    with (
        patch.object(LocalStorage, "move", counted_move),
        patch.object(LocalStorage, "remove", counted_remove),
        suppress(Killed),
    ):
        yield refused


@contextmanager
def failing_once(call, *, takes_effect=False):
    """Give one rename, removal or sync a transient error. Yield a list that then holds its path.

    With ``takes_effect``, the call succeeds and only its answer is lost.
    """
    failed, lock = [], threading.Lock()

    def failing(method):
        def attempt(self, path, *arguments):
            nonlocal call
            with lock:
                call -= 1
                fails = call == -1
            if takes_effect or not fails:
                method(self, path, *arguments)
            if fails:
                failed.append(path)
                raise OSError(errno.EIO, "Input/output error")

        return attempt

    methods = {name: failing(getattr(LocalStorage, name)) for name in ("move", "remove", "sync")}
    with patch.multiple(LocalStorage, **methods), patch("divsub.storage.retry.DELAYS", (0, 0, 0)):
        yield failed

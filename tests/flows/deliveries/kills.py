"""Kill a run at one of its storage calls, without the cost of a process."""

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

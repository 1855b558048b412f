"""The ``divsub`` command. Each subcommand imports only what it needs, when it runs."""

import argparse
import ctypes
import gc
import os
import signal
import sys
from importlib import import_module

from ..errors import UsageError, describe, printable, show_traceback_if_asked
from ..runners.signals import unmasked
from ..settings import OPTIONS
from .arguments import parse_arguments


def _dispatch(parsed: argparse.Namespace) -> int:
    """Call the subcommand: the function of its name, in the file of its name."""
    arguments = dict(vars(parsed))
    name = arguments.pop("command")
    if name in ("run", "serve", "inspect", "annotate"):
        # These take their options as one dict, which overrides the settings file.
        own = {"output", "moves"} if name == "annotate" else set()
        given = {key: arguments.pop(key) for key in arguments.keys() & OPTIONS.keys() - own}
        arguments["given"] = {key: value for key, value in given.items() if value not in (None, [])}
    command = getattr(import_module(f".{name}", __package__), name)
    with unmasked():
        return command(**arguments) or 0


def _reuse_freed_memory() -> None:
    """Have glibc give the room of one block to the next, whichever thread or library asks.

    Fresh pages cost a tenth of a run's time, and separate heaps a third of its memory.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold, most_arenas = -1, -3, -8
        mallopt(trim_threshold, 256 << 20)
        mallopt(mmap_threshold, 32 << 20)
        mallopt(most_arenas, (len(os.sched_getaffinity(0)) + 1) // 2)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def main() -> int:
    """Run the command line, and return its exit status."""
    arguments = parse_arguments(sys.argv[1:])
    # Imports make millions of objects and no garbage; looking for some costs a tenth of a run.
    gc.set_threshold(200_000, 20, 100)
    _reuse_freed_memory()
    signal.signal(signal.SIGTERM, lambda sign, _: sys.exit(128 + sign))  # so that drafts go
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("divsub: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        show_traceback_if_asked()
        print(f"divsub: {printable(describe(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    gc.freeze()  # spares the last collection on the way out
    return status

"""The ``divsub`` command. Each subcommand imports only what it needs, when it runs."""

import gc
import os
import signal
import sys
from importlib import import_module

from ..errors import UsageError, describe, printable, show_traceback_if_asked
from ..execution.tuning import tune_process
from .arguments import Command, parse_arguments


def _dispatch(command: Command) -> int:
    """Call the subcommand. For example, ``count`` is the function `count` in ``count.py``."""
    from ..execution.signals import with_signals

    function = getattr(import_module(f".{command.name}", __package__), command.name)
    with with_signals():
        return function(**command.arguments) or 0


def main() -> int:
    """Run the command line, and return its exit status."""
    command = parse_arguments(sys.argv[1:])
    tune_process(command.arguments.get("given", {}).get("threads"))
    # Turn SIGTERM into an exception, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda sign, _: sys.exit(128 + sign))
    try:
        status = _dispatch(command)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("divsub: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # the reader has gone, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        show_traceback_if_asked()
        print(f"divsub: {printable(describe(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    gc.freeze()  # skips the slow garbage collection at exit
    return status

"""The ``divsub`` command. Each subcommand imports only what it needs, when it runs."""

import argparse
import ctypes
import gc
import os
import re
import signal
import sys
from collections.abc import Container
from dataclasses import fields
from importlib import import_module
from typing import Any, TypeVar

from ..errors import UsageError, describe, printable, show_traceback_if_asked
from ..runners.signals import unmasked
from ..settings import ReadingOptions, Settings

_ABOUT = """\
Jon and Arya take turns dividing N by 2 to 5 or subtracting 2 to 5. Whoever makes 1, or faces 0,
loses. divsub says who wins, exactly, for every N from 0 to 2^63-1."""

_COMMANDS = {
    "run": (
        "solve files of N and write Parquet, as a recorded Prefect flow run",
        "numbers.csv --output out",
        "landing/ 'more/**/*.parquet' --output out --column amount --moves",
        "s3://bucket/landing --output s3://bucket/out --types 'amount=decimal(12,2),day=date'",
    ),
    "serve": (
        "run on a schedule until stopped",
        "landing/ --output out --cron '*/15 * * * *'",
        "landing/ --output out --cron '0 6 * * 1-5' --timezone Europe/Paris",
    ),
    "status": ("show what an output folder holds", "out"),
    "forget": ("withdraw results, into superseded/", "out landing/wrong.csv", "out --gone"),
    "inspect": ("show how a file would be read, and write nothing", "numbers.csv"),
    "annotate": (
        "give back one table, with each row's winner or the reason that it has none",
        "numbers.csv",
        "numbers.xlsx --output solved.xlsx --moves",
    ),
    "solve": ("print each N and its winner; without N, read standard input", "6 1e18 1,000,000"),
    "explain": ("show the winner, and every legal move with its outcome", "8", "100 --play"),
    "count": ("count each player's wins from FIRST to LAST", "1 1e9"),
}
"""Each subcommand's purpose, and then its examples."""

_STATUSES = """\
exit status: 0 all solved; 1 a file or the run failed; 2 wrong usage;
             3 finished, with rows rejected"""

_Options = TypeVar("_Options", bound=ReadingOptions)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"divsub {version('divsub')}")
        parser.exit()


def _add_options(parser: argparse.ArgumentParser, names: Container[str]) -> None:
    """Add some of the options that `Settings` declares."""
    reading = parser.add_argument_group("reading options")
    for option in fields(Settings):
        if option.name in names:
            details: dict[str, Any] = {"help": option.metadata["about"].replace("%", "%%")}
            if value := option.metadata["value"]:
                details |= {"metavar": value, "type": {"NUMBER": int, "SECONDS": float}.get(value)}
            details["action"] = (
                "append" if option.default == () else None if value else "store_true"
            )
            group = reading if hasattr(ReadingOptions, option.name) else parser
            group.add_argument(f"--{option.name.replace('_', '-')}", **details)


def _parser() -> argparse.ArgumentParser:
    def page(about: str, examples: list[str]) -> dict[str, Any]:
        listed = "".join(f"  divsub {example}\n" for example in examples)
        return {
            "description": about,
            "epilog": f"examples:\n{listed}\n{_STATUSES}",
            "formatter_class": argparse.RawDescriptionHelpFormatter,
            "allow_abbrev": False,
        }

    first_examples = [f"{name} {texts[1]}" for name, texts in _COMMANDS.items()]
    parser = argparse.ArgumentParser("divsub", **page(_ABOUT, first_examples))
    parser.add_argument(
        "--version",
        action=_Version,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version and exit",
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    commands = {
        name: subparsers.add_parser(
            name, help=about, **page(about, [f"{name} {e}" for e in examples])
        )
        for name, (about, *examples) in _COMMANDS.items()
    }

    def add(names: str, *flags: str, **details: Any) -> None:
        for name in names.split():
            commands[name].add_argument(*flags, **details)

    about = {option.name: option.metadata["about"] for option in fields(Settings)}
    reading = {option.name for option in fields(ReadingOptions)}
    add("run serve", "inputs", nargs="+", metavar="INPUT", help=about.pop("inputs"))
    add("run serve", "-o", "--output", required=True, metavar="DIR", help=about.pop("output"))
    _add_options(commands["run"], about)
    _add_options(commands["serve"], about.keys() - {"force", "allow_empty"})
    _add_options(commands["inspect"], reading)
    _add_options(commands["annotate"], reading | {"moves"})
    add("run", "--no-tracking", action="store_true", help="leave Prefect out: quicker, unrecorded")
    add("run status inspect", "--json", action="store_true", help="print JSON on standard output")
    add("serve", "--cron", required=True, metavar="EXPR", help="when to run, as five cron fields")
    add("serve", "--timezone", default="UTC", metavar="TZ", help="of the schedule (default: UTC)")
    add("status forget", "output", metavar="DIR", help="the output of earlier runs")
    add("forget", "inputs", nargs="*", metavar="INPUT", help="a file, folder or glob, even if gone")
    add("forget", "--gone", action="store_true", help="every result whose input is gone")
    add("inspect annotate", "input", metavar="INPUT", help="a file, a pipe, - or an s3:// URL")
    add(
        "annotate",
        "-o",
        "--output",
        metavar="FILE",
        help=".csv, .xlsx or .parquet (default: print)",
    )
    add("solve", "numbers", nargs="*", metavar="N")
    add("explain", "number", metavar="N")
    add("explain", "--play", action="store_true", help="play the game out")
    add("count", "first", metavar="FIRST")
    add("count", "last", metavar="LAST")
    return parser


def _options(kind: type[_Options], arguments: argparse.Namespace, **more: Any) -> _Options:
    names = {option.name for option in fields(kind)}
    return kind(**{name: value for name, value in vars(arguments).items() if name in names}, **more)


def _dispatch(given: argparse.Namespace) -> int:
    """Call the subcommand: the function of its name, in the file of its name."""
    arguments: dict[str, Any]
    match given.command:
        case "run":
            settings = _options(Settings, given)
            arguments = {
                "settings": settings,
                "tracking": not given.no_tracking,
                "as_json": given.json,
            }
        case "serve":
            settings = _options(Settings, given, allow_empty=True)
            arguments = {"settings": settings, "cron": given.cron, "timezone": given.timezone}
        case "inspect" | "annotate":
            options = _options(ReadingOptions, given)
            arguments = {k: v for k, v in vars(given).items() if not hasattr(options, k)}
            arguments["options"] = options
        case _:
            arguments = dict(vars(given))
    arguments.pop("command", None)
    command = getattr(import_module(f".{given.command}", __package__), given.command)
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
    words = sys.argv[1:]
    if words[:1] in (["solve"], ["explain"], ["count"]):
        # A space in front makes -1e3 a bad N, and not an unknown option.
        words = [re.sub(r"^-(?=[\d.])", " -", word) for word in words]
    arguments = _parser().parse_args(words)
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

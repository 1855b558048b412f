"""What the command line takes, and its help.

To add a subcommand, write a function here that adds its parser, and list it in `_parser`. The
subcommand ``count`` runs the function `count` in ``count.py``, with its arguments as keywords.
"""

import argparse
import re
from argparse import ArgumentParser
from collections.abc import Container
from importlib.metadata import version
from typing import Any, NamedTuple, TypeAlias

from ..settings.options import CHECK_OPTIONS, OPTIONS, READING_OPTIONS

_Subparsers: TypeAlias = "argparse._SubParsersAction[ArgumentParser]"

_ABOUT = """\
Jon and Arya take turns dividing N by 2 to 5 or subtracting 2 to 5. Jon starts. Whoever makes 1, or
faces 0, loses. divsub says who wins, exactly, for every N from 0 to 2^63-1."""

_STATUSES = """\
exit status: 0 done; 1 a file or the command failed; 2 wrong usage;
             3 done, but it rejected some rows"""

_A_NUMBER = "a whole number from 0 to 2^63-1, such as 1000000, 1e6 or 10^6"
_ONE_INPUT = "a file, an s3:// URL, or - for standard input"
_INPUT_OR_RESULT = "an input file, folder or glob, even one that is gone; or the path of a result"

_SETTING = "setting."
"""Marks the parsed values that override the settings file."""


class Command(NamedTuple):
    """A subcommand, and the keywords for its function."""

    name: str
    arguments: dict[str, Any]


def parse_arguments(words: list[str]) -> Command:
    """Return the subcommand to run. After wrong usage, help or ``--version``, exit.

    The options that override the settings file come as one argument, the dict ``given``.
    """
    if words[:1] in (["solve"], ["explain"], ["count"]):
        # A space in front makes -1e3 a bad N, and not an unknown option.
        words = [re.sub(r"^-(?=[\d.])", " -", word) for word in words]
    parser = _parser()
    namespace, rest = parser.parse_known_args(words or ["--help"])
    parsed = vars(namespace)
    if "names" in parsed and not any(word.startswith("-") for word in rest):
        parsed["names"] += rest  # argparse leaves those that follow an option
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    name = parsed.pop("command")
    arguments: dict[str, Any] = {}
    for key, value in parsed.items():
        if key.startswith(_SETTING):
            given = arguments.setdefault("given", {})
            if value not in (None, []):
                given[key.removeprefix(_SETTING)] = value
        else:
            arguments[key] = value
    return Command(name, arguments)


def _parser() -> ArgumentParser:
    examples = [
        "inspect numbers.csv",
        "run numbers.csv --output out",
        "status out",
        "annotate numbers.csv",
        "solve 6 2^62 1e18 1,000,000",
    ]
    parser = ArgumentParser("divsub", **_help_page(_ABOUT, examples))
    parser.add_argument("--version", action="version", version=f"divsub {version('divsub')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    _run(commands)
    _serve(commands)
    _status(commands)
    _history(commands)
    _undo(commands)
    _forget(commands)
    _restore(commands)
    _rewrite(commands)
    _inspect(commands)
    _annotate(commands)
    _solve(commands)
    _explain(commands)
    _count(commands)
    return parser


def _run(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "run",
        "solve files of N and write Parquet, as a recorded Prefect flow run",
        "numbers.csv --output out",
        "landing/ 'more/**/*.parquet' --output out --column amount --moves",
        "s3://bucket/landing --output s3://bucket/out --types 'amount=decimal(12,2),day=date'",
    )
    _add_settings(parser, OPTIONS)
    _add_dry_run(parser)
    parser.add_argument(
        "--tracking",
        action=argparse.BooleanOptionalAction,
        help="record the run in Prefect (the default); without that, it starts faster",
    )
    _add_json(parser)


def _serve(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "serve",
        "run on a schedule until stopped",
        "landing/ --output out --cron '*/15 * * * *'",
        "landing/ --output out --cron '0 6 * * 1-5' --timezone Europe/Paris",
    )
    _add_settings(parser, OPTIONS.keys() - {"force", "allow_empty"})
    parser.add_argument(
        "--cron",
        metavar="EXPR",
        help="when to run, as five cron fields (default: every 15 minutes)",
    )
    parser.add_argument("--timezone", metavar="TZ", help="the time zone of --cron (default: UTC)")
    parser.add_argument(
        "--name", help="the deployment's name in Prefect (default: one made from the output's path)"
    )
    parser.add_argument(
        "--tag", action="append", help="a tag for the deployment and its runs; may be repeated"
    )


def _status(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "status",
        "show how the last run ended, and what an output folder holds",
        "out",
        "out --max-age 2h",
    )
    _add_output_folder(parser)
    _add_config(parser)
    _add_json(parser)
    parser.add_argument(
        "--max-age",
        metavar="TIME",
        help="exit with 1 if no run has finished in a time such as 2h, a file has waited that "
        "long, the last run or any file has failed, or a max_age of the settings file has passed",
    )
    _add_switch(parser, "--all", "list every result and its path, also in superseded/")


def _history(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "history",
        "list the operations that changed the results, newest first",
        "out",
        "out 17",
    )
    _add_output_folder(parser)
    parser.add_argument("id", nargs="?", metavar="ID", help="list the results of this operation")
    _add_config(parser)
    _add_json(parser)
    _add_switch(parser, "--all", "list every operation, and not only the latest 20")


def _undo(commands: _Subparsers) -> None:
    parser = _add_command(
        commands, "undo", "reverse a run, forget, restore, rewrite or undo", "out", "out 17"
    )
    _add_output_folder(parser)
    parser.add_argument(
        "id",
        nargs="?",
        metavar="ID",
        help="an id from `divsub history` (default: the latest that is neither an undo nor undone)",
    )
    _add_config(parser)
    _add_dry_run(parser)


def _forget(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "forget",
        "withdraw results by moving them to superseded/",
        "out landing/wrong.csv",
        "out --gone",
    )
    _add_output_folder(parser)
    parser.add_argument("names", nargs="*", metavar="INPUT", help=_INPUT_OR_RESULT)
    _add_config(parser)
    _add_switch(parser, "--gone", "withdraw only results whose input is gone")
    _add_dry_run(parser)


def _restore(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "restore",
        "bring results back from superseded/",
        "out out/superseded/results/a.csv.0123456789abcdef.parquet",
        "out landing/daily.csv --append",
    )
    _add_output_folder(parser)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="RESULT",
        help="a file in DIR/superseded/results; with --append, also the path of an input",
    )
    _add_config(parser)
    _add_switch(parser, "--append", "put the results beside the other deliveries to their path")
    _add_dry_run(parser)


def _rewrite(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "rewrite",
        "apply --types or --moves to stored results, even if their inputs are gone",
        "out --types 'amount=decimal(12,2)'",
        "out landing/2026 --moves",
    )
    _add_output_folder(parser)
    parser.add_argument("names", nargs="*", metavar="INPUT", help=_INPUT_OR_RESULT)
    _add_settings(parser, {"types", "moves", "decimal_mark", *CHECK_OPTIONS, "config"})
    _add_dry_run(parser)


def _inspect(commands: _Subparsers) -> None:
    parser = _add_command(
        commands, "inspect", "show how a file would be read, and write nothing", "numbers.csv"
    )
    parser.add_argument("input", metavar="INPUT", help=_ONE_INPUT)
    _add_settings(parser, {*READING_OPTIONS, "config"})
    _add_json(parser)


def _annotate(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "annotate",
        "copy one file, adding each row's winner or the reason that it has none",
        "numbers.csv",
        "numbers.xlsx --output solved.xlsx --moves",
    )
    parser.add_argument("input", metavar="INPUT", help=_ONE_INPUT)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="the .csv, .xlsx or .parquet file to write (default: print CSV)",
    )
    parser.add_argument("--moves", action=argparse.BooleanOptionalAction, help=_about("moves"))
    _add_settings(parser, {*READING_OPTIONS, "config"})


def _solve(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "solve",
        "print each N and its winner; without N, read standard input",
        "6 2^62 1e18 1,000,000",
        "34 --moves",
    )
    parser.add_argument("numbers", nargs="*", metavar="N", help=_A_NUMBER)
    _add_switch(parser, "--moves", _about("moves"))


def _explain(commands: _Subparsers) -> None:
    parser = _add_command(
        commands,
        "explain",
        "show the winner, and every legal move with its outcome",
        "8",
        "100 --play",
    )
    parser.add_argument("number", metavar="N", help=_A_NUMBER)
    _add_switch(parser, "--play", "show one whole game, with best play")


def _count(commands: _Subparsers) -> None:
    parser = _add_command(
        commands, "count", "count each player's wins from FIRST to LAST", "1 10^9", "0 299 --map"
    )
    parser.add_argument("first", metavar="FIRST", help=_A_NUMBER)
    parser.add_argument("last", metavar="LAST", help="the last N, which is counted too")
    _add_switch(parser, "--map", "draw who wins from each N, for up to 10,000 of them")


def _add_command(commands: _Subparsers, name: str, purpose: str, *examples: str) -> ArgumentParser:
    page = _help_page(purpose, [f"{name} {example}" for example in examples])
    return commands.add_parser(name, help=purpose, **page)


def _help_page(about: str, examples: list[str]) -> dict[str, Any]:
    listed = "".join(f"  divsub {example}\n" for example in examples)
    return {
        "description": about,
        "epilog": f"examples:\n{listed}\n{_STATUSES}",
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _add_switch(parser: ArgumentParser, flag: str, about: str) -> None:
    parser.add_argument(flag, action="store_true", help=about)


def _add_json(parser: ArgumentParser) -> None:
    _add_switch(parser, "--json", "print JSON on standard output")


def _add_dry_run(parser: ArgumentParser) -> None:
    _add_switch(parser, "--dry-run", "print what would be done, and stop")


def _add_output_folder(parser: ArgumentParser) -> None:
    parser.add_argument(
        "output",
        nargs="?",
        metavar="DIR",
        help="the output folder of earlier runs (default: the one in the settings file)",
    )


def _add_config(parser: ArgumentParser) -> None:
    """Add ``--config`` to a subcommand that takes no other setting. It comes as ``config``."""
    parser.add_argument("--config", metavar="FILE", help=_about("config"))


def _add_settings(parser: ArgumentParser, names: Container[str]) -> None:
    """Add some of the options that `Settings` declares. They come in ``given``."""
    reading = parser.add_argument_group("reading options")
    for name, option in OPTIONS.items():
        if name not in names:
            continue
        value = option.metadata["value"]
        if name == "inputs":
            parser.add_argument(_SETTING + name, nargs="*", metavar=value, help=_about(name))
            continue
        details: dict[str, Any] = {"dest": _SETTING + name, "help": _about(name)}
        if value:
            details["metavar"] = value
            details["type"] = {"NUMBER": int, "COUNT": int, "SECONDS": float}.get(value)
        else:
            details["action"] = argparse.BooleanOptionalAction
        if option.default == ():
            details["action"] = "append"
        flags = ["-o", "--output"] if name == "output" else [f"--{name.replace('_', '-')}"]
        group = reading if name in READING_OPTIONS else parser
        group.add_argument(*flags, **details)


def _about(name: str) -> str:
    """Return the help of one of the options that `Settings` declares."""
    about: str = OPTIONS[name].metadata["about"]
    return about.replace("%", "%%")

"""What the command line takes, and its help."""

import argparse
import re
from collections.abc import Container
from importlib.metadata import version
from typing import Any

from ..settings.options import OPTIONS, READING_OPTIONS

_ABOUT = """\
Jon and Arya take turns dividing N by 2 to 5 or subtracting 2 to 5. Jon starts. Whoever makes 1, or
faces 0, loses. divsub says who wins, exactly, for every N from 0 to 2^63-1."""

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
    "status": (
        "show how the last run ended, and what an output folder holds",
        "out",
        "out --max-age 2h",
    ),
    "forget": (
        "withdraw results by moving them to superseded/",
        "out landing/wrong.csv",
        "out --gone",
    ),
    "restore": (
        "bring results back from superseded/",
        "out out/superseded/results/a.csv.0123456789abcdef.parquet",
    ),
    "rewrite": (
        "apply --types or --moves to stored results, without their inputs",
        "out --types 'amount=decimal(12,2)'",
        "out landing/2026 --moves",
    ),
    "inspect": ("show how a file would be read, and write nothing", "numbers.csv"),
    "annotate": (
        "copy one file, adding each row's winner or the reason that it has none",
        "numbers.csv",
        "numbers.xlsx --output solved.xlsx --moves",
    ),
    "solve": (
        "print each N and its winner; without N, read standard input",
        "6 2^62 1e18 1,000,000",
    ),
    "explain": ("show the winner, and every legal move with its outcome", "8", "100 --play"),
    "count": ("count each player's wins from FIRST to LAST", "1 10^9"),
}
"""Each subcommand's purpose, and then its examples."""

_STATUSES = """\
exit status: 0 done; 1 a file or the command failed; 2 wrong usage;
             3 done, with rows rejected"""


def parse_arguments(words: list[str]) -> argparse.Namespace:
    """Return the arguments. After wrong usage, ``--help`` or ``--version``, exit."""
    if words[:1] in (["solve"], ["explain"], ["count"]):
        # A space in front makes -1e3 a bad N, and not an unknown option.
        words = [re.sub(r"^-(?=[\d.])", " -", word) for word in words]
    return _parser().parse_args(words)


def _add_options(parser: argparse.ArgumentParser, names: Container[str]) -> None:
    """Add some of the options that `Settings` declares."""
    reading = parser.add_argument_group("reading options")
    for option in OPTIONS.values():
        if option.name in names:
            details: dict[str, Any] = {"help": option.metadata["about"].replace("%", "%%")}
            if value := option.metadata["value"]:
                details |= {
                    "metavar": value,
                    "type": {"NUMBER": int, "COUNT": int, "SECONDS": float}.get(value),
                }
            else:
                details |= {"action": argparse.BooleanOptionalAction}
            if option.default == ():
                details["action"] = "append"
            group = reading if option.name in READING_OPTIONS else parser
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
    parser.add_argument("--version", action="version", version=f"divsub {version('divsub')}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    commands = {}
    for name, (purpose, *examples) in _COMMANDS.items():
        whole_examples = [f"{name} {example}" for example in examples]
        commands[name] = subparsers.add_parser(name, help=purpose, **page(purpose, whole_examples))

    def add(names: str, *flags: str, **details: Any) -> None:
        for name in names.split():
            commands[name].add_argument(*flags, **details)

    about = {option.name: option.metadata["about"] for option in OPTIONS.values()}
    reading = {*READING_OPTIONS, "config"}
    add("run serve", "inputs", nargs="*", metavar="INPUT", help=about.pop("inputs"))
    add("run serve", "-o", "--output", metavar="DIR", help=about.pop("output"))
    _add_options(commands["run"], about)
    _add_options(commands["serve"], about.keys() - {"force", "allow_empty"})
    _add_options(commands["inspect"], reading)
    _add_options(commands["annotate"], reading | {"moves"})
    _add_options(commands["rewrite"], {"types", "moves", "decimal_mark", "config"})
    add("run forget", "--dry-run", action="store_true", help="print what would be done, and stop")
    add(
        "run",
        "--no-tracking",
        action="store_true",
        help="start faster, by not recording the run in Prefect",
    )
    add("run status inspect", "--json", action="store_true", help="print JSON on standard output")
    add(
        "serve",
        "--cron",
        metavar="EXPR",
        help="when to run, as five cron fields (default: every 15 minutes)",
    )
    add("serve", "--timezone", metavar="TZ", help="the time zone of --cron (default: UTC)")
    add(
        "status forget restore rewrite",
        "output",
        nargs="?",
        metavar="DIR",
        help="the output folder of earlier runs (default: the one in divsub.toml)",
    )
    add(
        "forget rewrite",
        "names",
        nargs="*",
        metavar="INPUT",
        help="an input file, folder or glob, even one that is gone; or the path of a result",
    )
    add("restore", "names", nargs="*", metavar="RESULT", help="a path in DIR/superseded/results")
    add("restore", "--append", action="store_true", help="keep later deliveries to the same path")
    add(
        "status",
        "--max-age",
        metavar="TIME",
        help="exit with 1 if the last run failed, or if none has finished in a time such as 2h",
    )
    add("status", "--all", action="store_true", help="list every result and its path")
    add("forget", "--gone", action="store_true", help="withdraw every result whose input is gone")
    add(
        "inspect annotate",
        "input",
        metavar="INPUT",
        help="a file, an s3:// URL, or - for standard input",
    )
    add(
        "annotate",
        "-o",
        "--output",
        metavar="FILE",
        help="the .csv, .xlsx or .parquet file to write (default: print CSV)",
    )
    a_number = "a whole number from 0 to 2^63-1, such as 1000000, 1e6 or 10^6"
    add("solve", "numbers", nargs="*", metavar="N", help=a_number)
    add("explain", "number", metavar="N", help=a_number)
    add("explain", "--play", action="store_true", help="show one whole game, with best play")
    add("count", "first", metavar="FIRST", help=a_number)
    add("count", "last", metavar="LAST", help="the last N, which is counted too")
    return parser

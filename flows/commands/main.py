"""The ``divsub`` command. Each subcommand imports only what it needs, when it runs."""

import argparse
import gc
import os
import re
import signal
import sys
from dataclasses import fields
from typing import Any

from ..errors import UsageError, describe, printable, show_traceback_if_asked
from ..settings import Settings

_ABOUT = """\
Jon and Arya take turns dividing N by 2 to 5 or subtracting 2 to 5. Whoever makes 1, or faces 0,
loses. divsub says who wins, exactly, for every N from 0 to 2^63-1."""

_EXAMPLES = {
    "run": """\
  divsub run numbers.csv --output out
  divsub run landing/ 'more/**/*.parquet' --output out --column amount --moves
  divsub run s3://bucket/landing --output s3://bucket/out --json""",
    "serve": """\
  divsub serve landing/ --output out --cron '*/15 * * * *'
  divsub serve landing/ --output out --cron '0 6 * * 1-5' --timezone Europe/Paris""",
    "solve": """\
  divsub solve 6 1e18 1,000,000
  seq 100 | divsub solve""",
    "explain": "  divsub explain 8",
}

_STATUSES = """\
exit status: 0 all solved; 1 a file or the run failed; 2 wrong usage;
             3 finished, with rows rejected"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"divsub {version('divsub')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    def page(about: str, examples: str) -> dict[str, Any]:
        return {
            "description": about,
            "epilog": f"examples:\n{examples}\n\n{_STATUSES}",
            "formatter_class": argparse.RawDescriptionHelpFormatter,
            "allow_abbrev": False,
        }

    first_examples = "\n".join(text.splitlines()[0] for text in _EXAMPLES.values())
    parser = argparse.ArgumentParser("divsub", **page(_ABOUT, first_examples))
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, **page(about, _EXAMPLES[name]))

    run = command("run", "solve files of N and write Parquet, as a recorded Prefect flow run")
    serve = command("serve", "run on a schedule until stopped")
    for add in (run.add_argument, serve.add_argument):
        add("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or s3:// URL")
        add("-o", "--output", required=True, metavar="DIR", help="a folder or s3:// URL")
        add("--column", metavar="NAME", help="the N column (default: n, or the only column)")
        add("--sheet", metavar="NAME", help="the sheet to read in workbooks")
        add("--encoding", metavar="NAME", help="of text files (default: detected)")
        add("--moves", action="store_true", help="add the winning move and the number it leaves")
        add("--strict", action="store_true", help="fail a file that has a bad row")
        add("--memory", metavar="SIZE", help="most for the table, as 2GB (default: half the free)")
        add("--settle", type=float, metavar="SECONDS")
        add("--dask", metavar="ADDRESS", help="spread the files over this Dask cluster")
    add = run.add_argument
    add("--force", action="store_true", help="solve unchanged files again")
    add("--no-tracking", action="store_true", help="leave Prefect out: quicker, and unrecorded")
    add("--json", action="store_true", help="print the summary as JSON on standard output")
    add = serve.add_argument
    add("--cron", required=True, metavar="EXPR", help="when to run, as five cron fields")
    add("--timezone", default="UTC", metavar="TZ", help="of the schedule (default: UTC)")

    solve = command("solve", "print each N and its winner; without N, read standard input")
    solve.add_argument("numbers", nargs="*", metavar="N")
    explain = command("explain", "show the winner, and every legal move with its outcome")
    explain.add_argument("number", metavar="N")
    return parser


def _settings(arguments: argparse.Namespace, **more: Any) -> Settings:
    names = {field.name for field in fields(Settings)}
    return Settings(**{k: v for k, v in vars(arguments).items() if k in names}, **more)


def _dispatch(arguments: argparse.Namespace) -> int:
    if arguments.command == "run":
        settings = _settings(arguments)
        from .run import run

        return run(settings, tracking=not arguments.no_tracking, as_json=arguments.json)
    if arguments.command == "serve":
        settings = _settings(arguments, allow_empty=True)
        from .serve import serve

        serve(settings, arguments.cron, arguments.timezone)
        return 0
    from . import solve as questions

    if arguments.command == "solve":
        return questions.solve(arguments.numbers)
    return questions.explain_position(arguments.number)


def main() -> int:
    """Run the command line, and return its exit status."""
    words = sys.argv[1:]
    if words[:1] in (["solve"], ["explain"]) and any(re.match(r"-[\d.]", word) for word in words):
        words.insert(1, "--")  # so that -1e3 is a bad N, and not an unknown option
    arguments = _parser().parse_args(words)
    # Imports make millions of objects and no garbage; looking for some costs a tenth of a run.
    gc.set_threshold(200_000, 20, 100)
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

"""Stop a run that omits an option of an earlier result, which would change that result."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..catalog.records import StoredResult
from ..errors import UsageError, at_most, first_few, printable
from .facts import Input

_SHOWN = 5


def refuse_omitted_options(pairs: Iterable[tuple[Input, StoredResult]]) -> None:
    """Stop the run if an input lacks an option that its result was made with."""
    inputs_by_options = defaultdict(set)
    for file, result in pairs:
        stored = result.provenance.all_options
        omitted = {name: value for name, value in stored.items() if name not in file.given}
        if omitted:
            inputs_by_options[as_arguments(omitted)].add(file.path)
    cases = [
        f"{options} (for {first_few(sorted(paths), 1, 300)})"
        for options, paths in inputs_by_options.items()
    ]
    if cases:
        raise UsageError(
            "nothing was written, as this run omits options that earlier results were made with: "
            f"{printable('; '.join(at_most(cases, _SHOWN)))}. Give them again, or turn them off: "
            "a switch as in --no-moves, and any other option with an empty value, as in --types ''"
        )


def as_arguments(options: dict[str, Any]) -> str:
    """Return options as they are typed on the command line.

    >>> as_arguments({"column": ["unit count"], "moves": True})
    "--column 'unit count' --moves"
    """
    words = []
    for name, given in options.items():
        flag = f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            text = "tab" if value == "\t" else str(value)
            if value is True:
                words.append(flag)
            else:
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)

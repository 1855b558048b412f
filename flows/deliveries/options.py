"""Stop a run that omits an option of an earlier result, which would change that result."""

import shlex
from collections.abc import Iterable
from typing import Any

from ..errors import UsageError, printable
from .facts import Input, StoredResult
from .provenance import Provenance

_CHOOSING_N = ("column", "sheet", "header_line", "delimiter", "format")
_SHOWN = 5


def refuse_omitted_options(pairs: Iterable[tuple[Input, StoredResult]]) -> None:
    """Stop the run if an input lacks an option that its result was made with."""
    inputs_by_options: dict[str, dict[str, None]] = {}
    for each, result in pairs:
        given = each.options.keys() | ({"append"} if each.append else set())
        stored = result.provenance.all_options
        omitted = {name: value for name, value in stored.items() if name not in given}
        if omitted:
            inputs_by_options.setdefault(as_arguments(omitted), {})[each.path] = None
    if not inputs_by_options:
        return
    cases = []
    for options, paths in list(inputs_by_options.items())[:_SHOWN]:
        more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        cases.append(f"{options} (for {next(iter(paths))}{more})")
    raise UsageError(
        "nothing was written, as this run omits options that earlier results were made with: "
        f"{printable('; '.join(cases))}. Give them again, or give --force to solve without them"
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


def is_other_column(provenance: Provenance, each: Input) -> bool:
    """Return whether solving an input again may take N from another column than before."""
    if provenance.column is not None:
        return provenance.column != each.column
    return any(provenance.options.get(name) != each.options.get(name) for name in _CHOOSING_N)

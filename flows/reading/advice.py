"""What to do about each reason for a reject."""

import re
from collections.abc import Mapping

from solver import MAX_N

from .rows import Reason

_ADVICE = {
    Reason.EMPTY: "fill N in or delete the row. If N is in another column, give --column",
    Reason.NOT_A_NUMBER: "write N in digits, without units. If N is in another column, give "
    "--column",
    Reason.NEGATIVE: "N starts at 0, so correct it or delete the row",
    Reason.FRACTIONAL: "N is a whole number, so round it or delete the row",
    Reason.TOO_LARGE: f"N ends at {MAX_N}, so correct it or delete the row",
    Reason.AMBIGUOUS: "give --decimal-mark . or --decimal-mark , and write one number on each line",
    Reason.POSSIBLY_ROUNDED: "export N as text or as an integer, with all its digits",
    Reason.TOO_MANY_FIELDS: "give --pad-short-lines if the extra fields are all empty. Otherwise "
    "quote the cells that hold the delimiter, or see --escape and --quote",
    Reason.TOO_FEW_FIELDS: "give --pad-short-lines if only the last cells are missing. Otherwise "
    "add the missing cells, or quote the cells that hold a line break",
    Reason.MALFORMED_JSON: "put one valid JSON value on each line, with no key twice",
    Reason.REPEATED_HEADER: "delete that line, or give each table a file of its own",
    Reason.POSSIBLE_TOTAL: "a row looks like a total, but the file's totals do not add up. "
    "Correct or delete them or, if they are data, give --keep-totals",
}

_WRONG_TYPE_ADVICE = "If a cell is not of its declared type: correct it, or change --types."
_WRONG_TIME_ADVICE = (
    "If a date is written in another way: declare it as date:FORMAT or timestamp:FORMAT, as in "
    "--types 'day=date:%d/%m/%Y'."
)


def advice(reasons: Mapping[str, int]) -> list[str]:
    """Return a line for each of these reasons that says what to do about it."""
    lines = [f"If {key.label}: {text}." for key, text in _ADVICE.items() if key.label in reasons]
    if len(lines) < len(reasons):  # the others name a column, as in "day is not date"
        lines.append(_WRONG_TYPE_ADVICE)
    if any(re.search(r" is not (date|timestamp)\b", reason) for reason in reasons):
        lines.append(_WRONG_TIME_ADVICE)
    return lines

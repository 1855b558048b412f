"""Read the times, sizes and limits that options take."""

import re
from datetime import timedelta

from ..errors import UsageError


def parse_duration(text: str, option: str) -> timedelta:
    """Return the time that the value of an option means.

    >>> parse_duration("1.5h", "--max-age").seconds
    5400
    """
    match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([smhd])", text.strip().lower())
    if not match:
        raise UsageError(f"{option} takes a time such as 90m, 2h or 1d")
    unit = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}[match[2]]
    return timedelta(**{unit: float(match[1])})


def parse_size(size: str | int) -> int:
    """Return the bytes in a size. ``KB`` to ``TB`` count in 1000s, ``K`` or ``KiB`` in 1024s.

    >>> parse_size("1.5GB"), parse_size("512 MiB"), parse_size("2k")
    (1500000000, 536870912, 2048)
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(b|ib?)?|b)?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise UsageError(f"{size!r} is not a memory size; write it like 512MB or 4GiB")
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(float(match[1]) * (1000 if match[3] == "b" else 1024) ** power)

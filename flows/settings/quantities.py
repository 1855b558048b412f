"""Read the times, sizes and limits that options take."""

import re
from datetime import timedelta
from fractions import Fraction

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


def parse_percent(text: str | int) -> Fraction | None:
    """Return the share that a percentage means, or None if it is not one from 0 to 100.

    >>> parse_percent("2.5%"), parse_percent("5")
    (Fraction(1, 40), None)
    """
    match = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,12})?) ?%", str(text).strip())
    return Fraction(match[1]) / 100 if match and Fraction(match[1]) <= 100 else None


def allowed_rows(limit: str | int, total: int) -> int | None:
    """Return the rows that a count or a percentage of ``total`` allows, or None if it is neither.

    >>> allowed_rows("5%", 30), allowed_rows(100, 30)
    (1, 100)
    """
    if re.fullmatch(r"[0-9]{1,19}", str(limit).strip()):
        return int(limit)
    share = parse_percent(limit)
    return None if share is None else int(share * total)

"""Find the deliveries whose content an earlier one has."""

from collections.abc import Iterable
from typing import NamedTuple


class Delivery(NamedTuple):
    path: str
    fingerprint: str | None
    has_rows: bool


def originals(deliveries: Iterable[Delivery]) -> list[str | None]:
    """Return, for each delivery, the path of the first earlier one with the same rows, if any."""
    first: dict[str | None, str] = {}
    paths = []
    for path, fingerprint, has_rows in deliveries:
        paths.append(first.get(fingerprint))
        if fingerprint and has_rows:
            first.setdefault(fingerprint, path)
    return paths

"""The ``[[files]]`` sections of the settings file, and how they combine."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..errors import UsageError
from .types import combine_types


class FileSection(NamedTuple):
    """Options for the inputs that match."""

    match: str
    options: dict[str, Any]
    max_age: str | None = None
    """The longest time that may pass without a load of a matching file."""


def combine(
    sections: Iterable[FileSection], top_level_types: str | None
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the options that matching sections set, and the pattern of the one that set each.

    For each key, the first section that sets it wins. Types combine by column, down to the top
    level or to an empty value. ``append`` turns the top level's ``mirror`` off, and the reverse.
    """
    options: dict[str, Any] = {}
    set_by: dict[str, str] = {}
    types = []
    for section in sections:
        if "types" in section.options:
            types.append(section.options["types"])
        options = section.options | options
        set_by = dict.fromkeys(section.options, section.match) | set_by
    if types:
        options["types"] = combine_types([*types, top_level_types])
    if options.get("append") and options.get("mirror"):
        raise UsageError(
            f"a file matches both the section {set_by['append']!r}, which has append, and "
            f"{set_by['mirror']!r}, which has mirror. Put the section that should count first, and "
            "set the other key to false in it"
        )
    if options.get("append") or options.get("mirror"):
        options = {"append": False, "mirror": False} | options
    return options, set_by

"""The ``[[files]]`` sections of the settings file, and how they combine."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .types import combine_types

_OPPOSITES = {"append": "mirror", "mirror": "append"}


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

    For each key, the first section that sets it wins. ``append = true`` also sets ``mirror =
    false``, and the reverse. Types combine by column, down to the top level or to an empty value.
    """
    options: dict[str, Any] = {}
    set_by: dict[str, str] = {}
    types = []
    for section in sections:
        given = dict(section.options)
        for name, opposite in _OPPOSITES.items():
            if given.get(name) and options.get(name, True):
                given[opposite] = False
        if "types" in given:
            types.append(given["types"])
        options = given | options
        set_by = dict.fromkeys(given, section.match) | set_by
    if types:
        options["types"] = combine_types([*types, top_level_types])
    return options, set_by

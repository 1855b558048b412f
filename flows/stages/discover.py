"""Turn files, folders and globs into a list of inputs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from posixpath import basename, dirname, join

from ..deliveries import format_1
from ..deliveries.facts import Source
from ..deliveries.paths import OUTPUT_ENTRIES, is_hive_folder
from ..errors import RunError, describe
from ..settings.formats import format_of, is_delivery
from ..settings.options import Settings, matches_end
from ..storage import storage_for
from ..storage.base import WORK_FOLDER
from .walk import Found, Listings, walk

_TOOL_FOLDERS = {"_temporary", "__MACOSX", "__pycache__"}
_MARKERS = {"Thumbs.db", "desktop.ini"}
_TABLES = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
    "metadata": "an Iceberg table",
}
"""Table formats, by the name of the folder whose log says which data files are current."""


@dataclass
class Discovery:
    """The files and folders that the input arguments led to."""

    sources: list[Source] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """The files whose names show that they hold no data."""
    refused: dict[str, str] = field(default_factory=dict)
    """Folders that cannot be listed or must not be read, each with the cause."""
    listings: Listings = field(default_factory=Listings)
    datasets: set[str] = field(default_factory=set)
    """The folders with ``_SUCCESS`` that were listed, wholly or in part."""


def discover(settings: Settings) -> Discovery:
    """Find every input once, in a fixed order, and nothing that divsub wrote."""
    output = storage_for(settings.output).resolve(settings.output)
    ours = tuple(f"{output}/{entry}/" for entry in OUTPUT_ENTRIES)
    discovery = Discovery()
    folders = _Folders(discovery.listings)
    sources: dict[str, Source] = {}
    for argument in settings.inputs:
        if f"{storage_for(argument).resolve(argument)}/".startswith(ours):
            raise RunError(
                f"{argument} is part of the output, which is never read as input; "
                "choose another --output"
            )
        for root, found, named in _expand(argument, settings, folders, output):
            name = basename(found.name)
            if found.error:
                discovery.refused[found.path] = describe(found.error)
                continue
            if f"{found.path}/".startswith(ours):
                continue
            table = None if named else folders.table_around(dirname(found.path))
            if table:
                discovery.refused[table[0]] = (
                    f"it is {table[1]}, whose files include deleted or replaced rows; export the "
                    "table, or skip it with --exclude"
                )
            elif named or _is_input(root, found, settings):
                dataset = None if named else folders.dataset_around(dirname(found.path))
                sources.setdefault(found.path, Source(found.path, root, found.name, named, dataset))
            elif name[0] != "_" and found.path != settings.config:
                discovery.ignored.append(join(root, found.name))
    discovery.sources = sorted(sources.values())
    discovery.ignored = sorted(set(discovery.ignored))
    discovery.datasets = set(filter(None, map(folders.dataset_around, discovery.listings.entries)))
    if not (sources or discovery.refused or discovery.datasets or settings.allow_empty):
        count = len(discovery.ignored)
        others = f" ({count} of other formats; see --format)" if count else ""
        raise RunError(f"no input file found in {', '.join(settings.inputs)}{others}")
    return discovery


def _expand(
    argument: str, settings: Settings, folders: "_Folders", output: str
) -> Iterator[tuple[str, Found, bool]]:
    """Yield an argument's files, each with its root and whether the argument named it."""
    storage = storage_for(argument)
    root = storage.absolute(argument)
    pattern = ""
    kind = storage.kind(root)
    if kind == "file":
        if not _excluded(root, settings):
            yield dirname(root), Found(basename(root), storage.resolve(root)), True
        return
    wildcard = re.search(r"[*?[]", argument)
    if wildcard and not kind:
        start = argument.rfind("/", 0, wildcard.start()) + 1
        root = storage.absolute(argument[:start] or ".")
        pattern = argument[start:]
    from_inside = f"{storage.resolve(root)}/".startswith(f"{output}/")

    def is_skipped(found: Found) -> bool:
        name = basename(found.name)
        return (
            name.startswith((".", "~$"))
            or name in _TOOL_FOLDERS | _MARKERS
            or (found.path == output and not from_inside)
            or (name in OUTPUT_ENTRIES and folders.is_output(dirname(found.path)))
            or _excluded(join(root, found.name), settings)
        )

    missing = RunError(f"{argument} {'matches nothing' if pattern else 'does not exist'}")
    try:
        files = list(walk(root, pattern, is_skipped, folders.listings))
    except (FileNotFoundError, NotADirectoryError):
        raise missing from None
    # A bucket has no empty folders, so on a schedule a prefix that holds nothing is no mistake.
    if not (kind or files or settings.allow_empty):
        raise missing
    yield from ((root, found, False) for found in files)


def _is_input(root: str, found: Found, settings: Settings) -> bool:
    """Return whether a file in a folder may be a delivery. A marker's name starts with ``_``."""
    name = basename(found.name)
    if format_of(name):
        return True
    given_format = settings.for_input(join(root, found.name), found.path).format
    return name[0] != "_" and is_delivery(name, given_format)


def _excluded(path: str, settings: Settings) -> bool:
    return any(matches_end(path, pattern) for pattern in settings.exclude)


class _Folders:
    """Recognises folders that are divsub outputs or tables, from the names in them."""

    def __init__(self, listings: Listings) -> None:
        self.listings = listings
        self.table_around = cache(self._table_around)
        self.dataset_around = cache(self._dataset_around)

    def _holds(self, folder: str, name: str) -> bool:
        if folder in self.listings.entries:
            return name in self.listings.entries[folder]
        with suppress(PermissionError):
            return bool(storage_for(folder).kind(join(folder, name)))
        return False

    def _table_around(self, folder: str) -> tuple[str, str] | None:
        """Return the folder and the kind of the table that ``folder`` is, or is in."""
        for marker, kind in _TABLES.items():
            if self._holds(folder, marker) and (marker != "metadata" or _is_iceberg(folder)):
                return folder, kind
        return self.table_around(above) if (above := _above(folder)) else None

    def _dataset_around(self, folder: str) -> str | None:
        if self._holds(folder, "_SUCCESS"):
            return folder
        return self.dataset_around(dirname(folder)) if is_hive_folder(basename(folder)) else None

    def is_output(self, folder: str) -> bool:
        holds = partial(self._holds, folder)
        return holds(WORK_FOLDER) or format_1.is_output(folder, holds)


def _above(folder: str) -> str | None:
    return None if re.fullmatch(r"/|s3://[^/]*", folder) else dirname(folder)


def _is_iceberg(folder: str) -> bool:
    with suppress(NotADirectoryError, PermissionError):
        entries = storage_for(folder).children(join(folder, "metadata"))
        return any(re.search(r"^(v\d+|\d+-.*)\.metadata\.json", entry.name) for entry in entries)
    return False

"""Turn files, folders and globs into a list of inputs."""

import re
from contextlib import suppress
from functools import cache, partial
from posixpath import basename, dirname, join

from ..catalog import older_formats
from ..catalog.paths import OUTPUT_ENTRIES, is_hive_folder
from ..deliveries.facts import Discovery, Source
from ..errors import RunError
from ..settings.formats import format_of, is_delivery
from ..settings.options import Settings, matches_end
from ..storage import as_typed, storage_for
from ..storage.base import WORK_FOLDER
from .walk import Listings, walk

_SKIPPED = re.compile(
    r"""(\.(?!\.?$)|~\$).*                                # hidden files, and Office's lock files
    | _temporary | __MACOSX | __pycache__ | Thumbs\.db | desktop\.ini        # what tools leave
    | [#@]recycle | \$RECYCLE\.BIN | @eaDir | [#~]snapshot | @Recently-Snapshot  # a share's own
    | lost\+found | System\ Volume\ Information | .*[:\uf03a]Zone\.Identifier""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_TABLES = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
    "metadata": "an Iceberg table",
}
"""Table formats, by the name of the folder whose log says which data files are current."""


def discover(settings: Settings) -> Discovery:
    """Find every input once, in a fixed order, and nothing that divsub wrote."""
    output = storage_for(settings.output).resolve(settings.output)
    ours = tuple(f"{output}/{entry}/" for entry in OUTPUT_ENTRIES)
    folders = _Folders()
    sources: dict[str, Source] = {}
    ignored = set()
    refused = folders.unreadable
    empty_arguments = set(settings.inputs)
    for argument in settings.inputs:
        if f"{storage_for(argument).resolve(argument)}/".startswith(ours):
            raise RunError(
                f"{argument} is part of the output, which is never read as input; "
                "choose another --output"
            )
        for file in _expand(argument, settings, folders, output):
            if f"{file.path}/".startswith(ours):
                continue
            table = None if file.named else folders.table_around(dirname(file.path))
            if table:
                refused[table[0]] = (
                    f"it is {table[1]}, whose files include deleted or replaced rows; export the "
                    "table, or skip it with --exclude"
                )
            elif file.named or _is_input(file, settings):
                dataset = None if file.named else folders.dataset_around(dirname(file.path))
                sources.setdefault(file.path, file._replace(dataset=dataset))
                empty_arguments.discard(argument)
            elif basename(file.name)[0] != "_" and file.path != settings.config:
                ignored.add(join(file.root, file.name))
    listed = {search.folder.path for searches in folders.searches.values() for search in searches}
    if not (sources or refused or settings.allow_empty or any(map(folders.dataset_around, listed))):
        others = f" ({len(ignored)} of other formats; see --format)" if ignored else ""
        raise RunError(f"no input file found in {', '.join(settings.inputs)}{others}")
    return Discovery(
        sorted(sources.values()),
        sorted(ignored),
        refused,
        empty_arguments,
        folders.arguments_lacking,
    )


def _expand(argument: str, settings: Settings, folders: "_Folders", output: str) -> list[Source]:
    """Return the files that an argument leads to."""
    storage = storage_for(argument)
    root = storage.absolute(argument)
    as_given = as_typed(argument)
    pattern = ""
    kind = storage.kind(root)
    if kind == "file":
        file = Source(storage.resolve(root), as_given, dirname(root), basename(root), named=True)
        return [] if _excluded(root, settings) else [file]
    wildcard = re.search(r"[*?[]", argument)
    if wildcard and not kind:
        start = argument.rfind("/", 0, wildcard.start()) + 1
        root = storage.absolute(argument[:start] or ".")
        as_given = as_typed(argument[:start] or ".")
        pattern = argument[start:]
    top = Source(storage.resolve(root), as_given, root)
    from_inside = f"{top.path}/".startswith(f"{output}/")

    def is_skipped(file: Source) -> bool:
        name = basename(file.name)
        return (
            bool(_SKIPPED.fullmatch(name))
            or (file.path == output and not from_inside)
            or (name in OUTPUT_ENTRIES and folders.belongs_to_divsub(dirname(file.path)))
            or _excluded(join(root, file.name), settings)
        )

    missing = RunError(f"{argument} {'matches nothing' if pattern else 'does not exist'}")
    try:
        files = list(walk(argument, top, pattern, is_skipped, folders))
    except (FileNotFoundError, NotADirectoryError):
        raise missing from None
    # A bucket has no empty folders, so on a schedule a prefix that holds nothing is no mistake.
    if not (kind or files or folders.unreadable or settings.allow_empty):
        raise missing
    return files


def _is_input(file: Source, settings: Settings) -> bool:
    """Return whether a file in a folder may be a delivery. A marker's name starts with ``_``."""
    name = basename(file.name)
    if format_of(name):
        return True
    given_format = settings.for_input(file.as_given, file.path).format
    return name[0] != "_" and is_delivery(name, given_format)


def _excluded(path: str, settings: Settings) -> bool:
    return any(matches_end(path, pattern) for pattern in settings.exclude)


class _Folders(Listings):
    """Recognises folders that are divsub outputs or tables, from the names in them."""

    def __init__(self) -> None:
        super().__init__()
        self.table_around = cache(self._table_around)
        self.dataset_around = cache(self._dataset_around)

    def _holds(self, folder: str, name: str) -> bool:
        if folder in self.entries:
            return name in self.entries[folder]
        with suppress(PermissionError):
            return bool(storage_for(folder).kind(join(folder, name)))
        return False

    def _holds_folder(self, folder: str, name: str) -> bool:
        if folder in self.entries:
            return name in self.entries[folder]
        with suppress(PermissionError):
            return storage_for(folder).is_folder(join(folder, name))
        return False

    def _table_around(self, folder: str) -> tuple[str, str] | None:
        """Return the folder and the kind of the table that ``folder`` is, or is in."""
        for marker, kind in _TABLES.items():
            if self._holds_folder(folder, marker) and (marker != "metadata" or _is_iceberg(folder)):
                return folder, kind
        above = dirname(folder)
        is_top = above == folder or f"{above}/" == storage_for(folder).scheme
        return None if is_top else self.table_around(above)

    def _dataset_around(self, folder: str) -> str | None:
        if self._holds(folder, "_SUCCESS"):
            return folder
        return self.dataset_around(dirname(folder)) if is_hive_folder(basename(folder)) else None

    def belongs_to_divsub(self, folder: str) -> bool:
        holds = partial(self._holds, folder)
        return holds(WORK_FOLDER) or older_formats.has_format_1_summary(folder, holds)


def _is_iceberg(folder: str) -> bool:
    with suppress(NotADirectoryError, PermissionError):
        entries = storage_for(folder).children(join(folder, "metadata"))
        return any(re.search(r"^(v\d+|\d+-.*)\.metadata\.json", entry.name) for entry in entries)
    return False

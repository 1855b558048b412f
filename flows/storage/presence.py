"""Find out which of many files exist, in few requests."""

from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix

from . import map_concurrently_if_remote, storage_for

_SPARE_PAGES = 5
_FILES_PER_PAGE = 250
"""A listing is given up unless each page past the spare ones answers for this many files."""


def existing_files(paths: Iterable[str]) -> set[str]:
    """Return those of some absolute paths and URLs at which there is a file."""
    by_bucket = defaultdict(list)
    singles = []
    for path in set(paths):
        if path.startswith("s3://"):
            by_bucket[path.split("/")[2]].append(path)
        else:
            singles.append(path)

    found: set[str] = set()
    groups = list(by_bucket.values())
    while groups:
        group = groups.pop()
        if len(group) == 1:
            singles += group
            continue
        # `commonpath` would drop the empty names that S3 allows.
        folder = commonprefix(group).rpartition("/")[0]  # noqa: RUF071
        if listed := _listed_files(folder, _SPARE_PAGES + len(group) // _FILES_PER_PAGE):
            found |= listed.intersection(group)
        elif listed is None:
            groups += _by_next_name(group, folder)

    kinds = map_concurrently_if_remote(lambda path: storage_for(path).kind(path), singles, *singles)
    return found | {path for path, kind in zip(singles, kinds, strict=True) if kind == "file"}


def _listed_files(folder: str, most_requests: int) -> set[str] | None:
    """Return all files below a folder, or None if there are too many or listing is forbidden."""
    try:
        tree = storage_for(folder).tree(folder, most_requests)
    except PermissionError:
        return None
    except FileNotFoundError:  # the bucket has gone
        return set()
    if tree is None:
        return None
    return {
        f"{above}/{e.name}" for above, entries in tree.items() for e in entries if not e.is_folder
    }


def _by_next_name(paths: list[str], folder: str) -> list[list[str]]:
    """Group paths by the subfolder that they are in. A file in the folder itself is alone."""
    groups = defaultdict(list)
    for path in paths:
        name, slash, _ = path.removeprefix(f"{folder}/").partition("/")
        groups[name + slash].append(path)
    return list(groups.values())

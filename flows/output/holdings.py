"""What an output folder holds, from its footers, and how a result leaves it."""

import json
import os
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow.parquet as pq

from ..errors import RunError
from ..settings import location
from ..storage import overlapped, storage_for
from ..storage.base import WORK_FOLDER
from .columns import column_types
from .footer import Footer, at_place, check_version, load_footer
from .paths import OURS, REJECTS, RESULTS, SUMMARY, SUPERSEDED, key_of


class File(NamedTuple):
    """One of our Parquet files. It has no footer if that is damaged."""

    path: str
    footer: Footer | None


@dataclass(eq=False)
class Holding:
    """The files under one key. A kill, or somebody's hand, may have left only one of the two."""

    key: str
    result: File | None = None
    rejects: File | None = None

    @property
    def footer(self) -> Footer | None:
        return self.result and self.result.footer

    @property
    def files(self) -> list[File]:
        return [file for file in (self.result, self.rejects) if file]


def input_paths(footer: Footer, output: str) -> list[str]:
    """Return where a result's input would be: where it was, or as far from the output as it was."""
    moved_along = [at_place(footer.place, output)] if footer.place else []
    return list(dict.fromkeys([footer.source, *moved_along]))


def input_is_present(footer: Footer, output: str) -> bool:
    """Return whether there is a file where a result's input was."""
    return any(storage_for(path).kind(path) == "file" for path in input_paths(footer, output))


def existing_output(given: str | os.PathLike[str]) -> str:
    """Return the resolved path of an output that a run has written to."""
    storage = storage_for(given := location(given))
    output = storage.resolve(given)
    if not any(storage.kind(f"{output}/{name}") for name in (RESULTS, SUMMARY, WORK_FOLDER)):
        raise RunError(f"{given} is no output of divsub")
    return output


def our_paths(folder: str) -> list[str]:
    """Return the files below ``folder`` that have names like ours."""
    storage, found = storage_for(folder), []
    level = [folder] if storage.kind(folder) == "folder" else []
    while level:
        listings = zip(level, overlapped(storage.children, level, folder), strict=True)
        entries = [(f"{above}/{e.name}", e) for above, listing in listings for e in listing]
        found += [path for path, e in entries if not e.is_folder and OURS.fullmatch(e.name)]
        level = [path for path, entry in entries if entry.is_folder]
    return sorted(found)


def read_files(output: str, folder: str, last_output: str | None = None) -> list[File]:
    """Return our files in one of the output's folders."""
    paths = our_paths(f"{output}/{folder}")
    return overlapped(lambda path: File(path, load_footer(path, last_output)), paths, output)


def read_holdings(output: str) -> list[Holding]:
    """Return what ``results/`` and ``rejects/`` hold, the earliest load first."""
    holdings, last_output = dict[str, Holding](), _last_output(output)
    for folder, part in ((RESULTS, "result"), (REJECTS, "rejects")):
        for file in read_files(output, folder, last_output):
            key = OURS.findall(file.path)[0][1]
            holding = holdings.setdefault(key, Holding(key))
            if first := getattr(holding, part):
                raise RunError(
                    f"{first.path} and {file.path} stand for one input; move the copy away"
                )
            setattr(holding, part, file)
    return sorted(
        holdings.values(),
        key=lambda h: (h.footer.loaded_at, h.footer.source) if h.footer else ("", ""),
    )


def _last_output(output: str) -> str | None:
    """Return the output's path in its last summary. Refuse a later format, or a foreign file."""
    storage, path = storage_for(output), f"{output}/{SUMMARY}"
    if storage.kind(path) is None:
        return None
    with storage.open(path) as file:
        content = file.read()
    try:
        check_version(summary := json.loads(content), path)
        return str(summary["output"])
    except (ValueError, KeyError, TypeError) as error:
        if isinstance(error, ValueError) and storage.kind(f"{output}/{RESULTS}"):
            return None  # ours, but damaged
        raise RunError(
            f"{path} was not written by divsub; move it, or choose another output folder"
        ) from None


def finish_moves(holdings: list[Holding]) -> list[Holding]:
    """Put together what a killed move left under two keys, and return the holdings that remain.

    The rejects move before the result, and on S3 each move is a copy and a removal.
    """
    first: dict[object, Holding] = {}
    for holding in sorted(holdings, key=lambda each: each.result is None):
        footer = holding.files[0].footer
        delivery = (footer.source, footer.fingerprint, footer.run_id) if footer else holding
        if (whole := first.setdefault(delivery, holding)) is not holding:
            if not whole.rejects:
                whole.rejects, holding.rejects = holding.rejects, None
            for file in holding.files:
                storage_for(file.path).remove(file.path)
    remaining = set(first.values())
    return [holding for holding in holdings if holding in remaining]


def last_columns(holdings: list[Holding]) -> dict[str, str]:
    """Return the columns of the last result that was loaded with rows."""
    for holding in reversed(holdings):
        if holding.result and holding.footer and holding.footer.rows_solved:
            with storage_for(holding.result.path).open(holding.result.path) as file:
                return column_types(pq.read_schema(file))
    return {}


def superseded_path(file: File, output: str) -> str:
    """Return a file's place in ``superseded/``: the same each time, and no other file's."""
    assert file.footer
    before_key, key = OURS.findall(file.path.removeprefix(f"{output}/"))[0]
    version = key_of(f"{key} {file.footer.loaded_at} {file.footer.fingerprint}")
    return f"{output}/{SUPERSEDED}/{before_key}.{version}.parquet"


def withdraw(holding: Holding, output: str) -> list[str]:
    """Move a holding to ``superseded/``, and return where its result went, if it has one.

    If a kill leaves the rejects behind, the next run finds them alone, and does the rest.
    """
    moves = {file.path: superseded_path(file, output) for file in holding.files if file.footer}
    for path, to in moves.items():
        if storage_for(output).kind(path):  # unless an earlier try got this far
            storage_for(output).move(path, to)
    return [moves[holding.result.path]] if holding.result and holding.footer else []

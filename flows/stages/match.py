"""Match each input with its place in the output folder."""

import json
from collections.abc import Container
from dataclasses import dataclass

from ..errors import RunError
from ..output.columns import REJECTS_SCHEMA, RESULT_COLUMNS
from ..output.footer import check_version, read_provenance
from ..output.paths import OURS, key_of, path_for, stem_of
from ..storage import Storage, storage_for
from .discover import Source
from .moved import Unclaimed


@dataclass(frozen=True)
class Job:
    """An input, and the paths of what is made from it."""

    source: Source
    output: str
    result: str
    rejects: str
    has_result: bool
    has_rejects: bool


def match_results(sources: list[Source], output: str) -> list[Job]:
    """Give each input the result that it has, or a new path. A moved input's is renamed to that."""
    _check_last_summary(output)
    storage = storage_for(output)
    inputs = {key_of(source.path): source for source in sources}
    results = _stored(storage, f"{output}/results", inputs)
    rejects = _stored(storage, f"{output}/rejects", inputs)
    names = {path: OURS.findall(path)[0] for key, path in results.items() if key not in inputs}
    unclaimed = Unclaimed((stem, path) for path, (stem, _) in names.items())
    jobs = []
    for key, source in inputs.items():
        result = results.get(key) or f"{output}/results/{path_for(source, RESULT_COLUMNS)}"
        reject = rejects.get(key) or f"{output}/rejects/{path_for(source, REJECTS_SCHEMA.names)}"
        if key not in results and (old := unclaimed.left_by(source)):
            if old_reject := rejects.get(names[old][1]):
                storage.move(old_reject, reject)
                rejects[key] = reject
            storage.move(old, result)
            results[key] = result
        elif key in results and stem_of(source) in unclaimed.stems:
            # On S3 a move is a copy and a removal, and a run can die between the two.
            copied = read_provenance(storage, result)
            old = results.get(key_of(copied.source)) if copied else None
            if old and old in names and read_provenance(storage, old) == copied:
                storage.remove(old)
        jobs.append(Job(source, output, result, reject, key in results, key in rejects))
    return jobs


def _stored(storage: Storage, folder: str, inputs: Container[str]) -> dict[str, str]:
    """Return our files below ``folder``, by key."""
    stored: dict[str, str] = {}
    for path, _, error in storage.walk(folder, lambda _: False):
        if error and not isinstance(error, FileNotFoundError):
            raise error
        if name := OURS.fullmatch(path):
            first = stored.setdefault(name["key"], path)
            if first != path and name["key"] in inputs:
                raise RunError(f"{first} and {path} stand for one input; move the copy elsewhere")
    return stored


def _check_last_summary(output: str) -> None:
    """Refuse an output folder of a later format, or one with somebody else's ``summary.json``."""
    storage, path = storage_for(output), f"{output}/summary.json"
    if storage.kind(path) is None:
        return
    with storage.open(path) as file:
        content = file.read()
    try:
        check_version(json.loads(content), path)
    except (ValueError, KeyError, TypeError) as error:
        damaged = isinstance(error, ValueError) and storage.kind(f"{output}/results")
        if not damaged:
            raise RunError(
                f"{path} was not written by divsub; move it, or choose another output folder"
            ) from None

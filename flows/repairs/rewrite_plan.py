"""Plan ``divsub rewrite``: choose for each result what it is made from again.

That is its input, if the input is there. Otherwise it is the result itself or, if a column is to
get another type, the version in ``superseded/`` from before that column was declared.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from ..catalog.contents import FoundInput
from ..catalog.identity import load_keys
from ..catalog.records import Stored, StoredResult, recorded_as_superseded
from ..deliveries.actions import Action, Keep, Plan
from ..deliveries.facts import Input
from ..deliveries.targets import Targets
from ..execution.steps import Failure
from .rewrites import Reload, Rewrite
from .stored_rows import why_unusable

CHANGEABLE = ("types", "moves", "decimal_mark")
"""The options that a rewrite can change."""

_DUE_TO_GO = "newer files replace it; `divsub run` supersedes it once they are all loaded"


def plan_rewrite(
    options: Mapping[StoredResult, dict[str, Any]],
    inputs: Mapping[StoredResult, FoundInput | None],
    stored: Stored,
    read_superseded: Callable[[], list[StoredResult]],
    output: str,
) -> Plan:
    """Write each of some results again, with the options that are given for it."""
    targets = Targets(stored.results, stored.damaged, output)
    due_to_go = recorded_as_superseded(stored.results)
    earlier_versions = cache(lambda: _by_delivery(read_superseded()))

    def action(result: StoredResult, new_options: dict[str, Any]) -> Action:
        provenance = replace(result.provenance, options=new_options)
        file = Input.as_loaded(provenance)
        if result.write_id in due_to_go:  # under a new write_id, it would never be superseded
            return Keep(replace(file, failure=Failure(_DUE_TO_GO)), result)
        target = targets.place(file, result)
        if found := inputs[result]:
            file = replace(file, stamp=found.stamp)
            return Reload(file, target, provenance, keeps_old=True, found_at=found.path)

        source: StoredResult | None = result
        if cause := why_unusable(result.provenance, new_options):
            source = _earlier_version(result, new_options, earlier_versions())
        if not source:
            return Keep(replace(file, failure=Failure(str(cause))), result)
        return Rewrite(file, target, provenance, keeps_old=True, stored=source)

    return Plan([action(result, new_options) for result, new_options in options.items()])


def _by_delivery(results: list[StoredResult]) -> dict[Hashable, list[StoredResult]]:
    index: dict[Hashable, list[StoredResult]] = defaultdict(list)
    for result in results:
        for key in load_keys(result.provenance):
            index[key].append(result)
    return index


def _earlier_version(
    result: StoredResult, options: dict[str, Any], superseded: dict[Hashable, list[StoredResult]]
) -> StoredResult | None:
    """Return the first version of a delivery that can stand in for its input."""
    versions = {v for key in load_keys(result.provenance) for v in superseded.get(key, [])}
    for version in sorted(versions, key=lambda each: each.provenance.written_at):
        is_read_alike = _unchangeable(version.provenance.options) == _unchangeable(options)
        if is_read_alike and not why_unusable(version.provenance, options):
            return version
    return None


def _unchangeable(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in CHANGEABLE}

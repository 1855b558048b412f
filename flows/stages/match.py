"""Decide what each surveyed file is to the output: new, changed, moved, done again, or a duplicate.

Nothing here changes the output. `rearrange` and `join` carry the decisions out.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from posixpath import basename, dirname

from ..errors import printable
from ..output.columns import REJECTS_SCHEMA, N, added_fields
from ..output.holdings import Holding, input_paths
from ..output.paths import REJECTS, RESULTS, clear_of, is_hive_folder, keys_of, mirrored
from ..reports.counts import FileReport
from ..settings import Settings
from ..storage import storage_for
from .compare import Comparison
from .discover import Source
from .same_delivery import Unclaimed
from .survey import Survey


@dataclass
class Delivery:
    """A surveyed file, and its place in the output."""

    survey: Survey
    earlier: Holding | None
    """What its result takes the place of."""
    is_new: bool
    """Whether no run has loaded it before."""
    displaced: Holding | None
    """The result of the file that it was moved over."""
    result: str = ""
    rejects: str = ""
    duplicate_of: str | None = None
    replaces_parts: list[Holding] = field(default_factory=list)
    """Of its dataset. The first of its new parts lists them."""
    notes: list[str] = field(default_factory=list)

    @property
    def source(self) -> Source:
        return self.survey.job.source


@dataclass(frozen=True)
class Matching:
    """What is to be done."""

    deliveries: list[Delivery]
    reports: list[FileReport]
    """Of the duplicates that are left out."""
    stale_parts: dict[str, list[Holding]]
    """By dataset: the results of parts that went, now that newer parts are there."""


def match(
    surveys: list[Survey], comparison: Comparison, settings: Settings, output: str
) -> Matching:
    """Give each file the result of the same delivery, else that of its path, else a new one."""
    same = {s.job.source.path: s.job.own for s in surveys if _is_redo(s)}
    claimed = set(same.values())
    unclaimed = Unclaimed((h for h in comparison.holdings if h not in claimed), surveys, output)
    for survey in surveys:
        if survey.job.source.path not in same and (moved := unclaimed.claim(survey)):
            same[survey.job.source.path] = moved
            claimed.add(moved)

    deliveries = []
    for survey in surveys:
        own, earlier = survey.job.own, same.get(survey.job.source.path)
        is_new = earlier is None
        displaced = None
        if own and own not in claimed and not (settings.append and own.footer):
            claimed.add(own)
            earlier, displaced = (own, None) if is_new else (earlier, own)
        deliveries.append(Delivery(survey, earlier, is_new, displaced))

    unused = [holding for holding in comparison.holdings if holding not in claimed]
    stale = {} if settings.append else _stale_parts(deliveries, comparison.sources, unused, output)
    leaving = {d.earlier if d.is_new else d.displaced for d in deliveries} | {
        h for hs in stale.values() for h in hs
    }
    _name_duplicates(deliveries, [h for h in comparison.holdings if h not in leaving])
    # A changed file is never left out: its earlier content would go on standing for it.
    left_out = [
        d for d in deliveries if settings.skip_duplicates and d.duplicate_of and not d.earlier
    ]
    reports = [
        FileReport(d.source.path, "duplicate", duplicate_of=d.duplicate_of) for d in left_out
    ]
    skipped = {report.source for report in reports}
    deliveries = [delivery for delivery in deliveries if delivery.source.path not in skipped]
    _give_paths(deliveries, comparison.holdings, settings, output)
    first_parts = {d.source.dataset: d for d in reversed(deliveries) if d.is_new}
    for dataset in stale.keys() & first_parts.keys():
        first_parts[dataset].replaces_parts = stale[dataset]
    return Matching(deliveries, reports, stale)


def _is_redo(survey: Survey) -> bool:
    footer = survey.job.own and survey.job.own.footer
    return bool(footer and footer.fingerprint in survey.fingerprints)


def _name_duplicates(deliveries: list[Delivery], standing: list[Holding]) -> None:
    """Note, for each new delivery that has rows, the first with the same content."""
    now_at = {d.earlier: d.source.path for d in deliveries}
    first: dict[str, str] = {}
    for holding in standing:
        if holding.footer:
            first.setdefault(holding.footer.fingerprint, now_at.get(holding, holding.footer.source))
    for delivery in deliveries:
        if delivery.is_new and delivery.survey.spread.count:
            delivery.duplicate_of = next(
                filter(None, map(first.get, delivery.survey.fingerprints)), None
            )
            first.setdefault(delivery.survey.fingerprints[0], delivery.source.path)


def _stale_parts(
    deliveries: list[Delivery], sources: list[Source], unused: list[Holding], output: str
) -> dict[str, list[Holding]]:
    """Find the results of parts that are gone from a dataset, and older than a part that is there.

    Going by the footers, and not by this run alone, finishes what a killed run began.
    """
    datasets = {source.path: source.dataset for source in sources if source.dataset}
    newest = dict.fromkeys(datasets.values(), "")
    for holding in unused:
        if (
            (footer := holding.footer)
            and footer.run_id
            and (dataset := datasets.get(footer.source))
        ):
            newest[dataset] = max(newest[dataset], footer.loaded_at)
    newest |= {d.source.dataset: "now" for d in deliveries if d.is_new and d.source.dataset}
    stale = defaultdict(list)
    for holding in unused if newest else []:
        for path in input_paths(holding.footer, output) if holding.footer else []:
            dataset = _above_partitions(dirname(path), newest)
            is_older = holding.footer and holding.footer.loaded_at < newest.get(dataset, "")
            if is_older and path not in datasets and not storage_for(path).kind(path):
                stale[dataset].append(holding)
                break
    return stale


def _above_partitions(folder: str, datasets: Container[str]) -> str:
    while folder not in datasets and is_hive_folder(basename(folder)):
        folder = dirname(folder)
    return folder


def _give_paths(
    deliveries: list[Delivery], holdings: list[Holding], settings: Settings, output: str
) -> None:
    """A result keeps its path while its input does. Otherwise it gets one that nothing has."""
    taken = {holding.key for holding in holdings}
    columns = {field.name for field in (N, *added_fields(moves=True, lineage=settings.lineage))}
    for delivery in deliveries:
        source, earlier = delivery.source, delivery.earlier
        footer = earlier and earlier.footer
        if footer and footer.source != source.path and not delivery.is_new:
            delivery.notes.append(f"its result moved with it from {printable(footer.source)}")
        keys = (
            key
            for key in keys_of(source.path)
            if key not in taken or (earlier and key == earlier.key)
        )
        if earlier and not (footer and footer.source != source.path):
            result, rejects = (file and file.path for file in (earlier.result, earlier.rejects))
            below = mirrored(source.root, source.name, earlier.key)
        else:
            result = rejects = None
            below = mirrored(source.root, source.name, key := next(keys))
            taken.add(key)
        result = (result or below).removeprefix(f"{output}/{RESULTS}/")
        delivery.result = f"{output}/{RESULTS}/{clear_of(result, columns)}"
        delivery.rejects = rejects or f"{output}/{REJECTS}/{clear_of(below, REJECTS_SCHEMA.names)}"

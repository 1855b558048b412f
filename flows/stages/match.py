"""Decide what each surveyed file is to the output: new, changed, moved, done again, or a duplicate.

Nothing here changes the output. `rearrange` and `join` carry the decisions out.
"""

from dataclasses import dataclass, field

from ..errors import printable
from ..output.columns import REJECTS_SCHEMA, N, added_fields
from ..output.holdings import Holding
from ..output.paths import REJECTS, RESULTS, clear_of, keys_of, mirrored
from ..reports.counts import FileReport
from ..settings import Settings
from .compare import Comparison
from .datasets import stale_parts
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


def match(surveys: list[Survey], compared: Comparison, settings: Settings, output: str) -> Matching:
    """Match the files with the output's holdings, and give each the paths that it will write."""
    deliveries = _pair_up(surveys, compared, settings.append, output)
    new = [delivery for delivery in deliveries if delivery.is_new]
    claimed = {holding for each in deliveries for holding in (each.earlier, each.displaced)}
    unclaimed = [holding for holding in compared.holdings if holding not in claimed]
    stale = stale_parts(compared.sources, (each.source for each in new), unclaimed, output)
    stale = {} if settings.append else stale

    leaving = {each.earlier if each.is_new else each.displaced for each in deliveries}
    leaving.update(*stale.values())
    _name_duplicates(deliveries, [h for h in compared.holdings if h not in leaving])
    # A changed file is never left out: its earlier content would go on standing for it.
    left_out = {
        each.source.path: FileReport(each.source.path, "duplicate", duplicate_of=each.duplicate_of)
        for each in new
        if settings.skip_duplicates and each.duplicate_of and not each.earlier
    }
    deliveries = [each for each in deliveries if each.source.path not in left_out]

    _give_paths(deliveries, compared.holdings, settings, output)
    first_parts = {each.source.dataset: each for each in reversed(deliveries) if each.is_new}
    for dataset in stale.keys() & first_parts.keys():
        first_parts[dataset].replaces_parts = stale[dataset]
    return Matching(deliveries, list(left_out.values()), stale)


def _pair_up(
    surveys: list[Survey], compared: Comparison, append: bool, output: str
) -> list[Delivery]:
    """Give each file the result of the same delivery, else that of its path, else none."""
    same = {survey.job.source.path: survey.job.own for survey in surveys if _is_redo(survey)}
    claimed = set(same.values())
    others = (holding for holding in compared.holdings if holding not in claimed)
    unclaimed = Unclaimed(others, compared.sources, surveys, output)
    for survey in surveys:
        if survey.job.source.path not in same and (moved := unclaimed.claim(survey)):
            same[survey.job.source.path] = moved
            claimed.add(moved)

    deliveries = []
    for survey in surveys:
        own, earlier = survey.job.own, same.get(survey.job.source.path)
        replaced = own if own and own not in claimed and not (append and own.footer) else None
        if earlier:
            deliveries.append(Delivery(survey, earlier, is_new=False, displaced=replaced))
        else:
            deliveries.append(Delivery(survey, replaced, is_new=True, displaced=None))
    return deliveries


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
            equals = [first[each] for each in delivery.survey.fingerprints if each in first]
            delivery.duplicate_of = equals[0] if equals else None
            first.setdefault(delivery.survey.fingerprints[0], delivery.source.path)


def _give_paths(
    deliveries: list[Delivery], holdings: list[Holding], settings: Settings, output: str
) -> None:
    """A result keeps its path while its input does. Otherwise it gets one that nothing has."""
    taken = {holding.key for holding in holdings}
    columns = {field.name for field in (N, *added_fields(moves=True, lineage=settings.lineage))}
    for delivery in deliveries:
        source, earlier = delivery.source, delivery.earlier
        old_path = earlier.footer.source if earlier and earlier.footer else source.path
        result = rejects = None
        if earlier and old_path == source.path:
            key = earlier.key
            result, rejects = (file and file.path for file in (earlier.result, earlier.rejects))
        else:
            its_own = earlier and earlier.key  # a killed run may have moved it already
            key = next(key for key in keys_of(source.path) if key not in taken or key == its_own)
            taken.add(key)
        if old_path != source.path and not delivery.is_new:
            delivery.notes.append(f"its result moved with it from {printable(old_path)}")
        below = mirrored(source.root, source.name, key)
        result = (result or below).removeprefix(f"{output}/{RESULTS}/")
        delivery.result = f"{output}/{RESULTS}/{clear_of(result, columns)}"
        delivery.rejects = rejects or f"{output}/{REJECTS}/{clear_of(below, REJECTS_SCHEMA.names)}"

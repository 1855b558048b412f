"""A folder with ``_SUCCESS`` is one dataset, whose new parts replace those that went."""

from collections import defaultdict
from collections.abc import Container, Iterable
from posixpath import basename, dirname

from ..output.holdings import Holding, input_paths
from ..output.paths import is_hive_folder
from ..storage import storage_for
from .discover import Source

_AFTER_ANY_LOAD = "9999"


def stale_parts(
    sources: list[Source], new: Iterable[Source], holdings: list[Holding], output: str
) -> dict[str, list[Holding]]:
    """Return, by dataset, the results of parts that are gone and older than a part that is there.

    Going by the footers, and not by the ``new`` parts alone, finishes what a killed run began.
    """
    dataset_of = {source.path: source.dataset for source in sources if source.dataset}
    loaded = [(holding, holding.footer) for holding in holdings if holding.footer and dataset_of]
    newest = dict.fromkeys(dataset_of.values(), "")
    for _, footer in loaded:
        # In format 1, which has no run's id, the parts of one load differ in their times.
        if footer.run_id and (dataset := dataset_of.get(footer.source)):
            newest[dataset] = max(newest[dataset], footer.loaded_at)
    newest |= {source.dataset: _AFTER_ANY_LOAD for source in new if source.dataset}

    stale = defaultdict(list)
    for holding, footer in loaded:
        for path in input_paths(footer, output):
            dataset = _above_partitions(dirname(path), newest)
            is_older = footer.loaded_at < newest.get(dataset, "")
            if is_older and path not in dataset_of and not storage_for(path).kind(path):
                stale[dataset].append(holding)
                break
    return stale


def _above_partitions(folder: str, datasets: Container[str]) -> str:
    while folder not in datasets and is_hive_folder(basename(folder)):
        folder = dirname(folder)
    return folder

"""Move stored files as `match` has decided: after their inputs, or into ``superseded/``."""

from ..output.holdings import File, withdraw
from ..reports.counts import FileReport
from ..storage import storage_for
from .compare import Comparison
from .match import Delivery, Matching


def follow_inputs(deliveries: list[Delivery], output: str) -> None:
    """Rename the earlier files of each delivery to the paths that it will write."""

    def moved(file: File | None, to: str) -> File | None:
        if file and file.path != to and storage_for(to).kind(file.path):
            storage_for(to).move(file.path, to)
        return file and file._replace(path=to)

    for delivery in deliveries:
        if delivery.displaced:
            withdraw(delivery.displaced, output)
        if earlier := delivery.earlier:
            earlier.rejects = moved(earlier.rejects, delivery.rejects)
            earlier.result = moved(earlier.result, delivery.result)


def withdraw_stale(
    matching: Matching, compared: Comparison, reports: list[FileReport], output: str
) -> list[str]:
    """Withdraw replaced parts and stray rejects, and return where the results went.

    A dataset's old parts stand until all its new ones are in.
    """
    unfinished = {report.source for report in reports if report.status in ("failed", "waiting")}
    open_datasets = {source.dataset for source in compared.sources if source.path in unfinished}
    in_use = {h for delivery in matching.deliveries for h in (delivery.earlier, delivery.displaced)}
    leaving = []
    for dataset, stale in matching.stale_parts.items():
        if dataset not in open_datasets:
            leaving += stale
    leaving += [each for each in compared.holdings if not each.result and each not in in_use]
    return [path for holding in leaving for path in withdraw(holding, output)]

"""What a run would do, for ``--dry-run``."""

from collections.abc import Iterator
from typing import NamedTuple

from ..deliveries.actions import Plan, Skip
from ..deliveries.facts import StoredFile, StoredResult
from ..deliveries.writes import Copy, Load
from ..errors import printable
from ..reading.detection import Detection
from .counts import FileReport
from .text import counted, remarks, short


class Intention(NamedTuple):
    """One thing that a run would do."""

    action: str
    path: str
    rows: int | None = None
    remark: str = ""

    def __str__(self) -> str:
        rows = "" if self.rows is None else counted(self.rows, "row")
        details = "; ".join(filter(None, [rows, printable(self.remark)]))
        return f"Would {self.action} {short(self.path)}: {details}"


def intentions(
    plan: Plan, reports: dict[str, FileReport], detections: dict[str, Detection]
) -> Iterator[Intention]:
    """Yield what a plan would do, given what was detected in each input that it loads."""
    for action in plan.actions:
        path = action.input.path
        match action:
            case Skip(_, result):
                yield Intention("skip", path, result.provenance.rows_solved, "unchanged")
            case Copy(stored=StoredResult(provenance=old)):
                yield Intention("move", path, old.rows_solved, f"from {short(old.source)}")
            case Load(target=target):
                detection = detections[path]
                rejected = detection.counts.reasons.total()
                yield Intention("load", path, detection.rows - rejected, f"{rejected:,} rejected")
                if target.old:
                    yield _on_result("supersede", target.old, "if its data differs")
            case _ if not reports[path].error:
                yield Intention("skip", path, None, next(remarks(reports[path])))
    held_back = plan.held_back()
    for withdrawal in plan.supersedes:
        cause = held_back.get(withdrawal, "")
        yield _on_result("keep" if cause else "supersede", withdrawal.result, cause)
    for path, report in reports.items():
        if report.error:
            yield Intention("fail", path, None, report.error)


def _on_result(action: str, result: StoredFile, remark: str) -> Intention:
    rows = result.provenance.rows_solved if result.provenance else None
    return Intention(action, result.path, rows, remark)

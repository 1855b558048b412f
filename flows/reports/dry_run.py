"""What a run would do, for ``--dry-run``."""

from collections.abc import Iterator
from typing import NamedTuple

from ..deliveries.actions import Copy, Leave, Load, Plan, Skip, SkipDuplicate
from ..deliveries.facts import StoredFile
from ..errors import printable
from ..reading.detection import Detection
from .text import counted, short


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


def intentions(plan: Plan, detections: dict[str, Detection]) -> Iterator[Intention]:
    """Yield what a plan would do, given what was detected in each input that it loads."""
    for action in plan.actions:
        path = action.input.path
        match action:
            case Skip(_, result):
                yield Intention("skip", path, result.provenance.rows_solved, "unchanged")
            case SkipDuplicate(_, original):
                yield Intention("skip", path, None, f"a duplicate of {short(original)}")
            case Leave(file, _) if file.error:
                yield Intention("fail", path, None, file.error)
            case Leave():
                yield Intention("skip", path, None, "waiting")
            case Copy(provenance=provenance, stored=stored):
                old_path = short(stored.provenance.source)
                yield Intention("move", path, provenance.rows_solved, f"from {old_path}")
            case Load(target=target):
                detection = detections[path]
                rejected = detection.counts.reasons.total()
                yield Intention("load", path, detection.rows - rejected, f"{rejected:,} rejected")
                if target.old_result:
                    yield _on_result("supersede", target.old_result, "if its data differs")
    held_back = plan.held_back(set())
    for withdrawal in plan.supersedes:
        cause = held_back.get(withdrawal)
        yield _on_result("keep" if cause else "supersede", withdrawal.result, cause or "")
    for damaged in plan.damaged:
        yield _on_result("fail", damaged, "damaged")


def _on_result(action: str, result: StoredFile, remark: str) -> Intention:
    rows = result.provenance.rows_solved if result.provenance else None
    return Intention(action, result.path, rows, remark)

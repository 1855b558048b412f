"""What a run would do, for ``--dry-run``."""

from collections.abc import Iterator
from typing import NamedTuple

from ..catalog.records import StoredFile, StoredResult
from ..deliveries.actions import Plan, Skip
from ..deliveries.writes import Copy, Load
from ..errors import printable
from .counts import FileReport
from .text import counted, remarks, short

_UNCHANGED = "unchanged"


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


class Preview(NamedTuple):
    """All that a run would do, and how it would end."""

    intentions: list[Intention]
    reports: list[FileReport]

    @property
    def exit_status(self) -> int:
        if any(report.error for report in self.reports):
            return 1
        return 3 if any(report.rejects_outstanding for report in self.reports) else 0

    def lines(self) -> Iterator[str]:
        unchanged = [each for each in self.intentions if each.remark == _UNCHANGED]
        yield from (str(each) for each in self.intentions if each.remark != _UNCHANGED)
        if unchanged:
            yield f"Would skip {_count(unchanged, 'unchanged file')}"
        yield "Nothing was changed, as this is a dry run"
        loads, moves, supersedes, failures = (
            [each for each in self.intentions if each.action == action]
            for action in ("load", "move", "supersede", "fail")
        )
        rejected = sum(report.rejects_outstanding for report in self.reports)
        yield (
            f"In all, a run would load {_count(loads, 'file')}, move {len(moves):,}, supersede "
            f"{_count(supersedes, 'result')}, and fail {counted(len(failures), 'file')}; "
            f"{counted(rejected, 'row')} would be rejected"
        )


def _count(intentions: list[Intention], noun: str) -> str:
    rows = sum(each.rows or 0 for each in intentions)
    return f"{counted(len(intentions), noun)} with {counted(rows, 'row')}"


def intentions(plan: Plan, reports: dict[str, FileReport]) -> Iterator[Intention]:
    """Yield what a plan would do, given the report that each input would get."""
    for action in plan.actions:
        path = action.input.path
        report = reports[path]
        match action:
            case _ if report.error:
                pass
            case Skip(result=result):
                yield Intention("skip", path, result.provenance.rows_solved, _UNCHANGED)
            case Copy(stored=StoredResult(provenance=old)):
                yield Intention("move", path, old.rows_solved, f"from {short(old.source)}")
            case Load(target=target):
                details = [f"{report.rows_rejected:,} rejected", *remarks(report)]
                yield Intention("load", path, report.rows_solved, "; ".join(details))
                if target.old:
                    yield _on_result("supersede", target.old, "if its data differs")
            case _:
                yield Intention("skip", path, None, next(remarks(report)))
    held_back = plan.held_back()
    for withdrawal in plan.supersedes:
        cause = held_back.get(withdrawal, "")
        action_name = "keep" if cause else "supersede"
        yield _on_result(action_name, withdrawal.result, cause or withdrawal.cause)
    for left in plan.left_behind:
        yield _on_result("keep", left, "its partition is gone; --mirror would supersede it")
    for path, report in reports.items():
        if report.error:
            yield Intention("fail", path, None, report.error)


def _on_result(action: str, result: StoredFile, remark: str) -> Intention:
    rows = result.provenance.rows_solved if result.provenance else None
    return Intention(action, result.path, rows, remark)

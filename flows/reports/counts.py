"""What became of each input, counted."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from solver.kernels import Int, U, kernel
from solver.rules import Positions

from ..output.columns import reject_rows
from ..reading.arrays import Mask
from ..reading.rows import Reason
from ..reading.scan import Checked

SIZES = ("below 10^3", *(f"10^{p} to 10^{p + 3}" for p in range(3, 18, 3)), "from 10^18")
SHOWN_REJECTS = 5


@dataclass
class FileReport:
    """One entry of the summary's ``files``. See docs/outputs.md."""

    source: str
    status: Literal["new", "replaced", "skipped", "failed"]
    result: str | None = None
    rejects: str | None = None
    rows_read: int = 0
    rows_solved: int = 0
    rows_rejected: int = 0
    rows_empty: int = 0
    rejects_outstanding: int = 0
    rejects_new: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    first_rejects: list[dict[str, Any]] = field(default_factory=list)
    largest_n: int | None = None
    winners_by_size: dict[str, dict[str, int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    older_result_stands: bool = False

    def count_rows(self, checked: Checked) -> None:
        """Add a batch's rows, and its rejects by reason."""
        self.rows_read += len(checked.reasons)
        self.rows_empty += checked.batch.empty_rows
        if not len(checked.bad):
            return
        for reason, count in enumerate(np.bincount(checked.reasons[checked.bad]).tolist()):
            if count:
                label = Reason(reason).label
                self.reasons[label] = self.reasons.get(label, 0) + count
        if room := SHOWN_REJECTS - len(self.first_rejects):
            first = reject_rows("", checked.batch, checked.reasons, checked.bad[:room])
            self.first_rejects += [
                {"line": row["line"], "value": (row["value"] or "")[:100], "reason": row["reason"]}
                for row in first.to_pylist()
            ]

    def count_winners(self, positions: Positions, wins: Mask) -> None:
        """Add solved rows, by winner and size of N."""
        if len(positions):
            self.largest_n = max(self.largest_n or 0, int(positions.max()))
        for size, (arya, jon) in zip(SIZES, _by_size(positions, wins).tolist(), strict=True):
            if arya or jon:
                counts = self.winners_by_size.setdefault(size, {"Jon": 0, "Arya": 0})
                counts["Jon"] += jon
                counts["Arya"] += arya


@dataclass(frozen=True)
class Summary:
    """What a run did. docs/outputs.md describes each field."""

    format_version: int
    output: str
    rows_read: int
    rows_solved: int
    rows_rejected: int
    rows_empty: int
    rejects_outstanding: int
    files_solved: int
    files_skipped: int
    files_failed: int
    largest_n: int | None
    table_limit: int
    plan: dict[str, int]
    winners: dict[str, int]
    winners_by_size: dict[str, dict[str, int]]
    reasons: dict[str, int]
    seconds: dict[str, float]
    files: list[FileReport]
    ignored: list[str]

    @property
    def exit_status(self) -> int:
        """1 if a file failed, else 3 if an input has rejected rows, else 0."""
        return 1 if self.files_failed else 3 if self.rejects_outstanding else 0

    def to_json(self) -> str:
        return json.dumps(self, default=vars, indent=2) + "\n"


@kernel
def _by_size(positions: Positions, wins: Mask) -> Positions:
    counts = np.zeros((7, 2), np.int64)
    # One vectorised pass for each size, and none for sizes that do not occur.
    bound, rows, jon = U(1000), 0, 0
    for size in range(7):
        rows_below, jon_below = 0, 0
        for i in range(len(positions)):
            below: Int = size == 6 or U(positions[i]) < bound
            rows_below += below
            jon_below += below & wins[i]
        counts[size, 1] = jon_below - jon
        counts[size, 0] = rows_below - rows - counts[size, 1]
        bound, rows, jon = bound * U(1000), rows_below, jon_below
        if rows == len(positions):
            break
    return counts

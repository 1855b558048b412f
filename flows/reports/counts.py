"""The counts for each input and for the whole run. docs/outputs.md describes each field."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass
class FileReport:
    """One entry of the summary's ``files``."""

    source: str
    status: Literal["new", "replaced", "skipped", "waiting", "duplicate", "failed"]
    result: str | None = None
    rejects: str | None = None
    rows_read: int = 0
    rows_solved: int = 0
    rows_rejected: int = 0
    rows_empty: int = 0
    rows_short: int = 0
    rejects_outstanding: int = 0
    rejects_new: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    first_rejects: list[dict[str, Any]] = field(default_factory=list)
    first_answers: list[dict[str, Any]] = field(default_factory=list)
    largest_n: int | None = None
    winners_by_size: dict[str, dict[str, int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    duplicate_of: str | None = None
    moved_from: str | None = None
    superseded: str | None = None
    rows_superseded: int | None = None
    error: str | None = None
    older_result_stands: bool = False
    repeated: bool = False
    columns_changed: bool = False
    replaces_delivery: bool = False
    overwrote_failed: bool = False


@dataclass(frozen=True)
class Summary:
    """What a run did."""

    format_version: int
    output: str
    run_id: str
    operation_id: str | None
    finished: str
    config: str | None
    notes: list[str]
    rows_read: int
    rows_solved: int
    rows_rejected: int
    rows_empty: int
    rows_short: int
    rejects_outstanding: int
    files_solved: int
    files_skipped: int
    files_waiting: int
    files_duplicate: int
    files_failed: int
    largest_n: int | None
    table_limit: int
    plan: dict[str, int]
    winners: dict[str, int]
    winners_by_size: dict[str, dict[str, int]]
    reasons: dict[str, int]
    seconds: dict[str, float]
    files: list[FileReport]
    superseded: list[str]
    held_back: dict[str, str]
    inputs_gone: list[str]
    partitions_gone: list[str]
    ignored: list[str]

    @property
    def exit_status(self) -> int:
        """1 if a file failed, else 3 if an input has rejected rows, else 0."""
        return 1 if self.files_failed else 3 if self.rejects_outstanding else 0

    def to_json(self) -> str:
        """Return JSON with one line for each file. To indent those too would be far slower."""
        others = json.dumps(vars(self) | {"files": []}, indent=2)
        lines = ",".join(f"\n    {json.dumps(vars(file))}" for file in self.files)
        return others.replace('\n  "files": []', f'\n  "files": [{lines}\n  ]') + "\n"

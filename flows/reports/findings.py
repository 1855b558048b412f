"""The files of a run that have one kind of trouble, for an alert or an exception."""

from typing import NamedTuple

from ..errors import RunError, at_most, printable
from .counts import Summary

MOST_NAMED = 10


class Finding(NamedTuple):
    """One kind of trouble, and a remark on each file that has it."""

    lead: str
    remarks: dict[str, str]

    def __str__(self) -> str:
        named = [
            f"{printable(path, 300)} ({printable(text, 150)})"
            for path, text in self.remarks.items()
        ]
        return f"{self.lead} - {', '.join(at_most(named, MOST_NAMED))}"


def failures(summary: Summary) -> Finding:
    """Return the files that failed."""
    lead = f"{summary.files_failed:,} of {len(summary.files):,} files failed"
    return Finding(lead, {file.source: file.error for file in summary.files if file.error})


class FilesFailed(RunError):
    """Some files failed. The others are done, and ``summary`` has them all."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        return str(failures(self.summary))

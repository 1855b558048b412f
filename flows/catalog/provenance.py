"""What a result says about the delivery that it holds, as JSON in its Parquet footer.

One rename then commits the rows and the record of them together.
"""

import json
import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from ..errors import RunError
from ..storage import Stamp
from .paths import key_of, resolve_place

FORMAT_VERSION = 5
FOOTER_KEY = b"divsub"
NEVER_LATEST = -1
"""The sequence number of a result that is not the latest of a path, whatever else is there."""


@dataclass(frozen=True)
class Provenance:
    """The record that a result and its rejects share.

    docs/outputs.md describes the fields that have no docstring here. A field that is added later
    needs a default, so that older footers still load.
    """

    source: str
    name: str
    """The input's path below its argument."""
    size: int
    modified: int
    fingerprint: str
    options: dict[str, Any]
    loaded_at: str = ""
    rows_solved: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    totals_skipped: int = 0
    first_totals: list[dict[str, Any]] = field(default_factory=list)
    written_at: str = ""
    run_id: str | None = None
    place: str | None = None
    """The input's path relative to the output."""
    link: str | None = None
    """The input's path as it was found, if that led through a symbolic link."""
    version: str | None = None
    """The input's inode and change time, or its ETag."""
    append: bool = False
    column: str | None = None
    delimiter: str | None = None
    """The input's delimiter. It is "?" if format 3 or earlier read the input."""
    missing_columns: list[str] = field(default_factory=list)
    folder_columns: list[str] = field(default_factory=list)
    """The declared columns that a ``key=value`` folder gave."""
    renamed_columns: dict[str, str] = field(default_factory=dict)
    """The input's name for each column that has another one here."""
    added_columns: list[str] = field(default_factory=list)
    """The columns that follow the input's own. Releases up to 0.5.0 left this out."""
    input_format: str | None = None
    """The name of the input's format."""
    number_clues: list[list[str]] | None = None
    """What the input's numbers showed about the decimal mark, which a rewrite needs."""
    made_from: Literal["input", "result", "earlier version"] = "input"
    sequence: dict[str, int] = field(default_factory=dict)
    """By path key, its number among the deliveries to each path that the input has had."""
    folder_version: str = ""
    """What the parts in one folder of a dataset share, until that folder is written anew."""
    marker: int | None = None
    """The time of its dataset's ``_SUCCESS``, which releases up to 0.5.0 recorded instead."""
    supersedes: list[str] = field(default_factory=list)
    data_bytes: int = 0
    data_hash: str = ""
    write_id: str = ""
    """What a result shares with its rejects. It is also their key in ``superseded/``."""
    read_as_format: int = FORMAT_VERSION
    """The format version of the release that read the input."""
    format_version: int = FORMAT_VERSION

    @classmethod
    def from_fields(cls, record: dict[str, Any]) -> "Provenance":
        known = record.keys() & cls.__annotations__  # a later release may have added fields
        return cls(**{name: record[name] for name in known})

    @property
    def rows_rejected(self) -> int:
        return sum(self.reasons.values())

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.size, self.modified, self.version or "")

    @property
    def root(self) -> str:
        """The folder that the input's argument named."""
        return self.source.removesuffix(self.name).removesuffix("/")

    @property
    def path_keys(self) -> set[str]:
        """The key of each path that the input has had."""
        return {key_of(self.source), *self.sequence}

    @property
    def dataset_version(self) -> str | int | None:
        """What the parts in one version of a dataset's folder share. Other files have none.

        That is `folder_version` or, in results of releases up to 0.5.0, `marker`.
        """
        return self.folder_version or self.marker

    @property
    def all_options(self) -> dict[str, Any]:
        """The options that a later run must give again."""
        return self.options | ({"append": True} if self.append else {})

    def input_paths(self, output: str) -> list[str]:
        """Return where the input was, and then where it is if it has moved with the output."""
        return [self.source, resolve_place(self.place, output)] if self.place else [self.source]

    def in_place_of(self, other: "Provenance") -> "Provenance":
        """Return this record with the path of another, and its place among the deliveries there."""
        stamp = other.stamp if other.fingerprint == self.fingerprint else self.stamp
        return replace(
            self,
            source=other.source,
            name=other.name,
            place=other.place,
            link=other.link,
            folder_version=other.folder_version,
            marker=other.marker,
            append=self.append or other.append,
            sequence=dict.fromkeys(self.path_keys - other.path_keys, NEVER_LATEST) | other.sequence,
            size=stamp.size,
            modified=stamp.modified,
            version=stamp.version or None,
        )

    def was_made_with(self, options: dict[str, Any]) -> bool:
        """Return whether solving the input with these options would give this result."""
        if self.read_as_format < 3:  # short lines were padded without being asked
            padded = {"pad_short_lines": True}
            return options | padded == self.options | padded
        return options == self.options

    def footer_entry(self) -> dict[bytes, bytes]:
        text = json.dumps(vars(self), ensure_ascii=False)
        # Python holds a byte that is not UTF-8 as a lone surrogate, and DuckDB refuses JSON that
        # has one. So the fields spell it out, and `exact` has the whole record as a string.
        readable = re.sub("[\ud800-\udfff]", lambda char: rf"\\u{ord(char[0]):x}", text)
        if readable != text:
            readable = json.dumps(json.loads(readable) | {"exact": json.dumps(vars(self))})
        return {FOOTER_KEY: readable.encode()}


def timestamp(seconds: float) -> str:
    """Return a time as footers hold it: in UTC, and so that later times sort later."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def check_version(record: dict[str, Any], path: str) -> None:
    """Refuse what a later release wrote."""
    if record["format_version"] > FORMAT_VERSION:
        raise RunError(
            f"{path} has format version {record['format_version']}, and this divsub knows only up "
            f"to {FORMAT_VERSION}; upgrade divsub, or choose another output folder"
        )

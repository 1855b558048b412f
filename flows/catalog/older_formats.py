"""Upgrade the records of earlier releases as they are read. Their files stay unchanged.

- Format 4 has no folder_columns, renamed_columns, input_format, number_clues or made_from.
- Format 3 also has no link, delimiter, write_id or read_as_format.
- Format 2 also has no append, column, missing_columns, sequence or marker.
- Format 1 also has no place, version, written_at, run_id, supersedes or loaded_at. It lists all
  four options of its time, and its fingerprint is the hash of the compressed bytes, or the ETag.
"""

import codecs
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from ..reading.numbers.decimal_marks import UNKNOWN_DELIMITER
from ..settings.formats import format_of
from ..storage import Stamp, storage_for
from .paths import RESULTS, SUMMARY, key_of, relative_place
from .provenance import FORMAT_VERSION, timestamp
from .records import StoredResult, recorded_as_superseded


def upgraded(record: dict[str, Any], stamp: Stamp, last_output: str | None) -> dict[str, Any]:
    """Return a footer's JSON as this release would have written it."""
    version = record["format_version"]
    if version == FORMAT_VERSION:
        return record
    if version < 4:
        record = _as_format_4(record, stamp, last_output)
    kind = format_of(record["name"], record["options"].get("format"))
    return record | {"input_format": kind and kind.name, "format_version": FORMAT_VERSION}


def _as_format_4(record: dict[str, Any], stamp: Stamp, last_output: str | None) -> dict[str, Any]:
    version = record["format_version"]
    options = record["options"]
    if version == 1:
        options = {name: value for name, value in options.items() if value}
        if "column" in options:
            options["column"] = [options["column"]]
        added = {
            "place": last_output and relative_place(record["source"], last_output),
            "loaded_at": timestamp(stamp.modified / 10**9),
            "version": record["fingerprint"] if storage_for(record["source"]).is_remote else None,
        }
        record = added | record
    write_id = key_of(
        repr((record["source"], record["fingerprint"], options, record.get("run_id")))
    )
    if "encoding" in options:
        options["encoding"] = codecs.lookup(options["encoding"]).name
    return record | {
        "options": options,
        "delimiter": UNKNOWN_DELIMITER,
        "write_id": write_id,
        "read_as_format": version,
    }


def with_append(results: list[StoredResult], among: list[StoredResult]) -> list[StoredResult]:
    """Mark the results that format 2 made under ``--append``, which it did not record.

    They show as several results of one path, none of which supersedes another.
    """
    old = [result for result in among if result.provenance.read_as_format == 2]
    superseded = recorded_as_superseded(old)
    counts = Counter(r.provenance.source for r in old if r.write_id not in superseded)
    return [
        r.with_provenance(append=True)
        if r.provenance.read_as_format == 2 and counts[r.provenance.source] > 1
        else r
        for r in results
    ]


def has_format_1_summary(folder: str, holds: Callable[[str], bool]) -> bool:
    """Recognise an output by its summary, as format 1 left no work folder on S3."""
    if not (holds(SUMMARY) and holds(RESULTS)):
        return False
    with storage_for(folder).open(f"{folder}/{SUMMARY}") as file:
        return bool(re.match(rb'{\s*"format_version": \d+,\s*"output"', file.read(100)))

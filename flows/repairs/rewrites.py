"""The actions of ``rewrite``: solve a result's input again, or the result in its place."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from solver.progress import Progress, silent

from ..catalog.contents import check_intact
from ..deliveries.sources import FileToRead, OpenSource, open_file
from ..deliveries.writes import FromStored, Load, Solve, Solved
from ..reading.detection import Detection
from ..settings.options import Settings
from .stored_rows import as_input_rows, check_as_good_as_input


@dataclass(frozen=True, eq=False, kw_only=True)
class Reload(Load):
    """Solve a result's input again for ``rewrite``, under the options in the new footer."""

    found_at: str
    """Where the input is. In a copy of a whole project, that is not the path in the footer."""

    @property
    def reads(self) -> FileToRead:
        return super().reads._replace(path=self.found_at)

    @property
    def survey_key(self) -> str:
        return self.target.result  # under --append, several results may have this input's content

    def settings(self, of_run: Settings) -> Settings:
        return _settings_with(self.provenance.options, of_run)


class Rewrite(FromStored, Solve):
    """Solve the rows of a stored result again, in the place of its input, which is gone."""

    def settings(self, of_run: Settings) -> Settings:
        # The input's delimiter helps to decide what a number such as 1.200 means, as in a run.
        delimiter = {"delimiter": self.stored.provenance.delimiter}
        return _settings_with(delimiter | self.provenance.options, of_run)

    @contextmanager
    def open(self, settings: Settings, progress: Progress = silent) -> Iterator[OpenSource]:
        with open_file(self.reads, "parquet", self.partitions, progress) as source:
            open_rows = partial(as_input_rows, source.open_rows, self.stored.provenance)
            yield source._replace(open_rows=open_rows)

    def check_survey(self, source: OpenSource, detection: Detection, settings: Settings) -> None:
        check_intact(self.stored)
        check_as_good_as_input(self.stored.provenance, source.open_rows, detection, settings)

    def footer_fields(self, solved: Solved) -> dict[str, Any]:
        source = self.stored.provenance
        clues = None
        if source.number_clues is not None:
            clues = sorted(map(list, {*map(tuple, source.number_clues), *solved.detection.clues}))
        is_current = self.target.old and self.target.old.path == self.stored.path
        return solved.column_fields() | {
            "reasons": dict(Counter(source.reasons) + solved.counts.reasons),
            "number_clues": clues,
            "made_from": "result" if is_current else "earlier version",
            "column": source.column,
            "delimiter": source.delimiter,
            "read_as_format": source.read_as_format,
        }


def _settings_with(options: dict[str, Any], of_run: Settings) -> Settings:
    return _cached_settings(json.dumps(options), of_run.output)


@lru_cache(maxsize=64)
def _cached_settings(options: str, output: str) -> Settings:
    """Thousands of results have the same options, and checking those each time would be slow."""
    return Settings(inputs=(output,), output=output, **json.loads(options))

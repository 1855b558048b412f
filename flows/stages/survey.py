"""Read an input before the table is built: which content is it, and how large are its N?"""

from functools import partial
from typing import NamedTuple

from solver.progress import Progress

from ..deliveries.writes import Solve
from ..output.batch_encoder import BatchEncoder
from ..output.columns import column_types, result_schema
from ..reading.detection import Detection, detect
from ..reading.rows import Rows
from ..reading.validation import RowCounts, ValidatedBatch, Validator
from ..settings.options import Settings
from .staging import Staged, Stager, StagingPlace


class Survey(NamedTuple):
    """What the later stages need to know about an input that can be solved."""

    fingerprint: str
    content_bytes: int
    format_name: str
    detection: Detection
    staged: Staged | None
    columns: dict[str, str] | None = None
    """The type of each of the result's columns. Only a dry run needs them this early."""


def survey_file(
    write: Solve, settings: Settings, place: StagingPlace | None, progress: Progress
) -> Survey:
    """Detect a file's format and measure its N. Its rows are staged in ``place``.

    A dry run has no place. It decodes all columns here, as no later stage will.
    """
    if not place:
        return _dry_survey(write, settings, progress)
    file = write.input
    with write.open(settings, progress) as source:
        # Parquet needs no staging: its N can be read alone, and the rest is copied later. For a
        # small file, though, opening it twice is most of the cost.
        is_copied_later = source.format.name == "parquet" and write.reads.size >= place.memory
        stager = None
        if not is_copied_later:
            stager = Stager(place, partial(BatchEncoder, settings, file.path, file.stamp.size))
        try:
            only_n = is_copied_later and not settings.types
            detection = detect(source.open_rows, settings, only_n=only_n, keeper=stager)
            write.check_survey(source, detection, settings)
            fingerprint, content_bytes = source.content.fingerprint()
            staged = stager.staged if stager else None
            return Survey(fingerprint, content_bytes, source.format.name, detection, staged)
        except BaseException:
            if stager:
                stager.discard()
            raise


def _dry_survey(write: Solve, settings: Settings, progress: Progress) -> Survey:
    with write.open(settings, progress) as source:
        decoder = _Decoder(settings)
        detection = detect(source.open_rows, settings, keeper=decoder)
        write.check_survey(source, detection, settings)
        fingerprint, content_bytes = source.content.fingerprint()
    return Survey(fingerprint, content_bytes, source.format.name, detection, None, decoder.columns)


class _Decoder:
    """Takes the batches of a dry run, to find damage in columns that detection does not read."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._typed_columns = range(0)
        self.columns: dict[str, str] = {}

    def start(self, rows: Rows, validator: Validator) -> None:
        self.columns = column_types(result_schema(rows, validator, self._settings))
        is_text = rows.detected.header or rows.detected.keys
        self._typed_columns = range(0 if is_text else len(rows.schema))

    def prepare(self, validated: ValidatedBatch, counts: RowCounts) -> None:
        validated.batch.columns(self._typed_columns)

    def add(self, prepared: None, /) -> None:
        """Keep nothing."""

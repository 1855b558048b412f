"""``divsub annotate``: one table in, and the same table out with its answers."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from solver import Solver
from solver.memory import default_memory
from solver.plan import plan_table
from solver.progress import Progress

from ..arrays import texts, to_arrow
from ..errors import OUR_FAULT, RunError, UsageError, describe, printable
from ..execution.progress import Display, TerminalDisplay
from ..output.columns import added_fields, answer_columns, input_fields
from ..output.exports import EXPORTS, ExportLayout
from ..parquet.spans import Column
from ..reading.advice import advice
from ..reading.csv.splitter import as_arrow
from ..reading.detection import Detection
from ..reading.headers.names import unique_names
from ..reading.rows import Batch, GridBatch, Reason, Rows
from ..reading.validation import ValidatedBatch, Validator
from ..reports.text import listed
from ..storage.local import DraftFile
from .one_file import one_file, reading_options

_STANDARD_INPUT = 0
_STANDARD_OUTPUT = 1


def annotate(input: str, output: str | None, given: dict[str, Any], moves: bool | None) -> int:
    """Write every row with its winner or its reason, and return the exit status."""
    options = reading_options(input, given)
    moves = bool(moves)
    output = None if output == "-" else output
    suffix = os.path.splitext(output)[1].lower() if output else ".csv"
    if suffix not in EXPORTS or "://" in (output or ""):
        raise UsageError(f"--output must be a local file that ends in {', '.join(EXPORTS)}")
    if _would_overwrite_input(input, output):
        raise UsageError("the output is the input itself; choose another name")
    display = TerminalDisplay()
    written = 0
    with ExitStack() as stack:
        file = stack.enter_context(_output_file(output))
        opened = stack.enter_context(one_file(input, options))
        rows = opened.open_again()
        detection = opened.detection
        solver = Solver(plan_table(detection.spread, default_memory()))
        validator = Validator(rows, options)
        layout = _layout(
            rows, detection, validator, moves, typed=suffix != ".csv", is_printed=not output
        )
        export = stack.enter_context(EXPORTS[suffix](file, layout))
        # If the rows go to the terminal, a progress bar would be mixed into them.
        bar_display = Display() if file.isatty() else display
        progress = stack.enter_context(bar_display.bar("annotate", detection.spread.count))

        def annotated(batch: Batch) -> tuple[object, int]:
            validated = validator.validate(batch)
            columns = _cells(validated, rows, layout) + _answers(validated, solver, moves, progress)
            return export.prepare(columns, batch), len(validated.reasons)

        for prepared, count in stack.enter_context(closing(opened.map(rows, annotated))):
            export.write(prepared)
            written += count
        if written != layout.rows:
            raise RunError(
                f"{input} has {layout.rows:,} rows, but {written:,} were written. {OUR_FAULT}"
            )
    if output:
        display.say(f"wrote {printable(output)}; rows: {written:,}")
    for note in detection.notes:
        display.say(note)
    if not (reasons := detection.counts.reasons):
        return 0
    for line in (f"rows without a winner: {listed(reasons)}", *advice(reasons)):
        display.say(line)
    return 3


def _would_overwrite_input(input: str, output: str | None) -> bool:
    """Return whether both are one regular file, by name or through a shell's redirection."""
    source = _STANDARD_INPUT if input == "-" else input
    target = output or _STANDARD_OUTPUT
    try:
        return os.path.samefile(source, target) and os.path.isfile(target)
    except OSError:  # one of them is no local file, or does not exist yet
        return False


def _layout(
    rows: Rows,
    detection: Detection,
    validator: Validator,
    moves: bool,
    *,
    typed: bool,
    is_printed: bool,
) -> ExportLayout:
    fields = input_fields(rows, validator)[: len(rows.schema)] if typed else list(rows.schema)
    added = [*added_fields(moves=moves, lineage=False), pa.field("reason", pa.string())]
    added = [field.with_nullable(True) for field in added]
    names = unique_names([field.name for field in fields], [field.name for field in added])
    schema = pa.schema([*map(pa.Field.with_name, fields, names), *added])
    delimiter = rows.detected.character("delimiter") or ","
    count = detection.rows + len(detection.counts.total_lines)
    if not is_printed and delimiter != ";":  # a .csv file has commas or semicolons
        delimiter = ","
    return ExportLayout(schema, input=rows, rows=count, delimiter=delimiter)


def _cells(validated: ValidatedBatch, rows: Rows, layout: ExportLayout) -> list[Column]:
    """Return the input's columns. A row's extra fields are added to its last column."""
    batch = validated.batch
    width = len(rows.schema)
    columns = [batch.to_write(index) for index in range(width)]
    broken = np.isin(validated.reasons, [Reason.TOO_MANY_FIELDS, Reason.MALFORMED_JSON])
    if broken.any():
        import pyarrow.compute as pc

        at = np.flatnonzero(broken)
        delimiter = rows.detected.character("delimiter") or ","
        rest = batch.records(at)
        if isinstance(batch, GridBatch):
            rest = texts([delimiter.join(batch.cells(row)[width - 1 :]) for row in at.tolist()])
        columns[-1] = pc.replace_with_mask(as_arrow(columns[-1]), to_arrow(broken), rest)
    for index, converted in validated.converted.items():
        if layout.schema[index].type == converted.type:
            columns[index] = converted
    return columns


def _answers(
    validated: ValidatedBatch, solver: Solver, moves: bool, progress: Progress
) -> list[pa.Array]:
    """Return the added columns for all rows. A bad row has nulls for answers, and a reason."""
    _, answers = answer_columns(solver, validated.positions, moves, progress)
    is_good = validated.reasons == 0
    if is_good.all():
        return [*answers, pa.nulls(len(is_good), pa.string())]
    answer_of_row = to_arrow(np.cumsum(is_good) - 1, is_good)
    answers = [column.take(answer_of_row) for column in answers]
    return [*answers, validated.reason_texts(np.arange(len(is_good)))]


@contextmanager
def _output_file(path: str | None) -> Iterator[BinaryIO]:
    """Yield standard output, or a file that takes the place of ``path`` only if all goes well."""
    try:
        if path is None:
            # What is left in the buffer of `sys.stdout` would fail once more when Python exits.
            with open(sys.stdout.fileno(), "wb", closefd=False) as file:
                yield file
            return
        target = os.path.realpath(path)
        draft_path = os.path.join(os.path.dirname(target), f".{uuid.uuid4().hex}.draft")
        with DraftFile(draft_path, target) as draft:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft_path)
            yield draft.file
            draft.publish()
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = error.strerror or describe(error)
        raise RunError(f"cannot write {path or 'to standard output'}: {cause}") from error

"""The single files that ``divsub annotate`` writes: CSV, xlsx and Parquet."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ..errors import RunError
from ..parquet.writer import FileWriter, plan_file
from ..reading.rows import Batch, Rows
from ..reading.typed.arrow_types import as_text

MAX_SHEET_ROWS = 1 << 20
_MAX_SHEET_COLUMNS = 1 << 14
_MAX_CELL_CHARACTERS = 32_767

_FORMULA_START = r"^\s*[-+=@]"
_HARMLESS = r"^\s*(-+|[-+]?[\d.,' _]*([eE][-+]?\d+)?)\s*$"
"""Text that starts like a formula and is none: only dashes, or a signed number."""
_SHEET_NUMBER = r"^-?(0|[1-9]\d*)(\.\d+)?$"


class ExportLayout(NamedTuple):
    """The columns of an export, and what a writer must know about them."""

    schema: pa.Schema
    input: Rows
    rows: int
    delimiter: str


class Export(NamedTuple):
    """Takes a table batch by batch."""

    prepare: Callable[[list[pa.Array], Batch], Any]
    """Convert a batch's columns. Any thread may call this."""
    write: Callable[[Any], object]
    """Write what `prepare` returned. Calls must be in the order of the batches."""


def _as_frame(columns: list[pa.Array]) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(str(at), as_text(column)) for at, column in enumerate(columns)])


@contextmanager
def _csv(file: BinaryIO, layout: ExportLayout) -> Iterator[Export]:
    """Write CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    on_terminal = file.isatty()

    def as_csv(frame: pl.DataFrame) -> memoryview:
        for column in frame.get_columns():
            if (suspect := column.str.contains(_FORMULA_START)).any():
                is_formula = (suspect & ~column.str.contains(_HARMLESS)).fill_null(False)
                column = ("'" + column).zip_with(is_formula, column).alias(column.name)
            if on_terminal:
                column = column.str.replace_all(r"[\p{Cc}--[\t\n]]", "\ufffd")
            frame = frame.with_columns(column)
        frame.write_csv(text := io.BytesIO(), include_header=False, separator=layout.delimiter)
        return text.getbuffer()

    file.write(as_csv(pl.DataFrame([layout.schema.names], orient="row")))
    yield Export(lambda columns, _: as_csv(_as_frame(columns)), file.write)


@contextmanager
def _parquet(file: BinaryIO, layout: ExportLayout) -> Iterator[Export]:
    rows = layout.input
    stored = {
        index: column
        for index, column in enumerate(rows.stored or [])
        if layout.schema[index].type == rows.schema[index].type
    }
    schema = layout.schema.with_metadata(rows.schema.metadata or {})
    plan = plan_file(schema, stored, rows.sample)
    writer = FileWriter(file.write, plan)
    yield Export(lambda columns, _: plan.row_group(columns), writer.add)
    writer.finish()


@contextmanager
def _xlsx(file: BinaryIO, layout: ExportLayout) -> Iterator[Export]:
    """Write a workbook. A number is stored as one only if a sheet keeps all its digits."""
    import xlsxwriter

    if layout.rows >= MAX_SHEET_ROWS or len(layout.schema) > _MAX_SHEET_COLUMNS:
        raise RunError(
            f"a sheet holds {MAX_SHEET_ROWS - 1:,} rows of {_MAX_SHEET_COLUMNS:,} columns, and "
            f"this table has {layout.rows:,} of {len(layout.schema):,}; write .csv or .parquet"
        )

    def cells(index: int, column: pa.Array, batch: Batch) -> list[Any]:
        text = pl.Series(as_text(column))
        typed = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        numeric = batch.numeric(index) if index < len(layout.input.schema) else None
        if index == layout.input.n_index or any(is_kind(column.type) for is_kind in typed):
            numeric = np.ones(len(column), bool)
        if numeric is None:
            return text.to_list()
        kept = text.str.replace(r"^[-0.]*", "").str.count_matches(r"\d") <= 15
        if index == layout.input.n_index and column.type == pa.string():
            kept &= ~text.str.contains(".", literal=True)  # as written, it may be ambiguous
        is_number = (pl.Series(numeric) & kept & text.str.contains(_SHEET_NUMBER)).fill_null(False)
        return [
            float(cell) if number else cell for cell, number in zip(text, is_number, strict=True)
        ]

    def write(rows: Iterator[tuple[Any, ...]]) -> None:
        for row, written in zip(rows, numbers, strict=False):
            for at, cell in enumerate(row):
                if type(cell) is float:
                    sheet.write_number(written, at, cell, all_digits if abs(cell) >= 1e11 else None)
                elif cell and len(cell) > _MAX_CELL_CHARACTERS:
                    raise RunError(
                        f"row {written + 1:,} has more text than a sheet's cell holds; "
                        "write .csv or .parquet"
                    )
                elif cell and cell.startswith("<r>"):  # which XlsxWriter would take for XML
                    sheet.write_rich_string(written, at, "<", "r", cell[2:])
                elif cell:
                    sheet.write_string(written, at, cell)

    def prepare(columns: list[pa.Array], batch: Batch) -> Iterator[tuple[Any, ...]]:
        return zip(*(cells(at, column, batch) for at, column in enumerate(columns)), strict=True)

    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(
            file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        )
        sheet = book.add_worksheet(layout.input.detected.sheet)
        numbers = count()
        all_digits = book.add_format({"num_format": "0"})
        write(iter([tuple(layout.schema.names)]))
        yield Export(prepare, write)
        book.close()


EXPORTS: dict[str, Callable[[BinaryIO, ExportLayout], AbstractContextManager[Export]]] = {
    ".csv": _csv,
    ".xlsx": _xlsx,
    ".parquet": _parquet,
}

"""The single files that ``divsub annotate`` writes: CSV, xlsx and Parquet."""

import io
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime, time, timedelta
from itertools import count
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ..arrays import matches, read_only, texts, to_arrow
from ..errors import RunError
from ..parquet.kernels import string_views
from ..parquet.spans import Column, TextSpans, spans_of
from ..parquet.writer import FileWriter, plan_file
from ..reading.csv.splitter import as_arrow
from ..reading.rows import Batch, Rows, SheetBatch
from ..reading.typed.arrow_types import as_text

MAX_SHEET_ROWS = 1 << 20
_MAX_SHEET_COLUMNS = 1 << 14
_MAX_CELL_CHARACTERS = 32_767

_FORMULA_START = r"^\s*[-+=@]"
_MAY_START_FORMULA = np.isin(np.arange(256), list(b"-+=@ \t\n\v\f\r\xc2\xe1\xe2\xe3"))
"""The first bytes of such text. The last four start the spaces that are not ASCII."""
_HARMLESS = r"^\s*(-+|[-+]?[\d.,:' _]*([eE][-+]?\d+)?)\s*$"
"""Text that starts like a formula and is none: only dashes, or a signed number or duration."""
_SHEET_NUMBER = re.compile(r"(?a)-?(?=[0.]*(\.?\d){1,15}\Z)(0|[1-9]\d*)(\.\d+)?")
"""Matches a plain number of which a sheet keeps all the digits."""
_DISPLAY_FORMATS = {
    float: "0",  # a sheet would show a long number as 1.23457E+11
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


class ExportLayout(NamedTuple):
    """The columns of an export, and what a writer must know about them."""

    schema: pa.Schema
    input: Rows
    rows: int
    delimiter: str


class Export(NamedTuple):
    """Takes a table batch by batch."""

    prepare: Callable[[list[Column], Batch], Any]
    """Convert a batch's columns. Any thread may call this."""
    write: Callable[[Any], object]
    """Write what `prepare` returned. Calls must be in the order of the batches."""


@contextmanager
def _csv(file: BinaryIO, layout: ExportLayout) -> Iterator[Export]:
    """Write CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    is_terminal = file.isatty()

    def as_csv(columns: list[Column]) -> memoryview:
        frame = pl.DataFrame({str(at): _safe_text(column) for at, column in enumerate(columns)})
        if is_terminal:
            frame = frame.select(pl.all().str.replace_all(r"[\p{Cc}--[\t\n]]", "\ufffd"))
        frame.write_csv(text := io.BytesIO(), include_header=False, separator=layout.delimiter)
        return text.getbuffer()

    file.write(as_csv([texts([name]) for name in layout.schema.names]))
    yield Export(lambda columns, _: as_csv(columns), file.write)


def _safe_text(column: Column) -> pl.Series:
    """Give Polars a column's text where it lies, with an apostrophe before each formula."""
    text = spans_of(column if isinstance(column, TextSpans) else as_text(column))
    views = string_views(read_only(text.data), text.spans)
    buffers = [to_arrow(text.is_present()).buffers()[1], *map(pa.py_buffer, (views, text.data))]
    cells = pl.Series(pa.Array.from_buffers(pa.string_view(), len(views), buffers))
    first_bytes = views.view(np.uint8)[:, 4]
    if not _MAY_START_FORMULA.take(first_bytes).any():
        return cells  # as most columns do, and searching them would take longer than writing them
    is_formula = cells.str.contains(_FORMULA_START) & ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(is_formula, cells)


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

    def write(rows: Iterator[tuple[Any, ...]]) -> None:
        for row, written in zip(rows, numbers, strict=False):
            for at, cell in enumerate(row):
                if type(cell) is float and abs(cell) < 1e11:
                    sheet.write_number(written, at, cell)
                elif type(cell) is not str:
                    sheet.write(written, at, cell, formats.get(type(cell)))
                elif len(cell) > _MAX_CELL_CHARACTERS:
                    raise RunError(
                        f"row {written + 1:,} has more text than a sheet's cell holds; "
                        "write .csv or .parquet"
                    )
                elif cell.startswith("<r>"):  # which XlsxWriter would take for XML
                    sheet.write_rich_string(written, at, "<", "r", cell[2:])
                elif cell:
                    sheet.write_string(written, at, cell)

    def prepare(columns: list[Column], batch: Batch) -> Iterator[tuple[Any, ...]]:
        cells = (
            _sheet_cells(as_arrow(column), at, batch, layout.input)
            for at, column in enumerate(columns)
        )
        return zip(*cells, strict=True)

    with tempfile.TemporaryDirectory() as folder:
        # XlsxWriter would hide an error of the file in one of its own, and leave its archive open.
        archive = io.BytesIO()
        book = xlsxwriter.Workbook(
            archive, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        )
        sheet = book.add_worksheet(layout.input.detected.sheet)
        numbers = count()
        formats = {
            kind: book.add_format({"num_format": form}) for kind, form in _DISPLAY_FORMATS.items()
        }
        write(iter([tuple(layout.schema.names)]))
        yield Export(prepare, write)
        book.close()
    file.write(archive.getbuffer())


def _sheet_cells(column: pa.Array, index: int, batch: Batch, rows: Rows) -> list[Any]:
    """Return a column as text, numbers, and whatever else the input's own sheet had in it."""
    cells: list[Any] = as_text(column).to_pylist()
    typed = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    is_number = np.full(len(cells), any(is_kind(column.type) for is_kind in typed))
    is_input = index < len(rows.schema)
    if index == rows.n_index and column.type == pa.string():
        is_number = ~matches(column, r"\.")  # as written, it may be ambiguous
    elif is_input and (numeric := batch.numeric(index)) is not None:
        is_number |= numeric
    for row in np.flatnonzero(is_number).tolist():
        if _SHEET_NUMBER.fullmatch(cells[row] or ""):
            cells[row] = float(cells[row])
    if is_input and isinstance(batch, SheetBatch):
        for row, value in batch.values(index).items():
            cells[row] = value
    return cells


EXPORTS: dict[str, Callable[[BinaryIO, ExportLayout], AbstractContextManager[Export]]] = {
    ".csv": _csv,
    ".xlsx": _xlsx,
    ".parquet": _parquet,
}

"""Without its input, a rewrite gives what a fresh run gives, or leaves the result as it was."""

import io
import json
import tempfile

import pyarrow as pa
import pytest
import xlsxwriter
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from tests.flows.deliveries.histories import model_settings
from tests.site import Site, call_main, parquet, tables

NUMBERS = [1.125, 3.5, 420, 440.0000000000001, 1200]
TEXTS = ["1.125", "1,200", "3,5", "0,125", "00420", "01/03/2026", "yes", "x", None]
N_CELLS = [6, 7, 12, "1,000", "1.000", "x"]
TYPES = [None, "text", "int", "float", "decimal(12,2)", "date:%d/%m/%Y", "date:%m/%d/%Y", "bool"]
NAMES = ("Move", "b", "n")

CELLS = st.sampled_from(NUMBERS + TEXTS)
ROWS = st.lists(st.tuples(CELLS, CELLS, st.sampled_from(N_CELLS)), min_size=1, max_size=3)
DECLARATIONS = st.fixed_dictionaries(
    {
        "types": st.tuples(*[st.sampled_from(TYPES)] * 2, st.sampled_from([None, "int"])),
        "moves": st.booleans(),
        "mark": st.sampled_from(["", "", ".", ","]),
    }
)


def as_csv(rows, delimiter=","):
    quoted = [["" if cell is None else f'"{cell}"' for cell in row] for row in rows]
    return "\n".join(map(delimiter.join, [NAMES, *quoted]))


def as_json(rows):
    return "\n".join(json.dumps(dict(zip(NAMES, row, strict=True))) for row in rows)


def as_columns(rows):
    first, second, n = zip(*rows, strict=True)
    return {
        "Move": pa.array([cell and str(cell) for cell in first], pa.string()),
        "b": pa.array([cell if cell in NUMBERS else None for cell in second], pa.float64()),
        "n": list(map(str, n)),
    }


def as_arrow(rows):
    table = pa.table(as_columns(rows))
    with pa.ipc.new_file(file := io.BytesIO(), table.schema) as writer:
        writer.write(table)
    return file.getvalue()


def fill(sheet, rows):
    for at, row in enumerate([NAMES, *rows]):
        for index, cell in enumerate(row):
            sheet.write(at, index, cell)


def as_xlsx(rows):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        fill(book.add_worksheet(), rows)
    return file.getvalue()


def as_xls(rows):
    book = xlwt.Workbook()
    fill(book.add_sheet("a"), rows)
    book.save(file := io.BytesIO())
    return file.getvalue()


WRITERS = {
    "a.csv": as_csv,
    "semicolons.csv": lambda rows: as_csv(rows, ";"),
    "a.jsonl": as_json,
    "a.parquet": lambda rows: parquet(**as_columns(rows)),
    "a.arrow": as_arrow,
    "a.xlsx": as_xlsx,
    "a.xls": as_xls,
}


def arguments(declaration):
    entries = zip(("move", "b", "k"), declaration["types"], strict=True)
    types = ",".join(f"{name}={kind}" for name, kind in entries if kind)
    moves = "--moves" if declaration["moves"] else "--no-moves"
    return ["--types", types, moves, "--decimal-mark", declaration["mark"]]


def outcome(output):
    """Return the result, and how many rows are rejected. A stored row's line may be unknown."""
    (result,) = tables(output / "results").values()
    rejects = sum(map(len, tables(output / "rejects").values()))
    return result.schema.remove_metadata(), result.to_pylist(), rejects


@pytest.mark.parametrize("name", WRITERS)
@model_settings(8)
@given(
    rows=ROWS, declarations=st.lists(DECLARATIONS, min_size=2, max_size=3), is_gone=st.booleans()
)
def test_a_rewrite_equals_a_fresh_run(name, rows, declarations, is_gone):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        content = WRITERS[name](rows)
        path = site.put(f"k=7/{name}", content)
        site.call()
        for at, declaration in enumerate(declarations):
            fresh = site.root / f"fresh{at}"
            call_main("run", path, "-o", fresh, "--no-tracking", *arguments(declaration))
            before = outcome(site.output)
            if is_gone:
                path.unlink()
            done = call_main("rewrite", site.output, "--max-shrink=100%", *arguments(declaration))
            site.put(f"k=7/{name}", content)
            if done.returncode == 1:
                assert is_gone
                assert "its input is gone" in done.stderr
                assert outcome(site.output) == before
            else:
                assert outcome(site.output) == outcome(fresh)

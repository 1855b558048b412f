import csv
import os
import subprocess
from datetime import date, datetime, time, timedelta

import openpyxl
import polars as pl
import pyarrow.parquet as pq
import pytest

from divsub.commands.annotate import annotate
from divsub.errors import RunError
from divsub.output import exports
from divsub.reading.rows import Rows
from tests.flows.reading.workbook.test_reader import xlsx
from tests.site import DIVSUB, call_main, divsub, parquet

CONTENT = "id,N\n=1+1,1e1\n007,-5\n<r>x</r>,9007199254740993\nlong,7,more\n"


def test_every_row_comes_back_in_order_with_n_as_written(site):
    done = call_main("annotate", "-", input=CONTENT)
    assert (done.returncode, done.stdout.splitlines()) == (
        3,
        [
            "id,N,winner,reason",
            "'=1+1,1e1,Jon,",
            "007,-5,,negative",
            "<r>x</r>,9007199254740993,Arya,",
            'long,"7,more",,too many fields',
        ],
    )


@pytest.mark.parametrize(
    ("content", "printed"),
    [
        (
            "a;n\nx;12\nTotal;12\n",
            "a;n;winner;move;next_n;reason\nx;12;Jon;divide 2;6;\nTotal;12;;;;total\n",
        ),
        (
            '{"n": 6, "reason": 1.10}\n',
            "n,reason_input,winner,move,next_n,reason\n6,1.10,Arya,,,\n",
        ),
        ("n\n", "n,winner,move,next_n,reason\n"),
    ],
)
def test_a_pipe_of_any_text_format_is_read(content, printed):
    done = divsub("annotate", "/dev/stdin", "--moves", input=content)
    assert (done.returncode, done.stdout) == (0, printed)


def test_a_formula_is_defused_after_any_kind_of_space(site):
    spaces = [chr(code) for code in range(0x3001) if chr(code).isspace() and not 28 <= code < 32]
    formulas = [f"{space}=A1" for space in spaces] + [f"{sign}A1" for sign in "-+=@"]
    columns = {f"c{at}": ["plain", formula] for at, formula in enumerate(formulas)}
    with open(
        written(site, "a.parquet", parquet(**columns, n=[6, 6]), "a.csv"), newline=""
    ) as file:
        _, first, second = csv.reader(file)
    assert first[: len(formulas)] == ["plain"] * len(formulas)
    assert second[: len(formulas)] == [f"'{formula}" for formula in formulas]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_text_of_any_length_comes_back_as_it_was(site, name):
    cells = [None, *("é" * (size % 2) + "abcdefghijklmnopqrst"[:size] for size in range(21)), 'a"b']
    frame = pl.DataFrame({"n": 6, "text": cells + cells[::-1]})
    content = frame.write_csv() if name == "a.csv" else frame.write_ndjson()
    assert pl.read_csv(written(site, name, content, "b.csv"))["text"].equals(frame["text"])


def written(site, name, content, output):
    annotate(str(site.put(name, content)), str(site.root / output), {}, moves=False)
    return site.root / output


def test_a_sheet_has_no_formula_and_keeps_long_numbers(site):
    sheet = openpyxl.load_workbook(written(site, "a.csv", CONTENT, "a.xlsx")).active
    assert [row[:2] for row in sheet.values][1:4] == [
        ("=1+1", "1e1"),
        ("007", -5),
        ("<r>x</r>", "9007199254740993"),
    ]
    assert sheet["A2"].data_type == "s"
    content = parquet(n=[6, 10**15], x=[0.5, None])
    sheet = openpyxl.load_workbook(written(site, "b.parquet", content, "b.xlsx")).active
    assert [row[:2] for row in sheet.values][1:] == [(6, 0.5), (str(10**15), None)]


def test_parquet_keeps_types_and_bad_rows(site):
    path = written(site, "a.parquet", parquet(n=[6.0, 0.5], tags=[[1], []]), "b.parquet")
    assert pq.read_table(path).to_pydict() == {
        "n": [6.0, 0.5],
        "tags": [[1], []],
        "winner": ["Arya", None],
        "reason": [None, "fractional"],
    }


def test_the_output_is_whole_or_as_it_was_and_never_the_input(site, monkeypatch):
    before = written(site, "a.csv", "n\n6\n", "a.xlsx").read_bytes()
    monkeypatch.setattr(exports, "MAX_SHEET_ROWS", 2)
    with pytest.raises(RunError, match="a sheet holds 1 rows"):
        written(site, "a.csv", "n\n6\n7\n", "a.xlsx")
    assert (site.root / "a.xlsx").read_bytes() == before
    assert sorted(path.name for path in site.root.iterdir()) == ["a.xlsx", "in"]
    (site.root / "link.csv").symlink_to(site.landing / "a.csv")
    assert call_main("annotate", "in/a.csv", "-o", "link.csv", cwd=site.root).returncode == 2
    assert (site.landing / "a.csv").read_text() == "n\n6\n7\n"


def test_a_sheet_keeps_its_dates_and_numbers(site, capsys):
    cells = [6, datetime(2026, 1, 2, 9, 30), time(9, 30), timedelta(hours=30), True, 1 / 3, "007"]
    rows = [["n", *"abcdefgh"], [*cells, date(2026, 1, 2), "2026-01-02"]]
    path = written(site, "a.xlsx", xlsx(a=rows), "b.xlsx")
    _, row = openpyxl.load_workbook(path).active.values
    assert list(row) == [*cells, datetime(2026, 1, 2), "2026-01-02", "Arya", None]
    assert f"wrote {path}; rows: 1" in capsys.readouterr().err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("rows", [1, 50_000])
def test_a_full_standard_output_is_not_blamed_on_the_input(site, rows):
    command = [DIVSUB, "annotate", site.put("a.csv", "n\n" + "6\n" * rows)]
    with open("/dev/full", "wb") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr == "divsub: cannot write to standard output: No space left on device\n"


def test_a_lost_batch_leaves_no_output(site, monkeypatch):
    monkeypatch.setattr("divsub.reading.text.BLOCK_BYTES", 1024)
    monkeypatch.setattr(Rows, "map", lambda rows, work: (work(b) for b in list(rows.batches)[1:]))
    with pytest.raises(RunError, match="has 50,000 rows, but"):
        written(site, "a.csv", "n\n" + "6\n" * 50_000, "b.csv")
    assert not (site.root / "b.csv").exists()

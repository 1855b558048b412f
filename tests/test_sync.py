"""examples/sync.sql keeps a DuckDB table equal to results/."""

import os
import re
import shutil
import tempfile
import threading
from contextlib import chdir, suppress
from datetime import datetime
from decimal import Decimal
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from divsub import scan_results
from divsub.commands.forget import forget
from divsub.commands.restore import restore
from divsub.commands.rewrite import rewrite
from divsub.storage.local import LocalStorage
from tests.site import ROOT, Site, parquet, tables

SCRIPT = (ROOT / "examples/sync.sql").read_text()
LONG_ID = 2**53 + 1


@pytest.fixture
def db(site, monkeypatch):
    monkeypatch.chdir(site.root)
    return duckdb.connect()


def without_nulls(rows):
    return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]


def table_rows(db):
    table = db.sql("select * exclude (result_file) from results order by n").to_arrow_table()
    return without_nulls(table.to_pylist())


def synced(db):
    db.execute(SCRIPT)
    return table_rows(db)


def test_the_table_follows_every_kind_of_change(site, db):
    site.run(allow_empty=True)
    assert synced(db) == []
    site.put("it's/a.csv", "id,n\nA,1\nB,2\n")
    site.put("empty.csv", "n\n")
    for change in [
        lambda: site.run(),
        lambda: site.solve("b.csv", "n,filename\n3,x\n"),
        lambda: site.solve("b.csv", "n,filename\n4,x\n5,y\n"),
        lambda: site.solve("b.csv", "n,renamed\n4,x\n5,y\n"),
        lambda: (site.landing / "b.csv").rename(site.landing / "c.csv") and site.run(),
        lambda: site.run(moves=True),
        lambda: forget("out", ["in/c.csv"], gone=False),
        lambda: forget("out", ["in"], gone=False),
        lambda: site.run(),
    ]:
        change()
        assert synced(db) == sorted(without_nulls(site.rows()), key=lambda row: row["n"])


NAMES = st.sampled_from(["a", "day=01/b", "day=02/c"])
CELLS = st.sampled_from([LONG_ID, 7, 7.0, 19.9, "9.50", "free", None])
STEPS = st.one_of(
    st.tuples(st.just("deliver"), NAMES, st.sampled_from(["x", "x", "y"]), CELLS),
    st.tuples(st.just("move"), NAMES, NAMES),
    st.tuples(st.just("forget"), NAMES),
    st.tuples(st.just("rewrite"), st.sampled_from(["x=int", "x=float", "x=text", "y=text"])),
    st.tuples(st.just("restore"), st.integers(0, 9)),
)


def take_step(site, step, n):
    def path(name):
        return site.landing / f"{name}.parquet"

    superseded = sorted((site.output / "superseded/results").rglob("*.parquet"))
    loaded = [file["source"] for file in site.status()["files"]]
    match step:
        case "deliver", name, column, cell:
            site.solve(f"{name}.parquet", parquet(n=[n], **{column: [cell]}), types="")
        case "move", old, new if path(old).exists() and not path(new).exists():
            os.renames(path(old), path(new))
            site.run(types="")
        case "forget", name if str(path(name)) in loaded:
            forget("out", [str(path(name))], gone=False)
        case "rewrite", types:
            assert rewrite("out", [], {"types": types, "max_shrink": "100%"}) in (0, 3)
        case "restore", choice if superseded:
            assert restore("out", [str(superseded[choice % len(superseded)])]) == 0


def as_number(cell):
    """Return a cell's exact value, whichever type its column has."""
    return cell if cell in (None, "free") else Decimal(str(cell))


@settings(max_examples=12, phases=[Phase.generate])
@given(st.lists(CELLS, min_size=2, max_size=2), st.lists(STEPS, min_size=4, max_size=8))
def test_after_any_history_the_table_is_a_fresh_one_and_has_the_results_values(cells, steps):
    first = [("deliver", "a", "x", cells[0]), ("deliver", "day=01/b", "x", cells[1])]
    with tempfile.TemporaryDirectory() as root, chdir(root):
        site = Site(root)
        site.run(allow_empty=True)
        db = duckdb.connect()
        for n, step in enumerate(first + steps):
            take_step(site, step, n)
            fresh = duckdb.connect().execute(SCRIPT)
            table = db.execute(SCRIPT).sql("from results order by all").to_arrow_table()
            assert table == fresh.sql("from results order by all").to_arrow_table()

            in_table = {
                (row["result_file"], row["n"], as_number(row.get("x")), as_number(row.get("y")))
                for row in table.to_pylist()
            }
            in_results = {
                (f"out/results/{path}", row["n"], as_number(row.get("x")), as_number(row.get("y")))
                for path, result in tables(site.output / "results").items()
                for row in result.to_pylist()
            }
            assert in_table == in_results
            assert len(table) == len(in_results)


class Sample(NamedTuple):
    """A value that a cast to a similar type would change, and the ways to write it as text."""

    cells: pa.Array
    texts: tuple


def sample(value, kind, *texts):
    return Sample(pa.array([value], kind), texts or (str(value),))


NOON = datetime(2026, 3, 1, 12, 30, 15, 123456)
SAMPLES = {
    "null": sample(None, pa.null(), None),
    "bool": sample(True, None, "true"),
    "int8": sample(-128, "i1"),
    "int32": sample(2**24 + 1, "i4"),
    "int64": sample(-LONG_ID, "i8"),
    "uint32": sample(2**32 - 1, "u4"),
    "uint64": sample(2**64 - 1, "u8"),
    "float16": sample(1.5, "f2"),
    "float32": sample(0.1, "f4"),
    "float64": sample(0.1 + 0.2, "f8"),
    "price": sample(Decimal("19.49"), pa.decimal128(12, 2)),
    "rate": sample(Decimal("1.2345678901234567891"), pa.decimal128(20, 19)),
    "digits36": sample(10**36 - 1, pa.decimal128(36, 0)),
    "digits37": sample(10**37 - 1, pa.decimal128(37, 0)),
    "text": sample("007 é", None),
    "category": sample("1.50", pa.dictionary(pa.int32(), pa.string())),
    "json": sample('{"a": 1.50}', pa.json_()),
    "bytes": sample("é".encode(), None, "é"),
    "other_bytes": sample(b"ok\xff", None, r"ok\xFF", r"ok\xff"),
    "date": sample(NOON.date(), None),
    "time": sample(NOON.time(), None),
    "millis": sample(1, pa.timestamp("ms"), "1970-01-01 00:00:00.001"),
    "micros": sample(datetime.max, None),
    "nanos": sample(10**18 + 1, pa.timestamp("ns"), "2001-09-09 01:46:40.000000001"),
    "utc": sample(NOON, pa.timestamp("us", "UTC"), f"{NOON}+00", f"{NOON}+00:00"),
    "ints": sample([LONG_ID], None),
    "floats": sample([0.5], None),
    "texts": sample(["a, b", "c"], None, "['a, b', c]", '["a, b","c"]'),
    "struct": sample({"n": [{"a": 1}]}, None, "{'n': [{'a': 1}]}", '{"n":[{"a":1}]}'),
    "other_struct": sample({"n": 0.5}, None, "{'n': 0.5}", '{"n":0.5}'),
    "map": sample([(1, "a")], pa.map_(pa.int32(), pa.string()), "{1=a}", '[[1,"a"]]'),
}


def test_any_two_types_keep_their_values_in_the_table_as_in_scan_results(site, db):
    """Each sample has one file, with a column for each pair of samples that it is in."""
    pairs = {" ".join(pair): pair for pair in combinations(SAMPLES, 2)}
    row_of = {name: row for row, name in enumerate(SAMPLES)}
    for name, each in SAMPLES.items():
        columns = {column: each.cells for column, pair in pairs.items() if name in pair}
        site.put(f"{name}.parquet", parquet(n=[row_of[name]], **columns))
    site.run(threads=1)
    db.execute("SET TimeZone = 'UTC'").execute(SCRIPT)
    table = db.sql("from results order by n").to_arrow_table()
    frame = scan_results("out").sort("n").collect()
    frame = frame.cast({pl.Int128: pl.Decimal(38, 0)})  # as Arrow has no such integers
    for column, pair in pairs.items():
        in_table, in_frame = table[column], frame[column].to_arrow()
        is_text = in_table.type == pa.string()
        if "null" not in pair:
            assert is_text == (frame[column].dtype == pl.String), column
        for name in pair:
            each, row = SAMPLES[name], row_of[name]
            expected = each.texts if is_text else each.cells.to_pylist()
            assert in_table[row].as_py() in expected, column
            assert in_frame[row].as_py() in expected, column


def test_names_that_differ_in_case_and_folder_keys_follow_the_same_rule(site, db):
    site.put("a.parquet", parquet(n=[1], Flag=[True], shop=["é".encode()]))
    site.put("shop=é/b=1.parquet", parquet(n=[2], flag=[7]))
    site.run()
    rows = synced(db)
    assert [row["Flag"] for row in rows] == ["true", "7"]
    assert [row["shop"] for row in rows] == ["é", "é"]
    assert "b" not in db.table("results").columns


def test_a_result_without_rows_changes_no_type(site, db):
    site.put("a.parquet", parquet(n=[1], x=[5]))
    site.put("b.csv", "n,x\n")
    site.run()
    assert synced(db)[0]["x"] == 5


def test_a_nested_field_is_not_taken_for_a_column(site, db):
    site.put("a.parquet", parquet(s=[{"x": [{"n": 0.5}], "y": "a"}], n=[1], x=[5], last=[[1]]))
    site.run()
    assert synced(db) == site.rows()


def test_a_corrected_file_leaves_no_type_behind(site, db):
    site.solve("a.parquet", parquet(n=[1], id=[LONG_ID]))
    site.solve("b.parquet", parquet(n=[2], id=[7.0]))
    synced(db)
    site.solve("b.parquet", parquet(n=[2], id=[7]))
    assert [row["id"] for row in synced(db)] == [LONG_ID, 7]


def test_folder_keys_are_text_columns_unless_a_file_has_its_own(site, db):
    site.put("day=01/a.csv", "n\n1\n")
    site.put("day=02/the shop=it's%20new/b.csv", "n\n2\n")
    site.put("day=03/c.csv", "n,day\n3,mine\n")
    site.put("day=__HIVE_DEFAULT_PARTITION__/d.csv", "n\n4\n")
    site.put("e.csv", "n\n5\n")
    site.run()
    keys = [(row.get("day"), row.get("the shop")) for row in synced(db)]
    assert keys == [("01", None), ("02", "it's new"), ("mine", None), (None, None), (None, None)]


def test_any_name_of_a_column_or_a_file_is_synced(site, db):
    names = {
        "result_file": ["own"],
        'a, "b"': [LONG_ID],
        "{0} $$": [1],
        "": [2],
        "c": [3],
        "C": [4],
    }
    site.put(os.fsdecode(b"caf\xe9.parquet"), parquet(n=[1], **names))
    site.put("b.parquet", parquet(n=[2], **{'a, "b"': [0.5]}))
    site.run()
    first = synced(db)[0]
    assert first["result_file_1"] == "own"
    assert first['a, "b"'] == str(LONG_ID)
    assert [first[name] for name in ("{0} $$", "C4", "c", "C_2")] == [1, 2, 3, 4]


def sync_past_errors(db):
    """Sync in a new session as DuckDB 1.5's command line does, which goes on after an error."""
    session = db.cursor()
    for statement in session.extract_statements(SCRIPT):
        with suppress(duckdb.Error):
            session.execute(statement)


@pytest.mark.parametrize("folder", ["other", "out/results"])
def test_without_an_output_the_sync_fails_and_leaves_the_table(site, db, folder):
    site.solve("a.csv", "n\n1\n")
    before = synced(db)
    (site.landing / folder).mkdir(parents=True)
    with chdir(site.landing):
        with pytest.raises(duckdb.Error, match="out/ is not an output of divsub"):
            db.execute(SCRIPT)
        sync_past_errors(db)
    assert table_rows(db) == before


def test_results_that_were_copied_alone_are_synced(site, db):
    site.solve("a.csv", "n\n1\n")
    shutil.rmtree(site.output / ".divsub")
    assert synced(db) == site.rows()


def test_a_failed_sync_changes_nothing_although_the_client_goes_on(site, db):
    site.solve("a.csv", "n\n1\n")
    before = synced(db)
    Path(site.solve("b.csv", "n\n2\n").result).write_text("damaged")
    sync_past_errors(db)
    assert table_rows(db) == before


def test_a_sync_during_a_run_is_put_right_by_the_next(site, db, monkeypatch):
    lock = threading.Lock()

    def move_and_sync(self, path, to, move=LocalStorage.move):
        with lock:
            move(self, path, to)
            synced(db)

    for name in "abc":
        site.solve(f"{name}.csv", f"n\n{ord(name)}\n")
    synced(db)
    site.put("a.csv", "n\n1\n")
    site.put("d.csv", "n\n2\n")
    os.rename(site.landing / "b.csv", site.landing / "c.csv")
    monkeypatch.setattr(LocalStorage, "move", move_and_sync)
    site.run()
    assert [row["n"] for row in synced(db)] == [1, 2, 98]


def test_the_dbt_model_has_the_statements_of_the_script():
    model = (ROOT / "examples/dbt_results.sql").read_text()
    header, query = re.search(r"(?s)config\) %}\n(.*){% endcall %}\n\n(.*)\n", model).groups()
    assert SCRIPT.endswith(f"{header}\nCREATE OR REPLACE TABLE results AS {query};\n")

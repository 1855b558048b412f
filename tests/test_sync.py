"""examples/sync.sql keeps a DuckDB table equal to results/."""

import os
import threading
from pathlib import Path

import duckdb
import pytest

from divsub.commands.forget import forget
from divsub.storage.local import LocalStorage
from tests.site import ROOT

SCRIPT = (ROOT / "examples/sync.sql").read_text()


@pytest.fixture
def db(site, monkeypatch):
    monkeypatch.chdir(site.root)
    return duckdb.connect()


def synced(db):
    db.execute(SCRIPT)
    rows = db.sql("select * exclude (result_file) from results order by n").to_arrow_table()
    return [{k: v for k, v in row.items() if v is not None} for row in rows.to_pylist()]


def assert_in_sync(db, site):
    rows = [{k: v for k, v in row.items() if v is not None} for row in site.rows()]
    assert synced(db) == sorted(rows, key=lambda row: row["n"])


def test_the_table_follows_every_kind_of_change(site, db):
    assert synced(db) == []
    site.put("it's/day=1/a.csv", "id,n\nA,1\nB,2\n")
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
        assert_in_sync(db, site)


def test_a_column_gets_its_new_type_when_all_results_are_made_again(site, db):
    site.solve("a.csv", "n,amount\n1,5\n")
    synced(db)
    site.run(types="amount=int")
    assert synced(db) == [{"n": 1, "amount": 5, "winner": "Arya"}]


def test_the_rows_of_unchanged_files_are_not_read(site, db):
    result = Path(site.solve("a.csv", "n\n1\n").result)
    synced(db)
    with result.open("r+b") as file:
        file.write(b"PAR1" + bytes(40))
    site.solve("b.csv", "n\n2\n")
    assert [row["n"] for row in synced(db)] == [1, 2]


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


def test_a_file_that_is_replaced_between_its_footer_and_its_rows_is_read_again(site, db):
    site.solve("a.csv", "n\n1\n")
    footers, rows = SCRIPT.split("CREATE OR REPLACE TEMP TABLE unchanged")
    db.execute(footers)
    site.solve("a.csv", "n\n2\n")
    db.execute(f"CREATE OR REPLACE TEMP TABLE unchanged{rows}")
    site.solve("a.csv", "n\n1\n")
    assert_in_sync(db, site)

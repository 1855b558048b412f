"""Each task in docs/tasks.md runs as it is written, and leaves what the page says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb

from solver import winner
from tests.site import ROOT

# Stands in for DuckDB's command line, which its Python package lacks.
DUCKDB = """duckdb() {
    python -c 'import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.stdin.read())' "$1"
}
"""


def code(title, language):
    sections = (ROOT / "docs/tasks.md").read_text().split("\n## ")
    (section,) = [section for section in sections if section.startswith(title)]
    (block,) = re.findall(rf"(?s)```{language}\n(.*?)```", section)
    return block


def follow(title, site):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["bash", "-e", "-o", "pipefail", "-c", DUCKDB + code(title, "sh")]
    done = subprocess.run(command, cwd=site.root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_daily_landing_folder_keeps_the_archived_day(site):
    follow("Load a daily", site)
    assert site.column("id") == ["A1", "A2", "B1"]


def test_a_monitor_hears_of_a_missing_folder(site):
    printed = follow("Monitor a schedule", site)
    assert "all is well" in printed
    assert printed.endswith("call someone\n")


def test_an_overwritten_result_is_restored(site):
    follow("Undo a mistake", site)
    assert site.column() == [6, 12, 16, 17]


def test_types_are_declared_after_the_input_has_gone(site):
    follow("Declare types late", site)
    assert str(sum(site.column("amount"))) == "24.90"


def test_a_resend_is_skipped_and_a_correction_replaces(site):
    follow("Handle a partner", site)
    assert site.column() == [6, 13]
    assert site.superseded() == [6, 12]


def test_an_overwritten_dataset_loses_its_old_parts(site):
    follow("Follow a dataset", site)
    assert site.column() == [6, 16]
    assert site.superseded() == [6, 12]


def test_corrected_rejects_turn_the_run_green(site):
    assert follow("Fix rejects", site).startswith("exit status 3\n")
    assert (site.root / "review.xlsx").exists()
    assert site.column() == [6, 12]
    assert site.rejects() == []


def test_the_warehouse_has_the_latest_row_of_each_id(site):
    shutil.copy(ROOT / "examples/sync.sql", site.root)
    follow("Feed a warehouse", site)
    warehouse = duckdb.connect(site.root / "warehouse.db").execute(code("Feed a warehouse", "sql"))
    latest = warehouse.sql("select id, n from latest order by id").fetchall()
    assert latest == [("A1", 6), ("A2", 16)]


def test_the_losing_positions_are_listed(site):
    assert follow("List the losing", site).startswith("6\n7\n16\n17\n40\n41\n47\nJon\t")
    exec(code("List the losing", "python"), names := {})
    expected = [n for n in range(10**18, 10**18 + 1000) if winner(n) == "Arya"]
    assert names["losing"].tolist() == expected

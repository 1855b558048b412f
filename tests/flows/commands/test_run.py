import json
import os
import pty
import re
import signal
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from divsub.storage.local import LocalStorage
from tests.processes import prefect_server, running, until
from tests.site import parquet


def slow_input(site):
    site.put("a.parquet", parquet(n=np.random.default_rng(0).integers(0, 2**63, 1_000_000)))
    return "divsub", "run", site.landing, "-o", site.output, "--memory", "1MB"


def test_a_terminal_gets_a_bar_with_the_time_left(site):
    reader, terminal = pty.openpty()
    with running(*slow_input(site), "--no-tracking", stderr=terminal, env={"TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        while b" left" not in shown.partition(b"solve ")[2]:
            shown += os.read(reader, 1000)
    os.close(reader)
    assert re.search(rb"solve .*\d+%, \d+:\d\d:\d\d left", shown)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("tracking", [[], ["--no-tracking"]])
def test_a_signal_stops_the_run_and_leaves_no_draft(site, prefect_api, sign, tracking):
    with running(*slow_input(site), *tracking, env=prefect_api.env) as process:
        until(site.drafts)
        process.send_signal(sign)
        assert process.wait(60) == 128 + sign
    assert (site.drafts(), site.rows()) == ([], [])
    assert tracking or prefect_api.last_run()["state_name"] == "Crashed"


@pytest.mark.integration
def test_a_server_that_hangs_in_mid_run_does_not_change_the_outcome(site, new_prefect_home):
    site.put("a.csv", "n\n3\nx\n")
    arguments = ["run", site.landing, "-o", site.output, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with prefect_server(new_prefect_home(site.root / "home")) as api, ExitStack() as lock:
        lock.enter_context(LocalStorage().claim(str(site.output), pytest.fail))
        with running("divsub", *arguments, env=api.env, **pipes) as process:
            assert b"waiting for another run" in process.stderr.readline()
            os.killpg(api.process.pid, signal.SIGSTOP)
            lock.close()
            printed, said = process.communicate(timeout=120)
    assert process.returncode == 3
    assert json.loads(printed) == site.summary()
    assert b"its record of this run is incomplete" in said


def test_a_dry_run_prints_the_plan_and_changes_nothing(site):
    for n, name in enumerate(["same", "changed", "moved", "gone"]):
        site.put(f"{name}.csv", f"n\n{n}\n")
    site.run()
    site.put("changed.csv", "n\n7\n8\nx\n")
    (site.landing / "moved.csv").rename(site.landing / "new_name.csv")
    (site.landing / "gone.csv").unlink()
    before = site.output_files()
    done = site.call("--dry-run", "--mirror", cwd=site.root)
    assert [re.sub(r"\.\w{16}\.", ".KEY.", line) for line in done.stdout.splitlines()] == [
        "Would load in/changed.csv: 2 rows; 1 rejected",
        "Would supersede out/results/changed.csv.KEY.parquet: 1 row; if its data differs",
        "Would move in/new_name.csv: 1 row; from in/moved.csv",
        "Would supersede out/results/gone.csv.KEY.parquet: 1 row; the input is gone and mirror "
        "is on",
        "Would skip 1 unchanged file with 1 row",
        "Nothing was changed, as this is a dry run",
        "In all, a run would load 1 file with 2 rows, move 1, supersede 2 results with 2 rows, and "
        "fail 0 files; 1 row would be rejected",
    ]
    assert done.returncode == 3
    assert site.output_files() == before


def test_a_dry_run_creates_no_output(site):
    site.put("a.csv", "n\n3\n")
    assert site.call("--dry-run").returncode == 0
    assert not site.output.exists()


def test_a_dry_run_foretells_that_strict_fails_an_unchanged_file(site):
    site.solve("a.csv", "n\n3\nx\n")
    done = site.call("--dry-run", "--strict", cwd=site.root)
    assert "Would fail in/a.csv: bad rows" in done.stdout
    assert done.returncode == 1


def test_a_dry_run_shows_changed_columns_and_skipped_totals(site):
    site.solve("a.csv", "id,n\na,6\n")
    site.put("b.csv", "key,n\na,6\nb,7\nTotal,13\n")
    printed = site.call("--dry-run").stdout
    assert "key is new" in printed
    assert "skipped as a total" in printed


def test_a_dry_run_finds_damage_in_a_column_that_is_not_n(site):
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    content = parquet(options, text=["intact"], n=[6])
    site.put("a.parquet", content.replace(b"intact", b"broken"))
    assert site.call("--dry-run").returncode == 1
    assert site.call().returncode == 1


def test_an_output_that_is_named_like_a_parquet_file_works_and_points_to_annotate(site):
    site.put("a.csv", "n\n3\n")
    site.output = site.root / "solved.parquet"
    assert "divsub annotate" in site.call().stderr
    assert site.column() == [3]
    assert "divsub annotate" not in site.call().stderr


def test_only_a_run_that_loads_all_its_files_says_that_all_results_are_there(site):
    site.put("bad.csv", 'n\n"')
    assert "Output:" not in site.call().stderr
    site.put("good.csv", "n\n3\n")
    assert "Output: the other results are in" in site.call().stderr

import json
import os
from types import SimpleNamespace

import pytest

from divsub.storage.local import LocalStorage
from tests.flows.deliveries.kills import killed_after
from tests.site import call_main


def test_status_shows_what_the_footers_hold(site):
    site.put("a.csv", "n\n3\n")
    gone = site.put("b.csv", "n\n6\nx\n")
    run_id = site.run().run_id
    site.solve("a.csv", "n\n7\n8\n")
    gone.unlink()
    (site.output / "summary.json").unlink()
    status = json.loads(call_main("status", site.output, "--json").stdout)
    assert (status["rows_solved"], status["rows_rejected"], len(status["superseded"])) == (3, 1, 1)
    assert [(f["input"], f["run_id"] == run_id) for f in status["files"]] == [
        ("gone", True),
        ("present", False),
    ]
    printed = call_main("status", "out", "--all", cwd=site.root).stdout
    assert "in/a.csv (superseded 1 result)" in printed
    os.truncate(status["files"][0]["result"], 9)
    done = call_main("status", site.output)
    assert done.returncode == 1
    assert "Damaged: " in done.stdout
    assert call_main("status", site.landing).returncode == 1


def test_by_default_status_shows_each_folder_and_what_needs_attention(site):
    for day in range(40):
        site.put(f"a/2027-01-{day:02}/data.csv", f"n\n{day}\n")
        site.put(f"b/{day}.csv", f"n\n{100 + day}\nx\n")
    site.put("b/broken.csv", 'n\n"')
    site.put("b/copy.csv", "n\n0\n")
    site.run(moves=True)
    lines = call_main("status", "out", cwd=site.root).stdout.splitlines()
    assert [line.split()[2:] for line in lines[2:4]] == [
        ["41", "41", "40", "in/b", "--moves"],
        ["40", "40", "0", "in/a", "--moves"],
    ]
    kinds = [line.split(":")[0] for line in lines[5:]]
    assert kinds == [
        "Failed",
        *["Rejects"] * 10,
        "  ... and 30 more; see --all",
        "Duplicate",
    ]


def test_status_gives_the_size_of_superseded_and_the_paths_that_commands_take(site):
    site.solve("a.csv", "n\n3\n")
    report = site.solve("a.csv", "n\n4\n")
    assert site.status()["superseded_bytes"] == os.path.getsize(report.superseded)
    printed = call_main("status", site.output, "--all").stdout
    assert report.result in printed
    assert report.superseded in printed


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('inputs = "missing"', "missing does not exist"),
        ('inputs = "in"', "omits options"),
        ('inputs = "in', "divsub.toml: "),
    ],
)
def test_a_run_that_fails_as_a_whole_shows_until_one_succeeds(site, settings, cause):
    def status():
        return call_main("status", "--max-age", "1h", cwd=site.root)

    site.solve("a.csv", "n\n3\n", moves=True)
    (site.root / "divsub.toml").write_text(f'output = "out"\n{settings}')
    assert status().returncode == 0
    call_main("run", "--no-tracking", cwd=site.root)
    done = status()
    assert done.returncode == 1
    assert cause in done.stdout.splitlines()[0]
    site.run(moves=True)
    assert site.status()["last_run"]["outcome"] == "completed"


def test_max_age_notices_that_runs_have_stopped(site):
    site.solve("a.csv", "n\n3\n")
    summary = site.summary() | {"finished": "2020-01-01T00:00:00.000000+00:00"}
    (site.output / "summary.json").write_text(json.dumps(summary))
    done = call_main("status", site.output, "--max-age", "2h")
    assert done.returncode == 1
    assert "no run has finished in the last 2h" in done.stderr
    assert call_main("status", site.output, "--max-age", "soon").returncode == 2


@pytest.mark.parametrize(
    ("arguments", "is_asked"),
    [
        ([], False),
        (["--max-age", "1h"], False),
        (["--max-age", "1h", "--json"], False),
        (["--json"], True),
        (["--all", "--max-age", "1h"], True),
    ],
)
def test_superseded_is_read_only_when_it_is_asked_for(site, opened, arguments, is_asked):
    site.solve("a.csv", "n\n3\n")
    superseded = site.solve("a.csv", "n\n4\n").superseded
    opened.clear()
    assert call_main("status", site.output, *arguments).returncode == 0
    assert (superseded in opened) == is_asked


@pytest.mark.parametrize(("option", "is_advised"), [("append", False), ("moves", True)])
def test_rewrite_is_advised_only_where_it_evens_the_options_out(site, option, is_advised):
    site.solve("a.csv", "n\n3\n")
    site.solve("b.csv", "n\n4\n", **{option: True})
    line = call_main("status", site.output).stdout.splitlines()[-1]
    assert f"differ in --{option}" in line
    assert ("divsub rewrite" in line) == is_advised


@pytest.mark.parametrize("method", ["stamp", "tail"])
def test_status_passes_over_a_file_that_another_command_has_just_moved(site, monkeypatch, method):
    site.put("b.csv", "n\n4\n")
    result = site.run(site.put("a.csv", "n\n3\n"), site.landing).files[0].result
    original = getattr(LocalStorage, method)

    def after_a_move(self, path, *arguments):
        if path == result:
            os.remove(result)
        return original(self, path, *arguments)

    monkeypatch.setattr(LocalStorage, method, after_a_move)
    assert site.status()["rows_solved"] == 1


def test_a_result_that_is_a_broken_link_is_not_passed_over(site):
    result = site.solve("a.csv", "n\n3\n").result
    os.remove(result)
    os.symlink(site.root / "unmounted", result)
    assert call_main("status", site.output).returncode == 1


def test_status_waits_for_an_undo_to_end(site, monkeypatch):
    site.solve("a.csv", "n\n3\n")
    site.solve("a.csv", "n\n4\n5\n")
    with killed_after(4):
        call_main("undo", site.output)
    assert site.column() == []
    finish = SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: call_main("undo", site.output))
    monkeypatch.setattr("divsub.monitor.status.time", finish)
    assert site.status()["rows_solved"] == 1


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"finished": 5, "outcome": 1, "error": 2}'])
def test_a_damaged_record_of_a_failure_is_passed_over(site, text):
    site.solve("a.csv", "n\n3\n")
    (site.output / ".divsub/failure.json").write_text(text)
    assert call_main("status", site.output, "--max-age", "1h").returncode == 0


def test_status_reads_again_if_an_undo_came_and_went_meanwhile(site, monkeypatch):
    site.solve("a.csv", "n\n3\n")
    site.solve("a.csv", "n\n4\n5\n")

    def during_an_undo(self, path, count):
        monkeypatch.undo()
        call_main("undo", site.output)
        raise FileNotFoundError(path)

    monkeypatch.setattr(LocalStorage, "tail", during_an_undo)
    assert site.status()["rows_solved"] == 1

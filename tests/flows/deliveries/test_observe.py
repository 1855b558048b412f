import errno
import json
import os
import time
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from divsub.catalog.provenance import Provenance
from divsub.errors import RunError
from divsub.storage import retry
from divsub.storage.local import LocalStorage
from tests.site import call_main, parquet


def test_an_unchanged_file_is_skipped_and_does_not_size_the_table(site):
    site.solve("old.csv", "n\n999999\n")
    site.put("new.csv", "n\n6\n")
    summary = site.run()
    assert [file.status for file in summary.files] == ["new", "skipped"]
    assert (summary.largest_n, summary.table_limit, summary.rows_read) == (6, 6, 1)


def test_changed_content_is_solved_again_whatever_the_clock_says(site):
    site.solve("a.csv", "n\n3\n")
    before = (site.landing / "a.csv").stat()
    os.utime(site.put("a.csv", "n\n6\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert site.run().files[0].status == "replaced"
    assert site.solve("a.csv", "n\n6\n").status == "skipped"
    assert site.column("winner") == ["Arya"]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"moves": True}, "replaced"),
        ({"column": "m"}, "replaced"),
        ({"force": True}, "replaced"),
        ({"memory": "1MB", "strict": True}, "skipped"),
    ],
)
def test_only_options_that_change_the_result_redo_it(site, options, status):
    site.solve("a.csv", "n,m\n3,6\n")
    assert site.run(**options).files[0].status == status


def flip(path):
    content = bytearray(path.read_bytes())
    content[30] ^= 1
    path.write_bytes(content)


def flip_and_keep_the_time(path):
    before = path.stat()
    time.sleep(0.03)  # past the tick of the clock in which it was published
    flip(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("part", ["result", "rejects"])
@pytest.mark.parametrize(
    "damage", [Path.unlink, flip, flip_and_keep_the_time, lambda path: os.truncate(path, 100)]
)
def test_a_missing_or_damaged_output_is_made_again(site, part, damage):
    report = site.solve("a.csv", "n\n3\nx\n")
    damage(Path(getattr(report, part)))
    assert site.run().files_solved == 1
    assert (site.column(), site.rejects()) == ([3], [(3, "not a number")])


def test_a_retry_never_turns_bad_rows_green_but_a_fix_does(site):
    site.solve("a.csv", "n\n3\nx\n")
    again = site.run()
    assert (again.files_skipped, again.rejects_outstanding, again.exit_status) == (1, 1, 3)
    strict = site.run(strict=True)
    assert (strict.exit_status, strict.rejects_outstanding) == (1, 1)
    assert strict.files[0].rejects == again.files[0].rejects
    site.put("a.csv", "n\n3\n6\n")
    assert site.run().exit_status == 0
    assert site.rejects() == []


def test_strict_publishes_nothing(site):
    report = site.solve("a.csv", "n\n999999\nx\n", strict=True)
    assert report.first_rejects == [{"line": 3, "value": "x", "reason": "not a number"}]
    assert (site.rows(), site.rejects(), site.summary()["table_limit"]) == ([], [], 0)


def test_a_failed_file_says_that_its_older_result_stands(site):
    assert not site.solve("a.csv", 'n\n"').older_result_stands
    site.solve("a.csv", "n\n3\n")
    assert site.solve("a.csv", 'n\n"').older_result_stands
    assert site.column() == [3]


@pytest.mark.parametrize("force", [False, True])
def test_a_newer_format_is_refused(site, monkeypatch, force):
    with monkeypatch.context() as patch:
        entry = Provenance.footer_entry
        patch.setattr(
            Provenance, "footer_entry", lambda self: entry(replace(self, format_version=99))
        )
        site.solve("a.csv", "n\n3\n")
    with pytest.raises(RunError, match="parquet has format version 99"):
        site.run(force=force)
    (site.output / "summary.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(RunError, match="json has format version 99"):
        site.run(site.put("b.csv", "n\n6\n"), force=force)
    assert site.column() == [3]


def test_files_that_are_not_ours_are_left_alone(site):
    site.put("a.csv", "n\n3\n")
    theirs = [site.output / name for name in ("results/a.parquet", "rejects/x", "summary.json")]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
    with pytest.raises(RunError, match="not written by divsub"):
        site.run()
    theirs.pop().unlink()
    site.run(force=True)
    assert [path.read_text() for path in theirs] == ["{}", "{}"]


@pytest.mark.parametrize("change", [lambda p: os.utime(p, (5, 5)), lambda p: os.chmod(p, 0o640)])
def test_an_idle_run_reads_no_content_and_writes_no_result(site, opened, change):
    inputs = [site.put(name, "n\n3\nx\n") for name in ("a.csv", "duplicate.csv")]
    site.run(skip_duplicates=True)
    stored = {path: path.read_bytes() for path in site.output.rglob("*.parquet")}
    for path in [*inputs, *stored]:
        change(path)
    site.run(skip_duplicates=True)  # it cannot tell this from an edit without reading
    opened.clear()
    summary = site.run(skip_duplicates=True)
    assert (summary.files_skipped, summary.files_duplicate) == (1, 1)
    assert [opened.count(str(path)) for path in [*inputs, *stored]] == [0, 0, 0, 0]
    assert {path: path.read_bytes() for path in stored} == stored


def test_a_result_that_cannot_be_opened_just_now_is_not_taken_for_damaged(site, monkeypatch):
    result = site.solve("a.csv", "n\n3\n", append=True).result
    errors = [OSError(errno.ENFILE, "Too many open files in system")]

    def open_file(self, path, open_file=LocalStorage.open, **_):
        if path == result and errors:
            raise errors.pop()
        return open_file(self, path)

    monkeypatch.setattr(LocalStorage, "open", open_file)
    monkeypatch.setattr(retry, "DELAYS", (0,))
    site.solve("a.csv", "n\n4\n", append=True)
    assert sorted(site.column()) == [3, 4]
    assert errors == []


def test_a_damaged_result_is_kept_when_the_next_delivery_comes(site):
    result = Path(site.solve("a.csv", "n\n3\n", append=True).result)
    result.write_bytes(remains := result.read_bytes()[:-20])
    report = site.solve("a.csv", "n\n4\n", append=True)
    assert Path(report.superseded).read_bytes() == remains
    assert site.column() == [4]
    assert "was damaged" in report.notes[-1]


@pytest.mark.parametrize("damage", [flip, lambda path: os.truncate(path, 10)])
def test_a_damaged_result_without_its_input_fails_the_run_until_it_is_forgotten(site, damage):
    result = site.solve("a.csv", "n\n3\n").result
    damage(Path(result))
    (site.landing / "a.csv").unlink()
    site.put("b.csv", "n\n4\n")
    assert [file.source for file in site.run().files if file.error] == [result]
    assert call_main("forget", site.output, result).returncode == 0
    assert site.run().exit_status == 0
    assert site.column() == [4]


def test_a_file_that_is_still_being_written_waits(site):
    site.solve("old.csv", "n\n3\n")
    with (site.landing / "a.csv").open("w") as file:
        print("n\n5364", end="", file=file, flush=True)
        summary = site.run()
        assert ([f.status for f in summary.files], summary.exit_status) == (
            ["waiting", "skipped"],
            0,
        )
        file.write("65782\n")
    assert site.run(settle=60).files_waiting == 1
    os.utime(file.name, (0, time.time() - 61))
    assert site.run(settle=60).files_solved == 1
    assert site.column() == [536465782, 3]
    assert site.solve("named.csv", "n\n6\n", settle=60).status == "new"


def test_a_change_is_noticed_in_a_file_that_was_only_touched_before(site):
    os.utime(site.solve("a.csv", "n\n3\n").source, (5, 5))
    assert site.run().files_skipped == 1
    site.solve("a.csv", "n\n6\n")
    assert site.column() == [6]


def test_a_result_with_a_long_footer_is_not_taken_for_damaged(site):
    names = [f"{'long name ' * 20}{number}" for number in range(300)]
    result = site.solve("a.parquet", parquet(n=[3], **{name: [1] for name in names})).result
    assert pq.read_metadata(result).serialized_size > 1 << 16
    assert site.run().files_skipped == 1


def test_a_damaged_result_is_kept_when_its_unchanged_input_is_loaded_again(site):
    result = Path(site.solve("a.csv", "n\n3\n").result)
    flip(result)
    damaged = result.read_bytes()
    (report,) = site.run().files
    assert Path(report.superseded).read_bytes() == damaged

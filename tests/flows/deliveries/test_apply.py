import errno
import os
import shutil
from itertools import count
from types import SimpleNamespace

import pytest

from divsub.storage.local import LocalStorage
from tests.flows.deliveries.kills import killed_after
from tests.site import tables


@pytest.mark.parametrize("like_s3", [False, True])
def test_any_two_kills_leave_what_a_clean_run_does(site, like_s3):
    """One run has a changed file, a file moved over another, and an overwritten dataset."""

    def prepare():
        for folder in (site.landing, site.output):
            shutil.rmtree(folder, ignore_errors=True)
        for name, rows in {"a": "3\nx", "b": "4\ny", "c": "5\nz", "t/part-1": "8\nw"}.items():
            site.put(f"{name}.csv", f"n\n{rows}\n")
        site.put("t/_SUCCESS", "")
        site.run()
        (site.landing / "c.csv").rename(site.landing / "b.csv")
        (site.landing / "t/part-1.csv").unlink()
        site.put("a.csv", "n\n6\nv\n")
        site.put("t/part-2.csv", "n\n9\n")

    for first in range(40):
        for second in range(3):
            prepare()
            with killed_after(first, like_s3=like_s3) as refused:
                site.run()
            with killed_after(second, like_s3=like_s3):
                site.run()
            assert site.run().exit_status == 3
            assert (site.column(), site.rejects("value")) == ([6, 5, 9], [("v",), ("z",)])
            assert site.superseded() == [3, 4, 8]
        if not refused:
            break
    assert 10 < first < 39


@pytest.mark.parametrize("new_rows", ["6\ny", "6"])
def test_if_publishing_fails_the_old_result_keeps_its_rejects(site, monkeypatch, new_rows):
    def move(self, path, to, move=LocalStorage.move):
        if "/out/results/" in to:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        move(self, path, to)

    site.solve("a.csv", "n\n3\nx\n")
    with monkeypatch.context() as patch:
        patch.setattr(LocalStorage, "move", move)
        assert site.solve("a.csv", f"n\n{new_rows}\n").older_result_stands
    assert (site.column(), site.rejects("value")) == ([3], [("x",)])
    (site.landing / "a.csv").unlink()
    site.run(allow_empty=True)
    assert (site.column(), site.rejects("value")) == ([3], [("x",)])


def test_rejects_arrive_after_a_kill_even_if_the_input_has_gone(site):
    path = site.put("a.csv", "n\n3\nx\n")
    with killed_after(4):  # the two files of the history, the rejects, and the result
        site.run()
    assert site.column() == [3]
    assert tables(site.output / "rejects") == {}
    path.unlink()
    site.run(allow_empty=True)
    assert site.rejects("value") == [("x",)]


@pytest.mark.parametrize("header", ["credit,debit,n", "paid,credit,n"])
def test_a_result_is_kept_when_only_the_names_of_its_columns_change(site, header):
    site.solve("a.csv", "debit,credit,n\n1,2,3\n")
    site.solve("a.csv", f"{header}\n1,2,3\n")
    assert [row["debit"] for row in site.rows("superseded/results")] == ["1"]


def test_the_tries_of_one_flow_run_keep_each_version(site, monkeypatch):
    monkeypatch.setattr("divsub.execution.executor.uuid", SimpleNamespace(uuid4=lambda: "one id"))
    for n in (3, 4, 5):
        site.solve("a.csv", f"n\n{n}\n")
    assert site.superseded() == [3, 4]


def test_a_retry_after_the_commit_does_not_overwrite_the_superseded_copy(site, monkeypatch):
    faults = [OSError(errno.EIO, os.strerror(errno.EIO))]

    def move_and_then_fail(self, path, to, move=LocalStorage.move):
        move(self, path, to)
        if "/out/results/" in to and faults:
            raise faults.pop()

    site.solve("a.csv", "n\n3\n")
    monkeypatch.setattr("divsub.storage.retry.DELAYS", (0,))
    monkeypatch.setattr(LocalStorage, "move", move_and_then_fail)
    site.solve("a.csv", "n\n6\n")
    assert not faults
    assert site.column() == [6]
    assert site.superseded() == [3]


def test_a_dry_run_leaves_the_repair_after_a_kill_to_the_next_run(site):
    site.put("a.csv", "n\n3\nx\n")
    for calls in count():
        shutil.rmtree(site.output, ignore_errors=True)
        with killed_after(calls) as refused:
            site.run()
        before = site.output_files()
        assert site.call("--dry-run").returncode == 3
        assert site.output_files() == before
        if not refused:
            break


def test_a_result_is_kept_when_only_its_rejects_change(site):
    site.solve("a.csv", "n\n3\nx\n")
    site.solve("a.csv", "n\n3\ny\n")
    assert [row["value"] for row in site.rows("superseded/rejects")] == ["x"]

import csv
import errno
import io
import os
import resource
import shutil
import signal
import subprocess
import sys
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from divsub.deliveries import sources
from divsub.errors import RunError
from divsub.parquet.spans import TextSpans
from divsub.parquet.writer import FilePlan, FileWriter
from divsub.reading.rows import Rows
from divsub.storage import retry
from divsub.storage.local import LocalStorage
from tests.processes import running, until
from tests.site import ROOT, parquet, tables


def test_the_known_answers_come_out_of_a_run(site):
    source = ROOT / "tests/solver/known_answers.csv"
    summary = site.run(source, moves=True, memory="1KB")
    with source.open() as file:
        expected = list(csv.DictReader(file))
    names = ["n", "winner", "move", "next_n"]
    assert [{k: "" if r[k] is None else str(r[k]) for k in names} for r in site.rows()] == expected
    assert summary.winners["Arya"] == sum(row["winner"] == "Arya" for row in expected)
    assert sum(summary.winners_by_size["from 10^18"].values()) == 6
    assert summary.largest_n == 2**63 - 1


@pytest.mark.parametrize("undone", [False, True])
def test_a_file_that_changes_midway_is_not_recorded(site, monkeypatch, undone):
    def read_changed(*arguments, content=sources.Content):
        site.put("a.csv", "n\n6\n")
        return content(*arguments)

    def add_and_restore(*arguments, add=FileWriter.add):
        if undone:
            site.put("a.csv", "n\n3\n")
        return add(*arguments)

    monkeypatch.setattr(sources, "Content", read_changed)
    monkeypatch.setattr(FileWriter, "add", add_and_restore)
    assert "changed while" in site.solve("a.csv", "n\n3\n").error
    assert site.rows() == []


def arrow_stream(count):
    table = pa.table({"n": range(count)})
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, 100_000)
    return sink.getvalue()


MANY_BATCHES = {
    "a.csv": lambda: "id,n\n" + '"a\nb",6\n\n' * 20_000,
    "a.jsonl": lambda: '{"n":6}\n\n' * 20_000,
    "a.json": lambda: "[" + (" " * 1000 + "6,") * 20_000 + "6]",
    "a.parquet": lambda: parquet({"row_group_size": 20_000}, n=range(80_000)),
    "a.arrows": lambda: arrow_stream(400_000),
}


@pytest.mark.parametrize("name", MANY_BATCHES)
def test_a_reader_that_drops_batches_is_caught_before_publishing(site, monkeypatch, name):
    def every_other(rows, work, map_all=Rows.map):
        rows.batches = islice(rows.batches, 0, None, 2)
        return map_all(rows, work)

    monkeypatch.setattr("divsub.reading.text.BLOCK_BYTES", 4096)
    monkeypatch.setattr(Rows, "map", every_other)
    assert "a fault in divsub" in site.solve(name, MANY_BATCHES[name]()).error
    assert site.rows() == []


def _without_first(cells):
    return cells[1:] if isinstance(cells, TextSpans) else cells.take(np.arange(1, len(cells)))


@pytest.mark.parametrize("shortened", [{0}, {1}, {0, 1, 2}])
def test_an_encoder_that_drops_values_is_caught_before_publishing(site, monkeypatch, shortened):
    def without_first_row(plan, columns, encode=FilePlan.encode):
        kept = {
            at: _without_first(cells) if at in shortened else cells for at, cells in columns.items()
        }
        return encode(plan, kept)

    monkeypatch.setattr(FilePlan, "encode", without_first_row)
    assert "a fault in divsub" in site.solve("a.csv", "id,n\na,3\nb,6\n").error
    assert site.rows() == []


def test_a_lost_row_group_is_caught_before_publishing(site, monkeypatch):
    monkeypatch.setattr(FileWriter, "add", lambda *_: None)
    assert "it has 2 rows, but 0 were solved" in site.solve("a.csv", "n\n3\n6\n").error
    assert site.rows() == []


@pytest.mark.parametrize(("code", "tries", "rows"), [(errno.EIO, 3, [3]), (errno.ENOSPC, 1, [])])
def test_only_errors_that_may_pass_are_retried(site, monkeypatch, code, tries, rows):
    calls, waits = [], []

    def failing_move(self, path, to, move=LocalStorage.move):
        if "results" in to:
            calls.append(to)
            if len(calls) < 3:
                raise OSError(code, os.strerror(code))
        move(self, path, to)

    monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr(LocalStorage, "move", failing_move)
    site.put("bad.csv", 'n\n"')
    site.put("a.csv", "n\n3\n")
    site.run()
    assert len(calls) == tries
    assert waits == list(retry.DELAYS[: tries - 1])
    assert (site.column(), site.drafts()) == (rows, [])


def test_a_write_that_runs_out_of_room_leaves_the_earlier_result(site):
    site.solve("a.parquet", parquet(n=[3]))
    site.put("a.parquet", parquet(n=np.random.default_rng(0).integers(0, 10**6, 10**6)))
    done = site.command(
        "--no-tracking",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert done.returncode == 1
    assert site.column() == [3]
    assert site.drafts() == []
    assert "a.parquet: File too large; its older result is kept" in done.stderr
    assert "Traceback" not in done.stderr


KILLED_AT_STEP = """
import os, signal, sys
from divsub.commands.main import main

steps = int(sys.argv.pop(1))

def count(event, arguments):
    global steps
    if event in ("os.rename", "os.remove") and "/out/" in str(arguments[0]):
        steps -= 1
        if steps < 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
sys.exit(main())
"""


@pytest.mark.integration
def test_after_a_kill_before_any_rename_or_removal_the_next_run_is_as_a_clean_one(site):
    """One run has changed files with and without rejects, a move, and a dataset's overwrite."""

    def prepare():
        for folder in (site.landing, site.output):
            shutil.rmtree(folder, ignore_errors=True)
        before = {"a": "3\nx", "b": "4", "c": "5\nz", "t/part-1": "8\nw"}
        for name, rows in before.items():
            site.put(f"{name}.csv", f"n\n{rows}\n")
        site.put("t/_SUCCESS", "")
        site.run()
        (site.landing / "c.csv").rename(site.landing / "c_done.csv")
        (site.landing / "t/part-1.csv").unlink()
        for name, rows in {"a": "6", "b": "7\ny", "t/part-2": "9"}.items():
            site.put(f"{name}.csv", f"n\n{rows}\n")

    def stored():
        rejected = sorted(row["value"] for row in site.rows("superseded/rejects"))
        return tables(site.output / "results"), site.rows("rejects"), site.superseded(), rejected

    prepare()
    site.run()
    clean = stored()
    assert site.column() == [6, 7, 5, 9]
    assert clean[2:] == ([3, 4, 8], ["w", "x"])
    for step in range(60):
        prepare()
        command = [str(step), "run", site.landing, "-o", site.output, "--no-tracking"]
        done = subprocess.run([sys.executable, "-c", KILLED_AT_STEP, *command], capture_output=True)
        assert len(set(site.column())) == len(site.column())
        assert {3, 4, 5, 8} <= {*site.column(), *site.superseded()}
        assert site.run().exit_status == 3
        assert site.drafts() == []
        assert stored() == clean
        if done.returncode != -signal.SIGKILL:
            break
    assert done.returncode == 3
    assert step > 10


@pytest.mark.integration
@pytest.mark.parametrize(("sign", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_signal_in_a_long_solve_leaves_only_whole_files(site, sign, status):
    site.solve("a.parquet", parquet(n=[3]))
    site.put("a.parquet", parquet(n=np.random.default_rng(0).integers(0, 2**63, 5_000_000)))
    arguments = ["run", site.landing, "-o", site.output, "--no-tracking", "--memory", "1MB"]
    with running("divsub", *arguments) as process:
        until(site.drafts)
        process.send_signal(sign)
        assert process.wait(60) == status  # the whole file would take minutes
    assert site.column() == [3]
    site.solve("a.parquet", parquet(n=[6]))
    assert (site.column(), site.drafts()) == ([6], [])


def test_a_second_run_on_one_output_waits_for_the_first(site):
    site.put("a.csv", "n\n3\n")
    arguments = ["run", site.landing, "-o", site.output, "--no-tracking"]
    claim = LocalStorage().claim(str(site.output), pytest.fail)
    claim.__enter__()
    with running("divsub", *arguments, stderr=subprocess.PIPE) as second:
        assert b"waiting for another run" in second.stderr.readline()
        assert site.rows() == []
        (site.landing / "a.csv").rename(site.landing / "b.csv")
        claim.__exit__(None, None, None)
        assert second.wait(60) == 0
        assert site.column() == [3]


def test_nothing_is_published_once_another_run_has_taken_the_lock(site, monkeypatch):
    def finish_and_lose_the_lock(*arguments, finish=FileWriter.finish):
        (site.output / ".divsub/holder").write_text("another run")
        finish(*arguments)

    monkeypatch.setattr(FileWriter, "finish", finish_and_lose_the_lock)
    with pytest.raises(RunError, match="lost the lock"):
        site.solve("a.csv", "n\n3\n")
    assert site.rows() == []


def test_strict_fails_a_file_whose_statistics_hide_a_bad_row(site):
    plain = {"compression": "none", "use_dictionary": False}
    good, bad = (n.to_bytes(8, "little", signed=True) for n in (77, -1))
    site.put("a.parquet", parquet(plain, n=[3, 77, 100] * 5000).replace(good, bad, 1))
    summary = site.run(strict=True)
    assert "build table" in summary.seconds  # so the file has passed the survey
    assert "not allowed with --strict: 1" in summary.files[0].error
    assert site.rows() == []


def test_a_file_whose_time_alone_differs_after_the_listing_has_not_changed(site, monkeypatch):
    """On Ceph, a tag moves the time that HEAD gives, and not that of the listing."""
    path = str(site.put("a.csv", "n\n3\n"))
    times = count()
    stamp = LocalStorage.stamp

    def with_a_later_time(self, other):
        real = stamp(self, other)
        return real._replace(modified=next(times)) if other == path else real

    monkeypatch.setattr(LocalStorage, "stamp", with_a_later_time)
    assert site.run().exit_status == 0

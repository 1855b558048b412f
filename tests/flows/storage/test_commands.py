"""Whole commands, with both the inputs and the output on S3."""

import io
import json

import pyarrow.parquet as pq
import pytest

from tests.site import call_main


@pytest.fixture
def run(site, bucket):
    def run(argument="in", **options):
        return site.run(f"{bucket.url}/{argument}", output=f"{bucket.url}/out", **options)

    return run


def status(bucket, *arguments):
    return call_main("status", f"{bucket.url}/out", *arguments)


def rows(bucket, folder="results"):
    files = (io.BytesIO(bucket.get(key)) for key in bucket.keys_below(f"out/{folder}/"))
    return [row for file in files for row in pq.read_table(file).to_pylist()]


def contents(bucket):
    return {key: bucket.get(key) for key in bucket.keys_below("")}


@pytest.mark.parametrize(
    ("argument", "plain", "doubled"),
    [
        ("in", "in/a.csv", "in//a.csv"),
        ("in", "in/day/a.csv", "in//day/a.csv"),
        ("in/**/*.csv", "in/day/a.csv", "in/day//a.csv"),
        ("", "a.csv", "/a.csv"),
    ],
)
def test_a_key_with_two_slashes_is_loaded_beside_its_twin(bucket, run, argument, plain, doubled):
    bucket.put(plain, "n\n3\n")
    bucket.put(doubled, "n\n6\n")
    sources = {file.source for file in run(argument).files}
    assert sources == {f"{bucket.url}/{plain}", f"{bucket.url}/{doubled}"}
    assert run(argument, mirror=True).files_skipped == 2
    assert sorted(bucket.positions()) == [3, 6]

    bucket.delete(doubled)
    files = json.loads(status(bucket, "--json").stdout)["files"]
    gone = [file["source"] for file in files if file["input"] == "gone"]
    assert gone == [f"{bucket.url}/{doubled}"]
    run(argument, mirror=True)
    assert bucket.positions() == [3]


@pytest.mark.parametrize("argument", ["in//a.csv", "in/**/*.csv", "in"])
def test_a_key_with_two_slashes_is_one_input_however_it_is_named(bucket, run, argument):
    bucket.put("in//a.csv", "n\n6\n")
    assert run(argument).files_solved == 1
    assert run().files_skipped == 1
    assert bucket.positions() == [6]


@pytest.mark.parametrize(("forgotten", "kept"), [("in//a.csv", 3), ("in/a.csv", 6)])
def test_forget_tells_a_key_with_two_slashes_from_its_twin(bucket, run, forgotten, kept):
    bucket.put("in/a.csv", "n\n3\n")
    bucket.put("in//a.csv", "n\n6\n")
    run()
    assert call_main("forget", f"{bucket.url}/out", f"{bucket.url}/{forgotten}").returncode == 0
    assert bucket.positions() == [kept]


@pytest.mark.parametrize("dots", [".", ".."])
def test_a_key_with_dots_for_a_folder_is_named_until_it_is_excluded(bucket, run, dots):
    bucket.put("in/a.csv", "n\n3\n")
    bucket.put(f"in/{dots}/b.csv", "n\n6\n")
    (failed,) = [file for file in run().files if file.error]
    assert failed.source == f"{bucket.url}/in/{dots}"
    assert failed.error.endswith(f"--exclude {dots}")
    assert run(exclude=dots).exit_status == 0
    assert bucket.positions() == [3]


def damage(bucket, folder):
    """Overwrite the only file in a folder with one that has other data and the same footer."""
    (key,) = bucket.keys_below(f"out/{folder}/")
    content = bytearray(bucket.get(key))
    content[10] ^= 0xFF
    bucket.put(key, content)
    return key


@pytest.mark.parametrize("folder", ["results", "rejects"])
def test_an_overwritten_file_with_its_footer_is_made_again(bucket, run, folder):
    bucket.put("in/a.csv", "n\n3\nx\n")
    run()
    before = rows(bucket, folder)
    damage(bucket, folder)
    dry_run = call_main("run", f"{bucket.url}/in", "--output", f"{bucket.url}/out", "--dry-run")
    assert f"{bucket.url}/in/a.csv" in dry_run.stdout
    run("elsewhere", allow_empty=True)  # this saves the new ETag in the cache
    assert run().files_solved == 1
    assert rows(bucket, folder) == before
    assert run().files_skipped == 1


def test_an_overwritten_result_is_not_restored(bucket, run):
    for content in ("n\n3\n", "n\n6\n"):
        bucket.put("in/a.csv", content)
        run()
    key = damage(bucket, "superseded/results")
    done = call_main("restore", f"{bucket.url}/out", f"{bucket.url}/{key}")
    assert done.returncode == 1
    assert "is damaged" in done.stdout + done.stderr
    assert bucket.positions() == [6]


def test_restore_brings_back_a_superseded_result_and_its_rejects(bucket, run):
    bucket.put("in/a.csv", "n\n3\nx\n")
    run()
    rejects = rows(bucket, "rejects")
    bucket.put("in/a.csv", "n\n6\n")
    run()
    (key,) = bucket.keys_below("out/superseded/results/")
    done = call_main("restore", f"{bucket.url}/out", f"{bucket.url}/{key}")
    assert done.returncode == 0, done.stderr
    assert bucket.positions() == [3]
    assert rows(bucket, "rejects") == rejects
    assert bucket.positions("superseded/results") == [6]
    assert bucket.keys_below("out/superseded/rejects/") == []


def test_restore_undoes_forget_and_the_next_run_skips_the_input(bucket, run):
    bucket.put("in/a.csv", "n\n3\n")
    run()
    call_main("forget", f"{bucket.url}/out", f"{bucket.url}/in/a.csv")
    assert bucket.positions() == []
    (key,) = bucket.keys_below("out/superseded/results/")
    assert call_main("restore", f"{bucket.url}/out", f"{bucket.url}/{key}").returncode == 0
    assert run().files_skipped == 1
    assert bucket.positions() == [3]


def test_rewrite_declares_types_after_the_input_has_gone(bucket, run):
    bucket.put("in/a.csv", "n,qty\n3,10\n6,many\nx,1\n")
    run()
    bucket.delete("in/a.csv")
    done = call_main("rewrite", f"{bucket.url}/out", "--types", "qty=int")
    assert done.returncode == 3, done.stderr
    assert [(row["n"], row["qty"]) for row in rows(bucket)] == [(3, 10)]
    assert len(rows(bucket, "rejects")) == 2
    assert [row["qty"] for row in rows(bucket, "superseded/results")] == ["10", "many"]


def test_a_dry_run_names_its_actions_and_writes_nothing(bucket, run):
    def dry_run():
        places = (f"{bucket.url}/in", "--output", f"{bucket.url}/out")
        return call_main("run", *places, "--mirror", "--dry-run")

    bucket.put("in/a.csv", "n\n3\n")
    assert "in/a.csv" in dry_run().stdout
    assert bucket.keys_below("out/") == []

    run()
    bucket.delete("in/a.csv")
    bucket.put("in/b.csv", "n\n6\n")
    before = contents(bucket)
    printed = dry_run().stdout
    assert f"Would supersede {bucket.url}/out/results/a.csv" in printed
    assert f"Would load {bucket.url}/in/b.csv" in printed
    assert (
        "Would withdraw 1" in call_main("forget", f"{bucket.url}/out", "--gone", "--dry-run").stdout
    )
    assert contents(bucket) == before


def test_max_age_fails_after_a_run_that_failed_or_is_too_old(bucket, run):
    bucket.put("in/a.csv", "n\n3\n")
    run()
    assert status(bucket, "--max-age", "1h").returncode == 0
    assert status(bucket, "--max-age", "0s").returncode == 1

    call_main("run", f"{bucket.url}/typo", "--output", f"{bucket.url}/out", "--no-tracking")
    halted = status(bucket, "--max-age", "1h")
    assert halted.returncode == 1
    assert "typo does not exist" in halted.stdout

    run()
    assert status(bucket, "--max-age", "1h").returncode == 0


def test_a_moved_input_keeps_its_rows_and_rejects_under_the_new_path(bucket, run):
    content = "n\n3\nx\n"
    bucket.put("in/new/a.csv", content)
    run(lineage=True)
    bucket.put("in/done/a.csv", content)
    bucket.delete("in/new/a.csv")
    run(lineage=True)
    (file,) = json.loads(status(bucket, "--json").stdout)["files"]
    assert file["source"] == f"{bucket.url}/in/done/a.csv"
    assert bucket.positions() == [3]
    assert len(rows(bucket, "rejects")) == 1
    assert run(lineage=True).files_skipped == 1


def test_undo_walks_back_through_a_move_and_a_correction(bucket, run):
    bucket.put("in/a.csv", "n\n3\nx\n")
    run()
    before = bucket.keys_below("out/re"), rows(bucket, "rejects")
    bucket.put("in/a.csv", "n\n6\ny\n")
    run()
    bucket.put("in/done/a.csv", "n\n6\ny\n")
    bucket.delete("in/a.csv")
    run()
    for _ in range(2):
        assert call_main("undo", f"{bucket.url}/out").returncode == 0
    assert (bucket.keys_below("out/re"), rows(bucket, "rejects")) == before
    assert bucket.positions() == [3]
    assert bucket.positions("superseded/results") == [6]
    listed = json.loads(call_main("history", f"{bucket.url}/out", "--json").stdout)
    assert [entry["undone_by"] for entry in listed] == [None, None, "4", "5", None]

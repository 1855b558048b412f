import gzip
import os
import shutil

import duckdb
import polars as pl
import pyarrow.dataset
import pytest

from divsub.errors import RunError
from tests.site import Site, parquet, tables


def test_different_inputs_never_share_a_result(site):
    paths = [site.put(f"{month}/data.csv", f"n\n{n}\n") for n, month in enumerate(["jan", "feb"])]
    paths += [site.put("x.csv", "n\n2\n"), site.put("x.parquet", parquet(n=[3]))]
    for path in paths:
        site.run(path)
        path.unlink()  # archived
    assert sorted(site.column()) == [0, 1, 2, 3]


def test_one_input_is_stored_once_however_it_is_reached(site, monkeypatch):
    path = site.put("jan/data.csv", "n\n3\n")
    site.run(path)
    monkeypatch.chdir(path.parent)
    for argument in ("data.csv", "..", "../j*/../jan/*.csv"):
        assert site.run(argument).files_skipped == 1
    assert site.run("..", force=True).files[0].status == "replaced"
    assert site.column() == [3]


@pytest.mark.parametrize("left_behind", ["nothing", "a link", "other files"])
def test_moving_the_input_folder_does_not_double_the_results(site, left_behind):
    site.put("jan/data.csv", "n\n3\nx\n")
    site.put("feb/data.csv", "n\n3\nx\n")
    site.run()
    moved = site.landing.rename(site.root / "moved")
    if left_behind == "a link":
        site.landing.symlink_to(moved)
    elif left_behind == "other files":
        site.put("jan/data.csv", "n\n7\n")
    assert "moved with it" in site.run(moved).files[0].notes[-1]
    assert site.column() == [3, 3]
    assert site.rejects("source") == [(f"{moved}/feb/data.csv",), (f"{moved}/jan/data.csv",)]
    (moved / "jan/data.csv").write_text("n\n6\n")
    site.run(moved)
    assert site.column() == [3, 6]


def test_renaming_a_subfolder_does_not_double_the_results(site):
    site.put("jan/data.csv", "n\n3\n")
    site.run()
    (site.landing / "jan").rename(site.landing / "january")
    site.run()
    assert site.column() == [3]


def test_a_copy_or_an_equal_new_delivery_is_another_input(site):
    monday = site.put("03-01/data.csv", "n\n3\n")
    os.utime(monday, (0, 0))
    site.run()
    site.run(shutil.copytree(site.landing, site.root / "copy"))
    shutil.rmtree(site.root / "copy")
    monday.unlink()
    site.put("03-02/data.csv", "n\n3\n")
    site.run()
    assert site.column() == [3, 3, 3]


@pytest.mark.parametrize(("folders", "times"), [(["m1", "m2"], [0, 1]), (["d=1", "d=2"], [0, 0])])
def test_an_archived_result_stays_when_an_equal_file_of_the_same_name_comes(site, folders, times):
    for folder, time in zip(folders, times, strict=True):
        os.utime(path := site.put(f"{folder}/data.csv", "n\n3\n"), (time, time))
        site.run(path.parent)
        path.unlink()
    assert site.column() == [3, 3]


def test_a_copy_of_a_result_is_not_overwritten(site):
    result = site.solve("a.csv", "n\n3\n").result
    (site.output / "results/keep").mkdir()
    shutil.copy(result, site.output / "results/keep")
    with pytest.raises(RunError, match="results of the same input"):
        site.solve("a.csv", "n\n6\n")
    assert site.column() == [3, 3]


def test_hive_folders_survive_without_overwriting_our_columns(site):
    site.put("source=web/n=7/a.csv", "n\n3\nx\n")
    site.run(site.landing / "source=web")
    (result,), (rejects,) = tables(site.output / "results"), tables(site.output / "rejects")
    assert os.path.dirname(result) == "source=web/n_input=7"
    assert os.path.dirname(rejects) == "source_input=web/n=7"
    query = f"select n, source, n_input from '{site.output}/results/**/*.parquet'"
    assert duckdb.sql(query).fetchall() == [(3, "web", 7)]


def test_the_value_of_a_hive_folder_comes_back_unchanged(site):
    site.put("shift=a:1#[b]/a.csv", "n\n3\n")
    site.run()
    query = f"select shift from '{site.output}/results/**/*.parquet'"
    assert duckdb.sql(query).fetchall() == [("a:1#[b]",)]


def test_every_reader_finds_the_result_of_any_file_name(site):
    names = ["_a", "a[1]", "a*?", "é %20#", "n=7", "line\nbreak", "{x}'\"", "x" * 250, "\udcff"]
    for name in [*names, "spark.parquet/part-0", "_old/b"]:
        site.put(f"{name}.csv", "n\n3\nx\n")
    assert site.run().files_solved == 11
    pattern = f"{site.output}/results/**/*.parquet"
    assert duckdb.sql(f"select sum(n) from '{pattern}'").fetchall() == [(33,)]
    assert pl.read_parquet(pattern)["n"].sum() == 33
    assert pyarrow.dataset.dataset(site.output / "results").count_rows() == 11
    assert site.run().files_skipped == 11
    footers = f"from parquet_kv_metadata('{pattern}') where key = 'divsub'"
    sources = duckdb.sql(f"select decode(value)::json ->> 'source' {footers}").fetchall()
    assert sorted(sources) == sorted(site.rejects("source"))


def compress(path):
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("handle", [lambda path: path.rename(path.with_stem("x_done")), compress])
@pytest.mark.parametrize("sent_again", [False, True])
def test_a_renamed_or_compressed_file_is_the_same_delivery(site, handle, sent_again):
    site.solve("x.csv", "n\n3\nx\n")
    loaded = site.status()["files"][0]["loaded_at"]
    if sent_again:
        assert site.solve("x.csv", "n\n3\nx\n").status == "skipped"
    handle(site.landing / "x.csv")
    (report,) = site.run().files
    assert report.rejects_new == 0
    assert report.duplicate_of is None
    assert site.run().files_skipped == 1
    assert (site.column(), site.rejects("source")) == ([3], [(report.source,)])
    assert ([f["loaded_at"] for f in site.status()["files"]], site.superseded()) == ([loaded], [])


def test_files_that_rotate_or_swap_names_keep_their_results(site):
    a, b = site.put("a.csv", "n\n3\n"), site.put("b.csv", "n\n4\n")
    site.run()
    b.rename(site.landing / "c.csv")
    a.rename(b)
    site.put("a.csv", "n\n5\n")
    assert [file.status for file in site.run().files] == ["new", "replaced", "replaced"]
    assert (site.column(), site.superseded()) == ([5, 3, 4], [])
    os.truncate(site.run().files[0].result, 10)
    assert site.run().files_solved == 1
    assert site.column() == [5, 3, 4]


def test_a_copy_of_the_whole_project_carries_on(site, tmp_path_factory):
    site.put("a.csv", "n\n3\n")
    site.put("b.csv", "n\n4\n")
    site.run()
    copy = Site(tmp_path_factory.mktemp("copy"))
    shutil.copytree(site.root, copy.root, dirs_exist_ok=True, copy_function=shutil.copy)
    copy.put("b.csv", "n\n5\n")
    compress(copy.landing / "a.csv")
    copy.run()
    assert copy.column() == [3, 5]
    assert copy.superseded() == [4]
    assert site.column() == [3, 4]
    assert copy.run().files_skipped == 2


def test_an_equal_second_delivery_is_named_and_can_be_left_out(site):
    first = site.put("monday.csv", "n\n3\n")
    site.put("tuesday.csv", "n\n3\n")
    for _ in range(2):
        summary = site.run(skip_duplicates=True)
        assert summary.files[1].status == "duplicate"
        assert summary.exit_status == 0
        assert site.column() == [3]
    assert [file.duplicate_of for file in site.run().files] == [None, str(first)]
    assert [file["duplicate_of"] for file in site.status()["files"]] == [None, str(first)]
    assert site.column() == [3, 3]


def test_a_result_is_superseded_whenever_its_data_changes(site):
    for content in ["n\n3\nx\n", "n\n4\n", "n\n3\nx\n", "n\n5\n"]:
        report = site.solve("daily.csv", content)
    site.run(force=True)
    assert (site.column(), site.superseded(), site.rejects()) == ([5], [3, 3, 4], [])
    assert len(site.rows("superseded/rejects")) == 2
    assert site.status()["files"][0]["supersedes"] == [report.superseded]
    site.run(moves=True)
    assert site.superseded() == [3, 3, 4, 5]


def test_append_keeps_each_delivery_under_one_name(site):
    for n in (3, 4, 3):
        report = site.solve("daily.csv", f"n\n{n}\n", append=True)
        assert report.status == "new"
        assert site.run(append=True).files_skipped == 1
    site.run(append=True, force=True)
    assert (sorted(site.column()), site.superseded()) == ([3, 3, 4], [])
    assert report.duplicate_of == report.source


def spark_writes(site, job, *contents):
    shutil.rmtree(site.landing / "t", ignore_errors=True)
    site.put("t/_SUCCESS", "")
    return [site.put(f"t/k={k}/part-{job}.csv", f"n\n{text}\n") for k, text in enumerate(contents)]


def test_new_parts_of_a_dataset_supersede_those_that_went(site):
    spark_writes(site, "a", 1, 2, 3)[2].unlink()
    site.put("other.csv", "n\n9\n")
    site.run()
    for archived in ("other.csv", "t/k=1/part-a.csv"):
        (site.landing / archived).unlink()
    site.run()
    assert sorted(site.column()) == [1, 2, 9]
    os.utime(spark_writes(site, "b", 1, 5)[0], (0, 0))
    assert site.run(settle=60).files_waiting == 2
    assert len(site.run(skip_duplicates=True).superseded) == 2
    assert (sorted(site.column()), site.superseded()) == ([1, 5, 9], [1, 2])


def test_old_parts_stand_until_all_the_new_ones_are_in(site):
    spark_writes(site, "a", 1)
    site.run()
    broken = spark_writes(site, "b", 2, '"')[1]
    assert site.run().exit_status == 1
    assert sorted(site.column()) == [1, 2]
    broken.unlink()
    assert site.run().exit_status == 0
    assert site.column() == [2]
    assert site.superseded() == [1]


@pytest.mark.parametrize(("append", "kept", "superseded"), [(False, [1], [2]), (True, [1, 2], [])])
@pytest.mark.parametrize("order", [1, -1])
def test_a_file_moved_over_another_takes_its_place(site, append, kept, superseded, order):
    for name, n in [("a.csv", 1), ("b.csv", 2)][::order]:
        site.solve(name, f"n\n{n}\n")
    (site.landing / "a.csv").rename(site.landing / "b.csv")
    assert len(site.run(append=append).superseded) == len(superseded)
    assert site.run(append=append).files_skipped == 1
    assert (sorted(site.column()), site.superseded()) == (kept, superseded)


def test_after_the_output_alone_moved_a_copy_does_not_take_the_originals_result(site):
    shutil.copy2(site.solve("a.csv", "n\n3\n").source, site.landing / "b.csv")
    (site.root / "deeper").mkdir()
    site.output = site.output.rename(site.root / "deeper/out")
    assert [file.status for file in site.run().files] == ["skipped", "new"]
    assert site.column() == [3, 3]


@pytest.mark.parametrize(("before", "after"), [("a.csv.gz", "a.csv"), ("a.csv", "a.csv.gz")])
def test_a_correction_replaces_the_result_whether_or_not_it_is_compressed(site, before, after):
    for name, content in [(before, b"n\n3\n"), (after, b"n\n4\n")]:
        path = site.put(name, gzip.compress(content) if name.endswith(".gz") else content)
        site.run()
        path.unlink()
    assert (site.column(), site.superseded()) == ([4], [3])


def test_a_compressed_copy_beside_its_original_is_one_delivery(site):
    site.solve("a.csv", "n\n3\n")
    site.put("a.csv.gz", gzip.compress(b"n\n3\n"))
    assert [file.status for file in site.run().files] == ["skipped", "duplicate"]
    (site.landing / "a.csv").unlink()
    assert site.run().files[0].status == "replaced"
    assert site.column() == [3]


@pytest.mark.parametrize(
    ("old", "new", "is_move"),
    [
        ("new/a.csv", "done/2027/a_ok.csv", True),
        ("2026/03/a.csv", "done/2026/03/a.csv", True),
        ("03-01/data.csv", "03-02/data.csv", False),
        ("01/02/data.csv", "02/01/data.csv", False),
        ("part-1.csv", "part-10.csv", False),
        ("k=a/data.csv", "k=b/data.csv", False),
    ],
)
def test_a_copy_whose_original_is_removed_has_moved_if_it_keeps_the_name(site, old, new, is_move):
    os.utime(path := site.put(old, "n\n3\n"), (5, 5))
    site.run()
    path.unlink()
    site.put(new, "n\n3\n")
    site.run()
    assert site.column() == ([3] if is_move else [3, 3])


def test_the_order_of_deliveries_does_not_depend_on_the_clock(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("divsub.stages.run.timestamp", lambda _: "2999-01-01T00:00:00.000000+00:00")
        site.solve("a.csv", "n\n3\n", append=True)
    site.solve("a.csv", "n\n4\n", append=True)
    assert site.solve("a.csv", "n\n4\n", append=True).status == "skipped"
    assert sorted(site.column()) == [3, 4]


def test_content_that_comes_again_is_appended_after_its_successor_has_moved(site):
    site.solve("a.csv", "n\n3\n", append=True)
    site.solve("a.csv", "n\n4\n", append=True)
    (site.landing / "a.csv").rename(site.landing / "b.csv")
    site.run(append=True)
    site.solve("a.csv", "n\n3\n", append=True)
    assert sorted(site.column()) == [3, 3, 4]


def test_a_named_file_leaves_the_result_of_a_compressed_namesake_that_is_still_there(site):
    site.solve("data.csv.gz", gzip.compress(b"n\n3\n"))
    site.solve("data.csv", "n\n4\n")
    assert sorted(site.column()) == [3, 4]


@pytest.mark.parametrize("lineage", [False, True])
def test_a_move_changes_no_row_whatever_the_rules_are_now(site, monkeypatch, lineage):
    site.solve("a.csv", "id,n\na,6\nb,x\n", lineage=lineage)
    (before,) = site.rows()
    moved = str((site.landing / "a.csv").rename(site.landing / "b.csv"))
    monkeypatch.setattr("divsub.stages.survey.detect", pytest.fail)
    summary = site.run(lineage=lineage)
    assert summary.files[0].moved_from == str(site.landing / "a.csv")
    assert site.rows() == [before | ({"source": moved} if lineage else {})]
    assert site.rejects("source", "line", "value") == [(moved, 3, "x")]
    assert site.superseded() == []


def test_a_changed_file_is_never_skipped_as_a_duplicate(site):
    site.put("a.csv", "n\n3\n")
    site.put("b.csv", "n\n4\n")
    site.run()
    site.put("b.csv", "n\n3\n")
    site.run(skip_duplicates=True)
    assert site.column() == [3, 3]
    assert site.superseded() == [4]


def test_a_result_follows_only_one_of_two_files_that_it_may_have_moved_to(site):
    os.utime(path := site.put("a.csv", "n\n3\n"), (5, 5))
    site.run()
    site.put("done/a.csv", "n\n3\n")  # this keeps the name
    path.rename(site.landing / "b.csv")  # and this keeps the time
    assert [file.moved_from for file in site.run().files] == [str(path), None]
    assert site.column() == [3, 3]

import os
import shutil

import duckdb
import polars as pl
import pyarrow.dataset
import pytest

from divsub.errors import RunError
from tests.site import parquet, tables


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
    monday = site.put("monday/data.csv", "n\n3\n")
    os.utime(monday, (0, 0))
    site.run()
    site.run(shutil.copytree(site.landing, site.root / "copy"))
    shutil.rmtree(site.root / "copy")
    monday.unlink()
    site.put("tuesday/data.csv", "n\n3\n")
    site.run()
    assert site.column() == [3, 3, 3]


@pytest.mark.parametrize(("folders", "times"), [(["jan", "feb"], [0, 1]), (["d=1", "d=2"], [0, 0])])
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
    with pytest.raises(RunError, match="stand for one input"):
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

"""Neither `undo` nor `restore` puts a delivery in the results twice."""

import gzip
import os
import shutil

import pytest

from tests.flows.catalog.test_provenance import edit_footers
from tests.flows.deliveries.test_datasets import write_dataset
from tests.flows.repairs.test_restore import command, load, superseded


def bring_back(site, way, operation_id):
    """Bring back the result that was loaded first."""
    return command(site, way, str(operation_id) if way == "undo" else superseded(site)[0])


def test_a_restore_over_a_later_file_does_not_double_one_that_had_moved(site):
    load(site, 1)
    command(site, "forget", "in/d.csv")
    (site.landing / "done").mkdir()
    (site.landing / "d.csv").rename(site.landing / "done/d.csv")
    site.run()
    load(site, 2)
    done = command(site, "restore", *superseded(site))
    assert done.returncode == 2
    assert "cannot stand beside" in done.stderr
    assert sorted(site.column()) == [1, 2]


def test_an_undo_does_not_double_a_load_that_the_history_has_lost(site):
    load(site, 1)
    command(site, "forget", "in/d.csv")
    site.run()
    (site.output / ".divsub/history/3.json").unlink()
    done = command(site, "undo", "2")
    assert done.returncode == 1
    assert "loaded twice" in done.stderr
    assert site.column() == [1]


@pytest.mark.parametrize("way", ["undo", "restore"])
@pytest.mark.parametrize("first_way", ["undo", "restore"])
def test_a_second_load_does_not_come_back_beside_the_first(site, way, first_way):
    load(site, 1, append=True)
    command(site, "forget", "in")
    (site.landing / "d.csv").unlink()
    site.solve("e.csv.gz", gzip.compress(b"n\n1\n"), append=True)
    command(site, "forget", "in")
    assert bring_back(site, first_way, 2).returncode == 0
    command(site, "rewrite")
    command(site, "undo")
    assert bring_back(site, way, 4).returncode != 0
    assert site.column() == [1]


def test_two_loads_under_different_names_are_not_restored_together(site):
    load(site, 1)
    command(site, "forget", "in")
    (site.landing / "d.csv").rename(site.landing / "e.csv")
    site.run()
    command(site, "forget", "in")
    assert command(site, "restore", *superseded(site)).returncode == 2
    assert site.column() == []


@pytest.mark.parametrize("way", ["undo", "restore"])
def test_a_duplicate_comes_back_beside_the_one_that_it_stood_beside(site, way):
    load(site, 1)
    site.solve("e.csv", "n\n1\n")
    command(site, "forget", "in/d.csv")
    assert bring_back(site, way, 3).returncode == 0
    assert site.column() == [1, 1]


def test_equal_files_of_one_run_are_two_deliveries_without_any_history(site):
    site.put("e.csv", "n\n1\n")
    site.put("d.csv", "n\n1\n")
    site.run()
    command(site, "forget", "in/d.csv")
    command(site, "rewrite", "--moves")
    shutil.rmtree(site.output / ".divsub/history")
    (forgotten,) = [path for path in superseded(site) if "/d.csv" in path]
    assert command(site, "restore", forgotten).returncode == 0
    assert site.column() == [1, 1]


@pytest.mark.parametrize("way", ["undo", "restore"])
def test_a_content_that_came_again_after_another_is_a_further_delivery(site, way):
    load(site, 1, 2, append=True)
    command(site, "forget", site.status()["files"][0]["result"])
    load(site, 1, append=True)
    assert bring_back(site, way, 3).returncode == 0
    assert site.run(append=True).files_skipped == 1
    assert sorted(site.column()) == [1, 1, 2]


def test_a_content_that_came_only_after_both_loads_shows_nothing(site):
    load(site, 1, append=True)
    command(site, "forget", "in")
    os.utime(site.landing / "d.csv", (5, 5))
    site.run(append=True)
    load(site, 2, append=True)
    assert command(site, "undo", "2").returncode == 1
    assert sorted(site.column()) == [1, 2]


def test_a_file_that_moved_away_and_back_is_not_a_further_delivery(site):
    load(site, 1, append=True)
    command(site, "forget", "in")
    (site.landing / "d.csv").rename(site.root / "aside.csv")
    load(site, 2, append=True)
    (site.root / "aside.csv").rename(site.landing / "e.csv")
    site.run(append=True)
    (site.landing / "e.csv").rename(site.landing / "d.csv")
    site.run(append=True)
    assert command(site, "undo", "2").returncode == 1
    assert sorted(site.column()) == [1, 2]


def test_a_version_does_not_come_back_beside_another_of_the_same_load(site):
    load(site, 1, append=True)
    command(site, "rewrite", "--moves")
    command(site, "forget", "in")
    load(site, 2, append=True)
    assert bring_back(site, "restore", None).returncode == 0
    assert command(site, "undo", "3").returncode == 1
    assert sorted(site.column()) == [1, 2]


def test_a_file_that_came_to_the_path_only_later_did_not_come_in_between(site):
    load(site, 1, append=True)
    command(site, "forget", "in")
    site.solve("e.csv", "n\n2\n", append=True)
    site.run(append=True)
    (site.landing / "e.csv").rename(site.landing / "d.csv")
    site.run(append=True)
    assert command(site, "undo", "2").returncode == 1
    assert sorted(site.column()) == [1, 2]


@pytest.mark.parametrize("is_old", [False, True])
def test_two_versions_of_a_folder_do_not_stand_side_by_side(site, is_old):
    for n in (1, 2):
        write_dataset(site, "ds", {f"a{n}": n, f"b{n}": 10 * n}, n)
        site.run()
        if is_old:
            edit_footers(site, folder_version="", marker=n)
        if n == 1:
            command(site, "forget", "in")
            (site.output / "superseded").rename(site.root / "aside")
    (site.root / "aside").rename(site.output / "superseded")
    for way in ("undo", "restore"):
        assert bring_back(site, way, 2).returncode != 0
    assert site.column() == [2, 20]


def test_without_a_history_two_loads_are_not_taken_to_have_stood_together(site):
    load(site, 1)
    command(site, "forget", "in")
    (site.landing / "d.csv").rename(site.landing / "e.csv")
    site.run()
    command(site, "undo")
    command(site, "undo")
    shutil.rmtree(site.output / ".divsub")
    assert bring_back(site, "restore", None).returncode == 2
    assert site.column() == [1]

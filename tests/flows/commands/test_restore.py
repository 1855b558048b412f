import gzip
import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from divsub.commands.forget import forget
from divsub.commands.restore import restore
from divsub.errors import UsageError
from tests.site import Site, divsub


def bring_back(site, *paths):
    paths = paths or [file["result"] for file in site.status()["superseded"]]
    return restore(str(site.output), list(paths))


def three_days(site):
    for n in (1, 2, 1):
        site.solve("daily.csv", f"n\n{n}\nx{n}\n", append=True)
    forget(str(site.output), [str(site.landing / "daily.csv")], gone=False)


def test_the_command_that_forget_prints_undoes_it(site):
    site.solve("it's a.csv", "n\n3\nx\n", lineage=True)
    before = site.rows(), site.rows("rejects"), site.status()["files"][0]["result"]
    printed = divsub("forget", "out", "in", cwd=site.root).stdout
    _, *command = shlex.split(printed.partition("To undo this: ")[2])
    assert divsub(*command, cwd=site.root).returncode == 0
    assert (site.rows(), site.rows("rejects"), site.status()["files"][0]["result"]) == before
    assert site.superseded() == []
    assert site.run(lineage=True).files_skipped == 1


def test_forget_promises_only_the_last_appended_day(site, capsys):
    three_days(site)
    days = capsys.readouterr().out.splitlines()[:3]
    assert ["the next run will load it" in line for line in days] == [False, False, True]


@pytest.mark.parametrize("meanwhile", ["nothing", "run"])
def test_restoring_appended_days_doubles_none(site, meanwhile):
    three_days(site)
    days = [file["result"] for file in site.status()["superseded"]]
    if "run" in meanwhile:
        site.run(append=True)
    assert bring_back(site, *days) == 0
    assert sorted(site.column()) == [1, 1, 2]
    site.run(append=True)
    assert sorted(site.column()) == [1, 1, 2]
    assert sorted(site.rejects("value")) == [("x1",), ("x1",), ("x2",)]


def test_restored_days_do_not_make_a_later_one_load_again(site):
    three_days(site)
    site.solve("daily.csv", "n\n4\n", append=True)
    bring_back(site)
    assert site.run(append=True).files_skipped == 1
    assert sorted(site.column()) == [1, 1, 2, 4]


def test_a_correction_is_superseded_in_turn_and_the_next_run_is_foretold(site, capsys):
    site.solve("a.csv", "n\n3\nx\n")
    site.solve("a.csv", "n\n4\ny\n")
    bring_back(site)
    assert "the next run will supersede it again" in capsys.readouterr().out
    assert (site.column(), site.rejects("value")) == ([3], [("x",)])
    assert [row["value"] for row in site.rows("superseded/rejects")] == ["y"]
    assert site.superseded() == [4]
    site.run()
    assert (site.column(), site.superseded()) == ([4], [3, 4])


def test_an_earlier_version_takes_the_place_of_its_delivery_after_a_move(site):
    site.solve("a.csv", "amount,n\n1,3\nfree,6\n")
    site.run(types="amount=int")
    (site.landing / "a.csv").rename(site.landing / "b.csv")
    site.run(types="amount=int")
    bring_back(site)
    assert (site.column(), site.rejects()) == ([3, 6], [])
    site.run()
    assert site.column() == [3, 6]


def test_two_results_for_one_place_are_refused(site):
    for n in (3, 4, 5):
        site.solve("a.csv", f"n\n{n}\n")
    with pytest.raises(UsageError, match="Restore only one"):
        bring_back(site)
    assert site.column() == [5]


def test_a_duplicate_is_restored_beside_its_original(site):
    shutil.copy2(site.put("a.csv", "n\n3\n"), site.landing / "b.csv")
    site.run()
    (site.landing / "a.csv").unlink()
    forget(str(site.output), [], gone=True)
    bring_back(site)
    assert site.column() == [3, 3]


def test_a_damaged_result_is_not_restored(site):
    site.solve("a.csv", "n\n3\n")
    path = site.solve("a.csv", "n\n4\n").superseded
    with open(path, "r+b") as file:
        file.write(b"PAR1 damage")
    assert bring_back(site, os.path.basename(path)) == 1
    assert site.column() == [4]


@pytest.mark.parametrize("forgotten", ["a.csv", "a.csv.gz", ""])
def test_two_files_that_differ_in_compression_are_restored_side_by_side(site, forgotten):
    site.put("a.csv", "n\n3\n")
    site.put("a.csv.gz", gzip.compress(b"n\n4\n"))
    site.run()
    forget(str(site.output), [str(site.landing / forgotten)], gone=False)
    bring_back(site)
    assert sorted(site.column()) == [3, 4]


@pytest.mark.parametrize("append", [False, True])
def test_equal_deliveries_that_came_to_one_path_in_turn_are_both_restored(site, append):
    site.solve("a.csv", "n\n3\n", append=append)
    (site.landing / "a.csv").rename(site.landing / "b.csv")
    site.run(append=append)
    site.solve("a.csv", "n\n3\n", append=append)
    forget(str(site.output), [str(site.landing)], gone=False)
    bring_back(site)
    assert site.run(append=append).files_skipped == 2
    assert site.column() == [3, 3]


def test_a_later_correction_that_has_moved_is_named_and_not_guessed(site):
    site.solve("a.csv.gz", gzip.compress(b"n\n3\n"))
    (site.landing / "a.csv.gz").unlink()
    first = site.solve("a.csv", "n\n4\n").superseded
    site.solve("a.csv", "n\n5\n")
    (site.landing / "a.csv").rename(site.landing / "done.csv")
    site.run()
    with pytest.raises(UsageError, match=r"unclear.*results/done\.csv"):
        bring_back(site, first)
    assert site.column() == [5]


def test_a_correction_is_superseded_in_a_project_that_has_moved(site, tmp_path_factory):
    site.solve("a.csv", "n\n3\n")
    forget(str(site.output), [str(site.landing)], gone=False)
    copy = Site(tmp_path_factory.mktemp("copy"))
    shutil.copytree(site.root, copy.root, dirs_exist_ok=True)
    copy.solve("a.csv", "n\n4\n")
    bring_back(copy)
    assert copy.column() == [3]


def test_an_earlier_version_follows_its_input_through_several_moves(site):
    path = site.put("a.csv", "n\n3\n")
    os.utime(path, (5, 5))
    site.run()
    site.run(moves=True)
    path.unlink()
    site.solve("done/a.csv", "n\n3\n", moves=True)
    (site.landing / "done/a.csv").rename(site.landing / "z.csv")
    site.run(moves=True)
    bring_back(site)
    assert site.run().files_skipped == 1
    assert site.column() == [3]


def test_a_file_that_was_loaded_again_is_known_though_a_later_one_had_its_path_first(site):
    a = site.put("a.csv", "n\n3\n")
    site.run(append=True)
    b = site.put("b.csv", "n\n4\n")
    site.run(append=True)
    b.rename(site.landing / "c.csv")
    a.rename(b)
    site.run(append=True)
    forget(str(site.output), [str(b)], gone=False)
    site.run(append=True)
    bring_back(site)
    assert sorted(site.column()) == [3, 4]


def test_days_that_were_overwritten_for_want_of_append_come_back_side_by_side(site, capsys):
    for day in (1, 2, 3):
        site.solve("daily.csv", f"n\n{day}\n")
    with pytest.raises(UsageError, match="--append"):
        bring_back(site)
    restore(str(site.output), [str(site.landing / "daily.csv")], append=True)
    assert "remove that file" not in capsys.readouterr().out
    assert site.run(append=True).files_skipped == 1
    site.solve("daily.csv", "n\n4\n", append=True)
    assert sorted(site.column()) == [1, 2, 3, 4]


def test_a_restored_version_takes_the_path_that_its_correction_has_moved_to(site, capsys):
    site.solve("a.csv", "n\n1\n")
    site.solve("a.csv", "n\n2\n")
    moved = site.landing.rename(site.root / "moved")
    site.run(moved)
    bring_back(site)
    assert site.column() == [1]
    assert "the next run will supersede it again" in capsys.readouterr().out
    site.run(moved)
    assert site.column() == [2]


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("meanwhile", ["moved", "touched"])
def test_a_file_that_may_have_been_loaded_again_is_not_doubled(site, append, meanwhile):
    path = Path(site.solve("a.csv", "n\n1\n", append=append).source)
    forget(str(site.output), [str(site.landing)], gone=False)
    if meanwhile == "moved":
        path.rename(path.with_stem("done"))
    else:
        os.utime(path, (5, 5))
    site.run(append=append)
    with suppress(UsageError):
        bring_back(site)
    assert site.run(append=append).files_skipped == 1
    assert site.column() == [1]

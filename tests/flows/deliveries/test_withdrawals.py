import os
import shutil

import pytest

from divsub.errors import UsageError
from divsub.reports.text import summary_text


def test_mirror_follows_a_file_that_grew_and_was_renamed(site):
    site.solve("a.csv", "n\n1\n")
    (site.landing / "a.csv").unlink()
    site.put("b.csv", "n\n1\n2\n")
    summary = site.run()
    assert summary.inputs_gone == [str(site.landing / "a.csv")]
    assert "--mirror" not in summary_text(summary)
    assert site.column() == [1, 1, 2]
    site.run(mirror=True)
    assert (site.column(), site.superseded()) == ([1, 2], [1])


def test_mirror_withdraws_only_what_the_run_would_have_found(site):
    names = ["x/a.csv", "x/gone.csv", "x/gone.txt", "x/old/gone.csv", "y/gone.csv"]
    paths = [site.put(name, f"n\n{n}\n") for n, name in enumerate(names)]
    site.run()
    for path in paths[1:]:
        path.unlink()
    site.run(site.landing / "x/**/*.csv", mirror=True, exclude="old")
    assert site.superseded() == [1]


def test_mirror_withdraws_nothing_without_files_or_before_their_successors_are_in(site):
    site.solve("a.csv", "n\n1\n")
    (site.landing / "a.csv").unlink()
    site.run(mirror=True, allow_empty=True)
    site.solve("b.csv", 'n\n"', mirror=True)
    assert site.column() == [1]
    with pytest.raises(UsageError, match="give one"):
        site.run(mirror=True, append=True)


@pytest.mark.parametrize("removes_old", [False, True])
@pytest.mark.parametrize("argument", ["", "current", "current/*.csv"])
@pytest.mark.parametrize("new_name", ["a.csv", "b.csv"])
def test_mirror_follows_a_link_that_is_pointed_elsewhere(site, removes_old, argument, new_name):
    link = site.landing / "current"
    for version, name in [(1, "a.csv"), (2, new_name)]:
        site.put(f"../v{version}/{name}", f"n\n{version}\n")
        link.unlink(missing_ok=True)
        link.symlink_to(site.root / f"v{version}")
        if version == 2 and removes_old:
            shutil.rmtree(site.root / "v1")
        assert site.run(site.landing / argument, mirror=True).exit_status == 0
    assert site.column() == [2]


def test_mirror_withdraws_nothing_behind_a_broken_link(site):
    site.put("../disk/a.csv", "n\n1\n")
    site.put("local/b.csv", "n\n2\n")
    (site.landing / "mounted").symlink_to(site.root / "disk")
    site.run(site.landing / "*/*.csv", mirror=True)
    shutil.rmtree(site.root / "disk")
    site.run(site.landing / "*/*.csv", mirror=True)
    assert sorted(site.column()) == [1, 2]


def test_mirror_does_not_wait_for_the_writers_next_file(site):
    site.solve("a.csv", "n\n1\n")
    site.put("a.csv", "n\n1\n2\n").rename(site.landing / "b.csv")
    with (site.landing / "c.csv").open("w"):
        assert site.run(mirror=True).files_waiting == 1
    assert site.column() == [1, 2]


def test_mirror_names_what_it_keeps_while_all_new_files_wait(site):
    old = site.solve("a.csv", "n\n1\n")
    site.put("a.csv", "n\n2\n").rename(site.landing / "b.csv")
    summary = site.run(mirror=True, settle=60)
    assert summary.held_back == {old.result: "the new files are still waiting"}
    assert "Not withdrawn yet" in summary_text(summary)
    assert site.column() == [1]


def test_a_withdrawal_that_was_blocked_is_not_carried_out_by_a_run_without_mirror(site):
    old = site.solve("a.csv", "n\n1\n")
    os.remove(old.source)
    site.put("b.csv", "n\n2\n")
    broken = site.put("c.csv", 'n\n"')
    assert list(site.run(mirror=True).held_back) == [old.result]
    broken.unlink()
    site.run()
    assert site.column() == [1, 2]


def test_an_argument_without_a_file_withdraws_nothing(site):
    paths = [
        site.put(name, f"n\n{n}\n") for n, name in enumerate(["x/a.csv", "x/b.csv", "y/c.csv"])
    ]
    arguments = [site.landing / "x", site.landing / "y"]
    site.run(*arguments)
    for path in paths[1:]:
        path.unlink()
    summary = site.run(*arguments, mirror=True)
    assert list(summary.held_back.values()) == ["its argument has no file at all"]
    assert site.column() == [0, 2]


def test_a_failed_folder_holds_back_mirror(site):
    site.put("b.csv", "n\n2\n")
    old = site.solve("a.csv", "n\n1\n")
    os.remove(old.source)
    site.put("table/_delta_log/0.json", "{}")
    site.put("table/part-0.csv", "n\n1\n5\n")
    assert site.run(mirror=True).held_back == {old.result: "a folder has failed"}
    assert site.column() == [1, 2]
    shutil.rmtree(site.landing / "table")
    site.run(mirror=True)
    assert site.column() == [2]

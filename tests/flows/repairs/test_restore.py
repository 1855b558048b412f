import cProfile
import gzip
import os
import pstats
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from divsub.catalog.records import Stored, StoredResult
from divsub.catalog.stored import read_stored
from divsub.commands.forget import forget
from divsub.commands.restore import restore
from divsub.deliveries.history import LastMoves
from divsub.errors import UsageError
from divsub.repairs.restore_plan import Deliveries, deliveries_to_bring_back, plan_restore
from tests.site import Site, call_main, tables


def bring_back(site, *paths):
    paths = paths or [file["result"] for file in site.status()["superseded"]]
    return restore(str(site.output), list(paths))


def three_days(site):
    for n in (1, 2, 1):
        site.solve("daily.csv", f"n\n{n}\nx{n}\n", append=True)
    forget(str(site.output), [str(site.landing / "daily.csv")], gone=False)


def test_a_forgotten_result_comes_back_as_it_was(site):
    site.solve("it's a.csv", "n\n3\nx\n", lineage=True)
    before = site.rows(), site.rows("rejects"), site.status()["files"][0]["result"]
    forget(str(site.output), [str(site.landing)], gone=False)
    assert bring_back(site) == 0
    assert (site.rows(), site.rows("rejects"), site.status()["files"][0]["result"]) == before
    assert tables(site.output / "superseded") == {}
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


def load(site, *numbers, **options):
    for n in numbers:
        site.solve("d.csv", f"n\n{n}\n", **options)


def command(site, name, *arguments):
    return call_main(name, "out", *arguments, cwd=site.root)


def superseded(site):
    return [file["result"] for file in site.status()["superseded"]]


def with_moves(site):
    return sorted((row["n"], "move" in row) for row in site.rows())


@pytest.mark.parametrize("named", ["in/t", "out/superseded", "out/superseded/results/t/*"])
def test_two_versions_of_a_dataset_are_not_restored_together(site, named):
    for n in (1, 2):
        shutil.rmtree(site.landing / "t", ignore_errors=True)
        site.put(f"t/part-{n}.csv", f"n\n{n}\n")
        os.utime(site.put("t/_SUCCESS", ""), (n, n))
        site.run()
    command(site, "forget", "in/t")
    done = command(site, "restore", named)
    assert done.returncode == 2
    assert "part-1" in done.stderr
    assert "part-2" in done.stderr
    assert site.column() == []


def test_an_input_is_restored_only_with_append(site):
    load(site, 1, 2)
    done = command(site, "restore", "in/d.csv")
    assert done.returncode == 2
    assert "out/superseded/results/d.csv" in done.stderr


def test_a_delivery_that_was_loaded_again_after_a_restore_is_held_once(site):
    load(site, 1, 2)
    bring_back(site)
    (first_load_of_2,) = superseded(site)
    site.run()
    assert command(site, "restore", first_load_of_2, "--append").returncode == 0
    assert site.column() == [2]


@pytest.mark.parametrize(("names_input", "has_moves"), [(True, True), (False, False)])
def test_append_brings_back_the_last_version_or_the_one_that_is_named(site, names_input, has_moves):
    load(site, 1)
    command(site, "rewrite", "--moves")
    load(site, 2, moves=True)
    named = "in/d.csv" if names_input else superseded(site)[0]
    assert command(site, "restore", named, "--append").returncode == 0
    assert with_moves(site) == [(1, has_moves), (2, True)]


def test_append_does_not_take_a_version_that_was_undone_for_the_last(site):
    load(site, 1)
    command(site, "rewrite", "--moves")
    command(site, "undo")
    load(site, 2)
    command(site, "restore", "in/d.csv", "--append")
    assert with_moves(site) == [(1, False), (2, False)]


def test_append_leaves_the_present_version_of_a_delivery_alone(site):
    load(site, 1, 2)
    command(site, "rewrite", "--moves")
    command(site, "restore", "in/d.csv", "--append")
    assert with_moves(site) == [(1, False), (2, True)]


def test_after_append_a_run_without_it_stops(site):
    load(site, 1, 2, 3)
    command(site, "restore", "in/d.csv", "--append")
    with pytest.raises(UsageError, match="--append"):
        load(site, 4)
    assert sorted(site.column()) == [1, 2, 3]


def test_a_file_that_was_sent_again_with_its_old_time_stays_a_further_day(site):
    for n in (1, 2, 1):
        os.utime(site.put("d.csv", f"n\n{n}\n"), (n, n))
        site.run(append=True)
    command(site, "forget", site.status()["files"][0]["result"])
    assert bring_back(site) == 0
    assert sorted(site.column()) == [1, 1, 2]


def test_the_work_of_append_grows_in_step_with_the_versions(site):
    def calls_for(count):
        versions = [
            StoredResult(
                f"{at}", replace(footer, fingerprint=f"{at}", loaded_at=f"{at:06}"), f"{at}"
            )
            for at in range(count)
        ]
        stored = Stored([], [], [], [])
        with cProfile.Profile() as profile:
            deliveries = Deliveries(versions, LastMoves({}, {}))
            chosen = deliveries_to_bring_back(versions, deliveries, stored)
            plan = plan_restore(chosen, deliveries, stored, True, lambda _: False, str(site.output))
        assert len(plan.actions) == count
        return pstats.Stats(profile).total_calls

    load(site, 1)
    footer = read_stored(str(site.output)).results[0].provenance
    assert calls_for(1000) < 11 * calls_for(100)


def touch(site):
    os.utime(site.landing / "d.csv", (5, 5))
    site.run()


def test_a_touched_file_that_was_loaded_again_after_a_restore_is_not_doubled(site):
    load(site, 1, 2)
    touch(site)
    bring_back(site)
    (first_load_of_2,) = superseded(site)
    site.run()
    assert command(site, "restore", first_load_of_2, "--append").returncode == 2
    assert site.column() == [2]


def test_two_loads_of_a_touched_file_are_not_both_brought_back(site):
    load(site, 1)
    command(site, "forget", "in")
    touch(site)
    load(site, 2)
    assert "loaded twice" in command(site, "restore", "in/d.csv", "--append").stderr
    assert site.column() == [2]


def move_the_project(site):
    site.root = site.root.rename(site.root.with_name(f"{site.root.name}-moved"))
    site.landing = site.root / "in"
    site.output = site.root / "out"


@pytest.mark.parametrize("way_back", ["undo", "restore"])
def test_a_dataset_is_known_in_a_project_that_has_moved(site, way_back):
    os.utime(site.put("t/_SUCCESS", ""), (1, 1))
    site.put("t/a.csv", "n\n1\n")
    site.run()
    command(site, "forget", "in")
    move_the_project(site)
    (site.landing / "t/a.csv").unlink()
    site.put("t/b.csv", "n\n2\n")
    site.put("t/_SUCCESS", "")
    site.run()
    assert command(site, way_back, "2" if way_back == "undo" else superseded(site)[0]).returncode
    assert site.column() == [2]


@pytest.mark.parametrize("history", ["moved", "rewrite undone", "earlier version restored"])
def test_a_run_without_append_stops_whatever_else_happened_to_the_last_day(site, history):
    load(site, 1, 2)
    if history == "moved":
        move_the_project(site)
        site.run()
    else:
        command(site, "rewrite", "--moves")
    command(site, "restore", "in/d.csv", "--append")
    if history == "rewrite undone":
        assert command(site, "undo", "3").returncode == 0
    elif history == "earlier version restored":
        assert bring_back(site) == 0
    with pytest.raises(UsageError, match="--append"):
        load(site, 3)


def test_a_restore_over_an_equal_reload_is_undone_exactly(site):
    load(site, 1)
    command(site, "forget", "in")
    site.run()
    before = site.status()
    bring_back(site)
    assert command(site, "undo").returncode == 0
    assert site.status()["files"] == before["files"]


def test_restore_points_out_what_was_withdrawn_on_purpose_and_what_is_a_duplicate(site):
    site.solve("other.csv", "n\n1\n")
    load(site, 1)
    command(site, "undo")
    printed = command(site, "restore", "in/d.csv", "--append").stdout
    assert "withdrawn on purpose, by undo 3" in printed
    assert "a duplicate of in/other.csv" in printed


def test_a_dry_run_says_what_would_come_back_and_changes_nothing(site):
    load(site, 1, 2)
    before = site.output_files()
    printed = command(site, "restore", *superseded(site), "--dry-run").stdout
    assert "the result in its place would go to out/superseded/" in printed
    assert "Would restore 1 result" in printed
    assert site.output_files() == before


def test_a_dry_run_fails_on_a_damaged_result(site):
    load(site, 1, 2)
    with open(superseded(site)[0], "r+b") as file:
        file.write(b"PAR1 damage")
    assert command(site, "restore", *superseded(site), "--dry-run").returncode == 1


def test_a_result_is_not_restored_if_it_would_displace_two(site):
    load(site, 1, 2)
    (site.landing / "d.csv").rename(site.landing / "done.csv")
    site.run()
    load(site, 3)
    done = command(site, "restore", *superseded(site))
    assert "unclear whether" in done.stderr
    assert sorted(site.column()) == [2, 3]


def test_a_run_prints_a_restore_for_one_correction_among_other_files(site):
    load(site, 1)
    paths = [site.put("d.csv", "n\n2\n"), site.put("good.csv", "n\n3\n")]
    printed = site.call(cwd=site.root).stderr
    for path in paths:
        path.unlink()
    warnings = command(site, "undo", "--dry-run").stdout
    assert "in/good.csv is gone, so no run will load its 1 row again" in warnings
    line = printed.partition("only the earlier in/d.csv: divsub ")[2].splitlines()[0]
    assert call_main(*line.split(), cwd=site.root).returncode == 0
    assert site.column() == [1, 3]


def test_the_day_that_the_file_holds_is_the_latest_although_it_has_a_lower_number(site):
    load(site, 1, 2, append=True)
    command(site, "forget", "in")
    load(site, 3, append=True)
    command(site, "forget", "in")
    assert command(site, "restore", "in/d.csv", "--append").returncode == 0
    assert site.run(append=True).files_skipped == 1

import os
import shutil
from itertools import count

import pytest

from divsub.reports.text import summary_text
from divsub.storage.local import LocalStorage
from tests.flows.catalog.test_provenance import edit_footers
from tests.flows.deliveries.kills import killed_after
from tests.site import call_main


def write_dataset(site, name, parts, time):
    shutil.rmtree(site.landing / name, ignore_errors=True)
    for part, n in parts.items():
        site.put(f"{name}/{part}.csv", f"n\n{n}\n")
    os.utime(site.put(f"{name}/_SUCCESS", ""), (time, time))


@pytest.mark.parametrize("parts", [{"part-2": 7}, {"part-0": 5}])
def test_an_overwrite_with_fewer_parts_supersedes_the_rest(site, parts):
    write_dataset(site, "ds", {"part-0": 1, "part-1": 2}, 1)
    site.run()
    write_dataset(site, "ds", parts, 2)
    assert site.run().exit_status == 0
    assert site.column() == list(parts.values())


def test_a_dataset_may_be_loaded_aside_and_renamed_over_the_old_one(site):
    write_dataset(site, "ds", {"part-0": 1, "part-1": 2}, 1)
    site.run()
    write_dataset(site, "ds_tmp", {"part-0": 3, "part-2": 4}, 2)
    site.run()
    shutil.rmtree(site.landing / "ds")
    (site.landing / "ds_tmp").rename(site.landing / "ds")
    site.run()
    assert (site.column(), site.superseded()) == ([3, 4], [1, 2])


def test_a_run_on_one_partition_leaves_the_others_untouched(site):
    write_dataset(site, "ds", {"k=1/part-a": 1, "k=2/part-a": 2}, 1)
    site.run()
    write_dataset(site, "ds", {"k=1/part-b": 3, "k=2/part-b": 4}, 2)
    site.run(site.landing / "ds/k=1")
    assert sorted(site.column()) == [2, 3]
    site.run()
    assert sorted(site.column()) == [3, 4]


@pytest.mark.parametrize("adds_a_part", [False, True])
def test_an_archived_part_stays(site, adds_a_part):
    write_dataset(site, "ds", {"part-a": 1}, 1)
    site.run()
    if adds_a_part:
        site.put("ds/part-b.csv", "n\n2\n")
    os.utime(site.landing / "ds/_SUCCESS", (2, 2))
    site.run()
    if adds_a_part:
        shutil.rmtree(site.output / ".divsub")  # the footers are enough
    (site.landing / "ds/part-a.csv").unlink()
    assert site.run().superseded == []
    assert 1 in site.column()


@pytest.mark.parametrize(("match", "parts"), [("part-*", {"part-b": 2}), ("ds/*", {})])
def test_an_overwritten_dataset_keeps_its_old_parts_under_append(site, match, parts):
    config = site.root / "divsub.toml"
    config.write_text(f'[[files]]\nmatch = "{match}"\nappend = true\n')
    write_dataset(site, "ds", {"part-a": 1}, 1)
    site.run(config=config)
    write_dataset(site, "ds", parts, 2)
    site.run(config=config)
    assert site.column() == [1, *parts.values()]


def add_parts(site, parts):
    for part, n in parts.items():
        site.put(f"ds/{part}.csv", f"n\n{n}\n")
    site.put("ds/_SUCCESS", "")


def test_an_archived_partition_stays_when_the_next_one_comes(site):
    add_parts(site, {"day=01/a": 1, "day=02/a": 2})
    site.run()
    shutil.rmtree(site.landing / "ds/day=01")
    add_parts(site, {"day=03/a": 3})
    assert site.run().partitions_gone == []
    assert site.column() == [1, 2, 3]


def test_partitions_that_are_archived_each_day_raise_no_alert(site):
    for day in (1, 2):
        write_dataset(site, "ds", {f"day={day}/a": day}, day)
        assert site.run().partitions_gone == []
    assert site.column() == [1, 2]


def test_an_overwritten_partition_is_superseded_alone_and_named(site):
    add_parts(site, {"day=01/a": 1, "day=02/a": 2, "day=03/a": 3})
    site.run()
    for day in ("01", "02"):
        shutil.rmtree(site.landing / f"ds/day={day}")
    add_parts(site, {"day=02/b": 4})
    summary = site.run()
    assert site.column() == [1, 4, 3]
    assert summary.partitions_gone == []
    assert "day=02: superseded 1 row of a.csv, as the folder was written anew" in summary_text(
        summary
    )


def test_archived_parts_stay_as_long_as_each_new_one_comes_beside_an_earlier_one(site):
    add_parts(site, {"p1": 1, "p2": 2})
    site.run()
    for n in (3, 4, 5):
        (site.landing / f"ds/p{n - 2}.csv").unlink()
        add_parts(site, {f"p{n}": n})
        site.run()
    assert site.column() == [1, 2, 3, 4, 5]


def test_a_part_that_cannot_be_read_for_a_while_counts_as_unchanged(site, monkeypatch):
    add_parts(site, {"a": 1, "b": 2})
    site.run()
    (site.landing / "ds/a.csv").unlink()
    add_parts(site, {"c": 3})
    stamp = LocalStorage.stamp

    def denied(self, path):
        if path.endswith("/b.csv"):
            raise PermissionError("denied")
        return stamp(self, path)

    with monkeypatch.context() as patch:
        patch.setattr(LocalStorage, "stamp", denied)
        assert site.run().files_failed == 1
    (site.landing / "ds/b.csv").unlink()
    site.run()
    assert site.column() == [1, 2, 3]


def test_a_part_that_the_run_does_not_look_for_counts_as_unchanged(site):
    add_parts(site, {"a": 1, "b": 2})
    site.run()
    (site.landing / "ds/a.csv").unlink()
    add_parts(site, {"c": 3})
    site.run(exclude="b.csv")
    assert site.column() == [1, 2, 3]


def test_a_partition_that_an_overwrite_leaves_out_stays_and_is_pointed_out_once(site):
    write_dataset(site, "ds", {"day=01/a": 1, "day=02/a": 2}, 1)
    site.run()
    for n, expected in [(3, [str(site.landing / "ds/day=01")]), (4, [])]:
        write_dataset(site, "ds", {f"day=02/{n}": n}, n)
        summary = site.run()
        assert summary.partitions_gone == expected
        assert "day=01: its rows stay" in summary_text(summary)
        assert "mirror = true" in summary_text(summary)
        assert site.column() == [1, n]
    assert "as the input is gone and mirror is on" in summary_text(site.run(mirror=True))
    assert site.column() == [4]


def test_a_killed_overwrite_is_finished_whichever_parts_it_had_loaded(site, monkeypatch):
    monkeypatch.setattr("divsub.deliveries.withdrawals.MAX_FOOTERS_LISTING_REPLACED", 0)
    for calls in count():
        shutil.rmtree(site.output, ignore_errors=True)
        write_dataset(site, "ds", {"a": 1}, 1)
        site.run()
        write_dataset(site, "ds", {"b": 2, "c": 3}, 2)
        with killed_after(calls) as refused:
            site.run()
        site.run()
        assert site.column() == [2, 3]
        if not refused:
            break


def test_an_overwrite_that_the_last_release_left_half_done_is_finished(site):
    write_dataset(site, "ds", {"a": 1}, 1)
    site.run()
    write_dataset(site, "ds", {"b": 2, "c": '"'}, 2)
    site.run()
    edit_footers(site, folder_version="", marker=1)
    (site.landing / "ds/c.csv").unlink()
    site.run()
    assert site.column() == [2]


@pytest.mark.parametrize("options", [{}, {"mirror": True}])
def test_an_empty_export_does_not_replace_a_folder(site, options):
    write_dataset(site, "ds", {"a": 1}, 1)
    site.run()
    write_dataset(site, "ds", {}, 2)
    site.put("ds/b.csv", "n\n")
    (report,) = site.run(**options).files
    assert "the rows of its folder would fall from 1 to 0" in report.error
    assert site.column() == [1]
    assert site.run(max_shrink="100%", **options).exit_status == 0
    assert site.column() == []


def test_one_empty_part_among_others_is_no_empty_export(site):
    write_dataset(site, "ds", {"a": 1}, 1)
    site.run()
    write_dataset(site, "ds", {"b": "", "c": 2}, 2)
    assert site.run().exit_status == 0
    assert site.column() == [2]


@pytest.mark.parametrize("is_old", [False, True])
def test_an_archived_part_is_restored_beside_parts_that_came_later(site, is_old):
    add_parts(site, {"a": 1, "b": 2})
    site.run()
    if is_old:
        edit_footers(site, folder_version="", marker=1)
    (site.landing / "ds/a.csv").unlink()
    call_main("forget", site.output, "--gone")
    add_parts(site, {"c": 3})
    site.run()
    (forgotten,) = site.status()["superseded"]
    assert call_main("restore", site.output, forgotten["result"]).returncode == 0
    site.run()
    assert site.column() == [1, 2, 3]


@pytest.mark.parametrize("is_old", [False, True])
def test_new_parts_that_a_run_finds_before_their_marker_replace_the_old_ones_later(site, is_old):
    write_dataset(site, "ds", {"a": 1}, 1)
    site.run()
    if is_old:
        edit_footers(site, folder_version="", marker=1)
    write_dataset(site, "ds", {"b": 2}, 2)
    (site.landing / "ds/_SUCCESS").unlink()
    site.run()
    assert site.column() == [1, 2]
    site.put("ds/_SUCCESS", "")
    site.run()
    assert site.column() == [2]


def test_turning_append_off_supersedes_no_archived_part(site):
    write_dataset(site, "ds", {"a": 1}, 1)
    site.run()
    write_dataset(site, "ds", {"b": 2}, 2)
    site.run(append=True)
    site.run(append=False)
    assert site.column() == [1, 2]


def test_a_part_that_fails_only_under_new_options_is_still_unchanged(site):
    add_parts(site, {"a": 1, "b": 2})
    site.run()
    (site.landing / "ds/a.csv").unlink()
    os.utime(site.landing / "ds/b.csv", (5, 5))
    add_parts(site, {"c": "3\n4"})
    assert site.run(moves=True, min_rows=2).files_failed == 1
    (site.landing / "ds/b.csv").unlink()
    site.run(moves=True)
    assert site.column() == [1, 2, 3, 4]


def test_an_empty_part_is_not_published_while_the_part_with_the_rows_fails(site):
    write_dataset(site, "ds", {"a": 1}, 1)
    site.run()
    write_dataset(site, "ds", {"b": "", "c": '"'}, 2)
    site.run()
    (site.landing / "ds/c.csv").unlink()
    assert site.run().exit_status == 1
    assert site.column() == [1]


@pytest.mark.parametrize(("rows", "expected"), [("1\n3", [1, 3]), ("", [1, 2])])
def test_an_overwrite_that_keeps_its_names_is_judged_as_a_whole(site, rows, expected):
    write_dataset(site, "ds", {"p0": 1, "p1": 2}, 1)
    site.run()
    write_dataset(site, "ds", {"p0": rows, "p1": ""}, 2)
    site.run()
    assert site.column() == expected


def test_a_new_part_that_is_loaded_by_name_replaces_the_old_ones_later(site):
    write_dataset(site, "ds", {"a": 1}, 1)
    site.run()
    write_dataset(site, "ds", {"b": 2}, 2)
    site.run(site.landing / "ds/b.csv")
    site.run()
    assert site.column() == [2]


@pytest.mark.parametrize("cause", ["forgotten", "damaged", "failed"])
def test_an_untouched_part_that_is_loaded_later_replaces_no_archived_one(site, cause):
    add_parts(site, {"a": 1, "b": "2\nx"})
    b = site.run(strict=cause == "failed").files[1]
    if cause == "forgotten":
        call_main("forget", site.output, b.source)
    elif cause == "damaged":
        os.truncate(b.result, 9)
    (site.landing / "ds/a.csv").unlink()
    site.run()
    assert site.column() == [1, 2]


def test_an_empty_part_that_is_written_again_does_not_keep_the_old_parts(site):
    write_dataset(site, "ds", {"p0": "", "p1": 1}, 1)
    site.run()
    write_dataset(site, "ds", {"p0": "", "p2": 2}, 2)
    site.run()
    assert site.column() == [2]
    (site.landing / "ds/p2.csv").unlink()
    (site.output / ".divsub/seen.json").unlink()
    site.run()
    assert site.column() == [2]


def test_parts_that_stay_when_a_dataset_gets_other_partition_keys_are_pointed_out(site):
    write_dataset(site, "ds", {"a": 1}, 1)
    site.run()
    write_dataset(site, "ds", {"day=1/b": 1}, 2)
    assert site.run().partitions_gone == [str(site.landing / "ds")]


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(("rows", "expected"), [("2", [1, 1, 1, 1, 2]), ("2\n2\n2\n2", [2] * 4)])
def test_new_files_that_were_loaded_early_are_judged_before_the_old_ones_go(
    site, mirror, rows, expected
):
    options = {"max_shrink": "20%", "mirror": mirror}
    old = site.put("ds/a.csv", "n\n1\n1\n1\n1\n")
    marker = site.put("ds/_SUCCESS", "")
    site.run()
    marker.unlink()
    if not mirror:
        old.unlink()
    site.put("ds/b.csv", f"n\n{rows}\n")
    site.run(**options)
    if mirror:
        old.unlink()
    else:
        marker.touch()
    for _ in range(2):
        assert site.run(**options).exit_status == (1 in expected)
        assert site.column() == expected
    assert site.run(mirror=mirror).exit_status == 0
    assert 1 not in site.column()


def test_a_partition_that_gets_a_further_key_is_pointed_out(site):
    add_parts(site, {"day=1/a": 1, "day=2/a": 2})
    site.run()
    (site.landing / "ds/day=1/a.csv").unlink()
    add_parts(site, {"day=1/h=1/b": 3})
    assert site.run().partitions_gone == [str(site.landing / "ds/day=1")]


def test_a_folder_that_runs_always_find_before_its_marker_is_still_replaced(site):
    for n in (1, 2):
        write_dataset(site, "ds", {f"p{n}": n}, n)
        (site.landing / "ds/_SUCCESS").unlink()
        site.run()
        site.put("ds/_SUCCESS", "")
        site.run()
    assert site.column() == [2]


def test_an_overwrite_that_is_removed_half_loaded_supersedes_nothing_and_is_named(site):
    write_dataset(site, "ds", {"a": 1}, 1)
    site.run()
    write_dataset(site, "ds", {"b": 2, "c": '"'}, 2)
    site.run()
    write_dataset(site, "ds", {"day=2/d": 3}, 3)
    assert "Both versions are in the results" in summary_text(site.run())
    assert site.column() == [1, 2, 3]
    site.run(mirror=True)
    assert site.column() == [3]


def test_a_job_that_is_made_again_is_compared_with_one_version(site):
    write_dataset(site, "ds", {"a": "1\n1"}, 1)
    site.run()
    write_dataset(site, "ds", {"b": "2\n2"}, 2)
    (site.landing / "ds/_SUCCESS").unlink()
    site.run()
    write_dataset(site, "ds", {"c": "3\n3"}, 3)
    assert site.run(max_shrink="20%").exit_status == 0
    assert site.column() == [3, 3]


def test_an_untouched_empty_part_keeps_an_archived_one(site):
    add_parts(site, {"a": 1, "b": ""})
    site.run()
    (site.output / ".divsub/seen.json").unlink()
    (site.landing / "ds/a.csv").unlink()
    add_parts(site, {"c": 3})
    site.run()
    assert site.column() == [1, 3]

import cProfile
import gzip
import json
import os
import pstats
import shlex
import shutil
from dataclasses import replace
from itertools import count, pairwise

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from divsub.catalog.stored import read_stored
from divsub.deliveries.history import ResultRef, Rewritten, read_operation
from divsub.repairs.undo_plan import plan_undo
from tests.flows.deliveries.kills import failing_once, killed_after
from tests.site import call_main, tables


def command(site, name, *arguments):
    return call_main(name, "out", *arguments, cwd=site.root)


def printed_undo(site, done):
    line = (done.stdout + done.stderr).partition("To undo this: divsub ")[2].splitlines()[0]
    return call_main(*shlex.split(line), cwd=site.root)


def history(site):
    return json.loads(command(site, "history", "--json").stdout)


def contents(site):
    """Return the paths and rows of the results and rejects, and the options and times of each."""
    names = ("source", "result", "rejects", "loaded_at", "options")
    records = [[file[name] for name in names] for file in site.status()["files"]]
    return (
        tables(site.output / "results"),
        tables(site.output / "rejects"),
        sorted(records, key=str),
    )


def load(site, *numbers, name="d.csv", **options):
    for n in numbers:
        site.solve(name, f"n\n{n}\nx{n}\n", **options)


def test_history_lists_each_change_newest_first(site):
    load(site, 1, 2)
    site.run()  # this changes nothing
    command(site, "forget", "in/d.csv")
    entries = history(site)
    assert [entry["id"] for entry in entries] == ["3", "2", "1"]
    assert [entry["command"] for entry in entries] == ["forget", "run", "run"]
    assert [entry["rows_written"] for entry in entries] == [0, 1, 1]
    assert [entry["superseded"] for entry in entries] == [1, 1, 0]
    assert command(site, "history").stdout.splitlines()[1].endswith("in/d.csv")


def test_status_says_when_and_by_what_a_result_left(site):
    load(site, 1)
    command(site, "forget", "in/d.csv")
    (entry,) = site.status()["superseded"]
    assert entry["superseded_at"] == history(site)[0]["started"]
    assert "by forget 2)" in command(site, "status", "--all").stdout


def test_repeated_undos_walk_back_through_every_kind_of_operation(site):
    def correct():
        load(site, 2, lineage=True)

    def move():
        (site.landing / "d.csv").rename(site.landing / "e.csv")
        site.run(lineage=True)

    def restore():
        command(site, "restore", site.status()["superseded"][0]["result"])

    load(site, 1, lineage=True)
    states = []
    for change in (
        correct,
        move,
        lambda: site.run(lineage=True, column="n"),
        lambda: command(site, "rewrite", "--moves"),
        lambda: command(site, "forget", "in"),
        restore,
    ):
        states.append(contents(site))
        change()
        assert contents(site) != states[-1]
    for state in reversed(states):
        assert command(site, "undo").returncode == 0
        assert contents(site) == state
    assert command(site, "undo").returncode == 0
    assert site.column() == []
    assert "no operation that can be undone" in command(site, "undo").stderr


def test_an_undo_is_undone_by_its_id(site):
    load(site, 1, 2)
    before = contents(site)
    again = command(site, "undo").stdout.partition("To do it again: divsub ")[2]
    assert "undone already, by operation 3" in command(site, "undo", "2").stderr
    assert call_main(*again.split(), cwd=site.root).returncode == 0
    assert contents(site) == before
    command(site, "undo")
    assert site.column() == [1]


def test_a_run_that_supersedes_prints_its_undo_which_warns_of_the_next_run(site):
    site.put("d.csv", "n\n1\n")
    assert "To undo" not in site.call().stderr
    site.put("d.csv", "n\n2\n")
    done = printed_undo(site, site.call())
    assert "in/d.csv is still there, so the next run will load it again" in done.stdout
    assert site.column() == [1]


def test_the_printed_undo_quotes_its_folder(site):
    site.output = site.root / "-it's out"
    load(site, 1)
    assert printed_undo(site, call_main("forget", site.output, "in", cwd=site.root)).returncode == 0
    assert site.column() == [1]


def test_a_dry_run_says_what_would_change(site):
    load(site, 1, 2)
    before = site.output_files()
    printed = command(site, "undo", "--dry-run").stdout
    assert "Would supersede 1 result" in printed
    assert "Would bring back 1 result" in printed
    assert site.output_files() == before


def corrected(site):
    load(site, 3)


def loaded_again_elsewhere(site):
    (site.landing / "d.csv").rename(site.landing / "e.csv")
    site.run()


def restored(site):
    command(site, "restore", site.status()["superseded"][-1]["result"])


@pytest.mark.parametrize(
    ("forgets", "later"),
    [(False, corrected), (True, corrected), (True, loaded_again_elsewhere), (True, restored)],
)
def test_a_later_operation_in_the_way_is_named_and_nothing_changes(site, forgets, later):
    load(site, 1, 2)
    if forgets:
        command(site, "forget", "in/d.csv")
    operation_id = history(site)[0]["id"]
    later(site)
    before = contents(site)
    done = command(site, "undo", operation_id)
    assert done.returncode == 1
    assert f"operation {history(site)[0]['id']} is in the way" in done.stderr
    assert contents(site) == before


def test_a_forgotten_dataset_does_not_come_back_beside_its_successor(site):
    os.utime(site.put("t/_SUCCESS", ""), (1, 1))
    old = site.put("t/a.csv", "n\n1\n")
    site.run()
    command(site, "forget", "in/t")
    old.unlink()
    site.put("t/b.csv", "n\n2\n")
    site.put("t/_SUCCESS", "")
    site.run()
    assert "operation 3 is in the way" in command(site, "undo", "2").stderr
    assert site.column() == [2]


def test_unrelated_operations_and_moves_are_not_in_the_way(site):
    load(site, 1)
    command(site, "rewrite", "--moves")
    (site.landing / "d.csv").rename(site.landing / "e.csv")
    site.put("d.csv", "n\n5\n")
    site.run(moves=True)
    assert command(site, "undo", "2").returncode == 0
    assert [(row["n"], "move" in row) for row in site.rows()] == [(5, True), (1, False)]
    assert site.run(site.landing / "e.csv").files_skipped == 1


def test_a_forgotten_day_comes_back_after_later_days(site):
    load(site, 1, 2, append=True)
    command(site, "forget", "in/d.csv")
    load(site, 3, append=True)
    assert command(site, "undo", "3").returncode == 0
    assert site.run(append=True).files_skipped == 1
    assert sorted(site.rejects("value")) == [("x1",), ("x2",), ("x3",)]


@pytest.mark.parametrize("folder", ["results", "superseded"])
def test_a_result_that_was_deleted_by_hand_stops_the_undo(site, folder):
    load(site, 1, 2)
    shutil.rmtree(site.output / folder)
    before = site.column()
    assert "deleted" in command(site, "undo").stderr
    assert site.column() == before


@pytest.mark.parametrize("damage", ["deleted", "counter", "record"])
def test_a_run_needs_no_history(site, damage):
    load(site, 1)
    folder = site.output / ".divsub/history"
    if damage == "deleted":
        shutil.rmtree(folder)
    else:
        (folder / ("last" if damage == "counter" else "1.json")).write_text("0")
    load(site, 2)
    assert site.summary()["operation_id"] == ("1" if damage == "deleted" else "2")
    assert command(site, "undo").returncode == 0
    assert site.column() == [1]


def test_a_run_reads_only_the_last_record(site, opened):
    load(site, 1, 2, 3)
    opened.clear()
    load(site, 4)
    assert [os.path.basename(path) for path in opened if path.endswith(".json")].count(
        "3.json"
    ) == 1
    assert not any(path.endswith(("/1.json", "/2.json")) for path in opened)


def a_run_of_every_kind_of_change(site):
    """Return a run that corrects a file, moves one over another and loads a new one."""
    for folder in (site.landing, site.output):
        shutil.rmtree(folder, ignore_errors=True)
    for n, name in enumerate("abc"):
        site.put(f"{name}.csv", f"n\n{n}\nx{n}\n")
    site.run()
    (site.landing / "c.csv").rename(site.landing / "b.csv")
    site.put("a.csv", "n\n6\nx6\n")
    site.put("new.csv", "n\n7\n")
    return site.run


@pytest.mark.parametrize(("like_s3", "healer"), [(False, "undo"), (True, "run")])
def test_a_killed_undo_is_finished_by_the_next_command(site, like_s3, healer):
    for calls in count(1):
        run = a_run_of_every_kind_of_change(site)
        before = contents(site)
        run()
        shutil.rmtree(site.landing)
        site.landing.mkdir()
        with killed_after(calls, like_s3=like_s3) as refused:
            command(site, "undo")
        if not refused:
            break
        if healer == "run":
            site.run(allow_empty=True)
        else:
            assert command(site, "undo").returncode == 0
        assert contents(site) == before
        assert site.superseded() == [6, 7]
    assert calls > 10


def test_a_killed_run_is_undone_as_far_as_it_got(site):
    for calls in count():
        run = a_run_of_every_kind_of_change(site)
        before = contents(site)[:2]
        with killed_after(calls) as refused:
            run()
        if history(site)[0]["id"] == "2":
            assert command(site, "undo").returncode == 0
            assert sorted(site.rejects("value")) == [("x0",), ("x1",), ("x2",)]
        assert sorted(site.column()) == [0, 1, 2]
        if not refused:
            break
    assert contents(site)[:2] == before


@pytest.mark.parametrize("takes_effect", [False, True])
def test_a_transient_error_at_any_step_of_a_run_changes_nothing(site, takes_effect):
    run = a_run_of_every_kind_of_change(site)
    before = contents(site)
    for call in count():
        shutil.rmtree(site.output / "superseded", ignore_errors=True)
        with failing_once(call, takes_effect=takes_effect) as failed:
            assert run().exit_status == 3
        assert site.column() == [6, 2, 7]
        assert site.superseded() == [0, 1]
        assert command(site, "undo").returncode == 0
        assert contents(site) == before
        if not failed:
            break
    assert call > 20


def test_equal_appended_days_are_forgotten_and_brought_back_twice(site):
    load(site, 1, 2, 1, append=True)
    for _ in range(2):
        printed_undo(site, command(site, "forget", site.status()["files"][0]["result"]))
        assert sorted(site.column()) == [1, 1, 2]


def test_a_day_that_was_loaded_again_beside_a_restored_one_comes_back_beside_it(site):
    load(site, 1, 2)
    command(site, "restore", site.status()["superseded"][0]["result"])
    site.run(append=True)
    printed_undo(site, command(site, "forget", site.status()["files"][1]["result"]))
    assert sorted(site.column()) == [1, 2]


def test_a_file_that_was_moved_over_another_is_not_loaded_again_after_an_undo(site):
    load(site, 1, name="new.csv", append=True)
    load(site, 2, append=True)
    (site.landing / "new.csv").rename(site.landing / "d.csv")
    site.run(append=True)
    printed_undo(site, command(site, "forget", "in/d.csv"))
    site.run(append=True)
    assert sorted(site.column()) == [1, 2]


def test_the_printed_undo_is_short_however_many_results_leave(site):
    for n in range(60):
        site.put(f"{n}.csv", f"n\n{n}\n")
    site.run()
    done = command(site, "forget", "in")
    assert done.stdout.splitlines()[-1] == "To undo this: divsub undo out 2"
    printed_undo(site, done)
    assert len(site.column()) == 60


def test_a_rewrite_that_rejects_rows_of_one_file_is_undone_for_all(site):
    site.put("a.csv", "id,n\n007,6\n")
    site.put("b.csv", "id,n\nx,6\n")
    site.run()
    printed_undo(site, command(site, "rewrite", "--types", "id=int"))
    assert site.column("id") == ["007", "x"]


@pytest.mark.parametrize("way_back", ["undo", "restore"])
def test_a_result_whose_rejects_were_deleted_comes_back(site, way_back):
    os.remove(site.solve("a.csv", "id,n\n1,6\nx,7\n2,y\n").source)
    shutil.rmtree(site.output / "rejects")
    assert command(site, "rewrite", "--types", "id=int").returncode == 3
    command(site, "forget", "in/a.csv")
    arguments = [site.status()["superseded"][-1]["result"]] if way_back == "restore" else []
    assert command(site, way_back, *arguments).returncode == 0
    assert site.column("id") == [1]


@pytest.mark.parametrize("operation_id", ["x", "0", "-1", "1.5"])
def test_an_id_that_is_no_number_is_wrong_usage(site, operation_id):
    load(site, 1)
    assert command(site, "undo", operation_id).returncode == 2


def move(site, name="e.csv", **options):
    (site.landing / "d.csv").rename(site.landing / name)
    site.run(**options)


def test_a_killed_undo_still_follows_a_later_move(site):
    load(site, 1)
    command(site, "rewrite", "--moves")
    move(site, moves=True)
    with killed_after(5):  # three files of the history, the result and its rejects
        command(site, "undo", "2")
    assert site.column() == []
    command(site, "undo", "2")
    assert [file["source"] for file in site.status()["files"]] == [str(site.landing / "e.csv")]


def test_a_result_that_was_damaged_in_superseded_does_not_replace_a_good_one(site):
    load(site, 1, 2)
    with open(site.status()["superseded"][0]["result"], "r+b") as file:
        file.write(b"PAR1 damage")
    assert "is damaged" in command(site, "undo").stderr
    assert site.column() == [2]


def test_undoing_a_move_warns_of_a_file_that_would_count_as_new(site):
    load(site, 1)
    move(site)
    assert "load it again" not in command(site, "undo", "--dry-run").stdout
    os.utime(site.landing / "e.csv", (5, 5))
    assert "in/e.csv has another time" in command(site, "undo").stdout


def test_a_result_that_was_only_moved_may_have_left_since(site):
    load(site, 1)
    site.put("bad.csv", "n\n9\n")
    move(site)
    command(site, "forget", "in/e.csv")
    assert command(site, "undo", "2").returncode == 0
    assert site.column() == []


def test_a_move_is_not_reversed_onto_a_path_that_a_later_delivery_has(site):
    load(site, 1, name="a/d.csv")
    (site.landing / "a/d.csv").rename(site.landing / "e.csv")
    site.run()
    site.solve("a/d.csv.gz", gzip.compress(b"n\n2\n"))
    assert command(site, "undo", "2").returncode == 0
    assert site.run().files_skipped == 2


def test_a_killed_run_is_still_known_after_a_later_one_has_replaced_its_result(site):
    site.put("d.csv", "n\n1\n")
    with killed_after(3):  # two files of the history, and the result
        site.run()
    load(site, 2)
    assert [entry["written"] for entry in history(site)] == [1, 1]
    assert [entry["finished"] for entry in history(site)] == [True, False]


def test_undoing_a_move_warns_if_the_input_has_gone(site):
    load(site, 1)
    move(site)
    (site.landing / "e.csv").unlink()
    assert "belongs to in/d.csv again" in command(site, "undo").stdout


def test_walking_back_names_an_input_under_the_path_that_it_has_moved_to(site):
    load(site, 1, 2)
    move(site)
    command(site, "undo")
    assert "in/e.csv is still there" in command(site, "undo").stdout


@pytest.mark.parametrize("options", [[], ["--moves"]])
@pytest.mark.parametrize("resent", [[], [1]])
def test_after_an_undo_a_run_does_what_it_would_have_done_before(site, options, resent):
    load(site, 1, 2, append=True)
    command(site, "undo")
    command(site, "rewrite", *options)
    assert command(site, "undo", "3").returncode == 0
    for n in resent:
        site.put("d.csv", f"n\n{n}\nx{n}\n")
    site.run(append=True, moves=False)
    assert sorted(site.column()) == sorted([1, 2, *resent])


@pytest.mark.parametrize("order", [("3", "4"), ("4", "3")])
def test_appended_days_keep_their_order_whichever_comes_back_first(site, order):
    load(site, 1, 2, append=True)
    for file in site.status()["files"]:
        command(site, "forget", file["result"])
    for operation_id in order:
        assert command(site, "undo", operation_id).returncode == 0
    assert site.run(append=True).files_skipped == 1


def test_a_day_does_not_come_back_below_earlier_days_that_have_its_number(site):
    load(site, 1, 2, append=True)
    command(site, "forget", "in")
    load(site, 3, append=True)
    command(site, "forget", "in")
    command(site, "undo", "3")
    assert "operation 6 is in the way" in command(site, "undo", "5").stderr


def test_a_result_whose_name_has_been_taken_comes_back_under_another(site):
    load(site, 1, 2, append=True)
    command(site, "forget", site.status()["files"][0]["result"])
    load(site, 3, append=True)
    assert command(site, "undo", "3").returncode == 0
    assert sorted(site.column()) == [1, 2, 3]


def test_a_move_is_not_reversed_if_the_file_has_moved_on(site):
    load(site, 1)
    move(site)
    (site.landing / "e.csv").rename(site.landing / "f.csv")
    site.run()
    assert command(site, "undo", "2").returncode == 0
    assert [file["source"] for file in site.status()["files"]] == [str(site.landing / "f.csv")]


def test_a_move_is_not_reversed_onto_a_damaged_result(site):
    load(site, 1)
    move(site)
    damaged = site.solve("d.csv", "n\n2\n").result
    os.truncate(damaged, 9)
    assert command(site, "undo", "2").returncode == 0
    assert os.path.getsize(damaged) == 9


@pytest.mark.parametrize("size", [9, None])
def test_a_damaged_result_that_a_run_has_mended_does_not_come_back(site, size):
    with open(site.solve("d.csv", "n\n1\n").result, "r+b") as file:
        file.write(b"PAR1 damage")
        if size:
            file.truncate(size)
    site.run()
    done = command(site, "undo")
    assert done.returncode == 1
    assert "is damaged" in done.stderr
    assert site.column() == [1]


def with_crs(code):
    geo = {"version": "1.1.0", "primary_column": "g", "columns": {"g": {"crs": code}}}
    return pa.table({"n": [3], "g": [b"point"]}, metadata={"geo": json.dumps(geo)})


def with_field(name):
    return pa.table({"n": [3], "s": [{name: 1}]})


@pytest.mark.parametrize(
    "versions",
    [map(with_crs, ["EPSG:4326", "EPSG:3857"]), map(with_field, ["large_box", "box"])],
)
def test_a_result_with_the_same_data_and_another_schema_is_kept(site, versions):
    schemas = []
    for table in versions:
        pq.write_table(table, site.landing / "d.parquet")
        (report,) = site.run().files
        schemas.append(pq.read_schema(report.result))
    assert command(site, "undo").returncode == 0
    assert pq.read_schema(report.result).equals(schemas[0], check_metadata=True)


def test_the_work_of_an_undo_grows_in_step_with_the_later_operations(site):
    def calls_for(count):
        refs = [ResultRef(f"{at}", "results/t", None, "t.csv", 1) for at in range(count + 1)]
        later = [
            replace(undone, id=2 + at, written=[], rewritten=[Rewritten(*pair, {})])
            for at, pair in enumerate(pairwise(refs))
        ]
        with cProfile.Profile() as profile:
            plan = plan_undo(undone, later, stored, lambda _: [], str(site.output))
        assert len(plan.supersedes) == 1
        return pstats.Stats(profile).total_calls

    load(site, 1)
    undone = read_operation(1, str(site.output))
    stored = read_stored(str(site.output))
    assert calls_for(1000) < 11 * calls_for(100)


def test_history_lists_the_results_of_one_operation(site):
    a_run_of_every_kind_of_change(site)()
    entries = json.loads(command(site, "history", "2", "--json").stdout)
    assert sorted((entry["change"], os.path.basename(entry["source"])) for entry in entries) == [
        ("same rows", "b.csv"),
        ("superseded", "a.csv"),
        ("superseded", "b.csv"),
        ("written", "a.csv"),
        ("written", "new.csv"),
    ]
    assert all(os.path.exists(entry["result"]) for entry in entries)
    assert "out/superseded/results/a.csv." in command(site, "history", "2").stdout
    assert "has no operation 3" in command(site, "history", "3").stderr


def test_a_write_that_fails_after_its_commit_is_recorded_and_undone(site, monkeypatch):
    def deny(*_):
        raise PermissionError("denied")

    load(site, 1)
    site.put("d.csv", "n\n2\n")
    with monkeypatch.context() as patch:
        patch.setattr("divsub.deliveries.apply.place_rejects", deny)
        assert site.run().files_failed == 1
    assert command(site, "undo").returncode == 0
    assert site.column() == [1]


def test_a_new_title_is_not_taken_back_if_a_later_one_has_come(site):
    for title in ("First report", "Second report", "Third report"):
        site.solve("d.csv", f"{title}\nid,n\na,1\n")
    assert command(site, "undo", "2").returncode == 0
    assert site.run().files_skipped == 1


def test_a_rewrite_of_a_result_that_has_the_same_old_path_is_not_in_the_way(site):
    load(site, 1)
    move(site)
    load(site, 2)
    command(site, "forget", "in/e.csv")
    command(site, "rewrite", "--moves")
    assert command(site, "undo", "4").returncode == 0


def test_a_result_does_not_come_back_beside_the_one_that_was_moved_over_it(site):
    load(site, 1, name="e.csv")
    load(site, 2)
    move(site)
    command(site, "rewrite", "--moves")
    assert "operation 4 is in the way" in command(site, "undo", "3").stderr


def test_a_result_that_differs_only_in_the_zone_of_a_time_of_day_is_kept(site):
    for kind in ("TIME", "TIMETZ"):
        query = f"SELECT 3::BIGINT AS n, '12:00:00+00'::{kind} AS t"
        duckdb.sql(query).write_parquet(str(site.landing / "d.parquet"))
        site.run()
    assert site.superseded() == [3]

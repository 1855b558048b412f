import io
import json
import os
import shlex
import shutil
from datetime import date
from decimal import Decimal
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from divsub.commands.rewrite import rewrite
from divsub.output import batch_encoder, columns
from tests.flows.catalog.test_provenance import edit_footers
from tests.flows.deliveries.kills import failing_once
from tests.site import call_main, parquet, tables

ORDERS = "move,Amount,qty\nup,1.50,6\ndown,free,12\nup,2,x\nleft,,7\n"


@pytest.mark.parametrize("lineage", [False, True])
def test_a_rewrite_gives_what_a_run_with_those_options_would(site, lineage):
    options = {"column": "qty", "lineage": lineage}
    later = {"types": "amount=decimal(12,2),qty=int,day=date", "moves": True}
    path = site.put("a.csv", ORDERS)
    site.run(**options)
    loaded_at = site.status()["files"][0]["loaded_at"]
    aside = path.rename(site.root / "aside.csv")
    assert rewrite(str(site.output), [], later) == 3
    aside.rename(path)

    site.run(output=site.root / "direct", **options, **later)
    (direct,) = tables(site.root / "direct/results").values()
    (rewritten,) = tables(site.output / "results").values()
    compared = [name for name in direct.column_names if name != "loaded_at"]
    assert rewritten.schema == direct.schema
    assert rewritten.select(compared).to_pylist() == direct.select(compared).to_pylist()
    assert site.rejects("line", "value") == [(4, "x"), (3 if lineage else None, "free")]
    assert site.status()["files"][0]["loaded_at"] == loaded_at
    assert site.superseded() == [6, 7, 12]

    assert site.run(**options, **later).files_solved == 1  # the input is back
    assert site.rejects("line", "value") == [(3, "free"), (4, "x")]
    assert site.run(**options, **later).files_skipped == 1


def test_without_options_each_result_follows_the_settings_file(site):
    for name in ("a/x.csv", "b/y.csv"):
        os.remove(site.solve(name, "amount,n\n2,6\n").source)
    (site.root / "divsub.toml").write_text(
        'output = "out"\ntypes = "amount=int"\n'
        '[[files]]\nmatch = "b/*"\ntypes = "amount=decimal(5,2)"\n'
    )
    assert call_main("rewrite", cwd=site.root).returncode == 0
    assert list(map(repr, site.column("amount"))) == ["2", repr(Decimal("2.00"))]


def test_only_named_results_are_rewritten_and_status_notices(site):
    for name in ("a.csv", "b.csv"):
        site.solve(name, "n\n12\n", moves=True)
    call_main("rewrite", site.output, site.landing / "a.csv", "--no-moves")
    assert ["move" in row for row in site.rows()] == [False, True]
    assert "`divsub rewrite`" in call_main("status", site.output).stdout


def test_equal_appended_days_stay_apart(site):
    for n in (3, 4, 3):
        site.solve("daily.csv", f"n\n{n}\nx\n", append=True)
    rewrite(str(site.output), [], {"moves": True})
    assert site.run(append=True, moves=True).files_skipped == 1
    assert sorted(site.column()) == [3, 3, 4]
    assert len(site.rejects()) == 3


def test_a_rewrite_that_changes_no_option_keeps_no_copy(site):
    site.solve("a.parquet", parquet(n=[3, None], tags=pa.array([["a"], []])), lineage=True)
    before = site.rows(), site.rows("rejects")
    assert rewrite(str(site.output), [], {}) == 0
    assert (site.rows(), site.rows("rejects")) == before
    assert site.superseded() == []


def test_the_limit_on_columns_does_not_apply_to_results(site, monkeypatch):
    monkeypatch.setattr("divsub.reading.headers.header.MAX_COLUMNS", 3)
    os.remove(site.solve("a.csv", "a,b,n\n1,2,3\n").source)
    assert rewrite(str(site.output), [], {"types": "a=int"}) == 0
    assert site.column("a") == [1]


def test_a_damaged_result_is_left_as_it_was(site):
    report = site.solve("a.csv", "n\n3\n")
    os.remove(report.source)
    path = report.result
    with open(path, "r+b") as file:
        file.write(b"PAR1 damage")
    done = call_main("rewrite", site.output, "--moves")
    assert done.returncode == 1
    assert "is left as it was" in done.stderr


def test_an_old_part_that_is_due_to_go_still_goes_after_a_rewrite(site):
    site.put("t/_SUCCESS", "")
    old = site.put("t/a.csv", "n\n1\n")
    site.run()
    old.unlink()
    site.put("t/b.csv", "n\n2\n")
    broken = site.put("t/c.csv", 'n\n"')
    site.run()
    assert rewrite(str(site.output), [], {}) == 1
    broken.unlink()
    site.run()
    assert site.column() == [2]


def test_a_misspelt_column_is_named_and_goes_with_its_declaration(site, capsys):
    os.remove(site.solve("a.csv", "amount,n\n5,6\n", lineage=True).source)
    rewrite(str(site.output), [], {"types": "amuont=int"})
    assert "not in the file, so null: amuont" in capsys.readouterr().out
    rewrite(str(site.output), [], {"types": "amount=int"})
    (row,) = site.rows()
    assert list(row) == ["amount", "n", "winner", "source", "line", "loaded_at"]
    assert (row["amount"], row["line"]) == (5, 2)


def test_a_rewrite_that_rejects_rows_says_how_to_undo_it(site, capsys):
    site.solve("a.csv", "amount,n\nfree,6\n")
    rewrite(str(site.output), [], {"types": "amount=int", "max_shrink": "100%"})
    command = capsys.readouterr().out.partition("To undo this: divsub ")[2].splitlines()[0]
    assert call_main(*shlex.split(command)).returncode == 0
    assert site.column("amount") == ["free"]


def command(site, *arguments):
    return call_main("rewrite", "out", *arguments, cwd=site.root)


def made_from(site):
    (path,) = (site.output / "results").rglob("*.parquet")
    return json.loads(pq.read_metadata(path).metadata[b"divsub"])["made_from"]


def sheet(*rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        cells = book.add_worksheet()
        for at, row in enumerate(rows):
            cells.write_row(at, 0, row)
    return file.getvalue()


@pytest.fixture(params=["there", "gone"])
def load(request, site):
    """Load one file, which is then left where it is or removed."""

    def load(name, content, **options):
        path = site.solve(name, content, **options).source
        if request.param == "gone":
            os.remove(path)

    load.is_gone = request.param == "gone"
    return load


@pytest.mark.parametrize(
    ("cell", "first", "second", "expected"),
    [
        ("01/03/2026", "v=date:%m/%d/%Y", "v=date:%d/%m/%Y", date(2026, 3, 1)),
        ("00420", "v=int", "v=text", "00420"),
        ("00420", "v=int", "", "00420"),
        ("1.5", "v=int", "v=decimal(12,2)", Decimal("1.50")),
    ],
)
def test_a_second_type_is_applied_to_the_cell_as_it_was_loaded(
    site, load, cell, first, second, expected
):
    load("a.csv", f"v,n\n{cell},6\n")
    command(site, "--types", first, "--max-shrink", "100%")
    assert command(site, "--types", second).returncode == 0
    assert site.column("v") == [expected]
    assert site.rejects() == []
    assert made_from(site) == ("earlier version" if load.is_gone else "input")


def test_a_column_that_was_only_ever_stored_with_a_type_needs_its_input(site, load):
    load("a.csv", "v,n\n1.5,6\n", types="v=int")
    done = command(site, "--types", "v=decimal(12,2)")
    if load.is_gone:
        assert done.returncode == 1
        assert "no stored version has 'v' as it was before it became int" in done.stderr
    else:
        assert site.column("v") == [Decimal("1.50")]
        assert site.run(types="v=decimal(12,2)").files_skipped == 1


@pytest.mark.parametrize(
    ("name", "content", "types", "mark", "expected"),
    [
        ("a.xlsx", lambda: sheet("vn", (1.125, 6)), "v=float", ",", 1.125),
        ("a.json", lambda: '{"v": 1.125, "n": 6}', "v=float", ",", 1.125),
        ("a.xlsx", lambda: sheet("vn", (440.0000000000001, 6)), "v=decimal(12,2)", None, 440),
    ],
)
def test_the_rules_for_text_are_not_applied_to_a_number(
    site, load, name, content, types, mark, expected
):
    load(name, content(), decimal_mark=mark)
    done = command(site, "--types", types)
    if load.is_gone:
        assert "is read in one way if it was a number" in done.stderr
        assert isinstance(site.column("v")[0], str)
    else:
        assert site.column("v") == [expected]


def test_a_number_that_rejected_rows_might_settle_needs_a_decimal_mark(site):
    os.remove(site.solve("a.csv", 'v,n\n"1,200",6\n"0,125",x\n').source)
    assert "give --decimal-mark" in command(site, "--types", "v=float").stderr
    assert command(site, "--types", "v=float", "--decimal-mark", ",").returncode == 0
    assert site.column("v") == [1.2]


def test_a_rejected_n_that_a_newly_declared_column_might_settle_is_not_left_rejected(site):
    os.remove(site.solve("a.csv", "v;n\n3,5;1.000\n").source)
    assert "give --decimal-mark" in command(site, "--types", "v=float").stderr


@pytest.mark.parametrize("options", [["--types", "v=float"], ["--decimal-mark", ","]])
def test_a_stored_n_that_another_decimal_mark_would_change_is_not_kept(site, options):
    os.remove(site.solve("a.csv", 'v,n\n"0,125","1,000"\n').source)
    assert "decimal mark" in command(site, *options).stderr
    assert site.column("v") == ["0,125"]


@pytest.mark.parametrize("name", ["move", "move_input"])
def test_a_column_gets_the_name_that_it_has_in_the_input(site, load, name):
    load("a.csv", f"{name},n\nup,6\n", moves=True)
    assert command(site, "--no-moves").returncode == 0
    assert site.rows() == [{name: "up", "n": 6, "winner": "Arya"}]


@pytest.mark.parametrize("takes_effect", [False, True])
def test_a_retry_reads_the_same_source_as_the_first_try(site, takes_effect):
    os.remove(site.solve("a.csv", "a,b,n\n1,2,6\n3,4,x\n", moves=True).source)
    for call in count():
        with failing_once(call, takes_effect=takes_effect) as failed:
            assert command(site, "--no-moves").returncode == 0
        assert site.rows() == [{"a": "1", "b": "2", "n": 6, "winner": "Arya"}]
        assert site.rejects() == [(3, "not a number")]
        assert call_main("undo", site.output).returncode == 0
        assert "move" in site.rows()[0]
        if not failed:
            break
    assert call > 8


def test_a_dry_run_changes_nothing_and_ends_as_the_rewrite_does(site, load):
    load("a.csv", "v,n\n1,6\nx,7\n2,y\n")
    before = site.output_files()
    dry = command(site, "--types", "v=int", "--dry-run")
    assert site.output_files() == before
    assert "in/a.csv: would reject: 1 v is not int" in dry.stdout
    real = command(site, "--types", "v=int")
    assert dry.returncode == real.returncode == 3
    last_line = "Rejected rows of these results: 2 in all, and 1 before\n"
    assert dry.stdout.endswith(last_line)
    assert real.stdout.endswith(last_line)


def test_a_copy_of_a_project_is_rewritten_from_its_own_inputs(site, tmp_path_factory):
    site.solve("a.csv", "v,n\n1.5,6\n", types="v=int")
    copy = Path(shutil.move(site.root, tmp_path_factory.mktemp("copy")))
    assert call_main("rewrite", copy / "out", "--types", "v=float").returncode == 0
    (table,) = tables(copy / "out/results").values()
    assert table["v"].to_pylist() == [1.5]


def test_a_declared_column_takes_its_value_from_a_folder(site, load):
    load("day=2026-03-01/hour=10%3A00/a.csv", "n\n6\n", types="Day=date", strict=True)
    assert site.column("Day") == [date(2026, 3, 1)]
    assert command(site, "--types", "day=text,hour=text").returncode == 0
    assert site.rows() == [{"n": 6, "day": "2026-03-01", "hour": "10:00", "winner": "Arya"}]


def test_a_files_own_column_wins_over_a_folder(site):
    site.solve("day=x/a.csv", "day,n\n2026-03-02,6\n", types="day=date")
    assert site.column("day") == [date(2026, 3, 2)]


def test_a_folder_whose_value_does_not_fit_fails_the_file(site):
    report = site.solve("day=monday/a.csv", "n\n6\n", types="day=date")
    assert "the folder 'day=monday' gives a value that is not date" in report.error


def test_a_time_from_arrow_is_not_given_a_fraction_that_it_may_not_have_had(site):
    table = pa.table({"at": pa.array([1], pa.time32("s")), "n": [6]})
    with pa.ipc.new_file(file := io.BytesIO(), table.schema) as writer:
        writer.write(table)
    os.remove(site.solve("a.arrow", file.getvalue()).source)
    assert "in seconds" in command(site, "--types", "at=text").stderr


def test_a_version_that_was_read_in_another_way_does_not_stand_in(site):
    site.solve("a.csv", "v,m,n\n01,7,6\n")
    os.remove(site.run(column="m", types="v=int").files[0].source)
    assert "no stored version" in command(site, "--types", "v=text").stderr
    assert site.column() == [7]


def test_a_section_of_the_settings_file_overrides_the_command_line_as_in_a_run(site):
    (site.root / "divsub.toml").write_text('[[files]]\nmatch = "us/*"\ntypes = "v=date:%m/%d/%Y"')
    site.solve("eu/a.csv", "v,n\n01/03/2026,6\n")
    site.solve("us/a.csv", "v,n\n01/03/2026,7\n")
    command(site, "--types", "v=date:%d/%m/%Y")
    date_by_n = dict(zip(site.column("n"), site.column("v"), strict=True))
    assert date_by_n == {6: date(2026, 3, 1), 7: date(2026, 1, 3)}


def test_the_settings_file_of_another_output_does_not_override_the_command_line(site):
    site.solve("a.csv", "v,n\n007,6\n")
    (site.root / "divsub.toml").write_text('output = "x"\n[[files]]\nmatch = "*"\ntypes = "v=int"')
    command(site, "--types", "v=text")
    assert site.column("v") == ["007"]


def test_the_decimal_mark_of_the_settings_file_applies_to_types_that_are_given(site):
    site.solve("a.csv", "v;n\n1,200;6\n2.5;7\n")
    (site.root / "divsub.toml").write_text('decimal_mark = ","')
    command(site, "--types", "v=float")
    assert site.column("v") == [1.2, 2.5]


def test_the_settings_file_of_another_output_is_ignored(site):
    site.solve("a.csv", "id,n\n007,6\n")
    (site.root / "divsub.toml").write_text('output = "elsewhere"\ntypes = "id=int"')
    assert call_main("rewrite", "out", cwd=site.root).returncode == 0
    assert site.column("id") == ["007"]


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_column_that_a_later_release_adds_destroys_none_of_the_inputs(
    site, monkeypatch, is_recorded
):
    os.remove(site.solve("a.csv", "n,last\n6,x\n", types="lacked=int", lineage=True).source)
    if not is_recorded:
        edit_footers(site, added_columns=[])
    before = site.rows()
    answers = batch_encoder.answers_to_write

    def with_parity(solver, positions, *arguments):
        wins, added = answers(solver, positions, *arguments)
        return wins, [pa.array(positions % 2), *added]

    fields = columns.added_fields
    monkeypatch.setattr(
        columns, "added_fields", lambda **given: [pa.field("parity", pa.int64()), *fields(**given)]
    )
    monkeypatch.setattr(batch_encoder, "answers_to_write", with_parity)
    for _ in range(2):
        assert call_main("rewrite", site.output).returncode == 0
        assert site.rows() == [before[0] | {"parity": 0}]


@pytest.mark.parametrize("last_row", ["c,x,2.5", "Total,13,2.5", ""])
def test_a_number_is_left_open_if_something_that_is_not_stored_might_settle_it(site, last_row):
    os.remove(site.solve("a.csv", f"name,n,price\na,6,1.200\nb,7,1.300\n{last_row}").source)
    if not last_row:
        edit_footers(site, number_clues=None)  # as before format 5
    done = call_main("rewrite", site.output, "--types", "price=float")
    assert "what is stored does not settle" in done.stderr
    assert site.column("price") == ["1.200", "1.300"]

import os
import shlex
from decimal import Decimal

import pyarrow as pa
import pytest

from divsub.commands.rewrite import rewrite
from tests.site import divsub, parquet, tables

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
    assert site.run(**options, **later).files_skipped == 1


def test_without_options_each_result_follows_the_settings_file(site):
    for name in ("a/x.csv", "b/y.csv"):
        os.remove(site.solve(name, "amount,n\n2,6\n").source)
    (site.root / "divsub.toml").write_text(
        'output = "out"\ntypes = "amount=int"\n'
        '[[files]]\nmatch = "b/*"\ntypes = "amount=decimal(5,2)"\n'
    )
    assert divsub("rewrite", cwd=site.root).returncode == 0
    assert list(map(repr, site.column("amount"))) == ["2", repr(Decimal("2.00"))]


def test_only_named_results_are_rewritten_and_status_notices(site):
    for name in ("a.csv", "b.csv"):
        site.solve(name, "n\n12\n", moves=True)
    divsub("rewrite", site.output, site.landing / "a.csv", "--no-moves")
    assert ["move" in row for row in site.rows()] == [False, True]
    assert "`divsub rewrite`" in divsub("status", site.output).stdout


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
    assert site.solve("a.csv", "a,b,n\n1,2,3\n").status == "new"
    assert rewrite(str(site.output), [], {"types": "a=int"}) == 0
    assert site.column("a") == [1]


def test_a_damaged_result_is_left_as_it_was(site):
    path = site.solve("a.csv", "n\n3\n").result
    with open(path, "r+b") as file:
        file.write(b"PAR1 damage")
    done = divsub("rewrite", site.output, "--moves")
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


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize("amounts", [("1.200", "3.00"), ('"1,200"', "5"), ("1.200", '"3,5"')])
@pytest.mark.parametrize("mark", [{}, {"decimal_mark": ","}])
def test_a_rewrite_reads_numbers_as_a_run_would(site, delimiter, amounts, mark):
    lines = [f"{amount}{delimiter}6" for amount in amounts]
    site.solve("a.csv", "\n".join([f"amount{delimiter}n", *lines]))
    later = {"types": "amount=decimal(12,2)"} | mark
    rewrite(str(site.output), [], dict(later))
    site.run(output=site.root / "direct", **later)
    (direct,) = tables(site.root / "direct/results").values()
    assert site.rows() == direct.to_pylist()


def test_a_misspelt_column_is_named_and_goes_with_its_declaration(site, capsys):
    site.solve("a.csv", "amount,n\n5,6\n", lineage=True)
    rewrite(str(site.output), [], {"types": "amuont=int"})
    assert "not in the file, so null: amuont" in capsys.readouterr().out
    rewrite(str(site.output), [], {"types": "amount=int"})
    (row,) = site.rows()
    assert list(row) == ["amount", "n", "winner", "source", "line", "loaded_at"]
    assert (row["amount"], row["line"]) == (5, 2)


def test_a_rewrite_that_rejects_rows_says_how_to_undo_it(site, capsys):
    site.solve("a.csv", "amount,n\nfree,6\n")
    rewrite(str(site.output), [], {"types": "amount=int"})
    command = capsys.readouterr().out.partition("To undo this: divsub ")[2].splitlines()[0]
    assert divsub(*shlex.split(command)).returncode == 0
    assert site.column("amount") == ["free"]

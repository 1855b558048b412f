import pytest

from divsub.errors import UsageError
from divsub.reports.text import summary_text
from tests.site import call_main


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"column": "qty"}, "--column qty"),
        ({"types": "qty=decimal(5,2)"}, r"--types 'qty=decimal\(5,2\)'"),
        ({"moves": True, "lineage": True}, "--moves --lineage"),
        ({"append": True}, "--append"),
    ],
)
@pytest.mark.parametrize("change", ["none", "edit", "rename"])
def test_a_run_that_omits_an_option_writes_nothing(site, options, named, change):
    path = site.put("a.csv", "n,qty\n3,6\n")
    site.run(**options)
    rows, summary = site.rows(), site.summary()
    if change == "edit":
        site.put("a.csv", "n,qty\n4,7\n")
    elif change == "rename":
        path.rename(path.with_stem("b"))
    site.put("other.csv", "n\n9\n")
    with pytest.raises(UsageError, match=named):
        site.run()
    assert (site.rows(), site.summary()) == (rows, summary)
    assert site.run(force=True).files_solved == 2
    assert site.run().files_skipped == 2


def test_a_result_is_kept_unless_other_options_give_the_same_data(site):
    site.solve("a.csv", "n,qty\n3,6\n", column="qty", moves=True)
    site.run(column="QTY", moves=True)
    assert site.superseded() == []
    for column in ("n", "qty", "n"):
        site.run(column=column, moves=True)
    assert (site.column(), site.superseded()) == ([3], [3, 6, 6])
    assert site.status()["files"][0]["options"] == {"column": ["n"], "moves": True}
    assert "--column n --moves" in call_main("status", site.output).stdout


def test_new_parts_of_a_dataset_need_the_options_of_the_old_ones(site):
    site.put("_SUCCESS", "")
    old = site.put("part-a.csv", "n,qty\n3,6\n")
    site.run(column="qty")
    old.unlink()
    site.put("part-b.csv", "n,qty\n4,7\n")
    assert site.call().returncode == 2
    assert site.column() == [6]


def test_new_types_keep_the_result_that_had_the_rows_they_reject(site):
    site.solve("a.csv", "amount,n\n1,3\nfree,6\n")
    text = summary_text(site.run(types="amount=int"))
    assert "its result had 2 rows, and has 1" in text
    assert site.superseded() == [3, 6]


def test_a_correction_without_rows_is_named(site):
    site.solve("a.csv", "n\n" + "3\n" * 1000)
    site.put("a.csv", "n\n")
    assert "its result had 1,000 rows, and has 0" in summary_text(site.run(max_shrink="100%"))


@pytest.mark.parametrize(
    ("on", "arguments", "setting"),
    [
        ({"moves": True}, ["--no-moves"], "moves = false"),
        ({"types": "qty=int"}, ["--types", ""], 'types = ""'),
        ({"column": "qty"}, ["--column", ""], "column = []"),
        ({"encoding": "cp1252"}, ["--encoding", ""], '[[files]]\nmatch = "*"\nencoding = ""'),
    ],
)
@pytest.mark.parametrize("in_file", [False, True])
def test_an_option_can_be_turned_off(site, on, arguments, setting, in_file):
    site.solve("a.csv", "n,qty\n3,6\n", **on)
    (site.root / "divsub.toml").write_text(setting if in_file else "")
    done = site.call(*([] if in_file else arguments), cwd=site.root)
    assert done.returncode == 0
    assert site.status()["files"][0]["options"] == {}


def test_the_spelling_of_an_encoding_solves_nothing_again(site):
    site.solve("a.csv", "n\n3\n", encoding="utf-8")
    assert site.run(encoding="UTF8").files_skipped == 1

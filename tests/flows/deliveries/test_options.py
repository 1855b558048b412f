import pytest

from divsub.errors import UsageError
from tests.site import divsub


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
    assert (site.run(force=True).files_solved, site.run().files_skipped) == (2, 2)


def test_a_result_is_kept_if_n_came_from_another_column(site):
    site.solve("a.csv", "n,qty\n3,6\n", column="qty")
    site.run(column="QTY", moves=True)
    assert (site.column(), site.superseded()) == ([6], [])
    for column in ("n", "qty", "n"):
        site.run(column=column, moves=True)
    assert (site.column(), site.superseded()) == ([3], [3, 6, 6])
    assert site.status()["files"][0]["options"] == {"column": ["n"], "moves": True}
    assert "--column n --moves" in divsub("status", site.output).stdout


def test_new_parts_of_a_dataset_need_the_options_of_the_old_ones(site):
    site.put("_SUCCESS", "")
    old = site.put("part-a.csv", "n,qty\n3,6\n")
    site.run(column="qty")
    old.unlink()
    site.put("part-b.csv", "n,qty\n4,7\n")
    assert (site.command("--no-tracking").returncode, site.column()) == (2, [6])

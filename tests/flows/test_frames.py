from datetime import date
from unittest.mock import Mock

import polars as pl
import pyarrow as pa
import pytest

from divsub import scan_rejects, scan_results
from divsub.errors import RunError
from tests.site import parquet


def test_one_frame_holds_all_results_and_rounds_nothing(site):
    site.put("a[1].csv", "n,id,day\n3,007,soon\n")
    site.put("day=1/b.parquet", parquet(n=[6], id=[1], x=[2**53 + 1], tags=[[1]], day=[date.min]))
    site.put("c.parquet", parquet(x=[0.5], n=[7], tags=["none"]))
    summary = site.run()
    frame = scan_results(site.output).sort("n").collect()
    assert frame.select("n", "id", "x", "tags", "day", "winner").rows() == [
        (3, "007", None, None, "soon", "Jon"),
        (6, "1", str(2**53 + 1), "[1]", "0001-01-01", "Arya"),
        (7, None, "0.5", "none", None, "Arya"),
    ]
    assert "x is new; tags is new; id is missing" in summary.files[1].notes[0]
    assert "x is int64, not double" in summary.files[2].notes[0]


def test_an_empty_output_gives_no_rows_and_another_folder_an_error(site):
    site.run(allow_empty=True)
    assert scan_results(site.output).collect().shape == (0, 2)
    with pytest.raises(RunError, match="not an output of divsub"):
        scan_results(site.landing)


@pytest.mark.parametrize(
    ("cells", "text"),
    [
        (pa.array([[(1, "é")]], pa.map_(pa.int32(), pa.string())), '[[1,"é"]]'),
        (pa.array([{"a": [b"ok"], "b": True, "c": None}]), '{"a":["ok"],"b":true,"c":null}'),
        (pa.array([b"ok\xff"]), r"ok\xff"),
        (pa.array([3], pa.duration("ms")), "3 ms"),
    ],
)
def test_a_column_of_any_type_reads_as_text_beside_text(site, cells, text):
    site.put("a.parquet", parquet(n=[3], x=cells))
    site.put("b.csv", "n,x\n6,plain\n")
    site.run()
    assert scan_results(site.output).sort("n").collect()["x"].to_list() == [text, "plain"]


def test_rejects_are_one_frame_with_the_same_columns_if_there_are_none(site):
    site.solve("good.csv", "n\n3\n")
    none = scan_rejects(site.output).collect()
    assert none.is_empty()
    site.solve("a.csv", "id,n\nA,x\nB,6\n")
    assert scan_rejects(site.output).collect_schema() == none.schema
    site.solve("day=01/b.parquet", parquet(n=[-1]))
    rejects = scan_rejects(site.output).sort("source").collect()
    assert rejects.select("line", "value", "reason", "day").rows() == [
        (2, "x", "not a number", None),
        (1, "-1", "negative", "01"),
    ]


def test_columns_are_compared_within_each_folder(site):
    for day, partner_b in [(1, "n,x"), (2, "n,x"), (3, "n,y")]:
        site.put(f"a/{day}.csv", f"n,id\n{day},a\n")
        site.put(f"b/2027-01-0{day}/data.csv", f"{partner_b}\n{day},b\n")
        changed = [file.source for file in site.run().files if file.columns_changed]
        assert changed == ([f"{site.landing}/b/2027-01-03/data.csv"] if day == 3 else [])


def test_folder_keys_are_text_columns_unless_a_file_has_its_own(site):
    site.put("day=01/a.csv", "n\n1\n")
    site.put("day=02/shop=a%20b=c/b.csv", "n\n2\n")
    site.put("day=03/c.csv", "n,day\n3,mine\n")
    site.put("day=__HIVE_DEFAULT_PARTITION__/d.csv", "n\n4\n")
    site.put("n=9/e.csv", "n\n5\n")
    site.run(output=site.root / "env=prod")
    frame = scan_results(site.root / "env=prod").sort("n").drop("winner").collect()
    assert frame.to_dict(as_series=False) == {
        "n": [1, 2, 3, 4, 5],
        "day": ["01", "02", "mine", None, None],
        "shop": [None, "a b=c", None, None, None],
        "n_input": [None, None, None, None, "9"],
    }


def test_names_that_differ_only_in_letter_case_are_one_column(site):
    site.put("a.csv", "id,n\nx,1\n")
    site.put("b.csv", "ID,N\ny,2\n")
    site.put("c.parquet", parquet(n=[3], Id=[7]))
    site.put("iD=folder/d.csv", "n\n4\n")
    site.put("iD=folder/e.csv", "n,ID\n5,own\n")
    site.run()
    frame = scan_results(site.output).drop("winner").collect()
    assert frame.to_dict(as_series=False) == {
        "id": ["x", "y", "7", "folder", "own"],
        "n": [1, 2, 3, 4, 5],
    }


def test_folder_keys_of_one_file_stay_apart_if_they_differ_in_letter_case(site):
    site.solve("Day=1/day=2/a.csv", "n\n3\n")
    assert scan_results(site.output).select("Day", "day").collect().rows() == [("1", "2")]


def test_neighbours_with_one_schema_share_a_scan_and_rows_keep_their_order(site, monkeypatch):
    for n, header in enumerate(["n,a,b", "n,a,b", "n,a,b", "n,b,a", "n,a,b"]):
        site.put(f"{n}.csv", f"{header}\n{n},first,second\n")
    site.run()
    scan = Mock(wraps=pl.scan_parquet)
    monkeypatch.setattr(pl, "scan_parquet", scan)
    frame = scan_results(site.output).collect()
    assert frame["n"].to_list() == [0, 1, 2, 3, 4]
    assert frame["a"].to_list() == ["first", "first", "first", "second", "first"]
    schemas, groups = 2, 3
    assert scan.call_count == schemas + groups


def test_results_with_long_footers_keep_their_own_columns(site):
    for n in range(2):
        site.put(f"{n}.parquet", parquet(n=[n], **{f"{n}-{i:0200}": [i] for i in range(200)}))
    site.run()
    assert scan_results(site.output).collect().shape == (2, 402)


def test_folders_that_spell_one_key_in_two_ways_lose_no_row(site):
    site.put("DAY=03/b.csv", "n\n1\n")
    site.put("day=04/Day=05/g.csv", "n\n2\n")
    site.run()
    assert scan_results(site.output).collect()["n"].to_list() == [1, 2]

import gzip
import os

import pytest

from divsub.execution.executor import Executor
from divsub.stages import staging
from tests.site import tables

ROWS = "".join(f"{n if n % 50 else 'x'},tag{n % 7},{n / 8}\n" for n in range(30_000))


@pytest.mark.parametrize("rows", [ROWS[: ROWS.index("\n", 500)], ROWS], ids=["small", "large"])
def test_text_is_read_once_and_gives_the_same_result_without_room_to_stage(
    site, opened, monkeypatch, rows
):
    path = site.put("a.csv.gz", gzip.compress(f"n,tag,x\n{rows}".encode()))
    options = {"moves": True, "types": "x=float,missing=int"}
    site.run(**options)
    assert opened.count(str(path)) == 1
    assert site.drafts() == []

    monkeypatch.setattr(staging, "_SPARE_BYTES", 1 << 62)
    monkeypatch.setattr(staging, "_MEMORY_BYTES", 0)
    site.run(output=site.root / "parsed", **options)
    assert opened.count(str(path)) == 3
    for folder in ("results", "rejects"):
        assert tables(site.output / folder) == tables(site.root / "parsed" / folder)


def test_a_file_that_fails_leaves_nothing_staged(site):
    assert site.solve("a.csv", f'n,tag,x\n{ROWS}"').status == "failed"
    assert site.drafts() == []


def test_small_files_with_one_header_each_follow_their_own_settings(site):
    config = site.root / "settings.toml"
    config.write_text('[[files]]\nmatch = "b.csv"\ntypes = "x=int"\n')
    for name, n in [("a", 6), ("b", 7), ("c", 8)]:
        site.put(f"{name}.csv", f"n,x\n{n},1\n")
    site.put("d.csv", "n,y\n9,1\n")
    site.run(config=str(config))
    assert [row.get("x") for row in site.rows()] == ["1", 1, "1", None]


def before_solving(monkeypatch, action):
    """Call ``action`` between the survey and the solving."""

    def build(self, table, build=Executor.build):
        action()
        build(self, table)

    monkeypatch.setattr(Executor, "build", build)


def test_an_input_is_read_again_if_its_staging_file_is_out_of_reach(site, monkeypatch):
    before_solving(monkeypatch, lambda: site.drafts()[0].unlink())
    assert site.solve("a.csv", f"n,tag,x\n{ROWS}").error is None
    assert site.column() == [n for n in range(30_000) if n % 50]


def test_a_staging_file_that_is_cut_short_fails_its_input(site, monkeypatch):
    def cut_short():
        (file,) = site.drafts()
        os.truncate(file, file.stat().st_size - 8)

    before_solving(monkeypatch, cut_short)
    assert "was cut short" in site.solve("a.csv", f"n,tag,x\n{ROWS}").error
    assert site.rows() == []

import gzip

import pytest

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
    assert (opened.count(str(path)), site.drafts()) == (1, [])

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

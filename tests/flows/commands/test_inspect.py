import json

import pytest

from divsub.commands.inspect import inspect
from tests.site import call_main

CONTENT = """Export
code;N;amount;day;unsure;count;ok
1;6;1,50;13/01/2026;01/02/2026;5;true
2;x;2;14/01/2026;01/03/2026;;false
007;12;2;14/01/2026;01/03/2026;;false
"""


def test_inspect_shows_how_a_file_is_read_and_writes_nothing(site):
    path = site.put("a.csv", CONTENT.encode("utf-16"))
    facts = json.loads(call_main("inspect", path, "--json", cwd=site.root).stdout)
    names = ["format", "encoding", "delimiter", "header_line", "column", "reasons"]
    assert [facts[name] for name in names] == ["csv", "utf-16", ";", 2, "N", {"not a number": 1}]
    assert [row["winner"] for row in facts["first_rows"]] == ["Arya", None, "Jon"]
    assert facts["types"] == "amount=decimal(18,2),day=date:%d/%m/%Y,count=int,ok=bool"
    assert f"--types '{facts['types']}'" in call_main("inspect", path).stdout
    assert list(site.root.rglob("*")) == [site.landing, path]
    assert site.run(types=facts["types"]).rows_solved == 2


def test_an_unclear_file_is_named_with_the_option_that_settles_it(site):
    done = call_main("inspect", site.put("a.csv", "a,b\n1,2\n"))
    assert done.returncode == 1
    assert "a.csv: no column is named 'n'; choose one with --column" in done.stderr


@pytest.mark.parametrize(
    ("early", "late", "types"),
    [
        ("1", "1.5", "a=decimal(18,2)"),
        ("1", "true", "a=bool"),
        ("2026-01-31", "2026-01-31 12:00", "a=timestamp"),
        ("12345678901234.5", "0.125", "a=float"),
        ("123456789012345679", "1.5", None),
        ("0", "-0.5", "a=decimal(18,2)"),
        ("10", "010", None),
        ("10", "-01", None),
        ("0.5", "00.5", None),
        ("123456789012345679", "1234567890123456789", None),
        ("1", '"1,200"', "a=int"),
        ("2026-01-31", "31/01/2026", "a=date:%d/%m/%Y"),
    ],
)
def test_a_suggested_type_fits_the_rows_of_every_batch(
    site, capsys, monkeypatch, early, late, types
):
    monkeypatch.setattr("divsub.reading.text.BLOCK_BYTES", 1024)
    for first, last in [(early, late), (late, early)]:
        rows = [f"{first},6\n"] * 10_000 + [",6\n"] * 20_000 + [f"{last},6\n"]
        inspect(str(site.put("a.csv", "a,n\n" + "".join(rows))), {}, json=True)
        assert json.loads(capsys.readouterr().out)["types"] == types

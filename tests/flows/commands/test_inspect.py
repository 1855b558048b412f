import json

from tests.site import divsub

CONTENT = """Export
code;N;amount;day;unsure;count;ok
1;6;1,50;13/01/2026;01/02/2026;5;true
2;x;2;14/01/2026;01/03/2026;;false
007;12;2;14/01/2026;01/03/2026;;false
"""


def test_inspect_shows_how_a_file_is_read_and_writes_nothing(site):
    path = site.put("a.csv", CONTENT.encode("utf-16"))
    facts = json.loads(divsub("inspect", path, "--json", cwd=site.root).stdout)
    names = ["format", "encoding", "delimiter", "header_line", "column", "reasons"]
    assert [facts[name] for name in names] == ["csv", "utf-16", ";", 2, "N", {"not a number": 1}]
    assert [row["winner"] for row in facts["first_rows"]] == ["Arya", None, "Jon"]
    assert facts["types"] == "amount=decimal(18,2),day=date:%d/%m/%Y,count=int,ok=bool"
    assert f"--types '{facts['types']}'" in divsub("inspect", path).stdout
    assert list(site.root.rglob("*")) == [site.landing, path]
    assert site.run(types=facts["types"]).rows_solved == 2


def test_an_unclear_file_is_named_with_the_option_that_settles_it(site):
    done = divsub("inspect", site.put("a.csv", "a,b\n1,2\n"))
    assert (
        done.returncode,
        "a.csv: no column is named 'n'; choose one with --column" in done.stderr,
    ) == (1, True)

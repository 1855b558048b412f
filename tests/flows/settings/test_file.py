import json
from unittest.mock import Mock

import pytest

from divsub.errors import UsageError
from tests.site import call_main

CONFIG = """
inputs = ["in"]
output = "out"
lineage = true
column = "n"

[[files]]
match = "partner_b/*"
column = "qty"
types = "day=date:%m/%d/%Y"

[[files]]
match = "partner_*"
append = true

[[files]]
match = "partner_z/*"
"""


@pytest.fixture
def partners(site):
    site.put("partner_a/a.csv", "n,m,qty\n3,4,5\n")
    site.put("partner_b/b.csv", "n,qty,day\n1,6,02/01/2026\n")
    (site.root / "divsub.toml").write_text(CONFIG)
    return site


def test_a_run_needs_no_arguments_and_each_partner_has_its_options(partners):
    done = call_main("run", "--no-tracking", cwd=partners.root)
    assert done.returncode == 0
    assert partners.column() == [3, 6]
    assert "line" in partners.rows()[0]
    assert str(partners.rows()[1]["day"]) == "2026-02-01"
    assert [file["options"].get("append") for file in partners.status()["files"]] == [True, True]
    assert "Settings: divsub.toml" in done.stderr
    assert "'partner_z/*' matches no input" in done.stderr
    assert partners.summary()["config"] == str(partners.root / "divsub.toml")


def test_the_command_line_overrides_the_top_level_but_not_a_section(partners):
    arguments = ["--config", "../divsub.toml", "--column", "m", "--no-tracking"]
    assert call_main("run", *arguments, cwd=partners.landing).returncode == 0
    assert partners.column() == [4, 6]


def test_inspect_and_annotate_read_a_file_as_a_run_would(partners):
    path = "in/partner_b/b.csv"
    facts = json.loads(call_main("inspect", path, "--json", cwd=partners.root).stdout)
    assert facts["column"] == "qty"
    assert call_main("annotate", path, cwd=partners.root).stdout.endswith("1,6,02/01/2026,Arya,\n")


def test_paths_are_relative_to_the_file_whatever_its_folder_is_called(site):
    (folder := site.root / "a[1]").mkdir()
    (folder / "x.csv").write_text("n\n6\n")
    (folder / "my.toml").write_text('inputs = "*.csv"\noutput = "../out"\n')
    assert call_main("run", "--config", folder / "my.toml", "--no-tracking").returncode == 0
    assert site.column() == [6]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("colum = 'a'", "unknown key 'colum'"),
        ("moves = 'no'", "bad value for moves"),
        ("encoding = 'klingon'", "bad value for encoding"),
        ("inputs = 's3://key:hunter2@bucket'", "bad value for inputs"),
        ("[[files]]\nmatch = 'a'\nmoves = true", "section 1: unknown key 'moves'"),
        ("[[files]]\ncolumn = 'a'", "needs a pattern"),
        ("[files]\nmatch = 'a'", "double brackets"),
        ("[[files]]\nmatch = 'a'\nappend = true\nmirror = true", "section 1: mirror drops"),
        ("[[files]]\nmatch = 'a'\nmax_shrink = '20'", "a percentage"),
        ("max_shrink = '101%'", "a percentage"),
        ("max_rejects = 'few'", "a count or a percentage"),
        ("max_rejects = -1", "a count or a percentage"),
        ("min_rows = -1", "from 0 up"),
        ("no_tracking = 'yes'", "bad value for no_tracking"),
        ("moves = ", "line 1"),
    ],
)
def test_a_mistake_in_the_file_is_a_usage_error_that_names_it(site, text, named):
    (site.root / "divsub.toml").write_text(f"{text}\n")
    done = site.call(cwd=site.root)
    assert done.returncode == 2
    assert named in done.stderr
    assert "hunter2" not in done.stderr


def test_commands_on_stored_results_find_the_output_in_the_named_file(site):
    path = str(site.put("a.csv", "n\n3\n"))
    site.run()
    config = site.root / "my.toml"
    config.write_text('output = "out"')
    assert "1 result: 1 row solved" in call_main("status", "--config", config).stdout
    assert call_main("rewrite", path, "--moves", "--config", config).returncode == 0
    assert "move" in site.rows()[0]
    assert call_main("forget", path, "--config", config).returncode == 0
    assert site.column() == []
    (withdrawn, *_) = site.output.glob("superseded/results/*")
    assert call_main("restore", withdrawn, "--config", config).returncode == 0
    assert site.column() == [3]


@pytest.mark.parametrize("command", ["status", "forget", "restore", "rewrite"])
def test_a_named_file_that_is_missing_is_refused(site, command):
    site.solve("a.csv", "n\n3\n")
    done = call_main(command, site.output, "--config", site.root / "typo.toml")
    assert done.returncode == 2
    assert "typo.toml: No such file" in done.stderr


@pytest.mark.parametrize(("words", "is_tracked"), [([], False), (["--tracking"], True)])
def test_the_file_turns_tracking_off_unless_the_command_turns_it_on(
    site, monkeypatch, words, is_tracked
):
    site.put("a.csv", "n\n3\n")
    config = site.root / "my.toml"
    config.write_text('inputs = "in"\noutput = "out"\nno_tracking = true')
    tracked = Mock(side_effect=lambda *_: site.run())
    monkeypatch.setattr("divsub.commands.run._run_tracked", tracked)
    assert call_main("run", "--config", config, *words).returncode == 0
    assert site.column() == [3]
    assert tracked.called == is_tracked


@pytest.mark.parametrize("heading", ["", "[[files]]\nmatch = '*.csv'"])
def test_types_as_a_table_give_the_result_that_they_give_as_text(site, heading):
    site.put("a.csv", 'n,day,amount\n3,"Mar 01, 2026",1.5\n')
    config = site.root / "my.toml"
    config.write_text(f'{heading}\ntypes = {{ day = "date:%b %d, %Y", amount = "decimal(12,2)" }}')
    site.run(config=config)
    assert list(map(str, site.column("day") + site.column("amount"))) == ["2026-03-01", "1.50"]
    assert site.run(types="day=date:%b %d, %Y,amount=decimal(12,2)").files_skipped == 1


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"id": int}, "by name"),
        ({"id": "integer"}, "cannot read"),
        ({"a=int,b": "int"}, "no name that has"),
        ({"a": "date:%F", "b,c": "int"}, "no name that has"),
    ],
)
def test_a_dict_of_types_that_text_cannot_say_is_refused(site, types, message):
    with pytest.raises(UsageError, match=message):
        site.run(types=types)


def test_a_bare_command_prints_the_help():
    done = call_main()
    assert done.returncode == 0
    assert done.stdout == call_main("--help").stdout


def test_the_flow_takes_the_file_too(partners, prefect_api):
    from tests.flows.test_flow import python

    options = "config='divsub.toml', lineage=False, types={'m': 'int'}"
    program = f"from divsub import divsub_flow; divsub_flow({options})"
    assert python(partners, prefect_api, program).returncode == 0
    assert partners.column() == [3, 6]
    assert "line" not in partners.rows()[0]
    assert partners.rows()[0]["m"] == 4

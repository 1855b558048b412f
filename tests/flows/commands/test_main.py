import json
import subprocess

import pytest

from divsub.reports.text import as_markdown
from tests.processes import running
from tests.site import divsub


def test_json_is_the_summary_and_messages_go_to_standard_error(site):
    site.put("a.csv", "n\n3\n6\n-1\n")
    done = site.command("--no-tracking", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (3, site.summary())
    assert site.summary()["winners"] == {"Jon": 1, "Arya": 1}
    assert "a.csv:4: negative: -1" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run in", 2, "--output"),
        ("run in -o out --memory lots", 2, "not a memory size"),
        ("run in -o out --encoding klingon", 2, "unknown encoding"),
        ("run in -o out --dask tcp://127.0.0.1:1 --no-tracking", 2, "cannot go with"),
        ("run s3://key:hunter2@bucket/a -o out", 2, "usual AWS settings"),
        ("run in -o out --dask tcp://me:hunter2@127.0.0.1:1", 2, "takes no credentials"),
        ("run gs://bucket -o out", 2, "not supported"),
        ("run typo.csv -o out --no-tracking", 1, "typo.csv does not exist"),
        ("run in -o in/a.csv --no-tracking", 1, "Not a directory"),
        ("serve in -o out --cron soon", 2, "cannot schedule"),
        ("solve 3 -1e3", 2, "is negative"),
        ("solve 1.5", 2, "is fractional"),
        ("solve true", 2, "is not a number"),
        ("explain 9223372036854775808", 2, "is too large"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(site, arguments, status, message):
    site.put("a.csv", "n\n3\n")
    done = divsub(*arguments.split(), cwd=site.root)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    "arguments", ["--help", "--version", "solve 6", "run in -o o --no-tracking"]
)
def test_prefect_is_imported_only_for_tracking(site, arguments):
    site.put("a.csv", "n\n3\n")
    done = divsub(*arguments.split(), cwd=site.root, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "divsub.commands.main" in imported) == (0, True)
    assert not imported & {"prefect", "pandas"}


def test_solve_takes_numbers_as_people_write_them():
    assert divsub("solve", "1e18", "1_000", "1,000,000").stdout.splitlines() == [
        "1000000000000000000\tJon",
        "1000\tArya",
        "1000000\tJon",
    ]


def test_solve_reports_bad_lines_and_answers_the_rest():
    done = divsub("solve", input="\ufeff3\r\n\r\n100 200\r\n6")
    assert (done.returncode, done.stdout) == (3, "3\tJon\n6\tArya\n")
    assert "line 3: '100 200' is ambiguous" in done.stderr


def test_solve_answers_each_line_as_it_arrives():
    with running("divsub", "solve", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as p:
        for question, answer in [(b"3\n", b"3\tJon\n"), (b"6\n", b"6\tArya\n")]:
            p.stdin.write(question)
            assert p.stdout.readline() == answer


def test_explain_lists_the_moves():
    assert divsub("explain", "3").stdout.splitlines()[:3] == [
        "3: Jon wins",
        "  subtract 2  makes 1: loses at once",
        "  subtract 3  leaves 0: Jon wins",
    ]


def test_users_text_stays_text(site):
    site.put("\x1b[2J`<b>|[x](y).csv", "\x1b]0;title\x07\nn\n\x1b[31m\n3\n")
    done = site.command("--no-tracking")
    assert "\x1b" not in done.stderr
    assert "not a number: \\x1b[31m" in done.stderr
    (row,) = [line for line in as_markdown(site.run()).splitlines() if "<b>" in line]
    assert row.startswith("| `` ")
    assert row.count("|") == 6

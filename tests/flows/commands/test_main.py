import json
import re
import subprocess

import pytest

from divsub.reading.rows import Reason
from divsub.reports.markdown import summary_markdown
from divsub.reports.text import advice
from tests.processes import running
from tests.site import call_main, divsub


def test_json_is_the_summary_and_messages_go_to_standard_error(site):
    site.put("a.csv", "n\n3\n6\n-1\n")
    done = site.call("--json")
    assert done.returncode == 3
    assert json.loads(done.stdout) == site.summary()
    assert site.summary()["winners"] == {"Jon": 1, "Arya": 1}
    assert "a.csv:4: negative: -1" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run in", 2, "--output"),
        ("run in -o out --memory lots", 2, "not a memory size"),
        ("run in -o out --encoding klingon", 2, "unknown encoding"),
        ("run in -o out --dask tcp://127.0.0.1:1 --no-tracking", 2, "remove --no-tracking"),
        ("run s3://key:hunter2@bucket/a -o out", 2, "usual AWS settings"),
        ("run in -o out --dask tcp://me:hunter2@127.0.0.1:1", 2, "takes no credentials"),
        ("run gs://bucket -o out", 2, "not supported"),
        ("run typo.csv -o out --no-tracking", 1, "typo.csv does not exist"),
        ("run in -o in/a.csv/out --no-tracking", 1, "Not a directory"),
        ("run in -o result.csv", 2, "divsub annotate"),
        ("run in -o -", 2, "divsub annotate"),
        ("run in -o out --delimiter ab", 2, "one character"),
        ("run in -o out --format avro", 2, "must be one of"),
        ("annotate in/a.csv -o a.pdf", 2, "ends in .csv"),
        ("count 5 4", 2, "is larger than LAST"),
        ("solve 3 -1e3", 2, "is negative"),
        ("solve 1.5", 2, "is fractional"),
        ("solve 2^63", 2, "is too large"),
        ("solve 9^9999999999999999999", 2, "is too large"),
        ("solve 2^3-9", 2, "is negative"),
        ("solve 2^", 2, "is not a number"),
        ("solve true", 2, "is not a number"),
        ("explain 9223372036854775808", 2, "is too large"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(site, arguments, status, message):
    site.put("a.csv", "n\n3\n")
    done = call_main(*arguments.split(), cwd=site.root)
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
    assert done.returncode == 0
    assert "divsub.commands.main" in imported
    assert not imported & {"prefect", "pandas"}


def test_solve_takes_numbers_as_people_write_them():
    assert call_main("solve", "1e18", "1_000", "1,000,000").stdout.splitlines() == [
        "1000000000000000000\tJon",
        "1000\tArya",
        "1000000\tJon",
    ]


def test_solve_reports_bad_lines_and_answers_the_rest():
    done = call_main("solve", input="\ufeff3\r\n\r\n7x\r\n6")
    assert (done.returncode, done.stdout) == (3, "3\tJon\n6\tArya\n")
    assert "line 3: '7x' is not a number" in done.stderr


def test_solve_reads_the_words_of_a_line_as_it_reads_arguments():
    words = ["6,", "12,", "16", "1,000,000", "2^3"]
    done = call_main("solve", input=" ".join(words))
    assert done.stdout.split()[::2] == ["6", "12", "16", "1000000", "8"]
    assert done.stdout == call_main("solve", *words).stdout


def test_n_may_be_typed_as_a_power():
    powers = ["2^62", "10^18", "2^63-1", "2**3+1", "1^99999", "3^39"]
    digits = [2**62, 10**18, 2**63 - 1, 9, 1, 3**39]
    expected = call_main("solve", *digits).stdout
    assert len(expected.splitlines()) == len(powers)
    assert call_main("solve", *powers).stdout == expected
    assert call_main("solve", input="\n".join(powers)).stdout == expected
    assert call_main("explain", "2^3").stdout.startswith("8: Jon wins")
    assert call_main("count", "1", "10^3").stdout.startswith("Jon\t821")


def test_a_long_count_says_how_long_it_will_take():
    program = """
from divsub.commands.main import main
from divsub.execution import progress
progress.LOG_SECONDS = 0.2
main()
"""
    with running(
        "python", "-c", program, "count", "1", "2^63-1", stderr=subprocess.PIPE
    ) as process:
        first_line = process.stderr.readline().decode()
    assert re.search(r"count +0%, \d+ days, .* left", first_line)
    assert call_main("count", "1", "10^9").stderr == ""


def test_a_run_shows_its_first_answers_and_where_the_rest_are(site):
    site.put("a.csv", "n\n3\nx\n6\n12\n0\n1000\n7\n")
    lines = call_main("run", "in", "-o", "out", "--no-tracking", cwd=site.root).stderr.splitlines()
    assert lines[:6] == [
        "First rows of in/a.csv:",
        "     3  Jon",
        "     6  Arya",
        "    12  Jon",
        "     0  Arya",
        "  1000  Arya",
    ]
    assert "out/results/" in lines[-1]
    assert not any("table" in line for line in lines)
    assert "Plan: largest N 1,000" in summary_markdown(site.run(force=True))


@pytest.mark.parametrize(
    "reason", sorted(set(Reason) - {Reason.TOTAL}), ids=lambda reason: reason.name
)
def test_every_reason_for_a_reject_comes_with_advice(reason):
    (line,) = advice({reason.label: 1})
    assert line.startswith("If a cell" if reason == Reason.WRONG_TYPE else f"If {reason.label}: ")


def test_solve_answers_each_line_as_it_arrives():
    with running("divsub", "solve", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as p:
        for question, answer in [(b"3\n", b"3\tJon\n"), (b"6\n", b"6\tArya\n")]:
            p.stdin.write(question)
            assert p.stdout.readline() == answer


def test_count_gives_wins_and_shares():
    assert call_main("count", "1", "1e3").stdout == "Jon\t821\t82.1000%\nArya\t179\t17.9000%\n"


def test_a_game_is_played_out():
    assert call_main("explain", "6", "--play").stdout.splitlines() == [
        "6: Arya wins",
        "  Jon   subtract 2  leaves 4",
        "  Arya  subtract 4  leaves 0",
        "  Jon faces 0, and loses.",
    ]


def test_explain_lists_the_moves():
    assert call_main("explain", "3").stdout.splitlines()[:3] == [
        "3: Jon wins",
        "  subtract 2  makes 1: loses at once",
        "  subtract 3  leaves 0: Jon wins",
    ]


def test_users_text_stays_text(site):
    site.put("\x1b[2J`<b>|[x](y).csv", "\x1b]0;title\x07\nn\n\x1b[31m\n3\n")
    done = site.call()
    assert "\x1b" not in done.stderr
    assert "not a number: \\x1b[31m" in done.stderr
    (row,) = [line for line in summary_markdown(site.run()).splitlines() if "<b>" in line]
    assert row.startswith("| `` ")
    assert row.count("|") == 6

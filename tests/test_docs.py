"""The code in the docs runs, and gives what the docs say."""

import inspect
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import fields

import duckdb
import pytest

from divsub.catalog.provenance import Provenance
from divsub.reports.counts import FileReport, Summary
from tests.site import DIVSUB, ROOT, call_main, divsub, parquet


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


@pytest.fixture
def mixed(site, monkeypatch):
    """The output of inputs with different formats, columns, types and folders."""
    site.put("a.csv", "id,n\n007,3\n008,x\n")
    site.put("day=1/b.parquet", parquet(n=[6, -1], id=[1, 2], price=[0.5, 1.5]))
    site.put("source=web/c.jsonl", '{"n": 12, "winner": "me"}\n')
    site.put("empty.txt", "n\n")
    site.run()
    site.solve("n=7/d.txt", "16\n", moves=True)
    monkeypatch.chdir(site.root)


@pytest.mark.usefixtures("mixed")
@pytest.mark.parametrize("code", blocks("docs/outputs.md", "python"))
def test_python_readers_get_every_row(code):
    exec(code, names := {})
    rows = duckdb.connect().register("rows", names["rows"])
    found = rows.sql("select n, winner from rows order by n").fetchall()
    assert found == [(3, "Jon"), (6, "Arya"), (12, "Jon"), (16, "Arya")]


@pytest.mark.usefixtures("mixed")
def test_duckdb_gets_every_row_and_column():
    results, rejects = (duckdb.connect().sql(q) for q in blocks("docs/outputs.md", "sql")[:2])
    assert results.select("n, winner, id, price").order("n").fetchall() == [
        (3, "Jon", "007", None),
        (6, "Arya", "1", 0.5),
        (12, "Jon", None, None),
        (16, "Arya", None, None),
    ]
    assert rejects.select("value").order("value").fetchall() == [("-1",), ("x",)]


def test_the_dashboard_gives_its_figures_and_turns_green(site, monkeypatch):
    monkeypatch.chdir(site.root)
    (orders,) = blocks("docs/outputs.md", "csv")
    (site.root / "orders.csv").write_text(orders)
    command = [*shlex.split(blocks("docs/outputs.md", "sh")[0])[1:], "--no-tracking"]
    assert call_main(*command).returncode == 3
    db, queries = duckdb.connect(), "".join(blocks("docs/outputs.md", "sql")[2:4]).split(";")[:-1]
    answers = [(found := db.sql(query)) and found.to_arrow_table().to_pydict() for query in queries]
    _, by_day, amounts, traced, _, rates = answers
    assert (by_day["winner"], by_day["wins"]) == (["Arya", "Jon", "Arya"], [1, 1, 1])
    assert list(map(str, amounts["sum(amount)"])) == ["140.40", "5.00"]
    assert traced["line"] == [4]
    assert rates["rate"] == [0.25]
    (site.root / "orders.csv").write_text(orders.replace("free", "0"))
    assert call_main(*command).returncode == 0
    assert len(site.rows()) == 4
    assert db.sql(queries[-1]).to_arrow_table()["rate"].to_pylist() == [0]
    assert db.sql(blocks("docs/outputs.md", "sql")[1]).fetchall() == []  # there are no rejects


@pytest.mark.integration
def test_the_readme_shows_what_its_commands_print_and_its_code_runs(site, monkeypatch):
    shutil.copytree(ROOT / "examples", site.root / "examples")
    monkeypatch.chdir(site.root)
    lines = "".join(blocks("README.md", "sh")).splitlines()
    commands = [line for line in lines if re.match("divsub (?!serve)", line)]
    first = divsub(*shlex.split(commands[0])[1:])  # this starts the embedded server
    others = [call_main(*shlex.split(command)[1:]) for command in commands[1:]]
    assert first.stderr.endswith(blocks("README.md", "text")[0])
    assert blocks("README.md", "text")[1] in [done.stdout for done in others]
    assert [done.returncode for done in (first, *others)] == [0] * len(commands)
    for code in blocks("README.md", "python"):
        exec(code, {})
    (query,) = blocks("README.md", "sql")
    assert dict(duckdb.sql(query).fetchall()) == site.summary()["winners"]


@pytest.mark.parametrize(("content", "is_mailed"), [("n\n3\nx\n", False), ("a,b\n1,2\n", True)])
def test_the_cron_job_prints_after_a_failure_and_not_after_rejects(site, content, is_mailed):
    (settings,) = [block for block in blocks("docs/operations.md", "toml") if "settle" in block]
    (site.root / "divsub.toml").write_text(settings.replace("landing", "in"))
    os.utime(site.put("a.csv", content), (0, 0))
    (line,) = blocks("docs/operations.md", "crontab")
    job = line.split(maxsplit=5)[5].replace("/srv/divsub/.venv/bin/divsub", DIVSUB)
    job = job.replace("/srv/divsub", str(site.root))
    done = subprocess.run(job, shell=True, cwd="/", capture_output=True, text=True)
    assert bool(done.stdout + done.stderr) == is_mailed
    assert f"{site.landing}/a.csv" in (site.root / "run.log").read_text()
    assert site.column() == ([] if is_mailed else [3])


def test_every_link_between_the_docs_leads_to_a_file_and_a_heading():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, (page.name, path)


def test_every_field_of_the_summary_and_the_footer_is_described():
    page = (ROOT / "docs/outputs.md").read_text()
    with_docstring = re.findall(r'(?m)^    (\w+): .*\n    """', inspect.getsource(Provenance))
    names = [f.name for f in (*fields(Summary), *fields(FileReport))]
    names += [f.name for f in fields(Provenance) if f.name not in with_docstring]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_settings_file_and_the_python_of_the_operations_page_work(site, monkeypatch):
    monkeypatch.chdir(site.root)
    (site.root / "divsub.toml").write_text(blocks("docs/operations.md", "toml")[0])
    site.put("../landing/acme/a.csv", b"name,day,amount,n\nJos\xe9,03/01/2026,5,6\n")
    exec(blocks("docs/operations.md", "python")[0], {})
    (row,) = site.rows()
    assert list(map(str, row.values())) == ["José", "2026-03-01", "5.00", "6", "Arya"]

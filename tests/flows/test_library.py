import json
import subprocess
import sys
from dataclasses import asdict

import pytest

import divsub
from tests.site import call_main


def test_a_run_returns_its_summary_and_imports_no_prefect(site):
    site.put("a.csv", "n\n6\nx\n")
    program = (
        "import sys, divsub\n"
        "summary = divsub.run(inputs='in', output='out', moves=True)\n"
        "print(summary.rows_rejected, divsub.status('out').rows_solved)\n"
        "print(divsub.FilesFailed.__name__, 'prefect' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=site.root, text=True)
    assert printed.split() == ["1", "1", "FilesFailed", "False"]


def test_files_that_fail_are_raised_with_the_summary(site):
    site.put("good.csv", "n\n6\n")
    site.put("bad.csv", 'n\n"')
    with pytest.raises(divsub.FilesFailed, match=r"1 of 2 files failed.*bad\.csv") as raised:
        divsub.run(inputs=site.landing, output=site.output)
    assert raised.value.summary.rows_solved == 1


def test_a_run_that_fails_as_a_whole_is_raised_and_shows_in_the_status(site):
    site.solve("a.csv", "n\n6\n")
    with pytest.raises(divsub.RunError, match="does not exist"):
        divsub.run(inputs=site.root / "missing", output=site.output)
    assert divsub.status(site.output).last_run.outcome == "failed"


def test_an_output_that_cannot_be_made_is_a_run_error(site):
    path = site.put("a.csv", "n\n6\n")
    with pytest.raises(divsub.RunError):
        divsub.run(inputs=path, output=path / "out")


@pytest.mark.parametrize(
    "options",
    [{"dry_run": True}, {"files": ()}, {"dask": "tcp://127.0.0.1:1"}, {"min_rows": "3"}],
)
def test_a_bad_option_is_a_usage_error_and_writes_nothing(site, options):
    site.put("a.csv", "n\n6\n")
    with pytest.raises(divsub.UsageError):
        divsub.run(inputs=site.landing, output=site.output, **options)
    assert not site.output.exists()


def test_the_status_has_the_fields_of_the_command(site):
    site.solve("a.csv", "n\n6\n")
    site.solve("a.csv", "n\n7\nx\n")
    site.solve("b.csv", 'n\n"')
    printed = call_main("status", site.output, "--json").stdout
    assert asdict(divsub.status(site.output)) == json.loads(printed)
    with pytest.raises(divsub.RunError, match="not an output"):
        divsub.status(site.landing)

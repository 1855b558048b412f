"""A delivery that fails a check publishes nothing, and its older result stands."""

import pytest

from divsub.reports.text import summary_text
from tests.site import call_main, parquet


def rows(good, bad=0):
    return "n\n" + "6\n" * good + "-1\n" * bad


def monitor(site):
    return call_main("status", site.output, "--max-age", "1h").returncode


@pytest.mark.parametrize(
    ("options", "passing", "failing", "accepts"),
    [
        ({"max_rejects": 2}, (9, 2), (9, 3), "--max-rejects 3"),
        ({"max_rejects": 0}, (9, 0), (9, 1), "--max-rejects 1"),
        ({"max_rejects": "29%"}, (71, 29), (70, 30), "--max-rejects 30"),
        ({"min_rows": 5}, (5, 0), (4, 1), "--min-rows 4"),
        ({"max_shrink": "20%"}, (8, 0), (7, 3), "--max-shrink 30%"),
        ({"max_shrink": "0%"}, (11, 0), (9, 0), "--max-shrink 10%"),
        ({"strict": True}, (9, 0), (9, 1), "--no-strict"),
        ({}, (1, 0), (0, 0), "--max-shrink 100%"),
        ({}, (1, 9), (0, 10), "--max-shrink 100%"),
    ],
)
def test_a_limit_that_is_met_passes_and_one_that_is_passed_fails(
    site, options, passing, failing, accepts
):
    site.solve("a.csv", rows(10))
    report = site.solve("a.csv", rows(*failing), **options)
    assert f"{accepts} accepts it" in report.error
    assert report.older_result_stands
    assert len(site.column()) == 10
    assert site.rejects() == []
    assert monitor(site) == 1
    assert site.call("--dry-run", *accepts.split()).returncode in (0, 3)
    assert site.solve("a.csv", rows(*passing), **options).error is None
    assert monitor(site) == 0


def test_the_message_has_the_counts_and_the_first_bad_rows(site):
    error = site.solve("a.csv", rows(2, 5), max_rejects="10%", min_rows=3).error
    assert "--max-rejects 5 accepts it" in error
    assert "--min-rows 2 accepts it" in error
    assert "2 solved, 5 rejected; line 4: negative: '-1'" in error


def test_a_dry_run_fails_as_the_run_would(site):
    site.solve("a.csv", rows(3))
    site.put("a.csv", rows(0))
    done = site.call("--dry-run")
    assert done.returncode == 1
    assert "would fall from 3 to 0" in done.stdout


def test_an_accepted_file_stays_accepted_and_is_not_solved_again(site):
    site.solve("a.csv", rows(1, 1))
    assert site.run(max_rejects=0, min_rows=5).files_skipped == 1
    assert monitor(site) == 0


def test_a_first_or_appended_file_may_be_empty(site):
    for good in (0, 2, 0):
        assert site.solve("a.csv", rows(good), append=True).error is None


def test_a_wrong_date_format_replaces_nothing_and_gets_advice(site):
    site.solve("a.csv", "day,n\n31/01/2026,6\n")
    text = summary_text(site.run(types="day=date"))
    assert "date:FORMAT" in text
    assert "Output:" not in text
    assert site.column("day") == ["31/01/2026"]


def test_an_empty_file_that_is_moved_over_another_replaces_nothing(site):
    site.put("upload.csv", rows(0))
    site.put("a.csv", rows(2))
    site.run()
    (site.landing / "upload.csv").rename(site.landing / "a.csv")
    assert site.run().exit_status == 1
    assert len(site.column()) == 2


def test_an_empty_file_may_take_the_name_of_one_that_has_moved_on(site):
    site.solve("a.csv", rows(2))
    (site.landing / "a.csv").rename(site.landing / "a_done.csv")
    site.put("a.csv", rows(0))
    assert site.run().exit_status == 0


def test_parquet_is_judged_by_its_rows_where_the_survey_reads_only_statistics(site):
    site.solve("a.parquet", parquet(n=list(range(100_000))))
    assert site.solve("a.parquet", parquet(n=list(range(90_000))), max_shrink="10%").error is None
    assert site.solve("a.parquet", parquet(n=list(range(80_000))), max_shrink="10%").error


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize(
    "option", ["--max-rejects=1", "--min-rows=2", "--max-shrink=10%", "--strict"]
)
def test_a_rewrite_is_checked_too(site, is_gone, option):
    path = site.put("a.csv", "id,n\n1,6\nx,7\n2,-1\n")
    site.run()
    if is_gone:
        path.unlink()
    for dry in (["--dry-run"], []):
        done = call_main("rewrite", site.output, "--types", "id=int", option, *dry)
        assert done.returncode == 1
        assert "1 solved, 2 rejected" in done.stderr
    assert site.column("id") == ["1", "x"]


@pytest.mark.parametrize("append", [False, True])
def test_an_appended_file_that_failed_and_was_overwritten_is_pointed_out_once(site, append):
    site.solve("d.csv", 'n\n"', append=append)
    assert not site.run(append=append).files[0].overwrote_failed
    site.put("d.csv", rows(2))
    site.run(append=append, settle=60)
    summary = site.run(append=append)
    assert summary.files[0].overwrote_failed == append
    assert ("never loaded" in summary_text(summary)) == append
    assert not site.solve("d.csv", rows(3), append=append).overwrote_failed


def test_the_line_on_a_replaced_delivery_mentions_append(site):
    site.solve("d.csv", rows(1))
    assert "--append" not in summary_text(site.run(moves=True))
    site.put("d.csv", rows(2))
    assert "--append" in summary_text(site.run(moves=True))


def test_a_large_file_that_fails_leaves_no_staged_rows(site):
    content = "n\n" + "".join(f"{n}\n" for n in range(100_000))
    assert site.solve("a.csv", content, min_rows=100_001).error
    assert site.drafts() == []

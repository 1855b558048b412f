"""Failed, waiting and overdue data, as a monitor sees them."""

import json
from pathlib import Path

import pytest

from tests.site import call_main

BAD = 'n\n"'


def monitor(site, max_age="1h", **options):
    return call_main("status", site.output, "--max-age", max_age, **options)


def sources(site, kind):
    return [file["source"] for file in site.status()[kind]]


def run_elsewhere(site):
    other = site.root / "other.csv"
    other.write_text("n\n9\n")
    assert site.run(other).exit_status == 0


def test_a_failed_file_stays_through_other_runs_until_it_is_loaded(site):
    bad = site.put("a.csv", BAD)
    site.run()
    run_elsewhere(site)
    assert sources(site, "failed") == [str(bad)]
    assert monitor(site).returncode == 1
    site.solve("a.csv", "n\n3\n")
    assert monitor(site).returncode == 0


def test_a_failed_file_stays_until_a_run_finds_it_gone(site):
    bad = site.put("a.csv", BAD)
    site.run(bad)
    run_elsewhere(site)
    bad.unlink()
    run_elsewhere(site)
    assert sources(site, "failed") == [str(bad)]
    site.run(allow_empty=True)
    assert sources(site, "failed") == []


def test_a_failed_file_stays_while_its_correction_waits(site):
    bad = site.put("a.csv", BAD)
    site.run()
    site.put("a.csv", "n\n3\n")
    site.run(settle=60)
    assert sources(site, "failed") == [str(bad)]


def test_a_failed_file_goes_when_its_own_job_excludes_it_but_not_when_another_does(site):
    bad = site.put("a.csv", BAD)
    site.put("b.csv", "n\n3\n")
    site.put("c.csv", "n\n4\n")
    site.run(exclude="b.csv")
    site.run(exclude="a.csv")
    assert sources(site, "failed") == [str(bad)]
    site.run(exclude=["a.csv", "b.csv"])
    assert sources(site, "failed") == []


@pytest.mark.parametrize("content", ["", "[]", '{"unloaded": {"a": 1}}'])
def test_without_a_usable_watchlist_the_last_runs_failures_still_show(site, content):
    bad = site.put("a.csv", BAD)
    site.run()
    (site.output / ".divsub/watchlist.json").write_text(content)
    assert sources(site, "failed") == [str(bad)]


def test_a_waiting_file_shows_since_it_first_waited(site):
    path = site.put("a.csv", "n\n3\n")
    site.run(settle=60)
    (first,) = site.status()["waiting"]
    site.put("a.csv", "n\n3\n4\n")
    site.run(settle=60)
    run_elsewhere(site)
    (later,) = site.status()["waiting"]
    assert later["since"] == first["since"]
    assert f"Waiting: {path}: for 0:0" in monitor(site).stdout
    assert monitor(site).returncode == 0
    site.run()
    assert sources(site, "waiting") == []


def test_a_file_that_waits_longer_than_max_age_is_an_alarm(site):
    site.put("a.csv", "n\n3\n")
    site.run(settle=60)
    path = site.output / ".divsub/watchlist.json"
    since = site.status()["waiting"][0]["since"]
    path.write_text(path.read_text().replace(since, "2020-01-01T00:00:00.000000+00:00"))
    site.run(settle=60)
    done = monitor(site)
    assert done.returncode == 1
    assert "waiting for more than 1h: 1 file" in done.stderr


def configure(site, *sections, name="divsub.toml"):
    """Write a settings file. Each section is a pattern and a line."""
    text = "".join(f'[[files]]\nmatch = "{match}"\n{line}\n' for match, line in sections)
    path = site.root / name
    path.write_text(f'inputs = "in"\noutput = "out"\n{text}')
    return str(path)


def stale(site, *arguments, **options):
    printed = call_main("status", site.output, "--json", *arguments, **options).stdout
    return [section["match"] for section in json.loads(printed)["stale"]]


def test_a_partner_who_is_late_is_an_alarm_even_far_from_the_settings_file(site):
    site.put("late/a.csv", "n\n3\n")
    site.put("good/a.csv", "n\n4\n")
    ages = {"late": "0s", "good/*": "1h", "never/*": "1h"}
    site.run(
        config=configure(site, *((match, f'max_age = "{age}"') for match, age in ages.items()))
    )
    run_elsewhere(site)
    assert stale(site) == ["late", "never/*"]
    done = monitor(site)
    assert done.returncode == 1
    assert "no file that matches late was loaded in the last 0s" in done.stderr
    assert "Stale: never/*: never loaded" in done.stdout
    assert call_main("status", site.output).returncode == 0


def test_solving_a_file_again_is_no_new_delivery(site):
    site.put("a.csv", "n\n3\n")
    config = configure(site, ("*.csv", 'max_age = "0s"'))
    site.run(config=config)
    before = site.status()["stale"]
    site.run(config=config, force=True)
    assert site.status()["stale"] == before
    site.solve("b.csv", "n\n4\n", config=config)
    assert site.status()["stale"][0]["last_loaded_at"] > before[0]["last_loaded_at"]


def test_a_settings_file_at_hand_counts_as_it_is_now(site):
    site.put("a.csv", "n\n3\n")
    site.run(config=configure(site, ("old/*", 'max_age = "1h"')))
    config = configure(site, ("new/*", 'max_age = "1h"'))
    assert stale(site) == ["old/*"]
    assert stale(site, "--config", config) == ["new/*"]
    assert stale(site, cwd=site.root) == ["new/*"]


def test_the_settings_file_of_another_output_does_not_count(site):
    site.solve("a.csv", "n\n3\n")
    text = 'output = "elsewhere"\n[[files]]\nmatch = "b/*"\nmax_age = "1h"'
    (site.root / "divsub.toml").write_text(text)
    assert stale(site, cwd=site.root) == []


def test_a_max_age_goes_with_its_section_or_its_settings_file(site):
    site.put("a.csv", "n\n3\n")
    for name in ("one", "two"):
        site.run(config=configure(site, (name, 'max_age = "1h"'), name=f"{name}.toml"))
    assert stale(site) == ["one", "two"]
    site.run(config=configure(site, name="one.toml"))
    assert stale(site) == ["two"]
    (site.root / "two.toml").unlink()
    site.run()
    assert stale(site) == []


def test_a_section_with_only_max_age_needs_no_input(site):
    site.put("a.csv", "id,qty\n1,3\n")
    summary = site.run(
        config=configure(site, ("x/*", 'max_age = "1h"'), ("a.csv", 'column = "qty"'))
    )
    assert site.column() == [3]
    assert summary.notes == []


@pytest.mark.parametrize("value", ['"soon"', "26"])
def test_a_bad_max_age_is_a_usage_error(site, value):
    done = site.call("--config", configure(site, ("*", f"max_age = {value}")))
    assert done.returncode == 2
    assert "section 1: max_age takes a time such as" in done.stderr


@pytest.mark.parametrize("has_same_path", [False, True])
def test_a_job_on_another_host_clears_no_alarm(site, monkeypatch, has_same_path):
    bad = site.put("a.csv", BAD)
    config = Path(configure(site, ("late/*", 'max_age = "1h"')))
    site.run(config=config)
    monkeypatch.setattr("socket.gethostname", lambda: "another host")
    config.unlink()
    site.landing.rename(site.root / "unseen")
    (site.root / "other.csv").write_text("n\n9\n")
    other = config if has_same_path else site.root / "other.toml"
    other.write_text('inputs = "other.csv"')
    site.run(site.root / "other.csv", config=other)
    assert sources(site, "failed") == [str(bad)]
    assert stale(site) == ["late/*"]


def test_a_run_by_hand_with_the_same_settings_file_is_the_same_job(site):
    path = site.put("a.csv", "n\n3\n")
    site.run(path, config=configure(site, ("old/*", 'max_age = "1h"')))
    site.run(config=configure(site))
    assert stale(site) == []


@pytest.mark.parametrize(("content", "expected"), [("n\n-1\n", ["*.csv"]), ("n\n", [])])
def test_a_file_whose_rows_are_all_rejected_is_no_delivery(site, content, expected):
    site.solve("a.csv", content, config=configure(site, ("*.csv", 'max_age = "1h"')))
    assert stale(site) == expected


def test_a_max_age_goes_when_its_job_gets_other_inputs(site):
    config = Path(configure(site, ("old/*", 'max_age = "1h"')))
    site.solve("a.csv", "n\n3\n", config=config)
    config.write_text('inputs = "new"')
    site.run(config=config)
    assert stale(site) == []


def test_forget_clears_a_failed_file_that_no_run_will_look_for(site):
    bad = site.put("a.csv", BAD)
    site.run(bad)
    run_elsewhere(site)
    call_main("forget", site.output, bad, "--dry-run")
    assert monitor(site).returncode == 1
    assert call_main("forget", site.output, bad).returncode == 0
    assert monitor(site).returncode == 0
    assert site.column() == [9]

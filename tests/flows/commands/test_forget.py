from tests.site import call_main, divsub


def test_forget_withdraws_named_or_gone_inputs_and_destroys_nothing(site):
    def forget(*arguments):
        return divsub("forget", "out", *arguments, cwd=site.root).returncode

    paths = [site.put(name, f"n\n{n}\nx\n") for n, name in enumerate(["a.csv", "b.csv", "c/d.csv"])]
    site.run()
    paths[1].unlink()
    assert (forget(), forget("in/a.csv", "in/typo.csv"), site.column()) == (2, 1, [0, 1, 2])
    assert (forget("--gone"), site.column(), site.superseded()) == (0, [0, 2], [1])
    assert (forget("in/*.csv"), site.column()) == (0, [2])
    assert (forget("in/c"), site.rejects(), site.superseded()) == (0, [], [0, 1, 2])
    assert len(site.rows("superseded/rejects")) == 3


def test_forget_takes_a_results_path_to_withdraw_one_day(site):
    results = [site.solve("daily.csv", f"n\n{n}\nx\n", append=True).result for n in (1, 2, 3)]
    assert divsub("forget", site.output, results[1]).returncode == 0
    assert site.run(append=True).files_skipped == 1
    assert (sorted(site.column()), site.superseded(), len(site.rejects())) == ([1, 3], [2], 2)


def test_a_dry_run_names_the_results_and_withdraws_none(site):
    site.solve("a.csv", "n\n3\n6\n")
    printed = divsub("forget", "out", "in/a.csv", "--dry-run", cwd=site.root).stdout
    assert printed.startswith("in/a.csv: 2 rows")
    assert "Would withdraw 1 result" in printed
    assert site.column() == [3, 6]


def test_the_output_defaults_to_that_of_the_settings_file(site):
    site.solve("a.csv", "n\n3\n")
    (site.root / "divsub.toml").write_text('output = "out"')
    assert divsub("forget", "in/a.csv", cwd=site.root).returncode == 0
    assert site.superseded() == [3]


def test_a_path_and_gone_must_both_hold(site):
    paths = [
        site.put(name, f"n\n{n}\n") for n, name in enumerate(["a/1.csv", "b/old.csv", "b/live.csv"])
    ]
    site.run()
    for path in paths[:2]:
        path.unlink()
    assert divsub("forget", "out", "in/b", "--gone", cwd=site.root).returncode == 0
    assert site.superseded() == [1]


def test_names_may_follow_an_option(site):
    site.solve("a.csv", "n\n3\n")
    assert call_main("forget", "out", "--dry-run", "in", "--typo", cwd=site.root).returncode == 2
    assert "1 result" in call_main("forget", "out", "--dry-run", "in", cwd=site.root).stdout

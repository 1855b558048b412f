import pytest


def configure(site, top, *sections):
    """Write a settings file. Each section is a pattern and some lines."""
    text = "".join(f'[[files]]\nmatch = "{match}"\n{lines}\n' for match, lines in sections)
    path = site.root / "divsub.toml"
    path.write_text(f"{top}\n{text}")
    return path


def test_a_general_section_does_not_hide_a_partners(site):
    config = configure(site, "", ("*.csv", 'encoding = "cp1252"'), ("acme/*", "append = true"))
    for n in (1, 2):
        site.put("acme/d.csv", f"n\n{n}\n")
        assert site.run(config=config).notes == []
    assert sorted(site.column()) == [1, 2]


def test_the_first_section_that_sets_a_key_wins(site):
    config = configure(site, 'column = "a"', ("x.csv", 'column = "b"'), ("*", 'column = "c"'))
    site.solve("x.csv", "a,b,c\n1,2,3\n", config=config)
    assert site.column() == [2]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ('types = "b=int"', "", (1, 2, "3")),
        ('types = { A = "text" }', 'types = "c=int,a=float"', ("1", "2", 3)),
        ('types = ""', 'types = "c=int"', ("1", "2", "3")),
        ('types = "b=int"', 'types = ""', ("1", 2, "3")),
    ],
)
def test_types_combine_by_column(site, first, second, expected):
    config = configure(site, 'types = "a=int"', ("x.csv", first), ("*", second))
    site.solve("x.csv", "a,b,c,n\n1,2,3,6\n", config=config)
    (row,) = site.rows()
    assert tuple(row.values())[:3] == expected


def test_a_section_that_repeats_the_top_levels_types_solves_nothing_again(site):
    site.solve("x.csv", "a,b,n\n1,2,6\n", types="b = int, a=int")
    config = configure(site, 'types = "a=int"', ("*", 'types = "b = int, a=int"'))
    assert site.run(config=config).files_skipped == 1


def test_each_partner_has_checks_of_its_own(site):
    config = configure(
        site, "max_rejects = 1", ("a/*", "strict = true"), ("b/*", 'max_rejects = ""')
    )
    for name in ("a", "b", "c"):
        site.put(f"{name}/x.csv", f"id,n\n{name},6\n{name},-1\n{name},-2\n")
    a, b, c = site.run(config=config).files
    assert "set strict = false in the section 'a/*'" in a.error
    assert b.error is None
    assert "--max-rejects 2 accepts it" in c.error


@pytest.mark.parametrize("top", ["", "mirror = true", "append = true"])
def test_one_source_is_mirrored_while_another_appends_or_fails(site, top):
    config = configure(site, top, ("m/*", "mirror = true"), ("a/*", "append = true"))
    site.put("a/broken.csv", 'n\n"')
    for n in (1, 2):
        paths = [site.put(f"m/{n}.csv", f"n\n{n}\n"), site.put(f"a/{n}.csv", f"n\n1{n}\n")]
        site.put("a/daily.csv", f"n\n2{n}\n")
        site.run(config=config)
        for path in paths:
            path.unlink()
    assert sorted(site.column()) == [2, 11, 12, 21, 22]


def test_a_mirrored_source_without_any_file_withdraws_nothing(site):
    config = configure(site, "", ("m/*", "mirror = true"))
    path = site.put("m/a.csv", "n\n1\n")
    site.put("other.csv", "n\n2\n")
    site.run(config=config)
    path.unlink()
    assert len(site.run(config=config).held_back) == 1
    assert site.column() == [1, 2]


def test_an_append_that_an_earlier_section_turns_off_leaves_mirror_on(site):
    config = configure(site, "mirror = true", ("*", "append = false"), ("*", "append = true"))
    for n in (1, 2):
        path = site.put(f"{n}.csv", f"n\n{n}\n")
        site.run(config=config)
        path.unlink()
    assert site.column() == [2]


def test_a_file_that_gets_both_append_and_mirror_from_sections_stops_the_run(site):
    config = configure(site, "", ("*.csv", "mirror = true"), ("acme/*", "append = true"))
    site.put("acme/d.csv", "n\n1\n")
    done = site.call("--config", config)
    assert done.returncode == 2
    assert "'acme/*', which has append" in done.stderr


def test_another_partners_rows_do_not_make_up_for_an_empty_snapshot(site):
    config = configure(site, "", ("snap_*", "mirror = true"))
    first = site.put("snap_1.csv", "n\n1\n")
    site.put("other.csv", "n\n2\n")
    site.run(config=config)
    first.unlink()
    site.put("snap_2.csv", "n\n")
    assert site.run(config=config).files_failed == 1
    assert sorted(site.column()) == [1, 2]

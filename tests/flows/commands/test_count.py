import pytest

from solver import MAX_N, winner
from tests.site import call_main


def test_a_map_keeps_each_n_in_its_column():
    assert call_main("count", 38, 101, "--map").stdout.splitlines()[:4] == [
        "  0  " + " " * 38 + "..##.....#..",
        " 50  " + "".join(".#"[winner(n) == "Arya"] for n in range(50, 100)),
        "100  " + "".join(".#"[winner(n) == "Arya"] for n in (100, 101)),
        "(# Arya wins, . Jon wins)",
    ]


@pytest.mark.parametrize(("first", "last"), [(0, 0), (0, 9999), (MAX_N - 120, MAX_N)])
def test_a_map_shows_the_wins_that_are_counted(first, last):
    *lines, _, jon, arya = call_main("count", first, last, "--map").stdout.splitlines()
    assert jon.startswith(f"Jon\t{''.join(lines).count('.')}\t")
    assert arya.startswith(f"Arya\t{''.join(lines).count('#')}\t")


@pytest.mark.parametrize("last", [10_000, MAX_N])
def test_a_map_of_a_long_range_is_refused(last):
    done = call_main("count", 0, last, "--map")
    assert done.returncode == 2
    assert "at most 10,000 numbers" in done.stderr

import re
from pathlib import Path

import solver

PAGE = (Path(__file__).parents[2] / "docs/algorithm.md").read_text()


def test_the_worked_game_is_the_one_that_is_played():
    shown = re.findall(r"(?m)^\| (Jon|Arya) \| \d+ \| (\w+ \d) \| (\d+) \|", PAGE)
    assert shown == [tuple(map(str, turn)) for turn in solver.play(34)]


def test_every_exported_name_is_described():
    assert [name for name in solver.__all__ if not re.search(rf"`{name}\b", PAGE)] == []

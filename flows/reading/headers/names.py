"""Make column names unique."""

from collections import Counter
from collections.abc import Iterable


def unique_names(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Rename the columns whose names clash. Letter case is ignored, as in SQL engines.

    >>> unique_names(["Winner", "a", "A", "winner_input"], ["winner"])
    ['Winner_input_2', 'a', 'A_2', 'winner_input']
    """
    names = list(names)
    ours = set(reserved)
    original = {name.casefold() for name in names}
    used = set(ours)
    unique = []
    repeats: Counter[str] = Counter()
    for name in names:
        stem = new = f"{name}_input" if name.casefold() in ours else name
        while new.casefold() in used or (new != name and new.casefold() in original):
            repeats[stem.casefold()] += 1
            new = f"{stem}_{repeats[stem.casefold()] + 1}"
        used.add(new.casefold())
        unique.append(new)
    return unique

"""``divsub status``: what an output holds, from its footers."""

import sys
from json import dumps

from ..errors import printable
from ..monitor.alarms import alarms
from ..monitor.status import read_status
from ..settings.quantities import parse_duration
from .results import output_folder
from .status_text import status_text


def status(
    output: str | None, json: bool, all: bool, max_age: str | None, config: str | None = None
) -> int:
    """Print an overview, or every result. The exit status is 1 if something is wrong."""
    if max_age is not None:
        parse_duration(max_age, "--max-age")
    # superseded/ only grows and may be archived, so what a monitor calls does not read it.
    with_superseded = all or (json and not max_age)
    held = read_status(output_folder(output, config), config, with_superseded=with_superseded)
    print(dumps(held, indent=2, default=vars) if json else status_text(held, shows_all=all))
    reasons = list(alarms(held, max_age)) if max_age else []
    for reason in reasons:
        print(f"divsub: {printable(reason)}", file=sys.stderr)
    return 1 if held.damaged or reasons else 0

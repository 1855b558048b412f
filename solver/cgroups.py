"""Find the limits of the container that this process runs in."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

_CPU_FILES = [("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")]
"""The files that hold the quota and its period, in versions 2 and 1 of cgroups."""


def cgroup_folders(controller: str, root: Path) -> Iterator[Path]:
    """Yield the folder of each group that this process is in, directly or not."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            yield from (mount / parent for parent in (group, *group.parents))


def cpu_quota(root: Path = Path("/")) -> int | None:
    """Return how many cores the container may keep busy, if it has a quota."""
    quotas = []
    for folder, names in product(cgroup_folders("cpu", root), _CPU_FILES):
        with suppress(OSError, ValueError):  # the file is missing, or says "max"
            text = " ".join((folder / name).read_text() for name in names)
            quota, period = map(int, text.split())
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)

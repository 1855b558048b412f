"""Find the limits of the container that this process runs in."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def cgroup_folders(controller: str, root: Path) -> Iterator[tuple[Path, bool]]:
    """Yield the folder of each group that this process is in, and whether it is of version 2."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            yield from ((mount / parent, not controllers) for parent in (group, *group.parents))


def cpu_quota(root: Path = Path("/")) -> int | None:
    """Return how many cores the container may keep busy, if it has a quota."""
    quotas = []
    for folder, is_version_2 in cgroup_folders("cpu", root):
        names = ["cpu.max"] if is_version_2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # not visible from inside the container, or "max"
            text = " ".join((folder / name).read_text() for name in names)
            quota, period = map(int, text.split())
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)

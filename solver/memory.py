"""How much memory a table may take."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from solver.cgroups import cgroup_folders

_USAGE_FILES = {
    "memory.max": "memory.current",
    "memory.high": "memory.current",  # past this limit, the kernel slows the group to a crawl
    "memory.limit_in_bytes": "memory.usage_in_bytes",  # version 1 of cgroups
}
"""Each file that can limit a group, and the file that says how much the group uses."""


def default_memory() -> int:
    """Return half of the available bytes, leaving the rest to rows and to other programs."""
    return available_memory() // 2


def available_memory(root: Path = Path("/")) -> int:
    """Return the bytes this process can still take, within its container and ``ulimit -v``."""
    import psutil  # imported late, because a small table does not need it

    room = [psutil.virtual_memory().available]
    if psutil.LINUX:
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            room.append(address_space - process.memory_info().vms)
        room += _cgroup_room(root)
    return max(int(min(room)), 0)


def _cgroup_room(root: Path) -> Iterator[int]:
    """Yield the room left under each limit of the groups that this process belongs to."""
    for folder in cgroup_folders("memory", root):
        for limit, usage in _USAGE_FILES.items():
            with suppress(OSError, ValueError):  # the file is missing, or says "max"
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                yield free + _page_cache(folder / "memory.stat")


def _page_cache(stat: Path) -> int:
    """Return the bytes of cached files, which the kernel gives up when memory is needed."""
    text = stat.read_text() if stat.exists() else ""
    # In version 1, the totals include the groups below. They come last, so they are the ones kept.
    sizes = dict(re.findall(r"(?m)^(?:total_)?(active|inactive)_file (\d+)", text))
    return sum(map(int, sizes.values()))

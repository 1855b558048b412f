"""How much memory a table may take."""

from pathlib import Path

_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""The limit, the usage and the reclaimable cache, in cgroups v2 and v1."""


def default_memory() -> int:
    """Return half of the available bytes, leaving the rest to rows and to other programs."""
    return available_memory() // 2


def available_memory(root: Path = Path("/")) -> int:
    """Return the bytes this process can still take, within its container and ``ulimit -v``."""
    import psutil  # here, so that a start with a small table does not wait for it

    room = [psutil.virtual_memory().available]
    if psutil.LINUX:
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            room.append(address_space - process.memory_info().vms)
        room += _cgroup_room(root)
    return max(int(min(room)), 0)


def _cgroup_room(root: Path) -> list[int]:
    """Return the room left in each limited group that this process belongs to."""
    room = []
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, usage, cache = _CGROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for parent in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controller / parent
            try:
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
            except (OSError, ValueError):
                continue  # not visible from inside the container, or "max"
            stat = folder / "memory.stat"
            words = stat.read_text().split() if stat.exists() else []
            room.append(free + (int(words[words.index(cache) + 1]) if cache in words else 0))
    return room

"""How much memory a table may take."""

from pathlib import Path

from solver.cgroups import cgroup_folders

# The limit, the usage and the reclaimable cache.
_VERSION_2_FILES = ("memory.max", "memory.current", "inactive_file")
_VERSION_1_FILES = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")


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


def _cgroup_room(root: Path) -> list[int]:
    """Return the room left in each limited group that this process belongs to."""
    room = []
    for folder, is_version_2 in cgroup_folders("memory", root):
        limit, usage, cache = _VERSION_2_FILES if is_version_2 else _VERSION_1_FILES
        try:
            free = int((folder / limit).read_text()) - int((folder / usage).read_text())
        except (OSError, ValueError):
            continue  # not visible from inside the container, or "max"
        stat = folder / "memory.stat"
        words = stat.read_text().split() if stat.exists() else []
        room.append(free + (int(words[words.index(cache) + 1]) if cache in words else 0))
    return room

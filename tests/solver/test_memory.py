import sys

import pytest

from solver.memory import available_memory

V2 = {
    "proc/self/cgroup": "0::/pod/job\n",
    "sys/fs/cgroup/pod/job/memory.max": "max\n",
    "sys/fs/cgroup/pod/memory.max": "9000\n",
    "sys/fs/cgroup/pod/memory.current": "5000\n",
    "sys/fs/cgroup/pod/memory.stat": "anon 4000\ninactive_file 300\nactive_file 700\n",
}
V1 = {
    "proc/self/cgroup": "5:cpu:/\n4:memory:/docker/abc\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "8000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "3000\n",
}
V1_WITH_CACHE = V1 | {
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "4000\n",
    "sys/fs/cgroup/memory/memory.stat": (
        "inactive_file 1\nactive_file 2\ntotal_inactive_file 300\ntotal_active_file 700\n"
    ),
}
HIGH_ALONE = V2 | {
    "sys/fs/cgroup/pod/memory.max": "max\n",
    "sys/fs/cgroup/pod/memory.high": "9000\n",
}
HIGH_BELOW_MAX = HIGH_ALONE | {"sys/fs/cgroup/pod/memory.max": "20000\n"}


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
@pytest.mark.parametrize("files", [V1, V1_WITH_CACHE, V2, HIGH_ALONE, HIGH_BELOW_MAX])
def test_the_lowest_container_limit_counts_and_page_cache_is_free(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == 5000

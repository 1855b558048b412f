import pytest

from solver.cgroups import cpu_quota

V1 = "sys/fs/cgroup/cpu/cpu.cfs_"


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/pod/job", {"sys/fs/cgroup/pod/cpu.max": "150000 100000"}, 2),
        ("0::/", {"sys/fs/cgroup/cpu.max": "max 100000"}, None),
        ("3:cpu,cpuacct:/docker/a", {f"{V1}quota_us": "50000", f"{V1}period_us": "100000"}, 1),
        ("3:cpu,cpuacct:/", {f"{V1}quota_us": "-1", f"{V1}period_us": "100000"}, None),
    ],
)
def test_a_containers_cpu_quota_is_rounded_up_to_cores(tmp_path, membership, files, cores):
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu_quota(tmp_path) == cores

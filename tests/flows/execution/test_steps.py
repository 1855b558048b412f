import resource

import psutil

from divsub.execution import steps
from divsub.storage import retry


def test_small_files_are_solved_under_a_low_limit_on_open_files(site, monkeypatch):
    site.solve("first.csv", "n\nx\n")  # loads the kernels
    for n in range(40):
        site.put(f"{n}.csv", f"n\n{n}\nx\n")
    monkeypatch.setattr(steps, "MOST_GROUPS", 1)
    monkeypatch.setattr(retry, "DELAYS", ())
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    in_use = psutil.Process().num_fds()
    resource.setrlimit(resource.RLIMIT_NOFILE, (in_use + 40, limits[1]))
    try:
        summary = site.run()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert summary.files_solved == 40

import re
import signal
from contextlib import contextmanager

import httpx
import pytest

from divsub.storage.local import LocalStorage
from tests.processes import Api, free_port, running, until


@contextmanager
def serving(site):
    """Yield ``divsub serve`` on a server of its own, that server, and the log."""
    home, log = site.root / "home", site.root / "log"
    env = {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_API_PORT": str(free_port()),
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
    }
    arguments = ["serve", "in", "-o", "out", "--cron", "* * * * * */10"]  # the last is seconds
    with (
        log.open("w") as file,
        running("divsub", *arguments, env=env, cwd=site.root, stdout=file, stderr=file) as process,
    ):
        url = until(lambda: re.search(r"the UI is at (\S+);", log.read_text()))[1]
        secret = (home / "divsub-password").read_text().strip()
        yield process, Api(f"{url}/api", tuple(secret.split(":"))), log


def states(api):
    return [run["state_name"] for run in api.find("flow_runs")]


def test_a_schedule_fires_on_a_private_server_and_stops_cleanly(site):
    # Many Prefect projects have a package of this name in their working folder.
    (site.root / "flows").mkdir()
    (site.root / "flows/__init__.py").touch()
    with serving(site) as (process, api, log):
        assert (site.root / "home/divsub-password").stat().st_mode & 0o777 == 0o600
        assert httpx.post(f"{api.url}/flow_runs/filter").status_code == 401
        until(lambda: "Completed" in states(api))
        assert site.summary()["files"] == []
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    assert api.auth[1] not in log.read_text()


def test_runs_never_overlap_and_go_on_after_a_kill(site):
    site.put("a.csv", "n\n3\n")
    with LocalStorage().claim(str(site.output), pytest.fail), serving(site) as (_, api, _):
        until(lambda: {"Running", "Cancelled"} <= set(states(api)))  # the lock holds one up
        assert states(api).count("Running") == 1
    with serving(site) as (_, api, _):
        until(site.rows)
        assert "Crashed" in states(api)
    assert site.column() == [3]

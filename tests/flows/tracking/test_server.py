import signal
import sqlite3
import subprocess
from contextlib import closing

import httpx
import psutil
import pytest

from divsub.storage.local import LocalStorage
from tests.processes import free_port, prefect_server, running

pytestmark = pytest.mark.integration


def test_two_first_runs_at_once_are_both_visible_in_a_later_server(site):
    site.put("a.csv", "n\n3\n")
    options = {"env": {"PREFECT_HOME": str(site.root / "home")}, "stderr": subprocess.PIPE}
    with (
        running("divsub", "run", site.landing, "-o", site.root / "one", **options) as one,
        running("divsub", "run", site.landing, "-o", site.root / "two", **options) as two,
    ):
        for process in (one, two):
            assert b"Traceback" not in process.communicate(timeout=180)[1]
            assert process.returncode == 0
    with prefect_server(site.root / "home") as api:
        assert [run["state_name"] for run in api.find("flow_runs")] == ["Completed"] * 2
        assert [task["state_name"] for task in api.find("task_runs")] == ["Completed"] * 22


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_the_embedded_server_is_private_and_dies_with_the_run(site, sign, new_prefect_home):
    env = {"PREFECT_HOME": str(new_prefect_home(site.root / "home"))}
    site.put("a.csv", "n\n3\n")
    arguments = ["run", site.landing, "-o", site.output]
    with (
        LocalStorage().claim(str(site.output), pytest.fail),  # holds the run up
        running("divsub", *arguments, env=env, stderr=subprocess.PIPE) as process,
    ):
        assert b"waiting for another run" in process.stderr.readline()
        run = psutil.Process(process.pid)
        ((host, port),) = [c.laddr for c in run.net_connections() if c.status == "LISTEN"]
        assert host == "127.0.0.1"
        assert run.children() == []
        assert httpx.post(f"http://{host}:{port}/api/flow_runs/filter").status_code == 401
        process.send_signal(sign)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode in (-sign, 128 + sign)
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"http://{host}:{port}/api/health")


def test_a_profile_can_name_the_server(site, prefect_api):
    site.put("a.csv", "n\n3\n")
    (site.root / "profiles.toml").write_text(
        f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{prefect_api.url}"\n'
    )
    assert site.command(env={"PREFECT_HOME": str(site.root)}).returncode == 0
    assert prefect_api.last_run()["parameters"]["output"] == str(site.output)


def test_an_unreachable_server_is_named_without_its_password(site):
    site.put("a.csv", "n\n3\n")
    done = site.command(env={"PREFECT_API_URL": f"http://me:hunter2@127.0.0.1:{free_port()}/api"})
    assert done.returncode == 1
    assert "cannot reach the Prefect server at http://127.0.0.1" in done.stderr
    assert "hunter2" not in done.stderr


def test_a_database_that_another_prefect_made_is_not_migrated(site, new_prefect_home):
    def revision():
        with closing(sqlite3.connect(site.root / "home/prefect.db")) as database:
            return database.execute("select * from alembic_version").fetchall()

    env = {"PREFECT_HOME": str(new_prefect_home(site.root / "home"))}
    with running(
        "prefect", "server", "database", "downgrade", "-y", "-r", "-1", env=env
    ) as process:
        assert process.wait(120) == 0
    before = revision()
    site.put("a.csv", "n\n3\n")
    done = site.command(env=env)
    assert done.returncode == 0
    assert "divsub.db" in done.stderr
    assert revision() == before


def test_an_unreachable_database_is_named_without_its_password(site):
    site.put("a.csv", "n\n3\n")
    url = f"postgresql+asyncpg://me:hunter2@127.0.0.1:{free_port()}/prefect"
    done = site.command(env={"PREFECT_API_DATABASE_CONNECTION_URL": url})
    assert done.returncode == 1
    assert "cannot open Prefect's database" in done.stderr
    assert "hunter2" not in done.stderr

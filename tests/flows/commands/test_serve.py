import json
import os
import re
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version

import httpx
import pytest

from divsub.storage.local import LocalStorage
from tests.processes import Api, free_port, prefect_server, running, until
from tests.site import ROOT, call_main, divsub

pytestmark = pytest.mark.integration

YEARLY = "0 0 1 1 *"
EACH_MINUTE = "* * * * *"


@pytest.fixture
def ready_home(site, new_prefect_home):
    """Spare ``serve`` the making of its database."""
    new_prefect_home(site.root / "home")


@contextmanager
def serving(site, cron=YEARLY, server=None, arguments=(), settings=""):
    """Yield ``divsub serve``, its server and its log. Without ``server``, it has its own."""
    home = site.root / "home"
    log = site.root / f"{uuid.uuid4()}.log"
    env = {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_API_PORT": str(free_port()),
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        **(server.env if server else {}),
    }
    settings = f'inputs = "in"\noutput = "out"\ncron = "{cron}"\n{settings}'
    (site.root / "divsub.toml").write_text(settings)
    arguments = ["serve", "--settle", "0", *arguments]
    with (
        log.open("w") as file,
        running("divsub", *arguments, env=env, cwd=site.root, stdout=file, stderr=file) as process,
    ):
        if not server:
            url = until(lambda: re.search(r"the UI is at (\S+);", log.read_text()))[1]
            secret = (home / "divsub-password").read_text().strip()
            server = Api(f"{url}/api", tuple(secret.split(":")))
        yield process, server, log


def stop(process):
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0


def start_run(api):
    """Start a run of the only deployment, and return a function that reads its state."""
    (deployment,) = until(lambda: api.find("deployments"))
    run = api.post(f"deployments/{deployment['id']}/create_flow_run")
    return lambda: api.find("flow_runs", flow_runs={"id": {"any_": [run["id"]]}})[0]["state_name"]


def states(api):
    return [run["state_name"] for run in api.find("flow_runs")]


def test_a_mistaken_schedule_gets_a_message_and_no_traceback(site, prefect_api):
    cron = "61 * * * *"
    done = divsub("serve", site.landing, "-o", site.output, "--cron", cron, env=prefect_api.env)
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot schedule" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [
        ("--cron", "0 */15 * * * *", "give five fields"),
        ("--cron", "* * * *", "give five fields"),
        ("--name", "partner/a", "use letters, digits"),
        ("--name", "divsub.toml", "use letters, digits"),  # Prefect would cut a file's name short
    ],
)
def test_what_prefect_would_misread_is_refused_at_once(site, option, value, advice):
    done = call_main("serve", site.landing, "-o", site.output, option, value)
    assert done.returncode == 2
    assert advice in done.stderr


def test_a_name_takes_over_the_schedule_of_its_output_and_of_no_other(site, new_prefect_home):
    def scheduled():
        return {each["name"]: each for each in api.find("deployments") if each["schedules"]}

    settings = 'name = "daily"\ntag = "from-file"\n'
    with prefect_server(new_prefect_home(site.root / "server")) as api:
        with serving(site, server=api, arguments=["-o", "other"], settings='name = "other"'):
            until(scheduled)
        with serving(site, "0 0 * * *", api):
            (first,) = until(lambda: scheduled().keys() - {"other"})
        of_first = {"name": {"any_": [first]}}
        until(lambda: api.find("flow_runs", deployments=of_first))

        with serving(site, server=api, settings=settings) as (_, _, log):
            until(lambda: "daily" in scheduled())
        assert scheduled().keys() == {"daily", "other"}
        assert scheduled()["daily"]["tags"] == ["from-file"]
        assert scheduled()["daily"]["version"] == version("divsub")
        assert f"removed the schedule of {first}" in log.read_text()
        assert api.find("flow_runs", deployments=of_first) == []

        with serving(site, server=api, arguments=["--name", "other"]) as (process, _, log):
            assert process.wait(60) == 2
        assert "give another --name" in log.read_text()

        arguments = ["--name", first, "--tag", "a", "--tag", "b"]
        with serving(site, server=api, arguments=arguments, settings=settings):
            until(lambda: first in scheduled())
        assert scheduled().keys() == {first, "other"}
        assert sorted(scheduled()[first]["tags"]) == ["a", "b"]


def test_a_schedule_fires_on_a_private_server_and_stops_cleanly(site):
    # Many Prefect projects have a package of this name in their working folder.
    (site.root / "flows").mkdir()
    (site.root / "flows/__init__.py").touch()
    with serving(site, EACH_MINUTE) as (process, api, log):
        assert (site.root / "home/divsub-password").stat().st_mode & 0o777 == 0o600
        assert httpx.post(f"{api.url}/flow_runs/filter").status_code == 401
        until(lambda: "Completed" in states(api))
        assert site.summary()["files"] == []
        stop(process)
    assert api.auth[1] not in log.read_text()


@pytest.mark.usefixtures("ready_home")
def test_the_automation_in_the_docs_fires(site):
    heard = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    page = (ROOT / "docs/prefect.md").read_text()
    code = re.search(r"(?s)## Alerts.*?```python(.*?)```", page)[1]
    with HTTPServer(("127.0.0.1", 0), Hook) as hook, serving(site) as (_, api, _):
        url, hook.timeout = f"http://127.0.0.1:{hook.server_port}", 120
        env = api.env | {"PREFECT_API_AUTH_STRING": ":".join(api.auth), "ALERT_URL": url}
        subprocess.run([sys.executable, "-c", code], env=os.environ | env, check=True)
        path = site.put("a.csv", "n\n3\nx\n")
        (deployment,) = until(lambda: api.find("deployments"))
        api.post(f"deployments/{deployment['id']}/create_flow_run")
        hook.handle_request()
    assert [json.loads(body) for body in heard] == [{"text": f"new rejects: 1 - {path} (1)"}]


@pytest.mark.usefixtures("ready_home")
def test_only_its_own_old_runs_and_late_runs_are_deleted(site):
    def add(state, time="2020-01-01T00:00:00Z", **more):
        due = {"type": "SCHEDULED", "state_details": {"scheduled_time": time}}
        run = api.post("flow_runs/", flow_id=deployment["flow_id"], state=due, **more)
        if state:
            api.post(f"flow_runs/{run['id']}/set_state", state={"type": state}, force=True)
            api.post("artifacts/", flow_run_id=run["id"], type="markdown", data="report")
        return run["id"]

    with serving(site) as (process, api, _):
        (deployment,) = until(lambda: api.find("deployments"))
        stop(process)
    with prefect_server(site.root / "home") as api:
        own = {"deployment_id": deployment["id"]}
        gone = {add("COMPLETED", **own), add(None, tags=["auto-scheduled"], **own)}
        # This one is late but not old, since `serve` may run it before it looks for old runs.
        by_hand = add(None, (datetime.now(UTC) - timedelta(hours=1)).isoformat(), **own)
        other = add("COMPLETED")
    with serving(site) as (_, api, _):
        until(lambda: not gone & {run["id"] for run in api.find("flow_runs")})
        assert {other, by_hand} <= {run["id"] for run in api.find("flow_runs")}
        assert [artifact["flow_run_id"] for artifact in api.find("artifacts")] == [other]


@pytest.mark.usefixtures("ready_home")
def test_runs_never_overlap_and_go_on_after_a_kill(site):
    site.put("a.csv", "n\n3\n")
    with LocalStorage().claim(str(site.output), pytest.fail), serving(site) as (_, api, _):
        first = start_run(api)
        until(lambda: first() == "Running")  # the lock holds it up
        second = start_run(api)
        until(lambda: second() == "Cancelled")
        assert first() == "Running"
    with serving(site) as (_, api, _):
        until(lambda: "Crashed" in states(api))
        start_run(api)
        until(site.rows)
    assert site.column() == [3]


@pytest.mark.usefixtures("ready_home")
def test_a_second_serve_spares_the_live_run_and_takes_over_when_the_first_stops(site):
    site.put("a.csv", "n\n3\n")
    with serving(site) as (first, api, _), ExitStack() as stack:
        with LocalStorage().claim(str(site.output), pytest.fail):  # holds the run up
            state = start_run(api)
            until(lambda: state() == "Running")
            _, second_api, log = stack.enter_context(serving(site))
            until(lambda: "taking over when it stops" in log.read_text())
            assert state() == "Running"
        until(lambda: state() == "Completed")
        stop(first)
        site.put("b.csv", "n\n6\n")
        start_run(second_api)
        until(lambda: site.column() == [3, 6])


@pytest.mark.usefixtures("ready_home")
def test_a_second_serve_takes_over_from_one_that_is_killed_during_a_run(site):
    site.put("a.csv", "n\n3\n")
    with serving(site) as (first, api, _), ExitStack() as stack:
        with LocalStorage().claim(str(site.output), pytest.fail):
            state = start_run(api)
            until(lambda: state() == "Running")
            _, second_api, _ = stack.enter_context(serving(site))
            os.killpg(first.pid, signal.SIGKILL)
            until(lambda: "Crashed" in states(second_api))
        start_run(second_api)
        until(site.rows)


def test_loads_go_on_after_a_rolling_restart_on_a_server_of_the_users(site, new_prefect_home):
    def schedules():
        return [s["schedule"]["cron"] for d in api.find("deployments") for s in d["schedules"]]

    home = new_prefect_home(site.root / "server")
    with prefect_server(home) as api, serving(site, server=api) as (first, _, _):
        state = start_run(api)
        until(lambda: state() == "Completed")
        with serving(site, "0 0 2 1 *", api):
            until(lambda: schedules() == ["0 0 2 1 *"])
            stop(first)
            assert not api.find("deployments")[0]["paused"]
            site.put("a.csv", "n\n3\n")
            start_run(api)
            until(site.rows)

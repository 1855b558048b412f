import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from divsub.catalog.paths import key_of
from divsub.settings.options import OPTIONS, SETTLE_ON_A_SCHEDULE
from tests.processes import running, until
from tests.site import ROOT


def python(site, api, program):
    command, env = [sys.executable, "-c", program], os.environ | api.env
    return subprocess.run(
        command, capture_output=True, text=True, cwd=site.root, env=env, timeout=180
    )


@pytest.mark.parametrize(
    ("content", "status", "state", "task_state"),
    [
        ("n\n3\n", 0, "Completed", "Completed"),
        ("n\n3\nx\n", 3, "CompletedWithRejects", "Completed"),
        ('n\n"', 1, "Failed", "Failed"),
    ],
)
def test_a_run_is_recorded_on_the_users_server(
    site, prefect_api, content, status, state, task_state
):
    site.put("{a}.csv", content)
    site.put("b.csv", "n\n6\n")
    done = site.command(env=prefect_api.env)
    assert done.returncode == status
    assert "Traceback" not in done.stderr
    run = prefect_api.last_run()
    assert run["state_name"] == state

    def tasks():
        states = {t["name"]: t["state_name"] for t in prefect_api.of_run("task_runs", run)}
        return states.get("summarise") == "Completed" and states

    states = until(tasks)
    assert states["survey {a}.csv"] == task_state
    assert states.keys() >= {"discover files", "find largest N", "build table", "solve b.csv"}
    assert run["flow_version"] == version("divsub")
    key = f"divsub-report-{key_of(str(site.output))[:8]}"
    (report,) = [a for a in prefect_api.of_run("artifacts", run) if a["key"] == key]
    assert "## Who wins, by size of N" in report["data"]


def test_only_new_rejects_and_failed_files_are_announced(site, prefect_api):
    def run(events):
        site.command(env=prefect_api.env | {"PREFECT_HOME": str(site.root / "home")})
        run = prefect_api.last_run()
        until(lambda: len(prefect_api.events("divsub.", run)) >= events)
        return run

    old = str(site.put("old.csv", "n\n3\nx\n"))
    first, idle = run(events=1), run(events=0)
    bad = [str(site.put(f"bad{n:02}.csv", f'n\n{n}\n"')) for n in range(12)]
    failed, repeated = run(events=2), run(events=1)
    for path in bad:
        os.remove(path)
    copy, wider = str(site.put("copy.csv", "n\n3\nx\n")), str(site.put("wider.csv", "n,a\n4,x\n"))
    os.utime(copy, (5, 5))
    green = run(events=2)

    (event,) = prefect_api.events("divsub.", first)
    assert (event["event"], event["payload"]["files"]) == ("divsub.rows.rejected", [old])
    assert first["state"]["message"] == f"new rejects: 1 - {old} (1)"
    assert idle["state"]["message"] == f"earlier rejects: 1 - {old} (1)"
    assert prefect_api.events("divsub.", idle) == prefect_api.of_run("artifacts", idle) == []
    events = {e["event"]: e["payload"]["files"] for e in prefect_api.events("divsub.", failed)}
    assert events == dict.fromkeys(["divsub.files.failed", "divsub.files.newly-failed"], bad[:10])
    assert [e["event"] for e in prefect_api.events("divsub.", repeated)] == ["divsub.files.failed"]
    (event,) = prefect_api.events("divsub.run.needs-attention", green)
    assert event["payload"]["files"] == [copy, wider]
    assert failed["state"]["message"].startswith(f"12 of 13 files failed - {bad[0]} (")
    assert not list(site.root.glob("home/storage/*"))


def test_a_run_that_fails_as_a_whole_is_announced_once(site, prefect_api):
    site.solve("a.csv", "n\n3\n", moves=True)
    runs = []
    for _ in range(2):
        site.command(env=prefect_api.env)
        runs.append(prefect_api.last_run())
    (event,) = until(lambda: prefect_api.events("divsub.", runs[0]))
    assert event["event"] == "divsub.run.failed"
    assert "omits options" in event["payload"]["message"]
    assert prefect_api.events("divsub.", runs[1]) == []


def test_the_log_has_no_first_rows_titles_or_empty_tracebacks(site, prefect_api):
    site.put("a.csv", "Daily report\nid,n\na,3\n")
    site.put("b.csv", 'n\n"')
    program = "import divsub; divsub.divsub_flow(inputs='in', output='out', return_state=True)"
    log = python(site, prefect_api, program).stderr
    assert "1 solved" in log
    assert not re.search("First rows|Daily report|NoneType", log)


def test_the_example_in_the_docs_runs(site, prefect_api):
    shutil.copytree(ROOT / "examples", site.root / "examples")
    page = (ROOT / "docs/prefect.md").read_text()
    done = python(site, prefect_api, re.search(r"(?s)## From Python.*?```python(.*?)```", page)[1])
    assert done.stdout == f"{site.summary()['winners']}\n"


def test_the_flow_can_be_called_from_another_flow(site, prefect_api):
    site.put("a.csv", "amount,id\n3,1\nx,2\n")
    program = """
from pathlib import Path
from prefect import flow
from divsub import FilesFailed, divsub_flow

@flow
def outer():
    print(divsub_flow(inputs=[Path("in")], output=Path("out"), column="amount").winners)
    try:
        divsub_flow(inputs="in", output="out", column=["amount"], exclude="*.txt", strict=True)
    except FilesFailed as failure:
        print(failure.summary.files_failed)
    for wrong in [{"moves": "perhaps"}, {"output": "s3://key:hunter2@bucket"}]:
        print(divsub_flow(**{"inputs": "in", "output": "out"} | wrong, return_state=True).name)

outer()
"""
    done = python(site, prefect_api, program)
    assert done.stdout.splitlines() == ["{'Jon': 1, 'Arya': 0}", "1", "Failed", "Failed"]
    assert "hunter2" not in f"{done.stderr} {prefect_api.last_run()}"


def test_files_must_settle_only_in_a_run_that_a_schedule_started(site, prefect_api):
    program = """
from prefect import flow, get_client
from prefect.flow_engine import run_flow
import divsub.flow

def stop(settings, runner):
    print(settings.settle)
    raise ValueError

divsub.flow.run_pipeline = stop

@flow
def outer():
    divsub.flow.divsub_flow(inputs="in", output="out", return_state=True)

outer()
run_flow(outer, get_client(sync_client=True).read_flow_run(RUN))
"""
    flow = prefect_api.post("flows/", name="outer")
    daily = [{"schedule": {"interval": 86400}}]
    deployment = prefect_api.post("deployments/", name="daily", flow_id=flow["id"], schedules=daily)
    its = {"id": {"any_": [deployment["id"]]}}
    try:
        run = until(lambda: prefect_api.find("flow_runs", deployments=its))[0]
        prefect_api.post(f"flow_runs/{run['id']}/set_state", state={"type": "PENDING"}, force=True)
        done = python(site, prefect_api, program.replace("RUN", repr(run["id"])))
    finally:
        prefect_api.post("deployments/bulk_delete", deployments=its)
    assert done.stdout == f"0.0\n{SETTLE_ON_A_SCHEDULE}\n"


def test_a_warning_from_any_thread_reaches_the_terminal_and_the_runs_log(site, prefect_api):
    program = """
import logging, threading
from divsub import pipeline
from divsub.commands.main import main

def warn_first(settings, runner, run=pipeline.run_pipeline):
    warn = logging.getLogger("divsub").warning
    threading.Thread(target=warn, args=["retry in %s", runner.run_id]).start()
    return run(settings, runner)

pipeline.run_pipeline = warn_first
import sys; sys.argv[1:] = ["run", "in", "-o", "out"]; main()
"""
    site.put("a.csv", "n\n3\n")
    done, run = python(site, prefect_api, program), prefect_api.last_run()
    warning = f"retry in {run['id']}"
    logs = prefect_api.find("logs", logs={"flow_run_id": {"any_": [run["id"]]}})
    assert done.stderr.count(warning) == 1
    assert [log["message"] for log in logs].count(warning) == 1


def test_more_inputs_than_prefect_would_record_share_tasks(site, prefect_api):
    paths = [site.put(f"{'x' * 240}/{'y' * 240}/{n}.csv", f"n\n{n}\n") for n in range(1100)]
    assert site.command(env=prefect_api.env, more_inputs=paths).returncode == 0
    assert sorted(site.column()) == list(range(1100))
    assert len(prefect_api.of_run("task_runs", prefect_api.last_run())) < 120


def test_prefect_yaml_deploys_to_a_process_worker(site, prefect_api):
    (site.root / "prefect.yaml").write_bytes((ROOT / "prefect.yaml").read_bytes())
    site.landing.rename(site.root / "examples")
    (site.root / "examples/a.csv").write_text("n\n3\n")
    options = {"env": prefect_api.env | {"PWD": str(site.root)}, "cwd": site.root}
    with running("prefect", "worker", "start", "--pool", "divsub", "--type", "process", **options):
        until(lambda: prefect_api.find("work_pools"))
        run = "deployment run divsub/landing -p moves=true --watch"
        for command in ("--no-prompt deploy --all", run):
            with running("prefect", *command.split(), **options) as process:
                assert process.wait(120) == 0
        (deployment,) = prefect_api.find("deployments")
        with running(
            "prefect", "--no-prompt", "deployment", "delete", "divsub/landing", **options
        ) as p:
            assert p.wait(60) == 0
    assert site.column("move") == ["subtract 3"]
    form = deployment["parameter_openapi_schema"]["properties"]
    assert {name: entry["description"] for name, entry in form.items()} == {
        option.name: option.metadata["about"] for option in OPTIONS.values()
    }

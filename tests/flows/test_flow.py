import os
import subprocess
import sys

import pytest

from tests.processes import running, until
from tests.site import ROOT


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
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    run = prefect_api.last_run()
    assert run["state_name"] == state

    def tasks():
        states = {t["name"]: t["state_name"] for t in prefect_api.of_run("task_runs", run)}
        return states.get("summarise") == "Completed" and states

    states = until(tasks)
    assert states["survey {a}.csv"] == task_state
    assert states.keys() >= {"discover files", "find largest N", "build table", "solve b.csv"}
    (report,) = [a for a in prefect_api.of_run("artifacts", run) if a["key"] == "divsub-report"]
    assert "## Who wins, by size of N" in report["data"]


def test_the_flow_can_be_called_from_another_flow(site, prefect_api):
    site.put("a.csv", "n\n3\nx\n")
    program = """
from pathlib import Path
from prefect import flow
from divsub.flow import Settings, divsub_flow

@flow
def outer():
    print(divsub_flow(Settings(inputs=[Path("in")], output=Path("out"))).winners)

outer()
"""
    command, env = [sys.executable, "-c", program], os.environ | prefect_api.env
    done = subprocess.run(command, capture_output=True, text=True, cwd=site.root, env=env)
    assert done.stdout == "{'Jon': 1, 'Arya': 0}\n"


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
        for command in ("--no-prompt deploy --all", "deployment run divsub/landing --watch"):
            with running("prefect", *command.split(), **options) as process:
                assert process.wait(120) == 0
        with running(
            "prefect", "--no-prompt", "deployment", "delete", "divsub/landing", **options
        ) as p:
            assert p.wait(60) == 0
    assert site.column() == [3]

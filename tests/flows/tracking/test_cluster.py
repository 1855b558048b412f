import os
import subprocess
import sys

import numpy as np
import psutil
import pytest

from tests.processes import dask_cluster, free_port, running, until
from tests.site import parquet, tables


@pytest.fixture
def cluster():
    with dask_cluster() as started:
        yield started


def test_a_cluster_gives_the_local_output_even_if_a_worker_is_killed(site, prefect_api, cluster):
    address, workers = cluster
    for seed in range(6):
        positions = np.random.default_rng(seed).integers(-(2**36), 2**44, 100_000)
        site.put(f"{seed}.parquet", parquet(n=positions))
    site.put("bad.csv", 'n\n"')
    local = site.run(output=site.root / "local")

    def writing():
        for worker in workers:
            if any(
                file.path.endswith(".draft") for file in psutil.Process(worker.pid).open_files()
            ):
                return worker
        return None

    arguments = ["run", site.landing, "-o", site.output, "--dask", address, "--memory", "1MB"]
    with running("divsub", *arguments, env=prefect_api.env) as driver:
        until(writing, pause=0.02).kill()
        assert driver.wait(180) == 1
    for folder in ("results", "rejects"):
        assert tables(site.output / folder) == tables(site.root / "local" / folder)
    assert (site.summary()["winners"], site.drafts()) == (local.winners, [])
    assert (site.summary()["files_failed"], site.summary()["files_solved"]) == (1, 6)


def test_a_file_that_kills_workers_fails_alone(site, prefect_api):
    program = """
import os
from prefect import flow
from divsub.execution.progress import Display
from divsub.execution import steps
from divsub.tracking.cluster import cluster_executor

def step(name):
    def work(progress):
        return os._exit(1) if name == "b" else name
    return steps.Step(name, (name,), 1, 1, work)

@flow
def outer(address):
    steps.MOST_GROUPS = 3  # so that files share tasks
    with cluster_executor(address, Display()) as executor:
        outcomes = executor.map("solve", list(map(step, "abcd")))
        print(["failed" if isinstance(o, steps.Failure) else o for o in outcomes])
"""
    with dask_cluster(nannies=True) as (address, _):
        command = [sys.executable, "-c", f"{program}\nouter({address!r})"]
        printed = subprocess.check_output(command, env=os.environ | prefect_api.env, timeout=180)
    assert printed == b"['a', 'failed', 'c', 'd']\n"


def test_workers_give_up_when_the_driver_is_stopped(site, prefect_api, cluster):
    site.put("a.parquet", parquet(n=np.random.default_rng(0).integers(0, 2**63, 5_000_000)))
    arguments = ["run", site.landing, "-o", site.output, "--dask", cluster[0], "--memory", "1MB"]
    with running("divsub", *arguments, env=prefect_api.env) as driver:
        until(site.drafts)
        driver.kill()
    until(lambda: not site.drafts(), seconds=60)  # the whole file would take minutes
    assert site.rows() == []


def test_workers_that_cannot_reach_the_server_are_named(site, prefect_api):
    site.put("a.csv", "n\n3\n")
    cut_off = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": ""}
    with dask_cluster(cut_off) as (address, _):
        done = site.command("--dask", address, env=prefect_api.env)
    assert done.returncode == 1
    assert f"cannot reach {prefect_api.url}" in done.stderr


def test_an_unreachable_cluster_is_named(site, prefect_api):
    site.put("a.csv", "n\n3\n")
    done = site.command("--dask", f"tcp://127.0.0.1:{free_port()}", env=prefect_api.env)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "cannot use the Dask cluster at tcp://127.0.0.1" in done.stderr


def test_a_missing_extra_is_named(site, prefect_api):
    program = "import sys; sys.modules['prefect_dask'] = None\n"
    program += "from divsub.commands.main import main; main()"
    command = [sys.executable, "-c", program, "run", "in", "-o", "out", "--dask", "127.0.0.1:1"]
    env = os.environ | prefect_api.env
    done = subprocess.run(command, capture_output=True, text=True, cwd=site.root, env=env)
    assert "needs the extra divsub[dask]" in done.stderr

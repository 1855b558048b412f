import json
import os
import pty
import signal
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from divsub.storage.local import LocalStorage
from tests.processes import prefect_server, running, until
from tests.site import parquet


def slow_input(site):
    site.put("a.parquet", parquet(n=np.random.default_rng(0).integers(0, 2**63, 1_000_000)))
    return "divsub", "run", site.landing, "-o", site.output, "--memory", "1MB"


def test_a_terminal_gets_a_bar_with_the_time_left(site):
    reader, terminal = pty.openpty()
    with running(*slow_input(site), "--no-tracking", stderr=terminal, env={"TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        while b" left" not in shown.partition(b"solve ")[2]:
            shown += os.read(reader, 1000)
    os.close(reader)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("tracking", [[], ["--no-tracking"]])
def test_a_signal_stops_the_run_and_leaves_no_draft(site, prefect_api, sign, tracking):
    with running(*slow_input(site), *tracking, env=prefect_api.env) as process:
        until(site.drafts)
        process.send_signal(sign)
        assert process.wait(60) == 128 + sign
    assert (site.drafts(), site.rows()) == ([], [])
    assert tracking or prefect_api.last_run()["state_name"] == "Crashed"


def test_a_server_that_hangs_in_mid_run_does_not_change_the_outcome(site):
    site.put("a.csv", "n\n3\nx\n")
    arguments = ["run", site.landing, "-o", site.output, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with prefect_server(site.root / "home") as api, ExitStack() as lock:
        lock.enter_context(LocalStorage().claim(str(site.output), pytest.fail))
        with running("divsub", *arguments, env=api.env, **pipes) as process:
            assert b"waiting for another run" in process.stderr.readline()
            os.killpg(api.process.pid, signal.SIGSTOP)
            lock.close()
            printed, said = process.communicate(timeout=120)
    assert (process.returncode, json.loads(printed)) == (3, site.summary())
    assert b"its record of this run is incomplete" in said

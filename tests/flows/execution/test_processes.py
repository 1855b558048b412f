import os
import signal
from functools import partial
from unittest.mock import patch

import psutil
import pytest

from divsub.execution import executor
from divsub.execution.executor import Executor
from divsub.execution.processes import Helper, Resident
from divsub.execution.progress import Display
from divsub.execution.steps import Step
from solver.progress import silent
from tests.processes import running, until


@pytest.mark.parametrize("helpers_die", [False, True])
def test_helpers_solve_small_files_and_the_run_does_without_dead_ones(
    site, monkeypatch, helpers_die
):
    answered = []

    def call(self, work, progress, call=Helper.call):
        if helpers_die:
            self._process.kill()
        answered.append(call(self, work, progress))
        return answered[-1]

    monkeypatch.setattr(executor, "FILES_PER_PROCESS", 10)
    monkeypatch.setattr(Helper, "call", call)
    for n in range(60):
        site.put(f"{n:02}.csv", f"n\n{n}\nx\n" if n % 20 else 'n\n"')
    before = psutil.Process().children()
    summary = site.run(threads=2)
    assert summary.files_failed == 3
    assert len(site.rejects()) == 57
    assert site.column() == [n for n in range(60) if n % 20]
    assert bool(answered) == (not helpers_die)
    assert psutil.Process().children() == before


@pytest.mark.integration
@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT])
def test_helpers_end_with_their_run(site, sign):
    for n in range(600):
        site.put(f"{n}.csv", f"n\n{n}\n")
    arguments = ["run", site.landing, "-o", site.output, "--no-tracking", "--threads", "2"]
    with running("divsub", *arguments) as process:
        (helper,) = until(psutil.Process(process.pid).children, pause=0.01)
        os.kill(process.pid, sign)
        process.wait(60)
        until(
            lambda: not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE, seconds=30
        )
    assert site.run().exit_status == 0
    assert sorted(site.column()) == list(range(600))


def test_helpers_ignore_what_python_prints_at_start_up_and_the_working_folder(site):
    for n in range(400):
        site.put(f"{n}.csv", f"n\n{n}\n")
    (site.root / "sitecustomize.py").write_text("print('Welcome')")
    (site.landing / "queue.py").write_text("raise SystemExit('imported')")
    env = {"PYTHONPATH": str(site.root)}
    done = site.command("--no-tracking", "--threads", "2", env=env, cwd=site.landing)
    assert done.stdout == "Welcome\n"
    assert "imported" not in done.stderr
    assert sorted(site.column()) == list(range(400))


def test_a_helper_keeps_a_resident_and_only_that_helper_has_it_again():
    maker, other = Helper(), Helper()
    try:
        ticket = maker.call(partial(_resident, "rows"), silent)
        assert ticket.value is None
        assert other.call(partial(_value_of, ticket), silent) is None
        assert maker.call(partial(_value_of, ticket), silent) == "rows"
        assert other.call(partial(_value_of, Resident("sent")), silent) == "sent"
    finally:
        maker.close()
        other.close()


def _resident(value, progress):
    return Resident(value)


def _value_of(resident, progress):
    return resident.value


def test_a_helper_takes_the_files_that_it_had_before_those_of_others():
    steps = [Step(str(n), (f"/{n}",), 1, 1, _process_id) for n in range(4)]
    running = Executor(Display())
    helper = Helper()
    try:
        running._run_in("survey", [[step] for step in steps[2:]], [helper], silent)
        with patch.object(running, "_task", lambda stage, group, work: order.append(group[0].name)):
            order = []
            running._run_in("solve", [[step] for step in steps], [helper], silent)
    finally:
        helper.close()
    assert order == ["2", "3", "0", "1"]


def _process_id(progress):
    return os.getpid()

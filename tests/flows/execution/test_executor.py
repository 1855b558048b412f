import signal
import threading
import time

import polars  # noqa: F401  (its handler of SIGINT resumes waits)
import pytest

from divsub.execution.executor import Executor
from divsub.execution.progress import Display
from divsub.execution.steps import SMALL_FILE_BYTES, Step
from solver.threads import CORES, thread_count, using_threads


def step(work, size=1):
    return Step("a.csv", ("/a.csv",), size, 1, work)


@using_threads(2)
def test_large_files_overlap_and_outcomes_keep_their_order():
    both = threading.Barrier(2, timeout=60)
    large = [step(lambda _: both.wait() >= 0, SMALL_FILE_BYTES) for _ in range(2)]
    small, *others = Executor(Display()).map("solve", [step(lambda _: 1 / 0), *large])
    assert small.cause == "division by zero"
    assert others == [True, True]


def test_a_signal_stops_the_file_in_hand_and_starts_no_other():
    started = []
    finished = []

    def long_work(progress):
        time.sleep(0.2)  # until the main thread waits
        started.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
        for _ in range(6000):
            progress(0)
            time.sleep(0.01)
        finished.append(True)

    with pytest.raises(KeyboardInterrupt):
        Executor(Display()).map("solve", [step(long_work), step(long_work)])
    assert len(started) == 1
    assert not finished


def test_a_signal_that_a_kernel_masks_still_stops_a_stage():
    def masked():
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt):
        Executor(Display()).run("match results", masked)


def test_the_thread_count_of_a_run_ends_with_it(site):
    site.solve("a.csv", "n\n3\n", threads=CORES + 1)
    assert thread_count() == CORES

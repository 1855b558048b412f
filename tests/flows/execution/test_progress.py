import os
import pty
import subprocess

from divsub.execution import progress
from tests.processes import running


def test_the_time_left_follows_from_the_pace_so_far(monkeypatch):
    monkeypatch.setattr(progress.time, "monotonic", iter([100, 130]).__next__)
    meter = progress.Meter("solve", 400)
    meter(60)
    meter(40)
    words = meter.in_words()
    monkeypatch.undo()
    assert words == "solve  25%, 0:01:30 left"


def test_a_terminal_gets_a_bar_and_stdout_stays_clean():
    screen, terminal = pty.openpty()
    options = {"stderr": terminal, "stdout": subprocess.PIPE, "env": {"TERM": "xterm"}}
    with running("divsub", "count", "1", "10^12", **options) as process:
        os.close(terminal)
        shown = b""
        while b" left" not in shown:
            shown += os.read(screen, 4096)
        process.terminate()
        assert process.stdout.read() == b""
    os.close(screen)
    assert "━".encode() in shown

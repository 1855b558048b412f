"""A landing folder and an output folder, and ways to run divsub on them."""

import io
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from divsub.commands.main import main
from divsub.execution.executor import Executor
from divsub.execution.progress import Display
from divsub.monitor.status import read_status
from divsub.pipeline import run_pipeline
from divsub.settings.file import load_settings

ROOT = Path(__file__).parent.parent
DIVSUB = str(Path(sys.executable).with_name("divsub"))


def divsub(*arguments, env=(), **options):
    """Run the command line in a process of its own. `call_main` is a second or so quicker."""
    command = [DIVSUB, *map(str, arguments)]
    env = os.environ | dict(env)
    return subprocess.run(command, capture_output=True, text=True, timeout=180, env=env, **options)


def call_main(*arguments, env=(), cwd=".", input=""):
    """Run the command line in this process, and return what `divsub` would.

    A run that is tracked in Prefect needs a process of its own, so give ``--no-tracking``.
    """
    command = ["divsub", *map(str, arguments)]
    with (
        _standard_streams(input) as (stdout, stderr),
        _process_left_as_it_was(),
        patch.dict(os.environ, env),
        patch.object(sys, "argv", command),
        chdir(cwd),
    ):
        try:
            status = main()
        except SystemExit as stop:  # from argparse
            status = stop.code
        return subprocess.CompletedProcess(command, status, _written(stdout), _written(stderr))


@contextmanager
def _standard_streams(input):
    """Put real files in their place, since some commands use the file descriptors."""
    with (
        tempfile.TemporaryFile("w+", newline="") as stdin,
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+", errors="backslashreplace") as stderr,
        patch.multiple(sys, stdin=stdin, stdout=stdout, stderr=stderr),
    ):
        stdin.write(input)
        stdin.seek(0)
        yield stdout, stderr


def _written(stream):
    stream.seek(0)
    return stream.read()


@contextmanager
def _process_left_as_it_was():
    """Skip or undo what `main` does to a process that it takes to be its own."""
    log = logging.getLogger("divsub")
    with ExitStack() as stack:
        stack.enter_context(patch("divsub.commands.main.tune_process"))
        stack.enter_context(patch("gc.freeze"))
        stack.enter_context(patch.object(log, "handlers", log.handlers.copy()))
        stack.enter_context(patch("divsub.tracking.server._listen", _refuse_a_server))
        for sign in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, sign, signal.getsignal(sign))
        yield


def _refuse_a_server(port):
    pytest.fail("an embedded Prefect server would outlast the test; use `divsub` for this run")


def parquet(options=(), /, **columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **dict(options))
    return file.getvalue()


def tables(folder):
    """Return the rows of every file below a folder, by relative path."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): pq.ParquetFile(path).read() for path in files}


class Site:
    def __init__(self, root):
        self.root = Path(root).resolve()
        self.landing, self.output = self.root / "in", self.root / "out"
        self.landing.mkdir()

    def put(self, name, content):
        path = self.landing / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, *inputs, **options):
        settings = load_settings(
            {"inputs": inputs or self.landing, "output": self.output} | options
        )
        return run_pipeline(settings, Executor(Display()))

    def solve(self, name, content, **options):
        """Run on one file, and return its report."""
        (report,) = self.run(self.put(name, content), **options).files
        return report

    def command(self, *arguments, more_inputs=(), **options):
        return divsub(
            "run", self.landing, *more_inputs, "--output", self.output, *arguments, **options
        )

    def call(self, *arguments, more_inputs=(), **options):
        """Do as `command` does with ``--no-tracking``, but in this process."""
        paths = [self.landing, *more_inputs, "--output", self.output]
        return call_main("run", *paths, "--no-tracking", *arguments, **options)

    def rows(self, folder="results"):
        return [row for table in tables(self.output / folder).values() for row in table.to_pylist()]

    def column(self, name="n"):
        return [row[name] for row in self.rows()]

    def rejects(self, *names):
        names = names or ("line", "reason")
        return [tuple(row[name] for name in names) for row in self.rows("rejects")]

    def superseded(self):
        return sorted(row["n"] for row in self.rows("superseded/results"))

    def status(self):
        return asdict(read_status(str(self.output)))

    def summary(self):
        return json.loads((self.output / "summary.json").read_text())

    def drafts(self):
        return list(self.output.glob(".divsub/*.draft"))

    def output_files(self):
        """Return the time of every file and folder in the output."""
        return {path: path.stat().st_mtime_ns for path in self.output.rglob("*")}

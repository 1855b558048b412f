"""A landing folder and an output folder, and ways to run divsub on them."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from divsub.commands.status import read_status
from divsub.execution.executor import Executor
from divsub.execution.progress import Display
from divsub.pipeline import run_pipeline
from divsub.settings.file import load_settings

ROOT = Path(__file__).parent.parent
DIVSUB = str(Path(sys.executable).with_name("divsub"))


def divsub(*arguments, env=(), **options):
    command = [DIVSUB, *map(str, arguments)]
    env = os.environ | dict(env)
    return subprocess.run(command, capture_output=True, text=True, timeout=180, env=env, **options)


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
        return read_status(str(self.output))

    def summary(self):
        return json.loads((self.output / "summary.json").read_text())

    def drafts(self):
        return list(self.output.glob(".divsub/*.draft"))

    def output_files(self):
        """Return the time of every file and folder in the output."""
        return {path: path.stat().st_mtime_ns for path in self.output.rglob("*")}

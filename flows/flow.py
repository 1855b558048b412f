"""The Prefect flow: `flows.pipeline`, with each stage as a task."""

from contextlib import ExitStack
from typing import Any

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.states import Completed

from .errors import RunError
from .pipeline import run_pipeline
from .reports.markdown import as_markdown
from .reports.text import as_text
from .runners.tasks import TaskRunner
from .settings import Settings
from .stages.summarise import Summary

__all__ = ["FilesFailed", "Settings", "Summary", "divsub_flow"]


class FilesFailed(RunError):
    """Some files failed. The others are done, and ``summary`` has them all."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        return f"{self.summary.files_failed:,} of {len(self.summary.files):,} files failed"


@flow(name="divsub", persist_result=False)
def divsub_flow(settings: Settings) -> Any:
    """Solve files of N, write Parquet, and return the `Summary`.

    The run ends as Completed, as CompletedWithRejects, or as Failed with `FilesFailed` raised.
    """
    with ExitStack() as stack:
        runner = TaskRunner()
        if settings.dask:
            from .runners.cluster import cluster_runner

            runner = stack.enter_context(cluster_runner(settings.dask))
        summary = run_pipeline(settings, runner)

    get_run_logger().info("%s", as_text(summary))
    create_markdown_artifact(as_markdown(summary), key="divsub-report", description="Run report")
    if summary.files_failed:
        raise FilesFailed(summary)
    if summary.rejects_outstanding:
        message = f"{summary.rejects_outstanding:,} rows are rejected"
        return Completed(name="CompletedWithRejects", message=message, data=summary)
    return summary

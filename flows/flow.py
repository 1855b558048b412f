"""The Prefect flow: `pipeline`, with each stage as a task."""

from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.states import Completed, Failed

from .catalog.paths import key_of
from .errors import describe, printable, show_traceback_if_asked
from .execution.progress import Display
from .monitor.last_run import record_failure
from .pipeline import run_pipeline
from .reports.counts import Summary
from .reports.findings import FilesFailed
from .reports.markdown import summary_markdown
from .reports.text import summary_text
from .settings.options import Settings
from .tracking import alerts
from .tracking import reporting as tracking
from .tracking.parameters import flow_of_settings, settings_from
from .tracking.tasks import TaskExecutor, failed_with

__all__ = ["FilesFailed", "Summary", "divsub_flow"]


@flow_of_settings
def divsub_flow(**parameters: Any) -> Any:
    """Solve files of N, write Parquet, and return the `Summary`.

    The run ends as Completed, as CompletedWithRejects, or as Failed with `FilesFailed` raised.
    """
    caller = tracking.current_caller()
    with tracking.logged_to_run():
        try:
            summary = _solve(settings_from(parameters), caller.display)
        except Exception as error:
            output, is_new = record_failure(parameters, error)
            if is_new:
                message = f"the run failed: {printable(describe(error), 2000)}"
                alerts.emit("divsub.run.failed", output, message, [])
            caller.ended(error)
            show_traceback_if_asked()
            return failed_with(error)
        except BaseException as signal:
            caller.ended(signal)
            raise
        caller.ended(summary)
        return _conclude(summary)


def _solve(settings: Settings, display: Display) -> Summary:
    tracking.continue_if_lease_is_lost()
    if not settings.dask:
        return run_pipeline(settings, TaskExecutor(display))
    from .tracking.cluster import cluster_executor

    with cluster_executor(settings.dask, display) as executor:
        return run_pipeline(settings, executor)


def _conclude(summary: Summary) -> Any:
    get_run_logger().info("%s", summary_text(summary, for_log=True))
    message = alerts.announce(summary)
    if summary.files_solved or summary.files_failed:
        key = f"divsub-report-{key_of(summary.output)[:8]}"  # Prefect keeps one history for a key
        with tracking.or_warn("store the report"):
            create_markdown_artifact(summary_markdown(summary), key, "Run report")
    if summary.files_failed:
        return Failed(message=message, data=FilesFailed(summary))
    if summary.rejects_outstanding:
        return Completed(name="CompletedWithRejects", message=message, data=summary)
    return summary

"""The whole job, with or without Prefect."""

from .errors import RunError, UsageError, describe
from .execution.executor import Executor
from .execution.progress import Display
from .repairs.undo import finish_killed_undo
from .reports.counts import Summary
from .reports.dry_run import Preview, intentions
from .settings.options import Settings
from .stages.carry_out import carry_out, choose_table, foresee, solve_steps
from .stages.copy import copy_steps
from .stages.discover import discover
from .stages.file_reports import file_reports
from .stages.planning import make_plan
from .stages.run import start_run
from .stages.summarise import summarise


def run_pipeline(settings: Settings, executor: Executor) -> Summary:
    """Find the files, find the largest N, build the table, join the winners on, and write."""
    files = executor.run("discover files", discover, settings)
    with start_run(settings, executor) as run:
        if run.has_waited:  # files may have come and gone meanwhile
            files = executor.run("discover files", discover, settings)
        finish_killed_undo(run)
        planned = make_plan(run, files)
        table = executor.run("find largest N", choose_table, run, planned.plan, planned.surveys)
        steps = solve_steps(run, planned.plan, planned.surveys, table)
        outcomes = carry_out(run, "run", planned.plan, copy_steps(run, planned.plan) | steps)
        return executor.run("summarise", summarise, run, planned, table, outcomes)


def run_untracked(settings: Settings, display: Display) -> Summary:
    """Run the pipeline without Prefect."""
    if settings.dask:
        raise UsageError(
            "--dask needs Prefect; remove --no-tracking, give --tracking, or call divsub_flow"
        )
    try:
        return run_pipeline(settings, Executor(display))
    except OSError as error:  # as from an output that cannot be locked
        raise RunError(describe(error)) from error


def preview(settings: Settings, executor: Executor) -> Preview:
    """Return what `run_pipeline` would do, and change nothing."""
    files = discover(settings)
    with start_run(settings, executor, is_dry=True) as run:
        planned = make_plan(run, files)
    outcomes = foresee(planned.plan, planned.surveys)
    reports = file_reports(outcomes, planned.facts, planned.last_columns)
    return Preview(list(intentions(planned.plan, reports)), list(reports.values()))

"""The whole job, with or without Prefect."""

import time
from contextlib import ExitStack
from functools import partial

from solver.plan import Spread, plan_table
from solver.threads import using_threads

from .deliveries import apply
from .deliveries.actions import Plan
from .deliveries.observe import Observation
from .deliveries.plan import plan
from .deliveries.provenance import timestamp
from .execution.executor import Runner
from .execution.table import SharedTable
from .reports.counts import FileReport, Summary
from .settings.options import Settings, parse_size
from .stages.discover import Discovery, discover
from .stages.file_reports import file_reports
from .stages.solve import Run, Solved, solve_step
from .stages.staging import rooms, staging_folder
from .stages.summarise import (
    describe_table,
    last_columns,
    note_changed_columns,
    summarise,
    unmatched_sections,
)
from .stages.survey import Survey, survey_step, surveyed
from .storage import storage_for


def run_pipeline(settings: Settings, runner: Runner) -> Summary:
    """Discover the files, take the output's lock, and do the run."""
    found = runner.once("discover files", partial(discover, settings))
    storage = storage_for(settings.output)
    output = storage.resolve(settings.output)
    waited = []

    def on_wait() -> None:
        runner.display.say("waiting for another run to finish")
        waited.append(True)

    with (
        storage.claim(output, on_wait),
        using_threads(settings.threads),
        ExitStack() as stack,
    ):
        if waited:  # files may have come and gone meanwhile
            found = runner.once("discover files", partial(discover, settings))
        return _run(found, settings, output, runner, stack)


def _run(
    found: Discovery, settings: Settings, output: str, runner: Runner, stack: ExitStack
) -> Summary:
    """Plan the run, build the table once, solve each file, and summarise."""
    observed = runner.once("observe", partial(Observation, found, settings, output))
    actions, surveys, failures = _survey_and_plan(observed, settings, runner, stack)
    to_solve = [(write, surveys[write.input.path]) for write in actions.writes]
    columns_before = last_columns(observed.stored.results, actions)
    if actions.repairs:
        runner.once("repair", partial(apply.repair, actions.repairs, output))

    spread = sum((survey.found.spread for _, survey in to_solve), Spread())
    memory = runner.memory() if settings.memory is None else parse_size(settings.memory)
    table = SharedTable(runner.once("find largest N", partial(plan_table, spread, memory)))
    if to_solve:
        runner.build(table)

    run = Run(settings, output, runner.run_id, timestamp(time.time()), table)
    outcomes = runner.each("solve", [solve_step(write, survey, run) for write, survey in to_solve])
    solved = [outcome for outcome in outcomes if isinstance(outcome, Solved)]
    failures += [outcome for outcome in outcomes if isinstance(outcome, FileReport)]
    note_changed_columns(solved, columns_before)
    by_path = {report.source: report for report in [*failures, *(each.report for each in solved)]}
    reports = file_reports(actions, by_path, settings, output)
    reports += [FileReport(path, "failed", error=cause) for path, cause in found.refused.items()]

    for report in reports:
        if report.status in ("failed", "duplicate"):
            report.repeated = observed.is_repeat(report.source, report.error or report.status)

    def finish() -> Summary:
        apply.sync_results(str(each.report.result) for each in solved)
        committed = {each.report.source for each in solved}
        superseded = apply.supersede(actions.supersedes, committed, output)
        observed.remember(actions)
        return summarise(
            run,
            reports,
            notes=unmatched_sections(settings, found.sources),
            ignored=found.ignored,
            superseded=superseded,
            gone=[result.input_path for result in actions.gone],
            table=describe_table(table.limit, memory, spread),
            seconds=runner.seconds,
        )

    return runner.once("summarise", finish)


def _survey_and_plan(
    observed: Observation, settings: Settings, runner: Runner, stack: ExitStack
) -> tuple[Plan, dict[str, Survey], list[FileReport]]:
    """Survey the inputs that the plan would solve, and plan again with what that has shown."""
    surveys: dict[str, Survey] = {}
    failures: list[FileReport] = []
    output = observed.policy.output
    staging = stack.enter_context(staging_folder(output))
    while True:
        actions = runner.once(
            "plan", partial(plan, observed.inputs, observed.stored, observed.policy)
        )
        unread = [write.input for write in actions.writes if write.input.path not in surveys]
        if not unread:
            return actions, surveys, failures
        sizes = [each.stamp.size for each in unread]
        if not output.startswith("s3://"):  # a helper could not tell if the lock there was lost
            runner.start_helpers(sizes, until=stack)
        places = rooms(staging, sizes, in_memory=not settings.dask)  # no rows pass the driver
        steps = [
            survey_step(each, settings, output, room)
            for each, room in zip(unread, places, strict=True)
        ]
        outcomes = runner.each("survey", steps)
        for each, outcome in zip(unread, outcomes, strict=True):
            if isinstance(outcome, Survey):
                surveys[each.path] = outcome
            else:
                failures.append(outcome)
        runner.once("observe", partial(observed.learn, list(map(surveyed, unread, outcomes))))

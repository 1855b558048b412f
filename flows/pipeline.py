"""The whole job, with or without Prefect."""

import time
from functools import partial
from typing import TypeVar

from solver.plan import Spread, plan_table

from .output.footer import timestamp
from .reports.counts import FileReport, Summary
from .runners.local import Runner
from .runners.table import Table
from .settings import Settings, parse_size
from .stages.compare import compare
from .stages.discover import discover
from .stages.join import Run, solve_step
from .stages.match import match
from .stages.rearrange import follow_inputs, withdraw_stale
from .stages.summarise import describe_plan, note_changed_columns, summarise
from .stages.survey import survey_step
from .storage import storage_for

_T = TypeVar("_T")


def run_pipeline(settings: Settings, runner: Runner) -> Summary:
    """Discover the files, survey them, build the table once, solve each file, and summarise."""
    found = runner.once("discover files", partial(discover, settings))
    storage = storage_for(settings.output)
    output = storage.resolve(settings.output)
    on_wait = partial(runner.display.say, "waiting for another run to finish")

    with storage.claim(output, on_wait) as waited:
        if waited:  # files may have come and gone meanwhile
            found = runner.once("discover files", partial(discover, settings))
        compared = runner.once("skip unchanged files", partial(compare, found, settings, output))

        to_survey = [survey_step(job, settings, compared.has_format_1) for job in compared.jobs]
        surveys, refused = _divided(runner.each("survey", to_survey))
        matched = runner.once("match results", partial(match, surveys, compared, settings, output))
        if any(delivery.earlier for delivery in matched.deliveries):
            runner.once("follow moved inputs", partial(follow_inputs, matched.deliveries, output))

        spread = sum((delivery.survey.spread for delivery in matched.deliveries), Spread())
        memory = runner.memory() if settings.memory is None else parse_size(settings.memory)
        table = Table(runner.once("find largest N", partial(plan_table, spread, memory)))
        if matched.deliveries:
            runner.build(table)

        run = Run(settings, output, runner.run_id, timestamp(time.time()), table)
        to_solve = [solve_step(delivery, run) for delivery in matched.deliveries]
        solved, failed = _divided(runner.each("solve", to_solve))
        unsolved = compared.reports + refused + matched.reports + failed

        def finish() -> Summary:
            withdrawn = withdraw_stale(matched, compared, unsolved, output)
            reports = note_changed_columns(solved, compared.last_columns) + unsolved
            plan = describe_plan(table.limit, memory, spread)
            return summarise(run, reports, found.ignored, withdrawn, plan, runner.seconds)

        return runner.once("summarise", finish)


def _divided(outcomes: list[_T | FileReport]) -> tuple[list[_T], list[FileReport]]:
    """Return what goes on to the next stage, and the reports of the files that end here."""
    going_on = [outcome for outcome in outcomes if not isinstance(outcome, FileReport)]
    return going_on, [outcome for outcome in outcomes if isinstance(outcome, FileReport)]

"""The whole job, with or without Prefect."""

from functools import partial

from solver.plan import Spread, plan_table
from solver.table import table_bytes

from .reports.counts import FileReport, Summary
from .runners.local import Runner, Step
from .runners.table import Table
from .settings import Settings, parse_size
from .stages.discover import discover
from .stages.join import solve_file
from .stages.match import match_results
from .stages.summarise import summarise
from .stages.survey import Survey, failed, survey_file
from .storage import storage_for


def run_pipeline(settings: Settings, runner: Runner) -> Summary:
    """Discover the files, survey them, build the table once, solve each file, and summarise."""
    found = runner.once("discover files", partial(discover, settings))
    storage = storage_for(settings.output)
    output = storage.resolve(settings.output)
    on_wait = partial(runner.display.say, "waiting for another run to finish")

    with storage.claim(output, on_wait) as waited:
        if waited:  # files may have come and gone meanwhile
            found = runner.once("discover files", partial(discover, settings))
        jobs = runner.once("match results", partial(match_results, found.sources, output))

        surveyed = runner.each(
            "survey",
            [
                Step(
                    j.source.name,
                    j.source.size,
                    partial(survey_file, j, settings),
                    j.source.size,
                    partial(failed, j),
                )
                for j in jobs
            ],
        )
        surveys = [outcome for outcome in surveyed if isinstance(outcome, Survey)]

        spread = sum((survey.spread for survey in surveys), Spread())
        memory = runner.memory() if settings.memory is None else parse_size(settings.memory)
        table = Table(runner.once("find largest N", partial(plan_table, spread, memory)))
        if surveys:
            runner.build(table)

        reports = runner.each(
            "solve",
            [
                Step(
                    s.job.source.name,
                    s.job.source.size,
                    partial(solve_file, s, table, settings),
                    s.spread.count,
                    partial(failed, s.job),
                )
                for s in surveys
            ],
        )

        reports += [outcome for outcome in surveyed if isinstance(outcome, FileReport)]
        reports += [FileReport(path, "failed", error=why) for path, why in found.unlisted.items()]
        plan = {
            "table_limit": table.limit,
            "table_bytes": table_bytes(table.limit),
            "memory_budget": memory,
            "rows_past_table": spread.count_beyond(table.limit),
        }
        return runner.once(
            "summarise", partial(summarise, reports, found.ignored, plan, runner.seconds, output)
        )

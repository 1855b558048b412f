"""The whole job, with or without Prefect."""

from solver.plan import Spread, plan_table
from solver.table import table_bytes

from .deliveries.actions import Plan
from .deliveries.apply import supersede
from .deliveries.writes import Copy, Write
from .execution.executor import Executor
from .execution.steps import Step
from .execution.table import SharedTable, TablePlan
from .reports.counts import Summary
from .reports.dry_run import Intention, intentions
from .settings.options import Settings, parse_size
from .stages.copy import copy_file
from .stages.discover import discover
from .stages.file_reports import Outcomes, Written, file_reports
from .stages.planning import make_plan
from .stages.run import Run, start_run
from .stages.solve import solve_file
from .stages.summarise import summarise
from .stages.survey import Survey


def run_pipeline(settings: Settings, executor: Executor) -> Summary:
    """Find the files, find the largest N, build the table, join the winners on, and write."""
    files = executor.run("discover files", discover, settings)
    with start_run(settings, executor) as run:
        if run.has_waited:  # files may have come and gone meanwhile
            files = executor.run("discover files", discover, settings)
        planned = make_plan(run, files)
        table = executor.run("find largest N", choose_table, run, planned.plan, planned.surveys)
        outcomes = carry_out(run, planned.plan, planned.surveys, table)
        return executor.run("summarise", summarise, run, planned, table, outcomes)


def preview(settings: Settings, executor: Executor) -> list[Intention]:
    """Return what `run_pipeline` would do, and change nothing."""
    files = discover(settings)
    with start_run(settings, executor, is_dry=True) as run:
        planned = make_plan(run, files)
    reports = file_reports(Outcomes(planned.plan, {}, []), planned.facts)
    detections = {path: survey.detection for path, survey in planned.surveys.items()}
    return list(intentions(planned.plan, reports, detections))


def choose_table(run: Run, plan: Plan, surveys: dict[str, Survey]) -> TablePlan:
    """Choose the size of the table, from the N of the files that will be solved."""
    spread = Spread()
    for write in plan.solves():
        spread += surveys[write.survey_key].detection.spread
    given = run.settings.memory
    memory = run.executor.table_memory() if given is None else parse_size(given)
    limit = plan_table(spread, memory)
    return TablePlan(limit, table_bytes(limit), memory, spread.count_beyond(limit))


def carry_out(run: Run, plan: Plan, surveys: dict[str, Survey], table_plan: TablePlan) -> Outcomes:
    """Build the table once, write each result, and supersede those that are no longer wanted."""
    table = SharedTable(table_plan.table_limit)
    if plan.solves():
        run.executor.build(table)

    steps: dict[Write, Step[Written]] = {}
    for copy in plan.only(Copy):
        steps[copy] = run.step(copy, copy.provenance.rows_solved, copy_file, run.claim)
    for write in plan.solves():
        survey = surveys[write.survey_key]
        arguments = survey, write.settings(run.settings), table, run.claim
        steps[write] = run.step(write, survey.detection.spread.count, solve_file, *arguments)
    plan, written = run.map("solve", plan, steps)

    held_back = plan.held_back()
    due = [action.result for action in plan.supersedes if action not in held_back]
    published = [write.target.result for write in written]
    if published or due:
        run.executor.run("supersede", supersede, due, published, run.claim.output)
    return Outcomes(plan, written, due)

"""The whole job, with or without Prefect."""

from collections import Counter
from functools import partial

from solver.plan import Spread, plan_table
from solver.table import table_bytes

from .deliveries import history
from .deliveries.actions import Plan
from .deliveries.apply import Committed, supersede
from .deliveries.history import Operation
from .deliveries.writes import Write
from .execution.executor import Executor
from .execution.steps import Step
from .execution.table import SharedTable, TablePlan
from .reports.counts import Summary
from .reports.dry_run import Preview, intentions
from .settings.options import Settings, parse_size
from .stages.copy import copy_steps
from .stages.discover import discover
from .stages.file_reports import Outcomes, Written, file_reports
from .stages.planning import make_plan
from .stages.run import Run, start_run
from .stages.solve import solve_file
from .stages.summarise import summarise
from .stages.survey import Survey
from .stages.undo import finish_killed_undo
from .storage.retry import with_retries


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


def preview(settings: Settings, executor: Executor) -> Preview:
    """Return what `run_pipeline` would do, and change nothing."""
    files = discover(settings)
    with start_run(settings, executor, is_dry=True) as run:
        planned = make_plan(run, files)
    outcomes = foresee(planned.plan, planned.surveys)
    reports = file_reports(outcomes, planned.facts, planned.last_columns)
    return Preview(list(intentions(planned.plan, reports)), list(reports.values()))


def foresee(plan: Plan, surveys: dict[str, Survey]) -> Outcomes:
    """Return what solving would give, as far as the surveys of a dry run show it."""
    written: dict[Write, Written] = {}
    for write in plan.solves():
        survey = surveys[write.survey_key]
        counts = survey.detection.counts
        earlier = write.stored_source.provenance.reasons if write.stored_source else {}
        reasons = dict(Counter(earlier) + counts.reasons)
        committed = Committed(counts.good, reasons, bool(reasons), None)
        columns = survey.columns or {}
        written[write] = Written(committed, counts, columns=columns, notes=survey.detection.notes)
    return Outcomes(plan, written, [])


def choose_table(run: Run, plan: Plan, surveys: dict[str, Survey]) -> TablePlan:
    """Choose the size of the table, from the N of the files that will be solved."""
    spread = Spread()
    for write in plan.solves():
        spread += surveys[write.survey_key].detection.spread
    given = run.settings.memory
    memory = run.executor.table_memory() if given is None else parse_size(given)
    limit = plan_table(spread, memory)
    return TablePlan(limit, table_bytes(limit), memory, spread.count_beyond(limit))


def solve_steps(
    run: Run, plan: Plan, surveys: dict[str, Survey], table_plan: TablePlan
) -> dict[Write, Step[Written]]:
    """Build the table once, and return a step for each file that is solved with it."""
    table = SharedTable(table_plan.table_limit)
    if plan.solves():
        run.executor.build(table)
    steps: dict[Write, Step[Written]] = {}
    for write in plan.solves():
        survey = surveys[write.survey_key]
        arguments = survey, write.settings(run.settings), table, run.claim
        steps[write] = run.step(write, survey.detection.spread.count, solve_file, *arguments)
    return steps


def carry_out(run: Run, command: str, plan: Plan, steps: dict[Write, Step[Written]]) -> Outcomes:
    """Write each result, supersede those that are no longer wanted, and record both."""
    if not (steps or plan.due()):
        return Outcomes(plan, {}, [])
    claim = run.claim
    intention = history.intended(plan, claim, command)
    operation = with_retries(partial(history.begin, intention, claim))
    plan, written = run.map("solve", plan, steps)
    due = plan.due()

    def finish() -> Operation:
        supersede(due, [write.target.result for write in written], claim.output)
        committed = {claim.write_id(w.target.result): done.committed for w, done in written.items()}
        return history.finish(operation, committed, due, claim)

    done = run.executor.run("supersede", finish)
    return Outcomes(plan, written, due, None if done.is_empty else done.id)

"""Carry out a plan: choose and build the table, write the results, and record what was done."""

from functools import partial

from solver.plan import Spread, plan_table
from solver.table import table_bytes

from ..deliveries import history
from ..deliveries.actions import Plan
from ..deliveries.apply import Committed, supersede
from ..deliveries.history import Operation
from ..deliveries.writes import Write
from ..execution.steps import Step
from ..execution.table import SharedTable, TablePlan
from ..settings.quantities import parse_size
from ..storage.retry import with_retries
from .checking import with_stored_rejects
from .file_reports import Outcomes, Written
from .run import Run
from .solve import solve_file
from .survey import Survey


def foresee(plan: Plan, surveys: dict[str, Survey]) -> Outcomes:
    """Return what solving would give, as far as the surveys of a dry run show it."""
    written: dict[Write, Written] = {}
    for write in plan.solves():
        survey = surveys[write.survey_key]
        counts = survey.detection.counts
        reasons = dict(with_stored_rejects(write, counts).reasons)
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
        arguments = survey, run.settings, table, run.claim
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

"""Observe the inputs and the output, survey what is new, and settle the run's plan."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..catalog.paths import home_folder
from ..catalog.records import StoredResult
from ..catalog.stored import read_columns
from ..deliveries.actions import Plan
from ..deliveries.apply import repair
from ..deliveries.facts import Discovery, Facts, Input
from ..deliveries.observe import compare_contents, observe
from ..deliveries.plan import plan_run
from ..deliveries.writes import Load, Solve
from .checking import failed_checks
from .run import Run
from .staging import StagingPlace, memory_for_each
from .survey import Survey, survey_file


class Planned(NamedTuple):
    """A run's plan, and what it was made from."""

    plan: Plan
    surveys: dict[str, Survey]
    facts: Facts
    last_columns: dict[str, dict[str, str]]
    """For each folder with new files, the columns of its last result that has rows."""


def make_plan(run: Run, files: Discovery) -> Planned:
    """Survey and check the inputs that the plan would load, and plan again with what that shows."""
    executor = run.executor
    facts = executor.run(
        "observe", lambda: observe(files, repair(run.claim), run.settings, run.claim.output)
    )
    surveys: dict[str, Survey] = {}
    while True:
        plan = executor.run("plan", plan_run, facts)
        if unread := [load for load in plan.only(Load) if load.input.path not in surveys]:
            plan, surveyed = survey_files(run, plan, unread)
            surveys |= surveyed
        elif failures := failed_checks(plan, surveys, run.settings):
            plan = plan.failing(failures)
        else:
            return Planned(plan, surveys, facts, _last_columns(facts.results, plan))
        inputs = [_as_surveyed(action.input, surveys) for action in plan.actions]
        facts = executor.run("observe", compare_contents, facts._replace(inputs=inputs))


def survey_files(run: Run, plan: Plan, writes: Sequence[Solve]) -> tuple[Plan, dict[str, Survey]]:
    """Survey the files that some writes read. The new plan leaves those that fail."""
    place = None
    if run.staging_folder:
        memory = 0 if run.settings.dask else memory_for_each(len(writes))  # no rows pass the driver
        place = StagingPlace(run.staging_folder, memory)
    steps = {
        write: run.step(write, write.reads.size, survey_file, write.settings(run.settings), place)
        for write in writes
    }
    plan, surveys = run.map("survey", plan, steps)
    return plan, {write.survey_key: survey for write, survey in surveys.items()}


def _as_surveyed(file: Input, surveys: dict[str, Survey]) -> Input:
    survey = surveys.get(file.path)
    if not survey:
        return file
    return replace(file, fingerprint=survey.fingerprint, has_rows=survey.detection.spread.count > 0)


def _last_columns(results: list[StoredResult], plan: Plan) -> dict[str, dict[str, str]]:
    folders = {home_folder(load.input.path) for load in plan.new_loads()}
    last = {
        home_folder(r.input_path): r.path for r in results if folders and r.provenance.rows_solved
    }
    return {folder: read_columns(last[folder]) for folder in folders & last.keys()}

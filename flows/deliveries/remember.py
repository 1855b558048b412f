"""Save what a run has seen of files that no footer describes, for the next run."""

from posixpath import dirname

from ..catalog.paths import REJECTS, RESULTS
from .actions import Plan, Skip, SkipDuplicate
from .facts import NO_STAMP, Facts


def remember(plan: Plan, facts: Facts) -> None:
    """Note what the footers do not say of skipped inputs, and drop what is no longer needed."""
    touched = [skip for skip in plan.only(Skip) if skip.result.provenance.stamp != skip.input.stamp]
    for skip in touched + plan.only(SkipDuplicate):
        file = skip.input
        facts.seen.put(file.path, file.stamp, fingerprint=file.fingerprint)
    for folder, known in plan.folders.items():
        facts.seen.put(folder, NO_STAMP, **known)

    in_use = {file.path for r in [*facts.results, *facts.damaged] for file in r.with_rejects}
    in_use |= {result.input_path for result in facts.results}
    in_use |= {dirname(result.input_path) for result in facts.results} | plan.folders.keys()
    ours = (f"{facts.output}/{RESULTS}/", f"{facts.output}/{REJECTS}/")
    facts.seen.save(
        facts.output,
        lambda path: (
            path in in_use or not (path.startswith(ours) or facts.files.arguments_lacking(path))
        ),
    )

"""Save what a run has seen of files that no footer describes, for the next run."""

from ..catalog.paths import REJECTS, RESULTS
from .actions import Plan, Skip, SkipDuplicate
from .facts import Facts


def remember(plan: Plan, facts: Facts) -> None:
    """Note what the footers do not say of skipped inputs, and drop what is no longer needed."""
    touched = [
        skip
        for skip in plan.only(Skip)
        if (skip.result.provenance.stamp, skip.result.provenance.marker)
        != (skip.input.stamp, skip.input.marker)
    ]
    for skip in touched + plan.only(SkipDuplicate):
        file = skip.input
        facts.seen.put(file.path, file.stamp, fingerprint=file.fingerprint, marker=file.marker)

    in_use = {file.path for r in [*facts.results, *facts.damaged] for file in r.with_rejects}
    in_use |= {result.input_path for result in facts.results}
    ours = (f"{facts.output}/{RESULTS}/", f"{facts.output}/{REJECTS}/")
    facts.seen.save(
        facts.output,
        lambda path: (
            path in in_use or not (path.startswith(ours) or facts.files.arguments_lacking(path))
        ),
    )

"""Keep each delivery in ``results/`` exactly once, whatever happens to the inputs.

`observe` gathers the facts, and `plan` turns them into the actions of a run. `restore_plan`,
`rewrite_plan` and `undo_plan` do that for their commands. `apply` puts results in place, and
`operations` records what was done.
"""

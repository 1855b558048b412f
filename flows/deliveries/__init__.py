"""What a run does to an output: keep each delivery in ``results/`` exactly once.

`observe` gathers the facts, and `plan` turns them into actions. `apply` puts results in place, and
`history` records what was done.
"""

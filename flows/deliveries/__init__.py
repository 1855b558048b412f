"""Keep each delivery in ``results/`` exactly once, whatever happens to the inputs.

`observe` gathers the facts, `plan` turns them into actions without any I/O, and `apply` carries
the actions out. Nothing else changes the output.
"""

"""Keep each delivery in ``results/`` exactly once, whatever happens to the inputs.

`observe` gathers the facts, `plan` and `requests` turn them into actions without any I/O, and
`apply` puts files in place. Nothing else changes the output.
"""

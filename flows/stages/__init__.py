"""The steps of `pipeline`, one to a file."""

"""The counts of a run, and their display as text and Markdown."""

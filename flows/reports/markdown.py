"""A run's summary as Markdown, for the Prefect UI."""

from .text import as_markdown as as_markdown

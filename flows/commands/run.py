"""``divsub run``: one recorded flow run."""

import os
from dataclasses import asdict
from typing import cast

from ..errors import printable
from ..reports.progress import Display
from ..settings import Settings
from ..stages.summarise import Summary
from .server import prefect_server

_RECORDED_INPUTS = 100
"""Prefect refuses parameters past 512 KiB, which a shell's expansion of ``*`` can reach."""


def run_tracked(settings: Settings, display: Display) -> Summary:
    """Run the flow, with its log sent to the server and not to the terminal."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with prefect_server(lasting=False):
        from ..flow import FilesFailed, divsub_flow
        from ..runners.tasks import TERMINAL

        TERMINAL.set(display)
        flow = divsub_flow.with_options(validate_parameters=False)
        inputs = [printable(name) for name in settings.inputs[:_RECORDED_INPUTS]]
        if len(settings.inputs) > len(inputs):
            inputs.append(f"and {len(settings.inputs) - len(inputs):,} more")
        recorded = {
            "settings": asdict(settings) | {"inputs": inputs, "output": printable(settings.output)}
        }
        flow.serialize_parameters = lambda parameters: recorded  # type: ignore[method-assign]
        try:
            return cast(Summary, flow(settings))
        except FilesFailed as failure:
            return failure.summary

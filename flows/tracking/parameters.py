"""`Settings` as the parameters of a flow."""

import re
from collections.abc import Callable
from dataclasses import MISSING, fields
from importlib.metadata import version
from inspect import Parameter, Signature
from typing import Annotated, Any

from prefect import Flow, get_client
from prefect.runtime import flow_run
from pydantic import Field, TypeAdapter

from ..errors import at_most, printable
from ..settings.file import load_settings
from ..settings.options import OPTIONS, SETTLE_ON_A_SCHEDULE, Settings, parameter_type

FLOW_NAME = "divsub"

_MAX_RECORDED_ITEMS = 100
"""Prefect refuses parameters past 512 KiB, which a shell's expansion of ``*`` can reach."""


def flow_of_settings(function: Callable[..., Any]) -> Flow[..., Any]:
    """Make the flow "divsub", with a described parameter for each field of `Settings`."""
    required_first = sorted(OPTIONS.values(), key=lambda option: option.default is not MISSING)
    # None means "not given", so that the settings file or the default applies.
    parameters = [
        Parameter(
            option.name,
            Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                parameter_type(option) | None, Field(description=option.metadata["about"])
            ],
        )
        for option in required_first
    ]
    function.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    # Prefect's own check would refuse a `Path`, and log every parameter when it refuses one.
    flow = Flow(
        function,
        name=FLOW_NAME,
        version=version("divsub"),
        persist_result=False,
        validate_parameters=False,
    )
    flow.serialize_parameters = _for_recording  # type: ignore[method-assign, assignment]
    return flow


def settings_from(parameters: dict[str, Any]) -> Settings:
    """Check the parameters of the current flow run, and fill in the default of ``settle``."""
    settings = load_settings(parameters)
    options = {each.name: getattr(settings, each.name) for each in fields(settings)}
    if options["settle"] is None:  # a subflow counts as scheduled if its root flow is
        top = get_client(sync_client=True).read_flow_run(flow_run.root_flow_run_id)
        options["settle"] = SETTLE_ON_A_SCHEDULE if top.auto_scheduled else 0
    return TypeAdapter(Settings).validate_python(options)


def _for_recording(value: Any) -> Any:
    """Return parameters as the server is to store them: short, and without a URL's credentials."""
    if isinstance(value, dict):
        return {name: _for_recording(item) for name, item in value.items()}
    if isinstance(value, list | tuple | set):
        return at_most([_for_recording(item) for item in value], _MAX_RECORDED_ITEMS)
    if isinstance(value, int | float | None):
        return value
    return printable(re.sub(r"(?i)(?<=://).*@|[?&](x-amz-|sig).*", "", str(value)))

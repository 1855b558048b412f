"""Read ``divsub.toml``, and combine it with the options that a run is given."""

import glob
import os
import re
import tomllib
from contextlib import suppress
from typing import Any

from ..errors import UsageError, describe, printable
from .options import CHECK_OPTIONS, OPTIONS, READING_OPTIONS, Settings, parameter_type
from .quantities import parse_duration
from .sections import FileSection

DEFAULT_FILE = "divsub.toml"
_COMMAND_KEYS: dict[str, Any] = {
    "cron": str,
    "timezone": str,
    "name": str,
    "tag": str | list[str],
    "no_tracking": bool,
}
"""The keys that say how ``serve`` or ``run`` starts a run, and their types."""

_TOP_LEVEL_KEYS = OPTIONS.keys() - {"config"} | _COMMAND_KEYS.keys()
_SECTION_KEYS = {*READING_OPTIONS, *CHECK_OPTIONS, "append", "mirror", "match", "max_age"}


def load_settings(given: dict[str, Any]) -> Settings:
    """Return the settings of a run. What is ``given`` overrides the file's top level."""
    if unknown := sorted(given.keys() - OPTIONS.keys()):
        raise UsageError(f"unknown option {unknown[0]!r}; the options are {', '.join(OPTIONS)}")
    given = {name: value for name, value in given.items() if value is not None}
    options = read_config(given.pop("config", None)) | given
    for name, example in {"inputs": "an INPUT", "output": "--output"}.items():
        if name not in options:
            raise UsageError(
                f"give {example}, or set {name} in {options.get('config', DEFAULT_FILE)}"
            )
    options = {name: value for name, value in options.items() if name not in _COMMAND_KEYS}
    try:
        return Settings(**options, given=frozenset(options))
    except TypeError as error:  # only a caller in Python can give a value of another type
        raise UsageError(f"an option has a value of the wrong type: {error}") from error


def output_in_file(path: str | None) -> str | None:
    """Return the output that a settings file names, even if the rest of the file is faulty."""
    path = os.path.abspath(os.path.expanduser(path or DEFAULT_FILE))
    with suppress(OSError, ValueError), open(path, encoding="utf-8-sig", errors="replace") as file:
        if line := re.search(r"(?m)^\s*output\s*=.*", file.read()):
            output = str(tomllib.loads(line[0])["output"])
            return _relative_to(os.path.dirname(path), output, may_be_glob=False)
    return None


def read_config(path: str | os.PathLike[str] | None) -> dict[str, Any]:
    """Return a settings file's checked values. The default is ``divsub.toml``, if it exists."""
    if path is None and not os.path.exists(DEFAULT_FILE):
        return {}
    path = os.path.abspath(os.path.expanduser(path or DEFAULT_FILE))
    try:
        with open(path, encoding="utf-8-sig") as file:
            values = tomllib.loads(file.read())
        sections = values.pop("files", [])
        _check_table(values, _TOP_LEVEL_KEYS)
        values["files"] = _sections(sections)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{path}: {printable(describe(error).removesuffix(f': {path}'))}"
        ) from None
    folder = os.path.dirname(path)
    if "inputs" in values:
        inputs = [values["inputs"]] if isinstance(values["inputs"], str) else values["inputs"]
        values["inputs"] = [_relative_to(folder, each) for each in inputs]
    if "output" in values:
        values["output"] = _relative_to(folder, values["output"], may_be_glob=False)
    return values | {"config": path}


def _sections(tables: Any) -> tuple[FileSection, ...]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError("write each section of files as [[files]], in double brackets")
    sections = []
    for number, table in enumerate(tables, 1):
        try:
            if "max_age" in table:
                parse_duration(str(table["max_age"]), "max_age")
            _check_table(table, _SECTION_KEYS)
            if not table.get("match"):
                raise UsageError('it needs a pattern, such as match = "partner_b/*"')
            if table.get("mirror") and table.get("append"):
                raise UsageError("mirror drops earlier deliveries and append keeps them; give one")
        except UsageError as error:
            raise UsageError(f"[[files]] section {number}: {error}") from None
        options = {name: value for name, value in table.items() if name in OPTIONS}
        sections.append(FileSection(table["match"], options, table.get("max_age")))
    return tuple(sections)


def _check_table(table: dict[str, Any], known: set[str]) -> None:
    """Refuse an unknown key or a bad value, by its name."""
    from pydantic import TypeAdapter, ValidationError

    for key, value in table.items():
        if key not in known:
            raise UsageError(f"unknown key {key!r}; the keys here are {', '.join(sorted(known))}")
        try:
            kind = parameter_type(OPTIONS[key]) if key in OPTIONS else _COMMAND_KEYS.get(key, str)
            TypeAdapter(kind).validate_python(value, strict=True)
            if key in OPTIONS:
                only_this_key: dict[str, Any] = {"inputs": "in", "output": "out", key: value}
                Settings(**only_this_key)  # raises if the value is bad
        except ValidationError as error:
            raise UsageError(f"bad value for {key}: {error.errors()[-1]['msg']}") from None
        except UsageError as error:
            raise UsageError(f"bad value for {key}: {error}") from None


def _relative_to(folder: str, path: str, *, may_be_glob: bool = True) -> str:
    """Join a path to a folder. If the path is a glob, the folder's name still matches literally."""
    if "://" in path or path.startswith("~"):
        return path
    joined = os.path.join(folder, path)
    if may_be_glob and re.search(r"[*?[]", path) and not os.path.lexists(joined):
        return os.path.join(glob.escape(folder), path)
    return joined

"""What a run is asked to do: one value for the command line, the flow and deployments."""

import os
import re
from dataclasses import dataclass

from .errors import UsageError


@dataclass(frozen=True)
class Settings:
    """The options of ``divsub run``, under the same names.

    ``allow_empty`` makes a run that finds no file a success, as a schedule wants.
    """

    inputs: tuple[str, ...]
    output: str
    column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    moves: bool = False
    strict: bool = False
    memory: str | int | None = None
    force: bool = False
    dask: str | None = None
    allow_empty: bool = False

    def __post_init__(self) -> None:
        inputs = [self.inputs] if isinstance(self.inputs, str | os.PathLike) else self.inputs
        object.__setattr__(self, "inputs", tuple(map(_location, inputs)))
        object.__setattr__(self, "output", _location(self.output))
        if not self.inputs:
            raise UsageError("give at least one input")
        if "@" in (self.dask or ""):
            raise UsageError("a Dask address takes no credentials; Dask's own settings hold them")
        if self.memory is not None:
            parse_size(self.memory)
        if self.encoding is not None:
            try:
                "n".encode(self.encoding)
            except LookupError:
                raise UsageError(f"unknown encoding {self.encoding!r}") from None

    def result_options(self) -> dict[str, str | bool | None]:
        """Return the options that change a result. When they do, it is made again."""
        return {name: getattr(self, name) for name in ("column", "sheet", "encoding", "moves")}


def _location(path: str | os.PathLike[str]) -> str:
    location = os.fspath(path)
    if not location:
        raise UsageError("a path is empty")
    if url := re.match(r"(\w+)://([^/]*)", location):
        # These messages leave the URL out: it may hold a secret.
        if url[1] != "s3":
            raise UsageError(f"{url[1]}:// is not supported; give a path or an s3:// URL")
        if not re.fullmatch(r"[\w.-]+", url[2]) or re.search(r"(?i)[?&](x-amz-|sig)", location):
            raise UsageError(
                "an S3 URL is s3://BUCKET/KEY; credentials go in the usual AWS settings"
            )
    return location


def parse_size(size: str | int) -> int:
    """Return the bytes in a size. ``KB`` to ``TB`` count in 1000s, ``K`` or ``KiB`` in 1024s.

    >>> parse_size("1.5GB"), parse_size("512 MiB"), parse_size("2k")
    (1500000000, 536870912, 2048)
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(b|ib?)?|b)?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise UsageError(f"{size!r} is not a memory size; write it like 512MB or 4GiB")
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(float(match[1]) * (1000 if match[3] == "b" else 1024) ** power)

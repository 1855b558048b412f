"""The settings of a run. The command line and the flow's parameters are generated from these."""

import codecs
import fnmatch
import os
import re
from collections.abc import Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any

from ..errors import UsageError
from ..storage import location
from .formats import FORMATS, format_of
from .quantities import allowed_rows, parse_percent, parse_size
from .sections import FileSection, combine
from .types import parse_types, types_as_text

FORMAT_NAMES = ", ".join(kind.name for kind in FORMATS)
SETTLE_ON_A_SCHEDULE = 60.0


def _option(about: str, value: str | None = None, default: Any = None, **metadata: Any) -> Any:
    """Declare an option. ``value`` names what it takes; without one, it is a switch.

    An option with ``shapes_result`` is recorded in the footer, and a change solves files again.
    """
    metadata |= {"about": about, "value": value}
    return field(default=default if value else False, metadata=metadata)


def _reading_option(about: str, value: str, default: Any = None) -> Any:
    return _option(about, value, default, shapes_result=True)


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How to read an input, where the file itself does not say."""

    column: tuple[str, ...] = _reading_option(
        "the column that holds N; repeat it to try several names in order "
        "(default: n, or the only column)",
        "NAME",
        (),
    )
    sheet: str | None = _reading_option("the sheet to read in workbooks", "NAME")
    encoding: str | None = _reading_option(
        "the encoding of text files that are not UTF-8 and have no byte order mark", "NAME"
    )
    format: str | None = _reading_option(
        f"read every file as one of {FORMAT_NAMES}, whatever its extension", "NAME"
    )
    delimiter: str | None = _reading_option("the character that separates fields, or tab", "CHAR")
    quote: str | None = _reading_option(
        'the character that encloses a field, or none (default: ")', "CHAR"
    )
    escape: str | None = _reading_option(
        "the character that escapes the next one, such as a backslash, or none", "CHAR"
    )
    header_line: int | None = _reading_option(
        "the line number of the header, or 0 if there is none", "NUMBER"
    )
    pad_short_lines: bool = _option(
        "accept a line that has too few fields, filling its end with nulls, or whose extra fields "
        "are all empty",
        shapes_result=True,
    )
    keep_totals: bool = _option("solve rows that look like totals too", shapes_result=True)
    decimal_mark: str | None = _reading_option(
        "the decimal mark, . or , which decides whether 1,200 and 1.200 are thousands", "MARK"
    )
    types: str | None = _reading_option(
        "the types of other columns: text, int, float, decimal(P,S), bool, date or timestamp; "
        "a date or timestamp may add a format, as in day=date:%d/%m/%Y",
        "NAME=TYPE,...",
    )

    def __post_init__(self) -> None:
        if isinstance(self.types, Mapping):
            self._set("types", types_as_text(self.types))
        for name in READING_OPTIONS:
            if getattr(self, name) == "":  # an empty value turns an option off
                self._set(name, None)
        self._set("column", tuple(filter(None, _as_tuple(self.column))))
        if self.encoding is not None:
            try:
                "n".encode(self.encoding)
                self._set("encoding", codecs.lookup(self.encoding).name)
            except LookupError:
                raise UsageError(
                    f"unknown encoding {self.encoding!r}; give a name such as utf-8 or cp1252"
                ) from None
        if self.format is not None:
            kind = format_of(f".{self.format}")  # any of its extensions names a format
            if not kind:
                raise UsageError(f"--format must be one of {FORMAT_NAMES}")
            self._set("format", kind.name)
        if self.delimiter in ("tab", r"\t"):
            self._set("delimiter", "\t")
        for name in ("delimiter", "quote", "escape"):
            value = getattr(self, name)
            if value is not None and not re.fullmatch(r"(?a)none|(?![\r\n])[\W_]", value):
                raise UsageError(f"--{name} takes one character that is no letter or digit")
            if value and not value.isascii():
                raise UsageError(f"--{name} takes an ASCII character")
        if self.delimiter not in (None, "none") and self.delimiter in (self.quote, self.escape):
            raise UsageError("--delimiter must differ from --quote and --escape")
        if self.header_line is not None and self.header_line < 0:
            raise UsageError("--header-line counts from 1; 0 says that there is no header")
        if self.decimal_mark not in (None, ".", ","):
            raise UsageError("--decimal-mark must be . or ,")
        parse_types(self.types)

    def _set(self, name: str, value: Any) -> None:
        """Store the normal form of a value, although the dataclass is frozen."""
        object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True)
class Settings(ReadingOptions):
    """The options of ``divsub run``, under the same names."""

    inputs: tuple[str, ...] = _option("files, folders, globs or s3:// URLs", "INPUT", MISSING)
    output: str = _option("the folder or s3:// URL that gets results/ and rejects/", "DIR", MISSING)
    moves: bool = _option("add the winning move and the number it leaves", shapes_result=True)
    lineage: bool = _option("add each row's source, line and load time", shapes_result=True)
    strict: bool = _option("fail a file that has a bad row, or lacks a column of --types")
    max_rejects: str | int | None = _option(
        "fail a file with more bad rows than this, such as 100 or 5% (default: no limit)",
        "COUNT|PERCENT",
    )
    min_rows: int = _option("fail a file with fewer solved rows than this", "COUNT", 0)
    max_shrink: str | None = _option(
        "fail a file that would cut the solved rows of its earlier result by more than this, such "
        "as 20% (default: only if it would leave none; 100% allows that)",
        "PERCENT",
    )
    exclude: tuple[str, ...] = _option(
        "skip files and folders that match; may be repeated", "GLOB", ()
    )
    settle: float | None = _option(
        "leave a file for a later run unless it has been unchanged for this long "
        f"(default: {SETTLE_ON_A_SCHEDULE:.0f} on a schedule, else 0)",
        "SECONDS",
    )
    append: bool = _option("when a file changes, keep its earlier result beside the new one")
    mirror: bool = _option("move results whose input is gone to superseded/")
    skip_duplicates: bool = _option("skip a file whose content is already loaded")
    force: bool = _option("solve unchanged files again, even with fewer options than before")
    allow_empty: bool = _option("count a run that finds no file as a success")
    memory: str | int | None = _option(
        "the most memory for the table of solved positions, such as 2GB; it changes the speed, "
        "never an answer (default: half of what is free)",
        "SIZE",
    )
    threads: int | None = _option(
        "how many threads to work on (default: the cores that this process may use)", "COUNT"
    )
    dask: str | None = _option("spread the files over the Dask cluster at this address", "ADDRESS")
    config: str | None = _option("the settings file (default: divsub.toml, if it exists)", "FILE")
    files: tuple[FileSection, ...] = field(default=(), hash=False)
    given: frozenset[str] = frozenset()
    """The options that the user has set, even if only to turn them off."""
    set_by: dict[str, str] = field(default_factory=dict, hash=False)
    """In the settings of one input: the pattern of the section that has set each option."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("inputs", tuple(map(location, _as_tuple(self.inputs))))
        self._set("output", location(self.output))
        self._set("exclude", _as_tuple(self.exclude))
        if not self.inputs:
            raise UsageError("give at least one input")
        looks_like_a_file = re.search(r"(?i)^-$|\.(csv|tsv|txt|xlsx|jsonl?)$", self.output)
        if looks_like_a_file and not os.path.isdir(f"{self.output}/.divsub"):
            raise UsageError(
                "--output is a folder of Parquet files; for one file in and one file out, use "
                "`divsub annotate INPUT --output FILE`"
            )
        if self.mirror and self.append:
            raise UsageError("--mirror drops earlier deliveries and --append keeps them; give one")
        if "@" in (self.dask or ""):
            raise UsageError("a Dask address takes no credentials; Dask's own settings hold them")
        if self.settle is not None and not self.settle >= 0:
            raise UsageError("--settle takes a number of seconds, from 0 up")
        if self.threads is not None and self.threads < 1:
            raise UsageError("--threads takes a whole number from 1 up")
        if self.memory is not None:
            parse_size(self.memory)
        self._check_limits()

    def _check_limits(self) -> None:
        for name in ("max_rejects", "max_shrink"):
            if getattr(self, name) == "":  # an empty value restores the default
                self._set(name, None)
        if self.max_rejects is not None and allowed_rows(self.max_rejects, 0) is None:
            raise UsageError("--max-rejects takes a count or a percentage, such as 100 or 5%")
        if self.min_rows < 0:
            raise UsageError("--min-rows takes a whole number from 0 up")
        if self.max_shrink is not None and parse_percent(self.max_shrink) is None:
            raise UsageError("--max-shrink takes a percentage from 0% to 100%")

    def sections_for(self, *paths: str) -> tuple[int, ...]:
        """Return the indices of the sections that match an input's path or its folders."""
        return tuple(
            index
            for index, section in enumerate(self.files)
            if any(matches_end(path, section.match, or_folder=True) for path in paths)
        )

    def for_input(self, *paths: str) -> "Settings":
        """Return the settings under which an input is read, given its paths."""
        indices = self.sections_for(*paths)
        if not indices:
            return self
        if indices not in self._by_sections:
            options, set_by = combine((self.files[index] for index in indices), self.types)
            # A section that turns on one of append and mirror has not chosen to drop the other.
            given = self.given.union(*(self.files[index].options for index in indices))
            self._by_sections[indices] = replace(
                self, files=(), given=given, set_by=set_by, **options
            )
        return self._by_sections[indices]

    @cached_property
    def _by_sections(self) -> dict[tuple[int, ...], "Settings"]:
        return {}

    def result_options(self) -> dict[str, Any]:
        """Return the options that shape a result, with lists for tuples, as a footer has them.

        Options at their default are omitted. A release that adds an option then does not cause
        every file to be solved again.
        """
        options = {}
        for option in fields(self):
            value = getattr(self, option.name)
            if option.metadata.get("shapes_result") and value != option.default:
                options[option.name] = list(value) if isinstance(value, tuple) else value
        return options


OPTIONS = {option.name: option for option in fields(Settings) if option.metadata}
"""What the command line, the flow and the settings file all take."""
CHECK_OPTIONS = ["strict", "max_rejects", "min_rows", "max_shrink"]
READING_OPTIONS = [option.name for option in fields(ReadingOptions)]


def parameter_type(option: Field[Any]) -> Any:
    """Return the type that a caller may give for an option. A list may be given as one value."""
    if option.name == "types":
        return dict[str, str] | str
    return list[str] | str if option.type == tuple[str, ...] else option.type


def matches_end(path: str, pattern: str, or_folder: bool = False) -> bool:
    """Return whether a pattern matches the end of a path, from one of its slashes on.

    With ``or_folder``, it is enough that the pattern matches one of the folders above the path.

    >>> matches_end("/data/old/a.csv", "old/*"), matches_end("/data/bold/a.csv", "old/*")
    (True, False)
    """
    return bool(_compiled_pattern(pattern, or_folder).match(path))


@lru_cache(maxsize=1024)
def _compiled_pattern(pattern: str, or_folder: bool) -> re.Pattern[str]:
    pattern = re.sub(r"^(\./|\*\*/)+|/$", "", pattern)
    globs = [pattern, f"*/{pattern}"]
    if or_folder:
        globs += [f"{glob}/*" for glob in globs]
    return re.compile("|".join(map(fnmatch.translate, globs)))


def _as_tuple(given: Any) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str | os.PathLike) else tuple(given or ())

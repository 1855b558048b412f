"""Names for the plain types that many modules use."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
Item = TypeVar("Item")

Callback = Callable[[], None]
Options = dict[str, Any]
"""Options by name: as a user gives them, a footer records them, or a library takes them."""
JsonObject = dict[str, Any]
Counts = dict[str, int]
"""How many there are of each kind, such as rejects by reason."""
Names = tuple[str, ...]
Causes = dict[str, str]
"""What is the matter with each of some paths."""
ColumnTypes = dict[str, str]
"""Each column's type in words, by its name."""
PathLike = str | os.PathLike[str]

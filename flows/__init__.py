"""Read files of N and write their winners as Parquet. Start reading at `pipeline`.

Each name is imported on first use. Prefect and Numba take seconds to import, and ``--help`` should
not wait for them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solver import winner as winner
    from solver import winner_expr as winner_expr

    from .errors import RunError as RunError
    from .errors import UsageError as UsageError
    from .flow import divsub_flow as divsub_flow
    from .frames import scan_rejects as scan_rejects
    from .frames import scan_results as scan_results
    from .library import run as run
    from .library import status as status
    from .monitor.status import Status as Status
    from .reports.counts import Summary as Summary
    from .reports.findings import FilesFailed as FilesFailed

_HOMES = {
    "FilesFailed": ".reports.findings",
    "RunError": ".errors",
    "Status": ".monitor.status",
    "Summary": ".reports.counts",
    "UsageError": ".errors",
    "divsub_flow": ".flow",
    "run": ".library",
    "scan_rejects": ".frames",
    "scan_results": ".frames",
    "status": ".library",
    "winner": "solver",
    "winner_expr": "solver",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)

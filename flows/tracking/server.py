"""A Prefect server for users who have none.

The server runs as a thread of this process. Prefect's own temporary server is a child process,
which is slower to start, takes no password and outlives a killed parent. This module imports
Prefect late, because some of its settings only take effect if they are made before the import.
"""

import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.request import getproxies

from ..errors import RunError, printable
from ..storage.local import locked

_NO_USAGE_REPORTS = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}

_SETTINGS_FOR_ONE_RUN = {
    # Write to the database in few, large batches. The last batch is written at exit.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "500",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}


class OwnServer(NamedTuple):
    """Where a lasting server's UI is, and the file with its password."""

    url: str
    password_file: Path


@contextmanager
def prefect_server(*, lasting: bool) -> Iterator[OwnServer | None]:
    """Start a server and yield it, or yield None if the user has configured one.

    A ``lasting`` server also runs the UI and the scheduler.
    """
    os.environ.update(_NO_USAGE_REPORTS)
    from prefect.context import refresh_global_settings_context
    from prefect.settings import get_current_settings

    from .reporting import server_fault

    settings = get_current_settings()
    if settings.api.url:
        if fault := server_fault():
            raise RunError(
                f"cannot reach the Prefect server at {settings.api.url} ({fault}); start it, "
                "unset PREFECT_API_URL, or use --no-tracking"
            )
        yield None
        return

    from .database import choose_database

    listener = _listen(settings.server.api.port if lasting else 0)
    own = OwnServer(
        f"http://127.0.0.1:{listener.getsockname()[1]}", settings.home / "divsub-password"
    )
    with ExitStack() as running:
        # Without the lock, two first starts would both create the database and the password.
        with locked(settings.home / "divsub.lock"):
            secret = _secret_in_file(own.password_file) if lasting else _new_secret()
            os.environ.update(
                PREFECT_API_URL=f"{own.url}/api",
                PREFECT_SERVER_UI_API_URL=f"{own.url}/api",
                PREFECT_API_AUTH_STRING=secret,
                PREFECT_SERVER_API_AUTH_STRING=secret,
                PREFECT_API_KEY="",
                no_proxy=",".join(filter(None, [getproxies().get("no"), "127.0.0.1"])),
                **({} if lasting else _SETTINGS_FOR_ONE_RUN),
            )
            refresh_global_settings_context()
            if database := choose_database(settings.home):
                print(
                    f"divsub: runs are recorded in {printable(str(database))}, so that Prefect's "
                    "usual database is not migrated to another version",
                    file=sys.stderr,
                )
                url = f"sqlite+aiosqlite:///{database}"
                os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url
                refresh_global_settings_context()
            running.enter_context(_serving(listener, ephemeral=not lasting))
        yield own


def _listen(port: int) -> socket.socket:
    """Listen on loopback: on ``port`` if it is free, else on any."""
    # Nagle's algorithm would delay each answer by 40 ms. asyncio turns it off only on a socket that
    # was created with IPPROTO_TCP.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", port))
    except OSError:
        listener.bind(("127.0.0.1", 0))
    listener.listen()
    return listener


def _new_secret() -> str:
    return f"divsub:{secrets.token_urlsafe(24)}"


def _secret_in_file(path: Path) -> str:
    path.touch(0o600)
    path.chmod(0o600)
    if not path.read_text().strip():
        path.write_text(f"{_new_secret()}\n")
    return path.read_text().strip()


@contextmanager
def _serving(listener: socket.socket, *, ephemeral: bool) -> Iterator[None]:
    import uvicorn
    from prefect.server.api.server import create_app

    from .reporting import flush

    server = uvicorn.Server(
        uvicorn.Config(
            create_app(ephemeral=ephemeral),
            lifespan="on",
            log_config=None,
            timeout_graceful_shutdown=2,
        )
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    import_path = sys.path.copy()
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise RunError(
                "the embedded Prefect server did not start; `prefect server start` will say why, "
                "and --no-tracking does without it"
            )
        time.sleep(0.01)
    # Prefect's migrations put the working folder first on sys.path, where a user's files could
    # hide the modules that are imported later.
    sys.path[:] = import_path
    try:
        yield
    finally:
        flush(timeout=10)
        server.should_exit = True
        thread.join(10)

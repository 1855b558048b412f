"""Choose the database of the embedded Prefect server.

A server migrates its database when it starts, and an older Prefect can then no longer open it. So
divsub uses Prefect's usual database only if it needs no migration, or if divsub created it.
"""

import asyncio
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.ext.asyncio import create_async_engine


def choose_database(usual_url: str, home: Path) -> Path | None:
    """Return the file of a database of divsub's own, or None to use the usual one."""
    own = home / "divsub.db"
    if own.exists():  # it has the earlier runs and the automations
        return own
    url = make_url(usual_url)
    found = asyncio.run(_revision(url))
    needed = _latest_revision(url)
    created = home / "divsub-created-database"
    """The file that records the schema revision of a database that divsub created."""
    is_ours = found is None or (created.exists() and created.read_text() == found)
    if found != needed and not is_ours:
        return own
    if is_ours:
        created.write_text(needed)
    return None


async def _revision(url: URL) -> str | None:
    """Return a database's schema revision, or None if it has not been set up."""
    from alembic.runtime.migration import MigrationContext

    engine = create_async_engine(url)
    try:
        async with engine.connect() as connection:
            return await connection.run_sync(
                lambda sync: MigrationContext.configure(sync).get_current_revision()
            )
    finally:
        await engine.dispose()


def _latest_revision(url: URL) -> str:
    import prefect.server.database
    from alembic.script import ScriptDirectory

    migrations = Path(prefect.server.database.__file__).parent / "_migrations"
    versions = migrations / "versions" / url.get_backend_name()
    return str(ScriptDirectory(migrations, version_locations=[versions]).get_current_head())

"""Choose the database of the embedded Prefect server.

A server migrates its database when it starts, and an older Prefect can then no longer open it. So
divsub uses Prefect's usual database only if it needs no migration, or if divsub created it.
"""

import asyncio
from pathlib import Path

from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from prefect.server.database import PrefectDBInterface
from prefect.server.database.dependencies import (
    provide_database_interface,
    temporary_database_interface,
)

from ..errors import RunError, describe


def choose_database(home: Path) -> Path | None:
    """Return the file of a database of divsub's own, or None to use the usual one."""
    own = home / "divsub.db"
    if own.exists():  # it has the earlier runs and the automations
        return own
    with temporary_database_interface():  # otherwise Prefect would cache this choice of database
        usual = provide_database_interface()
    try:
        revision = asyncio.run(_revision(usual))
    except Exception as error:
        raise RunError(
            f"cannot open Prefect's database ({describe(error)}); check Prefect's settings, or "
            "use --no-tracking"
        ) from error
    versions = usual.orm.versions_dir
    latest = ScriptDirectory(versions, version_locations=[versions]).get_current_head()
    # This file records the schema revision of a database that divsub created.
    created = home / "divsub-created-database"
    if revision is None or (created.exists() and created.read_text() == revision):
        created.write_text(str(latest))
        return None
    return None if revision == latest else own


async def _revision(database: PrefectDBInterface) -> str | None:
    """Return a database's schema revision, or None if it has not been set up."""
    engine = await database.engine()  # Prefect's own, with the user's search path and TLS settings
    async with engine.connect() as connection:
        return await connection.run_sync(
            lambda sync: MigrationContext.configure(sync).get_current_revision()
        )

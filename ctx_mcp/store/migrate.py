"""Checks a store's file, and upgrades it. Migrations are numbered SQL files that never change."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ctx_mcp.errors import StoreError
from ctx_mcp.store.database import Database
from ctx_mcp.store.folders import place_stored_sessions

APPLICATION_ID = int.from_bytes(b"ctxm")
MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("[0-9][0-9][0-9]_*.sql"))


async def pending_migrations(db: Database) -> list[Path]:
    """Refuses a file that this release must not change."""
    [(application, version, tables)] = await db.rows(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    )
    if tables and application != APPLICATION_ID:
        raise StoreError(f"{db.path} is another program's database. Name a new file with --db.")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The store {db.path} is from a newer ctx-mcp (format {version}; this one reads up to"
            f" {len(MIGRATIONS)}), and was left as it is. Upgrade ctx-mcp."
        )
    return MIGRATIONS[int(version) :]


async def migrate(db: Database) -> None:
    """Call this inside a write. It checks the version again: another process may have migrated."""
    for migration in await pending_migrations(db):
        for statement in _statements(migration.read_text("utf-8")):
            await db.rows(statement)
    await place_stored_sessions(db)
    await db.rows(f"PRAGMA application_id = {APPLICATION_ID}")
    await db.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")


async def first_damage(db: Database) -> str | None:
    verdict = str(await db.value("PRAGMA integrity_check(1)"))
    return None if verdict == "ok" else verdict


def _statements(script: str) -> Iterator[str]:
    # `executescript` would commit the transaction around it.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""

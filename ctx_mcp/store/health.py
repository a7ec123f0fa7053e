"""Whether the store's file is sound."""

from ctx_mcp.store.database import Database


async def first_damage(db: Database) -> str | None:
    verdict = str(await db.value("PRAGMA quick_check(1)"))
    return None if verdict == "ok" else verdict

"""What a feature keeps for a session between calls. `forget` clears it."""

from ctx_mcp.store.database import Database
from ctx_mcp.store.store import Store


async def load_state(db: Database, session: str, name: str) -> bytes | None:
    value: bytes | None = await db.value(
        """SELECT value FROM session_state JOIN sessions s ON s.n = session
           WHERE s.id = ? AND name = ?""",
        [session, name],
    )
    return value


async def save_state(store: Store, session: str, name: str, value: bytes) -> None:
    """Does nothing for a session that is not stored."""
    sql = "INSERT OR REPLACE INTO session_state SELECT n, ?, ? FROM sessions WHERE id = ?"
    await store.write(lambda db: db.rows(sql, [name, value, session]))

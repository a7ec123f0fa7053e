"""What a feature keeps for a session between calls. `forget` clears it."""

from collections.abc import Mapping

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
    await store.write(lambda db: put_states(db, session, {name: value}))


async def put_states(db: Database, session: str, states: Mapping[str, bytes]) -> None:
    """Inside a write. Does nothing for a session that is not stored."""
    await db.insert(
        """INSERT OR REPLACE INTO session_state
           SELECT s.n, column2, column3 FROM ({}) JOIN sessions s ON s.id = column1""",
        [(session, name, value) for name, value in states.items()],
    )

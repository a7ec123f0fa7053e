"""What import and export read from the store."""

from collections.abc import AsyncIterator

from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry, load_texts, session_entries

_LOADED_BYTES = 4_000_000


async def entries_with_texts(
    db: Database, session: str, largest_original: int
) -> AsyncIterator[StoredEntry]:
    """A session's entries, loaded a few megabytes at a time. A larger original is left out."""
    waiting = (await session_entries(db, session))[::-1]
    while waiting:
        some, size = [], 0
        while waiting and size < _LOADED_BYTES:
            some.append(waiting.pop())
            size += some[-1].seen_bytes + some[-1].whole_bytes + 1000
        await load_texts(db, some, "seen", "block")
        small = [
            each for each in some if each.has_original and each.whole_bytes <= largest_original
        ]
        await load_texts(db, small, "original")
        for entry in some:
            yield entry


async def host_links(db: Database, host: str) -> list[tuple[str, str | None, str, int]]:
    """Each entry of the host's sessions, oldest first: its id, parent, session and time."""
    rows = await db.rows(
        """SELECT e.id, e.parent, s.id, e.at FROM sessions s
           JOIN session_entries l ON l.session = s.n JOIN entries e ON e.n = l.entry
           WHERE s.host = ? ORDER BY s.n, e.n""",
        [host],
    )
    return [(id, parent, session, at) for id, parent, session, at in rows]

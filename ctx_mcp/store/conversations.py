"""A live conversation's context and context edits, and the state that features save per session."""

from collections.abc import Mapping, Sequence

from msgspec.structs import astuple

from ctx_mcp.context.edits import AppliedEdit
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry, load_texts, select_entries, session_entries
from ctx_mcp.store.store import Store

AGENT = "agent"
"""The `host` of a live conversation's session."""

_OF_SESSION = """JOIN session_entries l ON l.entry = e.n JOIN sessions s ON s.n = l.session
                 WHERE s.id = ?"""


async def entry_ids(db: Database, session: str) -> set[str]:
    return set(await db.column(f"SELECT e.id FROM entries e {_OF_SESSION}", [session]))


async def newest_in_context(db: Database, session: str) -> str | None:
    id: str | None = await db.value(
        f"""SELECT e.id FROM entries e {_OF_SESSION} AND e.agent = ''
            AND (e.seen_bytes OR e.parent IS NOT NULL) ORDER BY e.at DESC, e.n DESC LIMIT 1""",
        [session],
    )
    return id


async def load_context(db: Database, session: str, last: str) -> list[StoredEntry]:
    """The session's entries that lead to `last`, oldest first, with their texts."""
    by_id = {entry.id: entry for entry in await session_entries(db, session)}
    context = []
    while entry := by_id.pop(last, None):
        context.append(entry)
        last = entry.parent or ""
    await load_texts(db, context, "seen", "block")
    return context[::-1]


async def named_in_session(db: Database, session: str, name: str) -> list[StoredEntry]:
    """The entry with this id, or the results of the calls with it."""
    named = "e.id = ? OR e.call_id = ? AND e.kind = 'result'"
    return await select_entries(
        db, f"{_OF_SESSION} AND ({named}) ORDER BY e.at, e.n", [session, name, name]
    )


async def add_edits(db: Database, edits: Sequence[tuple[str, AppliedEdit]]) -> None:
    """`edits` pairs each edit with its request's id."""
    await db.insert(
        """INSERT OR REPLACE INTO context_edits
           SELECT * FROM ({}) WHERE column1 IN (SELECT id FROM requests)""",
        [(request, *astuple(edit)) for request, edit in edits],
    )


async def session_edits(db: Database, session: str) -> dict[str, list[AppliedEdit]]:
    """The session's context edits by request id, oldest first."""
    edits: dict[str, list[AppliedEdit]] = {}
    for request, *fields in await db.rows(
        """SELECT c.* FROM context_edits c JOIN requests r ON r.id = c.request
           JOIN sessions s ON s.n = r.session WHERE s.id = ? ORDER BY r.at, r.n, c.type""",
        [session],
    ):
        edits.setdefault(request, []).append(AppliedEdit(*fields))
    return edits


async def load_state(db: Database, session: str, name: str) -> bytes | None:
    """What a feature keeps for a session between calls. `forget` clears it."""
    value: bytes | None = await db.value(
        """SELECT value FROM session_state JOIN sessions s ON s.n = session
           WHERE s.id = ? AND name = ?""",
        [session, name],
    )
    return value


async def save_state(store: Store, session: str, name: str, value: bytes) -> None:
    await store.write(lambda db: put_states(db, session, {name: value}))


async def put_states(db: Database, session: str, states: Mapping[str, bytes]) -> None:
    """Call this inside a write. It does nothing for a session that is not stored."""
    await db.insert(
        """INSERT OR REPLACE INTO session_state
           SELECT s.n, column2, column3 FROM ({}) JOIN sessions s ON s.id = column1""",
        [(session, name, value) for name, value in states.items()],
    )

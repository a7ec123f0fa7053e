"""The sessions that hold captured output, and the tally of calls through `wrap`."""

from collections.abc import Sequence
from datetime import date

from msgspec import Struct
from msgspec.structs import astuple, replace

from ctx_mcp.hosts.catalog import TRANSCRIBING_CLIENTS
from ctx_mcp.records import Session, entry_id
from ctx_mcp.store.admission import admit_session
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.entries import StoredEntry, select_entries
from ctx_mcp.store.sessions import Scope, add_sessions
from ctx_mcp.store.store import Store

RUN, WRAP = "run", "wrap"
"""The `host` of a capture's session. Such a session is no conversation."""


class WrappedCall(Struct, gc=False):
    at: int
    client: str
    tool: str
    whole_bytes: int
    seen_bytes: int


class ToolTally(Struct):
    tool: str
    calls: int
    shortened: int
    whole_bytes: int
    seen_bytes: int
    first_at: int


def capture_session(host: str, label: str, project: str | None, at: int) -> Session:
    """A capture cannot know its conversation, so it joins a session per label, project and day."""
    day = date.fromtimestamp(at / 1000)
    return Session(f"{host}-{entry_id(label, project, day)}", host, project, f"{label}, {day}")


async def note_calls(store: Store, session: Session, calls: Sequence[WrappedCall]) -> None:
    async def write(db: Database) -> None:
        placed, since = await admit_session(db, store.settings, session)
        if kept := [call for call in calls if call.at >= since]:
            timed = replace(placed, started_at=kept[0].at, last_at=kept[-1].at)
            number = (await add_sessions(db, [timed], {}))[session.id]
            rows = [(number, *astuple(call)) for call in kept]
            await db.insert("INSERT INTO wrapped_calls {}", rows)

    await store.write(write)


async def wrapped_calls(db: Database, session: str) -> list[WrappedCall]:
    rows = await db.rows(
        """SELECT at, client, tool, whole_bytes, seen_bytes FROM wrapped_calls
           WHERE session = (SELECT n FROM sessions WHERE id = ?) ORDER BY at""",
        [session],
    )
    return [WrappedCall(*row) for row in rows]


async def tally_calls(db: Database, scope: Scope, since: int, until: int) -> list[ToolTally]:
    """Calls from hosts that keep no transcript, by tool, the most bytes seen first."""
    condition, parameters = scope.condition()
    rows = await db.rows(
        f"""SELECT tool, count(*), sum(seen_bytes < whole_bytes), sum(whole_bytes), sum(seen_bytes),
                   min(at)
            FROM wrapped_calls c JOIN sessions s ON s.n = c.session
            WHERE {condition} AND at >= ? AND at < ? AND client NOT IN {EACH}
            GROUP BY tool ORDER BY sum(seen_bytes) DESC, tool""",
        [*parameters, since, until, json_list(() if scope.sessions else TRANSCRIBING_CLIENTS)],
    )
    return [ToolTally(*row) for row in rows]


async def latest_captures(db: Database, scope: Scope, limit: int) -> list[StoredEntry]:
    """The results that `tally_calls` counts as shortened, the newest first."""
    condition, parameters = scope.condition()
    return await select_entries(
        db,
        f"""WHERE e.n IN (
                SELECT l.entry FROM sessions s JOIN session_entries l ON l.session = s.n
                WHERE {condition} AND EXISTS (
                    SELECT 1 FROM wrapped_calls WHERE session = s.n AND client NOT IN {EACH}))
            ORDER BY e.at DESC, e.n DESC LIMIT ?""",
        [*parameters, json_list(() if scope.sessions else TRANSCRIBING_CLIENTS), limit],
    )

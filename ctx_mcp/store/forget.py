"""Removes records for good: from the tables, the search index and the file's free pages."""

from collections.abc import Sequence

from msgspec import Struct, field

from ctx_mcp.errors import StoreBusyError, StoreError
from ctx_mcp.projects import path_key
from ctx_mcp.records import NEVER, now
from ctx_mcp.store import tombstones
from ctx_mcp.store.capture_owners import captures_made_for
from ctx_mcp.store.chunks import remove_chunks
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.file_records import remove_orphaned_file_records
from ctx_mcp.store.locks import waiting_at_most
from ctx_mcp.store.requests import sum_up
from ctx_mcp.store.sessions import Scope
from ctx_mcp.store.store import Store

_READERS_SECONDS = 30


class Forgotten(Struct):
    sessions: int = 0
    entries: int = 0
    requests: int = 0
    kept_for: list[str] = field(default_factory=list)
    """Other sessions, such as forks, that still hold some of the same entries."""
    captures: dict[str, str] = field(default_factory=dict)
    """Captures that were made during the forgotten calls and may be theirs: session by id."""


async def forget(store: Store, scope: Scope, before: int | None = None) -> Forgotten:
    """Remove the scope's records from before a time; by default, all that it has so far."""
    forgotten = await store.write(lambda db: _remove(db, scope, before))
    await scrub(store)
    return forgotten


async def forget_as(store: Store, other: Database) -> None:
    """Forget all that another store has forgotten."""
    limits = await other.rows("SELECT DISTINCT * FROM forgotten")
    marks = await other.rows("SELECT * FROM forgotten_records")

    async def remove(db: Database) -> None:
        for session, project, before in limits:
            await _remove(db, Scope((session,) if session else None, project), before)
        await db.insert("INSERT OR IGNORE INTO forgotten_records {}", marks)
        unlinked = await db.rows(
            """DELETE FROM session_entries WHERE entry IN (
                   SELECT n FROM entries JOIN forgotten_records USING (id))
               RETURNING session, entry"""
        )
        await _remove_unlinked(db, unlinked)
        await _clear_sessions(db, list({session for session, _ in unlinked}))

    if limits:
        await store.write(remove)
        await scrub(store)


async def scrub(store: Store) -> None:
    """Clear the store's files of all that was removed."""
    await store.write(_scrub, atomic=False)
    try:
        with waiting_at_most(_READERS_SECONDS):
            await store.empty_log()
    except StoreBusyError:
        raise StoreError(
            f"The records are removed, but another program is using {store.path}, so its log still"
            " holds their text. Close that program and run the same command again."
        ) from None


async def holds_anything(db: Database, scope: Scope) -> bool:
    """Whether a session began in the scope's project, or worked there later."""
    condition, parameters = scope.condition()
    folders, keys = scope.folders()
    return bool(
        await db.value(
            f"""SELECT EXISTS (SELECT 1 FROM sessions s WHERE {condition})
                OR EXISTS (SELECT 1 FROM (
                    SELECT folder FROM excluded_sessions UNION ALL SELECT folder FROM entries)
                    WHERE folder IN (SELECT path {folders}))""",
            [*parameters, *keys],
        )
    )


async def session_was_forgotten(db: Database, start_of_id: str) -> bool:
    return bool(
        await db.value("SELECT 1 FROM forgotten WHERE instr(session, ?) = 1", [start_of_id])
    )


async def project_was_forgotten(db: Database, spellings: Sequence[str]) -> bool:
    forgotten = await db.column("SELECT project FROM forgotten WHERE project IS NOT NULL")
    return not set(map(path_key, spellings)).isdisjoint(map(path_key, forgotten))


async def _remove(db: Database, scope: Scope, before: int | None) -> Forgotten:
    condition, parameters = scope.condition()
    until = NEVER if before is None else before
    own = await db.column(
        f"SELECT n FROM sessions s WHERE {condition} AND started_at < ?", [*parameters, until]
    )
    await _set_time_limits(db, scope, own, before)

    # A session that began elsewhere loses what it did in the project's folders.
    folders, keys = scope.folders()
    there, selection = f"folder IN (SELECT path {folders})", [until, json_list(own), *keys]
    unlinked = await db.rows(
        f"""DELETE FROM session_entries WHERE (SELECT at FROM entries WHERE n = entry) < ?
            AND (session IN {EACH} OR entry IN (SELECT n FROM entries WHERE {there}))
            RETURNING session, entry""",
        selection,
    )
    requests = await db.rows(
        f"""DELETE FROM requests WHERE at < ? AND (session IN {EACH} OR {there})
            RETURNING session, id, at, after""",
        selection,
    )
    await tombstones.mark_requests(db, (row[1:] for row in requests))
    ids = json_list(row[1] for row in requests)
    await db.rows(f"DELETE FROM request_claims WHERE request IN {EACH}", [ids])
    await db.rows(f"DELETE FROM wrapped_calls WHERE at < ? AND session IN {EACH}", selection[:2])

    forgotten = await _remove_unlinked(db, unlinked)
    forgotten.requests = len(requests)
    visitors = {row[0] for row in (*unlinked, *requests)}.difference(own)
    forgotten.sessions = await _clear_sessions(db, [*own, *visitors])
    if before is not None:
        sql = f"UPDATE sessions SET started_at = ? WHERE n IN {EACH}"
        await db.rows(sql, [before, json_list(own)])
    return forgotten


async def _set_time_limits(db: Database, scope: Scope, own: list[int], before: int | None) -> None:
    """Keep out the older records that are not stored, such as those that a better reader finds.

    No limit lies in the future, where it would refuse new records. A host's clock may be wrong, so
    a transcript's limit is the time of its own last record.
    """
    present = now() + 1
    limit = present if before is None else min(before, present)
    named = [None] if scope.sessions is None else scope.sessions
    rows = [(session, scope.project, 0 if before is None else limit) for session in named]
    await db.insert("INSERT INTO forgotten {}", rows)
    limits = await db.rows(
        """SELECT id, iif(written_at IS NULL, :limit, (
                SELECT coalesce(max(at) + 1, 0) FROM (
                    SELECT at FROM session_entries JOIN entries e ON e.n = entry WHERE session = s.n
                    UNION ALL SELECT at FROM requests WHERE session = s.n) WHERE at < :limit))
            FROM sessions s WHERE n IN (SELECT value FROM json_each(:own))""",
        {"limit": limit, "own": json_list(own)},
    )
    await tombstones.mark_sessions(db, dict(limits))
    # The sessions that an exclusion kept out must not come in when it is lifted.
    folders, keys = scope.folders()
    unread = f"SELECT session FROM excluded_sessions WHERE folder IN (SELECT path {folders})"
    await tombstones.mark_sessions(db, dict.fromkeys(await db.column(unread, keys), limit))


async def _remove_unlinked(db: Database, links: list[tuple[int, int]]) -> Forgotten:
    """`links` are the sessions and entries that have been parted."""
    unlinked = [entry for _, entry in links]
    orphaned = "NOT EXISTS (SELECT 1 FROM session_entries WHERE entry = e.n)"
    gone = await db.column(
        f"SELECT n FROM entries e WHERE n IN {EACH} AND {orphaned}", [json_list(unlinked)]
    )
    # A capture is also in its own session. It is removed with the last stub that cites it.
    cited = await db.column(
        f"""SELECT DISTINCT stub_of FROM entries gone WHERE n IN {EACH} AND stub_of IS NOT NULL
            AND NOT EXISTS (
                SELECT 1 FROM entries e WHERE e.stub_of = gone.stub_of AND NOT {orphaned})""",
        [json_list(gone)],
    )
    await tombstones.mark_ids(db, cited)  # A capture may still be in a spool.
    captures = await db.column(
        f"SELECT n FROM entries WHERE id IN {EACH} AND has_original AND parent IS NULL",
        [json_list(cited)],
    )
    quoted, unclear = await captures_made_for(db, gone)
    entries = {*gone, *captures, *quoted}
    await tombstones.mark_entries(db, entries, links)
    await remove_chunks(db, entries)
    for table, column in (("session_entries", "entry"), ("entries", "n")):
        await db.rows(f"DELETE FROM {table} WHERE {column} IN {EACH}", [json_list(entries)])
    await remove_orphaned_file_records(db)
    kept_for = await db.column(
        f"""SELECT id FROM sessions WHERE n IN (
                SELECT session FROM session_entries WHERE entry IN {EACH}) ORDER BY id""",
        [json_list(unlinked)],
    )
    named = {each.id: each.session for each in unclear if each.n not in entries}
    return Forgotten(entries=len(entries), kept_for=kept_for, captures=named)


async def _clear_sessions(db: Database, numbers: list[int]) -> int:
    """Remove what was derived from the forgotten records. Returns how many sessions are gone."""
    sessions = [json_list(numbers)]
    await sum_up(db, numbers)
    await db.rows(f"DELETE FROM session_state WHERE session IN {EACH}", sessions)
    ids = await db.column(
        f"UPDATE sessions SET title = NULL, branch = NULL WHERE n IN {EACH} RETURNING id", sessions
    )
    await tombstones.mark_sessions(db, dict.fromkeys(ids, 0))
    is_empty = " AND ".join(
        f"NOT EXISTS (SELECT 1 FROM {table} WHERE session = sessions.n)"
        for table in ("session_entries", "requests", "wrapped_calls")
    )
    removed = await db.column(
        f"DELETE FROM sessions WHERE n IN {EACH} AND {is_empty} RETURNING n", sessions
    )
    await db.rows(f"DELETE FROM request_claims WHERE session IN {EACH}", [json_list(removed)])
    return len(removed)


async def _scrub(db: Database) -> None:
    await db.rows("INSERT INTO search (search) VALUES ('optimize')")
    # VACUUM's copy is as large as the store, too much for memory.
    await db.rows("PRAGMA temp_store = FILE")
    try:
        await db.rows("VACUUM")
    finally:
        await db.rows("PRAGMA temp_store = MEMORY")

"""Removes records for good: from the tables, the search index and the file's free pages."""

import asyncio
from collections.abc import Sequence
from itertools import chain

from msgspec import Struct

from ctx_mcp.errors import StoreError
from ctx_mcp.records import now
from ctx_mcp.store.captures import RUN
from ctx_mcp.store.chunks import remove_chunks
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.entries import load_texts, select_entries
from ctx_mcp.store.requests import sum_up
from ctx_mcp.store.sessions import Scope
from ctx_mcp.store.store import Store

_CHECKPOINT_TRIES = 3
_CLOCK_SLACK_MS = 5_000
"""Hosts stamp a row when they write it, which can be after its command has started."""


class Forgotten(Struct):
    sessions: int
    entries: int
    requests: int
    kept_for: list[str]
    """Other sessions, such as forks, that still hold some of the same entries."""


async def forget(store: Store, scope: Scope, before: int | None = None) -> Forgotten:
    """Remove the scope's records from before a time; by default, all that it has so far."""
    forgotten = await store.write(lambda db: _remove(db, scope, before))
    await scrub(store)
    return forgotten


async def scrub(store: Store) -> None:
    """Clear the store's files of all that was removed."""
    await store.write(_scrub, atomic=False)


async def was_forgotten(db: Database, names: Sequence[str]) -> bool:
    """Whether one of `names` is a forgotten project, or the start of a forgotten session's id."""
    sql = """SELECT 1 FROM forgotten, json_each(?)
             WHERE project = value OR instr(session, value) = 1"""
    return bool(await db.value(sql, [json_list(names)]))


async def _remove(db: Database, scope: Scope, before: int | None) -> Forgotten:
    condition, parameters = scope.condition()
    latest = await db.value(f"SELECT max(last_at) FROM sessions s WHERE {condition}", parameters)
    # A limit in the future would refuse all new records until then.
    present = max(now(), latest or 0) + 1
    before = present if before is None else min(before, present)
    named = [None] if scope.sessions is None else scope.sessions
    tombstones = [(session, scope.project, before) for session in named]
    await db.insert("INSERT INTO forgotten {}", tombstones)
    numbers = await db.column(
        f"SELECT n FROM sessions s WHERE {condition} AND started_at < ?", [*parameters, before]
    )
    sessions = json_list(numbers)
    await db.rows(
        f"INSERT INTO forgotten SELECT id, NULL, ? FROM sessions WHERE n IN {EACH}",
        [before, sessions],
    )
    unlinked = await db.column(
        f"""DELETE FROM session_entries WHERE session IN {EACH}
            AND (SELECT at FROM entries WHERE n = entry) < ? RETURNING entry""",
        [sessions, before],
    )
    entries = await _remove_unlinked(db, unlinked)
    kept_for = await db.column(
        f"""SELECT id FROM sessions WHERE n IN (
                SELECT session FROM session_entries WHERE entry IN {EACH}) ORDER BY id""",
        [json_list(unlinked)],
    )
    requests = await db.column(
        f"DELETE FROM requests WHERE session IN {EACH} AND at < ? RETURNING id", [sessions, before]
    )
    await db.rows(f"DELETE FROM request_claims WHERE request IN {EACH}", [json_list(requests)])
    await db.rows(
        f"DELETE FROM wrapped_calls WHERE session IN {EACH} AND at < ?", [sessions, before]
    )
    await sum_up(db, numbers)
    await db.rows(f"DELETE FROM session_state WHERE session IN {EACH}", [sessions])
    removed = await db.column(
        f"DELETE FROM sessions WHERE n IN {EACH} AND last_at < ? RETURNING n", [sessions, before]
    )
    for table in ("session_entries", "request_claims"):
        await db.rows(f"DELETE FROM {table} WHERE session IN {EACH}", [json_list(removed)])
    await db.rows(
        f"UPDATE sessions SET title = NULL, started_at = ? WHERE n IN {EACH}", [before, sessions]
    )
    await db.rows("INSERT INTO search (search) VALUES ('optimize')")
    return Forgotten(len(removed), entries, len(requests), kept_for)


async def _remove_unlinked(db: Database, unlinked: list[int]) -> int:
    orphaned = "NOT EXISTS (SELECT 1 FROM session_entries WHERE entry = e.n)"
    gone = await db.column(
        f"SELECT n FROM entries e WHERE n IN {EACH} AND {orphaned}", [json_list(unlinked)]
    )
    # A capture is also in its own session. It is removed with the last stub that cites it.
    captures = await db.column(
        f"""SELECT DISTINCT whole.n FROM entries gone JOIN entries whole ON whole.id = gone.stub_of
            WHERE gone.n IN {EACH} AND whole.has_original AND whole.parent IS NULL
            AND NOT EXISTS (
                SELECT 1 FROM entries e WHERE e.stub_of = whole.id AND NOT {orphaned})""",
        [json_list(gone)],
    )
    captures += await _runs_quoted_in(db, gone)
    entries = {*gone, *captures}
    await remove_chunks(db, entries)
    await db.rows(f"DELETE FROM session_entries WHERE entry IN {EACH}", [json_list(captures)])
    await db.rows(f"DELETE FROM entries WHERE n IN {EACH}", [json_list(entries)])
    return len(entries)


async def _runs_quoted_in(db: Database, results: list[int]) -> list[int]:
    """Short `run` output is printed with no id, so it is matched by its time and its text."""
    pairs = await db.rows(
        f"""SELECT run.n, result.n FROM entries result
            JOIN entries call ON call.call_id = result.call_id AND call.kind = 'call'
            JOIN entries run ON run.at BETWEEN call.at - ? AND result.at + ?
            WHERE result.n IN {EACH} AND result.kind = 'result'
            AND run.tool = ? AND run.call_id IS NULL AND NOT run.seen_bytes""",
        [_CLOCK_SLACK_MS, _CLOCK_SLACK_MS, json_list(results), RUN],
    )
    entries = await select_entries(db, f"WHERE e.n IN {EACH}", [json_list(chain(*pairs))])
    await load_texts(db, entries, "seen", "original")
    texts = {entry.n: bytes(entry.original or entry.text.encode()) for entry in entries}
    return [run for run, result in pairs if texts[run].strip() in texts[result]]


async def _scrub(db: Database) -> None:
    # VACUUM's copy is as large as the store, too much for memory.
    await db.rows("PRAGMA temp_store = FILE")
    try:
        await db.rows("VACUUM")
    finally:
        await db.rows("PRAGMA temp_store = MEMORY")
    for _ in range(_CHECKPOINT_TRIES):
        if not await db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            return
        await asyncio.sleep(1)
    raise StoreError(
        f"The records are removed, but another program is reading {db.path}, so its log still"
        " holds their text. Close that program and run the same command again."
    )

"""Sets aside what an older reader made of rows that a better one reads differently.

A request is removed. An entry stays, to be fetched by its id and forgotten with its session.
"""

from collections.abc import Container, Iterable

from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.records import Request
from ctx_mcp.store.chunks import add_chunks, remove_chunks
from ctx_mcp.store.corrections import retitle_without
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.entries import StoredEntry, load_texts, select_entries
from ctx_mcp.store.packing import pack_entry
from ctx_mcp.store.requests import remove_requests, select_requests
from ctx_mcp.store.sessions import share_with_forks


class OldRecords(Struct):
    session: str
    entries: list[StoredEntry]
    requests: list[Request]


async def with_old_records(db: Database, sessions: Iterable[str], version: int) -> set[str]:
    """Those of the sessions that hold a record from a reader before `version`."""
    sql = f"""SELECT id FROM sessions s WHERE id IN {EACH} AND EXISTS (
                  SELECT 1 FROM session_entries l JOIN entries e ON e.n = l.entry
                  WHERE l.session = s.n AND e.version < ?
                  UNION ALL SELECT 1 FROM requests WHERE session = s.n AND version < ?)"""
    return set(await db.column(sql, [json_list(sessions), version, version]))


async def old_records(
    db: Database, session: str, version: int, but: Container[tuple[str, str]]
) -> OldRecords | None:
    """The session's records from readers before `version`, other than these, by session and id."""
    entries = await select_entries(
        db,
        """JOIN session_entries l ON l.entry = e.n JOIN sessions s ON s.n = l.session
           WHERE s.id = ? AND e.version < ? AND NOT l.superseded""",
        [session, version],
    )
    requests = await select_requests(db, "WHERE s.id = ? AND r.version < ?", [session, version])
    old = OldRecords(
        session,
        [each for each in entries if (session, each.id) not in but],
        [each for each in requests if (session, each.id) not in but],
    )
    return old if old.entries or old.requests else None


async def supersede(db: Database, old: OldRecords) -> None:
    await remove_requests(db, old.requests)
    ids = json_list(each.id for each in old.entries)
    await db.rows(
        f"""UPDATE session_entries SET superseded = 1
            WHERE session = (SELECT n FROM sessions WHERE id = ?)
            AND entry IN (SELECT n FROM entries WHERE id IN {EACH})""",
        [old.session, ids],
    )
    await share_with_forks(db, [old.session])
    await retitle_without(db, old.session, old.entries)
    unused = await select_entries(
        db,
        f"""WHERE e.id IN {EACH} AND e.searchable AND NOT EXISTS (
                SELECT 1 FROM session_entries WHERE entry = e.n AND NOT superseded)""",
        [ids],
    )
    for entry in unused:
        await load_texts(db, [entry], "seen", "original", "block")
        await remove_chunks(db, [entry.n])
        await add_chunks(db, [(entry.n, pack_entry(replace(entry, searchable=False)).chunks())])
        await db.rows("UPDATE entries SET searchable = 0 WHERE n = ?", [entry.n])

"""Finds stored entries, and loads their texts."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from ctx_mcp.records import Entry
from ctx_mcp.store.chunks import Part, unpack
from ctx_mcp.store.database import EACH, Database, Parameters, json_list

FIELDS = (
    *("id", "at", "role", "kind", "parent", "continues", "position", "agent", "tool", "call_id"),
    *("saved_as", "stub_of", "failed", "partial", "searchable", "copied", "folder"),
)
"""The columns of `entries` that are fields of `Entry`."""

COLUMNS = ("n", *FIELDS, "seen_bytes", "has_original", "whole_bytes", "whole_lines")
_SELECTED = ", ".join(f"e.{column}" for column in COLUMNS)
_LOADED_BYTES = 4_000_000

_HOME_SESSION = """(
    SELECT s.id FROM session_entries l JOIN sessions s ON s.n = l.session WHERE l.entry = e.n
    ORDER BY s.forked_from IS NOT NULL, s.started_at, s.last_at, s.id LIMIT 1
)"""
"""The session to name for entry `e`, which several may share."""


class StoredEntry(Entry, gc=False):
    """An entry as the store knows it. `load_texts` fills in `text`, `original` and `block`."""

    n: int = 0
    seen_bytes: int = 0
    has_original: bool = False
    whole_bytes: int = 0
    whole_lines: int = 0

    @property
    def whole_part(self) -> Part:
        return "original" if self.has_original else "seen"


async def select_entries(db: Database, clauses: str, parameters: Parameters) -> list[StoredEntry]:
    """For this package's modules: the entries `e` that `clauses` pick."""
    sql = f"SELECT {_SELECTED}, {_HOME_SESSION} FROM entries e {clauses}"
    return list(map(_stored, await db.rows(sql, parameters)))


async def entries_by_id(db: Database, ids: Iterable[str]) -> list[StoredEntry]:
    return await select_entries(db, f"WHERE e.id IN {EACH}", [json_list(ids)])


async def entries_named(db: Database, name: str, file_name: str) -> list[StoredEntry]:
    """The entries that `name` is the id or call id of, or that were saved as `file_name`."""
    return await select_entries(
        db,
        "WHERE e.id = ? OR e.call_id = ? OR e.saved_as = ? ORDER BY e.at, e.n",
        [name, name, file_name],
    )


async def call_of(db: Database, result: StoredEntry) -> StoredEntry | None:
    """The latest call with the result's call id in one of its sessions, since logs reuse ids."""
    calls = await select_entries(
        db,
        """WHERE e.call_id = ? AND e.kind = 'call' AND EXISTS (
               SELECT 1 FROM session_entries a JOIN session_entries b USING (session)
               WHERE a.entry = e.n AND b.entry = ?)
           ORDER BY e.n > ?, e.n DESC LIMIT 1""",
        [result.call_id, result.n, result.n],
    )
    return calls[0] if calls else None


async def result_of(db: Database, call: StoredEntry) -> StoredEntry | None:
    """The first result with the call's id in one of its sessions that answers no other call."""
    results = await select_entries(
        db,
        """WHERE e.call_id = ? AND e.kind = 'result' AND EXISTS (
               SELECT 1 FROM session_entries a JOIN session_entries b USING (session)
               WHERE a.entry = e.n AND b.entry = ? AND NOT a.superseded)
           ORDER BY e.n < ?, e.n LIMIT 1""",
        [call.call_id, call.n, call.n],
    )
    answered = await call_of(db, results[0]) if results else None
    return results[0] if answered and answered.n == call.n else None


async def last_replies(db: Database, sessions: Iterable[str], until: int) -> dict[str, StoredEntry]:
    """By session, the main thread's last reply before `until`, with its text."""
    pairs = await db.rows(
        f"""SELECT s.id, (
                SELECT e.id FROM session_entries l CROSS JOIN entries e ON e.n = l.entry
                WHERE l.session = s.n AND e.kind = 'assistant' AND e.agent = '' AND e.at < ?
                AND e.seen_bytes > 2 AND NOT l.superseded ORDER BY l.entry DESC LIMIT 1)
            FROM sessions s WHERE s.id IN {EACH}""",
        [until, json_list(sessions)],
    )
    replies = {each.id: each for each in await entries_by_id(db, (id for _, id in pairs))}
    await load_texts(db, list(replies.values()))
    return {session: replies[id] for session, id in pairs if id in replies}


async def stubs_of(db: Database, whole: StoredEntry) -> list[StoredEntry]:
    return await select_entries(db, "WHERE e.stub_of = ? ORDER BY e.at, e.n", [whole.id])


async def session_entries(
    db: Database, session: str, kinds: Iterable[str] | None = None, *, with_copies: bool = True
) -> list[StoredEntry]:
    """A session's entries in order of time, its subagents' among them."""
    # One JSON text is read several times quicker than a row for each entry.
    packed = await db.value(
        f"""SELECT json_group_array(json_array({_SELECTED}, s.id)) FROM sessions s
            JOIN session_entries l ON l.session = s.n JOIN entries e ON e.n = l.entry
            WHERE s.id = ? AND NOT l.superseded AND ({with_copies} OR NOT e.copied)
            {"" if kinds is None else f"AND e.kind IN {EACH}"}""",
        [session] if kinds is None else [session, json_list(kinds)],
    )
    return sorted(map(_stored, msgspec.json.decode(packed)), key=attrgetter("at", "n"))


async def last_prompt_time(db: Database, session: str, until: int) -> int | None:
    at: int | None = await db.value(
        """SELECT max(e.at) FROM sessions s JOIN session_entries l ON l.session = s.n
           JOIN entries e ON e.n = l.entry WHERE s.id = ? AND e.kind = 'user' AND e.at <= ?""",
        [session, until],
    )
    return at


async def host_links(db: Database, host: str) -> list[tuple[str, str | None, str, int]]:
    """Each entry of the host's sessions, oldest first: its id, parent, session and time."""
    return await db.rows(
        """SELECT e.id, e.parent, s.id, e.at FROM sessions s
           JOIN session_entries l ON l.session = s.n JOIN entries e ON e.n = l.entry
           WHERE s.host = ? ORDER BY s.n, e.n""",
        [host],
    )


async def load_texts(db: Database, entries: Sequence[StoredEntry], *parts: Part) -> None:
    """Fill in the named parts; by default, only what the model saw."""
    pieces: defaultdict[int, dict[str, list[bytes]]] = defaultdict(dict)
    for n, part, size, packed, body in await db.rows(
        f"""SELECT entry, part, size, packed, body FROM chunks
            WHERE entry IN {EACH} AND part IN {EACH} ORDER BY entry, part, offset""",
        [json_list(entry.n for entry in entries), json_list(parts or ["seen"])],
    ):
        pieces[n].setdefault(part, []).append(unpack(packed, body)[:size])
    for entry in entries:
        fill_texts(entry, pieces[entry.n], with_original=entry.has_original and "original" in parts)


def fill_texts(entry: Entry, pieces: dict[str, list[bytes]], *, with_original: bool) -> None:
    """`pieces` holds each part's chunks, in order. An empty original has no chunks."""
    if "seen" in pieces:
        entry.text = b"".join(pieces["seen"]).decode()
    if with_original:
        entry.original = b"".join(pieces.get("original", ()))
    if "block" in pieces:
        entry.block = msgspec.json.decode(b"".join(pieces["block"]))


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


def _stored(row: Sequence[Any]) -> StoredEntry:
    n, id, at, role, kind, parent, continues, position, agent, tool, call_id, *rest = row
    saved_as, stub_of, failed, partial, searchable, copied, folder, *rest = rest
    seen, has_original, whole_bytes, whole_lines, session = rest
    return StoredEntry(
        *(id, session, at, role, kind, "", None, None, parent, bool(continues), position, agent),
        *(tool, call_id, saved_as, stub_of, bool(failed), bool(partial), bool(searchable)),
        *(bool(copied), folder, n, seen, bool(has_original), whole_bytes, whole_lines),
    )

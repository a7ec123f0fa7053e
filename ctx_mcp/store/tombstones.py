"""What `forget` leaves behind, so that nothing brings a record back. None of it is text.

A record is known by its id. A fork may give its copy a new id, so an entry of a host's transcript
is also known by its time together with a hash of its start.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import chain

from msgspec import Struct, field

from ctx_mcp.projects import Place, path_key
from ctx_mcp.records import Request, Session, entry_id
from ctx_mcp.store.chunks import unpack
from ctx_mcp.store.conversations import AGENT
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.packing import PackedEntry

_AT_ONCE = 1000
_HASHED_BYTES = 16_000
"""A text's first chunk holds at least this much of it."""


class TimeLimits(Struct):
    """The times before which records are refused, also those that were never stored."""

    by_session: dict[str, int] = field(default_factory=dict)
    by_folder: list[tuple[str | None, int]] = field(default_factory=list)
    """Each folder's key, or None for everywhere."""

    def of(self, session: Session, *places: Place | None) -> int:
        limit = max(self.by_session.get(id or "", 0) for id in (session.id, session.subagent_of))
        for key, before in self.by_folder:
            if before > limit and (key is None or any(p and p.is_under(key) for p in places)):
                limit = before
        return limit


async def mark_sessions(db: Database, limits: Mapping[str, int]) -> None:
    """A marked session also takes no title from its host, which may draw on forgotten text."""
    rows = [(session, None, before) for session, before in limits.items()]
    await db.insert("INSERT INTO forgotten {}", rows)


async def mark_entries(
    db: Database, entries: Collection[int], links: list[tuple[int, int]]
) -> None:
    """Call this before removing the entries. `links` are the sessions and entries just parted."""
    numbers = list(entries)
    for start in range(0, len(numbers), _AT_ONCE):
        rows = await db.rows(
            f"""SELECT e.id, e.at, c.packed, c.body FROM entries e
                LEFT JOIN chunks c ON c.n = (SELECT min(n) FROM chunks WHERE entry = e.n)
                WHERE e.n IN {EACH}""",
            [json_list(numbers[start : start + _AT_ONCE])],
        )
        marks = [
            (id, at, body and text_hash(unpack(packed, body))) for id, at, packed, body in rows
        ]
        await db.insert("INSERT OR REPLACE INTO forgotten_records {}", marks)
    await db.insert(
        f"""INSERT OR IGNORE INTO forgotten_texts SELECT s.id, hash FROM ({{}}) link
            JOIN sessions s ON s.n = link.column1 AND s.host = '{AGENT}'
            JOIN entries e ON e.n = link.column2 JOIN forgotten_records mark ON mark.id = e.id""",
        links,
    )


async def forgotten_texts(db: Database, session: str) -> set[int]:
    return set(await db.column("SELECT hash FROM forgotten_texts WHERE session = ?", [session]))


async def mark_refused(db: Database, entries: Sequence[PackedEntry]) -> None:
    """An entry that is stored gets no mark."""
    await db.insert(
        """INSERT OR IGNORE INTO forgotten_records SELECT * FROM ({})
           WHERE NOT EXISTS (SELECT 1 FROM entries WHERE id = column1)""",
        [(each.id, each.at, _start_of(each)) for each in entries],
    )


async def mark_ids(db: Database, ids: Iterable[str]) -> None:
    """An entry that is stored gets no mark."""
    await db.rows(
        """INSERT OR IGNORE INTO forgotten_records SELECT value, NULL, NULL FROM json_each(?)
           WHERE NOT EXISTS (SELECT 1 FROM entries WHERE id = value)""",
        [json_list(ids)],
    )


async def mark_requests(db: Database, requests: Iterable[tuple[str, int, str | None]]) -> None:
    """Each is a request's id, time and `after`."""
    await mark_ids(db, (name for request in requests for name in _names_of(*request)))


async def unmark(db: Database, ids: Iterable[str]) -> None:
    await db.rows(f"DELETE FROM forgotten_records WHERE id IN {EACH}", [json_list(ids)])


async def marked(db: Database, ids: Iterable[str]) -> set[str]:
    sql = f"SELECT id FROM forgotten_records WHERE id IN {EACH}"
    return set(await db.column(sql, [json_list(ids)]))


async def renamed_copies(db: Database, entries: Sequence[PackedEntry]) -> set[str]:
    """The ids of the entries that have a forgotten entry's time and text, and are not stored."""
    sql = f"SELECT at, hash FROM forgotten_records WHERE at IN {EACH}"
    marks = set(await db.rows(sql, [json_list({each.at for each in entries})]))
    times = {at for at, _ in marks}
    ids = {each.id for each in entries if each.at in times and (each.at, _start_of(each)) in marks}
    stored = f"SELECT id FROM entries WHERE id IN {EACH}"
    return ids.difference(await db.column(stored, [json_list(ids)])) if ids else ids


async def forgotten_requests(db: Database, requests: Sequence[Request]) -> list[Request]:
    names = [_names_of(each.id, each.at, each.after) for each in requests]
    known = await marked(db, chain(*names))
    return [each for each, own in zip(requests, names, strict=True) if not known.isdisjoint(own)]


async def unmarked_files(db: Database) -> list[str]:
    """The files of the sessions that format 3 forgot, unless one limit covers their forks too."""
    paths = await db.column(
        """SELECT path FROM files WHERE version = 1 AND session IN (
               SELECT session FROM forgotten WHERE before NOT IN (
                   SELECT before FROM forgotten WHERE session IS NULL AND project IS NULL))"""
    )
    return list(map(os.fsdecode, paths))


async def has_any(db: Database) -> bool:
    return bool(await db.value("SELECT 1 FROM forgotten LIMIT 1"))


async def all_marks(db: Database) -> tuple[set[str], set[str]]:
    """The ids of the marked sessions, and those of the marked records."""
    sessions = await db.column("SELECT session FROM forgotten WHERE session IS NOT NULL")
    return set(sessions), set(await db.column("SELECT id FROM forgotten_records"))


async def time_limits(db: Database, sessions: Collection[Session]) -> TimeLimits:
    names = [name for session in sessions for name in (session.id, session.subagent_of)]
    limits = TimeLimits()
    for session, project, before in await db.rows(
        f"SELECT * FROM forgotten WHERE session IS NULL OR session IN {EACH}", [json_list(names)]
    ):
        if session is None:
            limits.by_folder.append((path_key(project) if project else None, before))
        else:
            limits.by_session[session] = max(before, limits.by_session.get(session, 0))
    return limits


def _names_of(request: str, at: int, after: str | None) -> list[str]:
    """Relays give one id to many requests, so the time or the context must agree as well."""
    given = request.partition("~")[0]
    return [entry_id(given, fact) for fact in (at, after) if fact is not None]


def _start_of(entry: PackedEntry) -> int | None:
    first = next(iter(entry.chunks()), None)
    return text_hash(unpack(first.packed, first.body)) if first else None


def text_hash(text: bytes) -> int:
    return int.from_bytes(blake2b(text[:_HASHED_BYTES], digest_size=8).digest(), signed=True)

"""Reads the entries' sizes and links, without their texts, for explaining a bill."""

from itertools import starmap
from typing import Self

import msgspec
from msgspec import Struct

from ctx_mcp.records import Entry, Request
from ctx_mcp.store.database import Database
from ctx_mcp.store.requests import select_requests

_MEDIA_BLOCK_BYTES = 1000


class ContextItem(Struct, gc=False):
    """An entry, as something that takes room in a context."""

    id: str
    parent: str | None
    kind: str
    tool: str | None
    seen_bytes: int
    opaque: bool
    """The entry holds more than its text: an image, a tool's definition, an encrypted summary."""

    @classmethod
    def of(cls, entry: Entry) -> Self:
        """What `context_items` would give for the entry once it was stored."""
        size = len(entry.text.encode(errors="replace"))
        if entry.kind == "summary" or entry.role == "assistant" or entry.block is None:
            opaque = entry.kind == "summary" and not size
        else:
            opaque = not size or len(msgspec.json.encode(entry.block)) > _MEDIA_BLOCK_BYTES
        return cls(entry.id, entry.parent, entry.kind, entry.tool, size, opaque)


async def context_items(db: Database, session: str) -> dict[str, ContextItem]:
    rows = await db.rows(
        """SELECT e.id, e.parent, e.kind, e.tool, e.seen_bytes, CASE
               WHEN e.kind = 'summary' THEN e.seen_bytes = 0
               WHEN e.role = 'assistant' THEN 0
               ELSE EXISTS (SELECT 1 FROM chunks c WHERE c.entry = e.n AND c.part = 'block'
                            AND (e.seen_bytes = 0 OR c.size > ?)) END
           FROM sessions s JOIN session_entries l ON l.session = s.n
           JOIN entries e ON e.n = l.entry WHERE s.id = ?""",
        [_MEDIA_BLOCK_BYTES, session],
    )
    return {item.id: item for item in starmap(ContextItem, rows)}


async def requests_with_ancestors(db: Database, session: str) -> list[Request]:
    """The requests of the session and of any that it may be a fork of, oldest first."""
    return await select_requests(
        db,
        """WHERE r.n IN (
               WITH RECURSIVE line (n, forked_from) AS (
                   SELECT n, forked_from FROM sessions WHERE id = ?
                   UNION SELECT p.n, p.forked_from FROM line
                   JOIN sessions p ON p.id = line.forked_from)
               SELECT n FROM requests WHERE session IN (SELECT n FROM line)
               UNION SELECT shared.n FROM request_claims c
               JOIN requests shared ON shared.id = c.request
               WHERE c.session IN (SELECT n FROM line))
           ORDER BY r.at, r.n""",
        [session],
    )

"""Reads from the store what a summary needs of a session, and no more."""

from ctx_mcp.recall.turns.stored import entries_in_order
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry, load_texts

_ALL_BYTES = 6_000_000
"""Once the newer entries come to this, older ones are read only if they are small."""
_SMALL_BYTES = 4000
_LARGEST_BYTES = 2_000_000


async def load_session(db: Database, session: str) -> list[StoredEntry]:
    """Every entry, so that the chain is whole; those not worth reading have no text."""
    entries = await entries_in_order(db, session)
    seen, unseen, total = list[StoredEntry](), list[StoredEntry](), 0
    for entry in reversed(entries):
        if entry.kind == "system" or (entry.agent and entry.kind not in ("call", "result")):
            continue
        size = entry.seen_bytes or entry.whole_bytes
        is_bulk = entry.kind in ("result", "thinking") and size > _SMALL_BYTES
        is_remote = not entry.failed and (entry.agent or total > _ALL_BYTES)
        if is_bulk and (is_remote or size > _LARGEST_BYTES):
            continue
        total += size
        (seen if entry.seen_bytes else unseen).append(entry)
    await load_texts(db, seen)
    await load_texts(db, unseen, "original")
    return entries

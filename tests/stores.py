"""Looks inside the scratch store."""

import asyncio
import sqlite3
from contextlib import closing

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.entries import block_from_entry
from ctx_mcp.settings import load_settings
from ctx_mcp.store.chunks import unpack
from ctx_mcp.store.entries import load_texts, session_entries
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.importing import find_transcripts, read_records
from ctx_mcp.sync.sync import Sync


async def synced(store):
    sync = Sync(store)
    await sync.look()
    await sync.read_all()
    return sync


def stored_entries(session):
    async def load():
        async with open_store(load_settings()) as store:
            await synced(store)
            entries = await session_entries(store.db, session)
            await load_texts(store.db, entries, "seen", "original", "block")
            return entries

    return asyncio.run(load())


def query(sql, *parameters):
    with closing(sqlite3.connect(load_settings().store_path, isolation_level=None)) as db:
        return db.execute(sql, parameters).fetchall()


def dump():
    """Every row that a user's answers come from."""
    tables = ("sessions", "entries", "session_entries", "chunks", "requests", "session_usage")
    return {table: query(f"SELECT * FROM {table}") for table in tables}


def contents():
    """The bytes of all the store's files, and its texts unpacked."""
    folder = load_settings().store_path.parent
    files = [file.read_bytes() for file in folder.rglob("*") if file.is_file()]
    return b"".join(files + [unpack(*row) for row in query("SELECT packed, body FROM chunks")])


def assert_intact():
    assert query("PRAGMA integrity_check") == [("ok",)]
    query("INSERT INTO search (search) VALUES ('integrity-check')")
    assert not query(
        """SELECT id FROM entries e WHERE whole_bytes != (SELECT coalesce(sum(size), 0) FROM chunks
           WHERE entry = e.n AND part = iif(has_original, 'original', 'seen'))"""
    )
    assert not query("SELECT n FROM entries EXCEPT SELECT entry FROM session_entries")
    assert query("SELECT count(*) FROM requests") == query(
        "SELECT coalesce(sum(requests), 0) FROM session_usage"
    )


def read_path(path):
    """The records that an import would find in one file."""
    found = find_transcripts([path])
    for why in found.problems.values():
        raise CtxError(why)
    [transcript] = found.transcripts.values()
    return read_records(transcript)


def as_stored(entries):
    """Their messages, without what `history_of` mends for the API."""
    messages = []
    for entry in entries:
        if not (entry.continues and messages):
            messages.append({"role": entry.role, "content": []})
        messages[-1]["content"].append(block_from_entry(entry))
    return messages

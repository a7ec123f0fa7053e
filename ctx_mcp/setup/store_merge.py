"""Adds one store to another, by way of `export` and `import`. It can be stopped and repeated."""

from contextlib import AsyncExitStack
from pathlib import Path

from ctx_mcp.errors import CtxError, StoreError
from ctx_mcp.recall.export import archive_lines
from ctx_mcp.records import Session
from ctx_mcp.settings import Settings, load_settings
from ctx_mcp.store.captures import note_calls, wrapped_calls
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import session_entries
from ctx_mcp.store.forget import forget_as
from ctx_mcp.store.migrate import first_damage
from ctx_mcp.store.requests import session_requests
from ctx_mcp.store.sessions import Scope, latest_sessions
from ctx_mcp.store.store import Store, open_store
from ctx_mcp.sync.importing import find_transcripts, import_found
from ctx_mcp.sync.spool import collect

_NO_LIMIT = -1


class UnreadableStore(CtxError):
    """Trying again would not help."""


async def merge_store(source: Path, settings: Settings) -> None:
    """What either store was told to forget is forgotten in the result."""
    async with AsyncExitStack() as stack:
        try:
            other = await stack.enter_async_context(open_store(load_settings(source)))
            if damage := await first_damage(other.db):
                raise UnreadableStore(damage)
        except StoreError as error:
            raise UnreadableStore(str(error)) from error
        await collect(other)
        store = await stack.enter_async_context(open_store(settings))
        await forget_as(store, other.db)
        sessions = await latest_sessions(other.db, Scope(), _NO_LIMIT)
        for session in sorted(sessions, key=lambda each: (each.started_at, each.id)):
            # Both stores have read the same transcripts, so few sessions need copying.
            if await _holdings(other.db, session) - await _holdings(store.db, session):
                await _copy(other, store, session)
            known = await wrapped_calls(store.db, session.id)
            calls = await wrapped_calls(other.db, session.id)
            if new := [call for call in calls if call not in known]:
                await note_calls(store, session, new)


async def _holdings(db: Database, session: Session) -> set[object]:
    entries = await session_entries(db, session.id)
    requests = await session_requests(db, [session.id])
    return {*((each.id, each.whole_bytes) for each in entries), *(each.id for each in requests)}


async def _copy(source: Store, target: Store, session: Session) -> None:
    archive = source.path.with_name("session.jsonl")
    with archive.open("wb") as file:
        async for line in archive_lines(source.db, [session]):
            file.write(line)
    found = find_transcripts([archive])
    await import_found(target, found, lambda progress: found.problems.update(progress.problems))
    for why in found.problems.values():
        raise UnreadableStore(f"session {session.id}: {why}")

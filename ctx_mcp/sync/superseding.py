"""Finds what an older reader misread in a Codex rollout, once a better one has read all of it.

A record is superseded only if its row is still in the file and gives another record, or none. So
history that a rewrite took out of the file stays, and so does what a hook stored.
"""

import asyncio
from collections.abc import Mapping, Sequence

from ctx_mcp.errors import CtxError
from ctx_mcp.sources.codex import FORMAT
from ctx_mcp.sources.codex.inventory import take_inventory
from ctx_mcp.store.admission import excluded_sessions
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import load_texts
from ctx_mcp.store.files import UNFINISHED, Cursor
from ctx_mcp.store.packing import Packed
from ctx_mcp.store.save import Write
from ctx_mcp.store.store import Store
from ctx_mcp.store.superseded import OldRecords, old_records, supersede, with_old_records


async def set_aside(
    store: Store, packed: Packed, cursors: Sequence[Cursor], earlier: Mapping[str, Cursor]
) -> Write | None:
    """The write to commit with this step. `earlier` has the files' cursors before the read."""
    # A reader that lost a fork's header filed its rows under the parent.
    files = {
        (session, each.path)
        for each in cursors
        if each.format == FORMAT.host and each.stamp != UNFINISHED
        if earlier[each.path].version < each.version == FORMAT.version
        for session in (each.session, earlier[each.path].session)
        if session
    }
    if not files:
        return None
    outdated = await with_old_records(store.db, (each for each, _ in files), FORMAT.version)
    if not outdated:
        return None
    given = {link[:2] for link in packed.links} | {(r.session, r.id) for r in packed.requests}
    found = []
    for session, path in sorted(files):
        if session in outdated:
            old = await old_records(store.db, session, FORMAT.version, given)
            if old and await _keep_misread(store.db, old, path):
                found.append(old)

    async def write(db: Database) -> None:
        for old in found:
            # What would take the place of an excluded session's records is not stored.
            if not await excluded_sessions(db, store.settings, [old.session]):
                await supersede(db, old)

    return write


async def _keep_misread(db: Database, old: OldRecords, path: str) -> bool:
    """Narrow `old` to the misreadings of this file. False if there are none."""
    try:
        file = await asyncio.to_thread(take_inventory, path)
    except CtxError:
        return False  # The read itself reports why.
    entries = [each for each in old.entries if not file.gives(old.session, each.id)]
    entries = [each for each in entries if each.at in file.times]
    await load_texts(db, entries)
    old.entries = [each for each in entries if file.has_content_of(each)]
    requests = (each for each in old.requests if not file.gives(old.session, each.id))
    old.requests = [each for each in requests if file.has_row_of(each)]
    return bool(old.entries or old.requests)

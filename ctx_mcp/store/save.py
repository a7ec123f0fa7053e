"""Puts a batch of records into the store."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Sequence

from msgspec.structs import replace

from ctx_mcp.records import Batch, Session
from ctx_mcp.store.admission import admit
from ctx_mcp.store.chunks import add_chunks, remove_chunks
from ctx_mcp.store.corrections import TITLE_LENGTH, correct_entries, corrected
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.entries import COLUMNS, StoredEntry, entries_by_id, load_texts
from ctx_mcp.store.file_records import add_file_records
from ctx_mcp.store.files import Cursor, save_cursors
from ctx_mcp.store.merge import may_improve, merge, outranks
from ctx_mcp.store.packing import Packed, PackedEntry, pack, pack_entry
from ctx_mcp.store.prices import price
from ctx_mcp.store.requests import add_requests
from ctx_mcp.store.sessions import add_sessions, share_with_forks, titled_since
from ctx_mcp.store.store import Store
from ctx_mcp.text.masking import masked_line

Write = Callable[[Database], Awaitable[None]]


async def save(store: Store, batch: Batch, also: Write | None = None) -> bool:
    """Commit the batch, and `also` with it. False if some was kept out: excluded, or forgotten."""
    small = sum(len(entry.original or entry.text) for entry in batch.entries) < 200_000
    packed = pack(batch) if small else await asyncio.to_thread(pack, batch)
    return await save_packed(store, packed, also=also)


async def save_packed(
    store: Store, packed: Packed, cursors: Sequence[Cursor] = (), also: Write | None = None
) -> bool:
    """As `save`, and in the same transaction note how far the files have been read."""
    tariffs = await price(store, packed.requests)

    async def write(db: Database) -> bool:
        admission = await admit(db, store.settings, packed)
        kept = admission.packed
        described = _described(kept, await titled_since(db, kept.sessions.values()))
        sessions = await add_sessions(db, described, _first_prompts(kept))
        entries = await _add_entries(db, kept)
        is_whole = kept.record_count == packed.record_count
        if not is_whole:
            await _note_folders(db, packed)
        await _link(db, kept, sessions, entries)
        await add_file_records(db, kept.file_records, packed.revisions.version or 1)
        await add_requests(db, kept.requests, sessions, packed.revisions.version)
        await db.insert("INSERT OR IGNORE INTO tariffs {}", tariffs)
        await save_cursors(db, store.settings, cursors, admission.excluded)
        if also:
            await also(db)
        return is_whole

    return await store.write(write)


def _described(packed: Packed, keep_titles: Container[str]) -> list[Session]:
    """The batch's sessions, with the times of their records."""
    times: dict[str, list[int]] = {id: [] for id in packed.sessions}
    for session, _, at in packed.links:
        times[session].append(at)
    for request in packed.requests:
        times[request.session].append(request.at)
    return [
        replace(
            each,
            title=None if id in keep_titles else each.title,
            branch=None if id in keep_titles else each.branch,
            # An exported fork states its start, which is later than the entries that it inherits.
            started_at=each.started_at or min(times[id], default=None),
            last_at=max(times[id], default=None),
        )
        for id, each in packed.sessions.items()
    ]


def _first_prompts(packed: Packed) -> dict[str, str]:
    firsts = {session: words for session, _, words in reversed(packed.prompts)}
    return {session: masked_line(words, TITLE_LENGTH) for session, words in firsts.items()}


async def _add_entries(db: Database, packed: Packed) -> dict[str, int]:
    """Returns each entry's row number, by id."""
    revisions = packed.revisions
    if revisions.withdrawn:
        gone = await entries_by_id(db, revisions.withdrawn)
        await _take_out(db, gone)
        unlink = f"DELETE FROM session_entries WHERE entry IN {EACH}"
        await db.rows(unlink, [json_list(each.n for each in gone)])
    entries, version = packed.entries, revisions.version
    if not entries:
        return {}
    stored = {old.id: old for old in await entries_by_id(db, (each.id for each in entries))}
    again = [(stored[each.id], each.unpacked()) for each in entries if each.id in stored]
    stale = await correct_entries(db, again, version, _first_prompts(packed) if again else {})
    moved = _behind_new_ones(entries, stored, stale) if stale else set()
    numbers = {id: old.n for id, old in stored.items()}
    last = await db.value("SELECT coalesce(max(n), 0) FROM entries")
    for each in entries:
        if each.id not in stored or each.id in moved:
            numbers[each.id] = last = last + 1
    writes = [(numbers[each.id], each) for each in entries if each.id not in stored]
    kept_versions: dict[str, int] = {}
    if improved := [
        (old, new)
        for old, new in again
        if stale.get(old.id) or old.id in moved or may_improve(old, new)
    ]:
        before = await _take_out(db, [old for old, _ in improved])
        kept_versions = {old.id: before[old.id] for old, new in improved if outranks(old, new)}
        for old, new in improved:
            joined = corrected(old, new) if stale.get(old.id) else merge(old, new)
            writes.append((numbers[old.id], pack_entry(joined)))
        moves = [(numbers[id], stored[id].n) for id in moved]
        await db.each("UPDATE session_entries SET entry = ? WHERE entry = ?", moves)
    rows = [(n, *each.columns, kept_versions.get(each.id, version)) for n, each in writes]
    await db.insert(f"INSERT INTO entries ({', '.join(COLUMNS)}, version) {{}}", rows)
    await add_chunks(db, ((n, each.chunks()) for n, each in writes))
    await db.insert(
        "UPDATE entries SET parent = new.column2 FROM ({}) new WHERE id = new.column1",
        list(revisions.parents.items()),
    )
    return numbers


def _behind_new_ones(
    entries: list[PackedEntry], stored: dict[str, StoredEntry], stale: Container[str]
) -> set[str]:
    """The stored entries after a recovered one of the same time. Their numbers give the order."""
    late, moved = dict[str | None, int](), set()
    for each in entries:
        old = stored.get(each.id)
        if old is None:
            late[each.id] = each.at
        elif old.id in stale and late.get(old.parent) == old.at:
            late[old.id] = old.at
            moved.add(old.id)
    return moved


async def _note_folders(db: Database, packed: Packed) -> None:
    """A record that is kept out may be stored from before. `forget` needs its folder to find it."""
    entries = [(each.folder, each.id) for each in packed.entries if each.folder]
    await db.each("UPDATE entries SET folder = ? WHERE id = ? AND folder IS NULL", entries)
    await db.each(
        "UPDATE requests SET folder = ? WHERE id = ? AND at = ? AND folder IS NULL",
        [(each.folder, each.id, each.at) for each in packed.requests if each.folder],
    )


async def _take_out(db: Database, entries: list[StoredEntry]) -> dict[str, int]:
    """Load the entries whole and remove them. Returns their readers' versions, by id."""
    numbers = [entry.n for entry in entries]
    await load_texts(db, entries, "seen", "original", "block")
    await remove_chunks(db, numbers)
    sql = f"DELETE FROM entries WHERE n IN {EACH} RETURNING id, version"
    return dict(await db.rows(sql, [json_list(numbers)]))


async def _link(
    db: Database, packed: Packed, sessions: dict[str, int], entries: dict[str, int]
) -> None:
    links = [(sessions[session], entries[entry]) for session, entry, _ in packed.links]
    # A superseded entry is back in use if a rewritten file gives it, but not if an export does.
    is_current = (packed.revisions.version or 1) > 1
    await db.insert(
        f"""INSERT INTO session_entries (session, entry) {{}}
            ON CONFLICT DO UPDATE SET superseded = 0 WHERE superseded AND {is_current}""",
        links,
    )
    # A capture joins each session that shows its stub, whichever of the two came first.
    wholes = [
        each.stub_of or each.id for each in packed.entries if each.stub_of or each.has_original
    ]
    # A fork's copy of an entry lacks `stub_of`, so read that from the merged entry.
    replays = [each.id for each in packed.entries if each.copied]
    if wholes or replays:
        await db.rows(
            f"""INSERT OR IGNORE INTO session_entries (session, entry)
                SELECT l.session, whole.n FROM entries stub
                JOIN entries whole ON whole.id = stub.stub_of
                JOIN session_entries l ON l.entry = stub.n
                WHERE stub.stub_of IN {EACH} OR stub.id IN {EACH}""",
            [json_list(wholes), json_list(replays)],
        )
    await share_with_forks(db, sessions)

"""Puts a batch of records into the store."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from mmap import mmap
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Batch, Entry, Request, Session
from ctx_mcp.store.admission import admitted_from, partly_forgotten
from ctx_mcp.store.chunks import Chunk, add_chunks, count_lines, remove_chunks, split
from ctx_mcp.store.database import EACH, Database, listed
from ctx_mcp.store.entries import FIELDS, StoredEntry, entries_by_id, load_texts
from ctx_mcp.store.files import Cursor, save_cursors
from ctx_mcp.store.merge import may_improve, merge
from ctx_mcp.store.prices import price
from ctx_mcp.store.requests import add_requests, without_repeats
from ctx_mcp.store.sessions import add_sessions, share_with_forks
from ctx_mcp.store.store import Store
from ctx_mcp.text import layout
from ctx_mcp.text.boilerplate import own_words
from ctx_mcp.text.masking import mask

MAX_RESULT_BYTES = 512_000_000
_PACK_AHEAD_BYTES = 4_000_000
"""A larger text is cut up while it is written, so that memory stays flat."""
_TITLE_LENGTH = 80

_fields_of = attrgetter(*FIELDS)


class _PackedEntry(Struct):
    entry: Entry
    row: tuple[Any, ...]
    chunks: Iterable[Chunk]


class Packed(Struct):
    """A batch with the slow work done, ready for a short transaction."""

    sessions: dict[str, Session]
    entries: list[_PackedEntry]
    links: list[tuple[str, str, int]]
    """Session id, entry id and time."""
    requests: list[Request]
    prompts: list[Entry]
    """What users wrote, once for each session that holds it. The first is its default title."""


Write = Callable[[Database], Awaitable[None]]


async def save(store: Store, batch: Batch, also: Write | None = None) -> bool:
    """Commit the batch, and `also` with it. False if some was kept out: excluded, or forgotten."""
    small = sum(len(entry.original or entry.text) for entry in batch.entries) < 200_000
    packed = pack(batch) if small else await asyncio.to_thread(pack, batch)
    return await save_packed(store, packed, also=also)


def pack(batch: Batch) -> Packed:
    """Needs no store, so that a thread can do it while the batch before is being written."""
    unique: dict[str, Entry] = {}
    for entry in batch.entries:
        unique[entry.id] = merge(unique[entry.id], entry) if entry.id in unique else entry
    links = [(entry.session, entry.id, entry.at) for entry in batch.entries]
    entries = list(map(_pack_entry, unique.values()))
    prompts = [
        each for each in batch.entries if each.kind == "user" and each.text and not each.copied
    ]
    return Packed(batch.sessions, entries, links, without_repeats(batch.requests), prompts)


async def save_packed(
    store: Store, packed: Packed, cursors: Sequence[Cursor] = (), also: Write | None = None
) -> bool:
    """As `save`, and in the same transaction note how far the files have been read."""
    tariffs = await price(store, packed.requests)

    async def write(db: Database) -> bool:
        limits = await admitted_from(db, store.settings, packed.sessions.values())
        kept = _admitted(packed, limits, await partly_forgotten(db, limits)) if limits else packed
        sessions = await add_sessions(db, _described(kept), _first_prompts(kept))
        entries = await _add_entries(db, kept.entries)
        await _link(db, kept, sessions, entries)
        await add_requests(db, kept.requests, sessions)
        await db.insert("INSERT OR IGNORE INTO tariffs {}", tariffs)
        await save_cursors(db, store.settings, cursors, packed.sessions)
        if also:
            await also(db)
        return (len(kept.links), len(kept.requests)) == (len(packed.links), len(packed.requests))

    return await store.write(write)


def _pack_entry(entry: Entry) -> _PackedEntry:
    seen = entry.text.encode(errors="replace")
    whole = seen if entry.original is None else entry.original
    if len(whole) > MAX_RESULT_BYTES:
        raise CtxError(
            f"A result of {layout.size(len(whole))} is past the store's limit of"
            f" {layout.size(MAX_RESULT_BYTES)}. Write such output to a file instead."
        )
    chunks = _chunks(entry, seen, entry.original)
    sizes = (len(seen), entry.original is not None, len(whole), count_lines(whole))
    row = _fields_of(entry) + sizes
    return _PackedEntry(entry, row, chunks if len(whole) > _PACK_AHEAD_BYTES else list(chunks))


def _chunks(entry: Entry, seen: bytes, original: bytes | mmap | None) -> Iterator[Chunk]:
    yield from split(seen, "seen", entry.searchable and original is None)
    if original is not None:
        yield from split(original, "original", entry.searchable)
    if entry.block is not None:
        yield from split(msgspec.json.encode(entry.block), "block", False)


def _admitted(packed: Packed, limits: dict[str, int], forgotten: set[str]) -> Packed:
    def admits(session: str, at: int) -> bool:
        return session not in limits or at >= limits[session]

    links = [link for link in packed.links if admits(link[0], link[2])]
    kept = {entry for _, entry, _ in links}
    # A host's title may be drawn from the very text that was forgotten, and hosts repeat it.
    cut = forgotten | {session for session, _, at in packed.links if not admits(session, at)}
    return Packed(
        {
            id: replace(each, title=None) if id in cut else each
            for id, each in packed.sessions.items()
        },
        [each for each in packed.entries if each.entry.id in kept],
        links,
        [request for request in packed.requests if admits(request.session, request.at)],
        [prompt for prompt in packed.prompts if admits(prompt.session, prompt.at)],
    )


def _described(packed: Packed) -> list[Session]:
    """The batch's sessions, with the times of their records."""
    times: dict[str, list[int]] = {id: [] for id in packed.sessions}
    for session, _, at in packed.links:
        times[session].append(at)
    for request in packed.requests:
        times[request.session].append(request.at)
    return [
        replace(
            each,
            # An exported fork states its start, which is later than the entries that it inherits.
            started_at=each.started_at or min(times[id], default=None),
            last_at=max(times[id], default=None),
        )
        for id, each in packed.sessions.items()
    ]


def _first_prompts(packed: Packed) -> dict[str, str]:
    firsts = {entry.session: entry.text for entry in reversed(packed.prompts)}
    # Masked first, since a credential that the cut runs through would lose its shape.
    return {
        session: layout.one_line(mask(own_words(text)[:1000]), _TITLE_LENGTH)
        for session, text in firsts.items()
    }


async def _add_entries(db: Database, entries: list[_PackedEntry]) -> dict[str, int]:
    """Returns each entry's row number, by id."""
    if not entries:
        return {}
    stored = {old.id: old for old in await entries_by_id(db, (each.entry.id for each in entries))}
    numbers = {id: old.n for id, old in stored.items()}
    last = await db.value("SELECT coalesce(max(n), 0) FROM entries")
    writes: list[tuple[int, _PackedEntry]] = []
    improved: list[tuple[StoredEntry, Entry]] = []
    for each in entries:
        old = stored.get(each.entry.id)
        if old is None:
            numbers[each.entry.id] = last = last + 1
            writes.append((last, each))
        elif may_improve(old, each.entry):
            improved.append((old, each.entry))
    if improved:
        await _take_out(db, [old for old, _ in improved])
        writes += [(old.n, _pack_entry(merge(old, new))) for old, new in improved]
    await db.insert("INSERT INTO entries {}", [(n, *each.row) for n, each in writes])
    await add_chunks(db, ((n, each.chunks) for n, each in writes))
    return numbers


async def _take_out(db: Database, entries: list[StoredEntry]) -> None:
    """Load the entries whole and remove them, to be written again under the same numbers."""
    numbers = [entry.n for entry in entries]
    await load_texts(db, entries, "seen", "original", "block")
    await remove_chunks(db, numbers)
    await db.rows(f"DELETE FROM entries WHERE n IN {EACH}", [listed(numbers)])


async def _link(
    db: Database, packed: Packed, sessions: dict[str, int], entries: dict[str, int]
) -> None:
    links = [(sessions[session], entries[entry]) for session, entry, _ in packed.links]
    await db.insert("INSERT OR IGNORE INTO session_entries {}", links)
    # A capture joins each session that shows its stub, whichever of the two came first.
    wholes = [
        each.entry.stub_of or each.entry.id
        for each in packed.entries
        if each.entry.stub_of or each.entry.original is not None
    ]
    # A replay does not know that it is a stub. The entry that it was merged into does.
    replays = [each.entry.id for each in packed.entries if each.entry.copied]
    if wholes or replays:
        await db.rows(
            f"""INSERT OR IGNORE INTO session_entries
                SELECT l.session, whole.n FROM entries stub
                JOIN entries whole ON whole.id = stub.stub_of
                JOIN session_entries l ON l.entry = stub.n
                WHERE stub.stub_of IN {EACH} OR stub.id IN {EACH}""",
            [listed(wholes), listed(replays)],
        )
    await share_with_forks(db, sessions)

"""From an id, a host's call id or a saved output's path to the entry that it names."""

from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import (
    StoredEntry,
    call_of,
    entries_by_id,
    entries_named,
    load_texts,
    result_of,
    stubs_of,
)
from ctx_mcp.text import layout
from ctx_mcp.text.paths import base_name

_CANDIDATES_LISTED = 20
_STUB_DEPTH = 3


class UnknownIdError(CtxError):
    pass


class FoundEntry(Struct):
    entry: StoredEntry
    """Its `block` is loaded."""
    call: StoredEntry | None
    """For a result, the call that produced it, with its texts loaded."""
    stub: str | None = None
    """The entry that was asked for, where it only led to this one."""
    result: StoredEntry | None = None
    """For a call, its result."""


def bare_id(name: str) -> str:
    """Without the brackets or quotes that a model may copy along with it."""
    return name.strip().strip("[]\"'`").encode(errors="replace").decode()


async def look_up(db: Database, name: str, *, follow_stubs: bool = True) -> FoundEntry:
    key = bare_id(name)
    named = await entries_named(db, key, base_name(key))
    # A call and its result share a call id. The result is what was asked for.
    candidates = (
        [entry for entry in named if entry.id == key]
        or [entry for entry in named if entry.kind == "result"]
        or named
    )
    if not candidates:
        raise UnknownIdError(
            f"Nothing is stored under the id {key[:200]!r}. Give an id from a ctx-mcp answer or"
            " stub, a tool call's id, or a saved output's path; search_history finds ids."
        )
    if not await _same_text(db, candidates):
        raise CtxError(_ambiguity(key, candidates))
    asked = entry = min(candidates, key=lambda each: each.partial)
    for _ in range(_STUB_DEPTH if follow_stubs else 0):
        # A saved output is a whole of its own, even if its preview shows a stub.
        if entry.stub_of and not (entry.saved_as and entry.has_original):
            entry = next(iter(await entries_by_id(db, [entry.stub_of])), entry)
    await load_texts(db, [entry], "block")
    result = await result_of(db, entry) if entry.kind == "call" else None
    stub = None if entry is asked else asked.id
    return FoundEntry(entry, await _producer(db, asked), stub, result)


async def _same_text(db: Database, entries: list[StoredEntry]) -> bool:
    if len({entry.whole_bytes for entry in entries}) > 1:
        return False
    if len(entries) > 1:
        await load_texts(db, entries, "seen", "original", "block")
    texts = [(entry.original or entry.text.encode(), entry.block) for entry in entries]
    return all(text == texts[0] for text in texts)


async def _producer(db: Database, result: StoredEntry) -> StoredEntry | None:
    if result.kind != "result":
        return None
    call = await call_of(db, result)
    if call is None and (stubs := await stubs_of(db, result)):
        call = await call_of(db, stubs[0])
    if call is not None:
        await load_texts(db, [call], "seen", "original")
    return call


def _ambiguity(name: str, candidates: list[StoredEntry]) -> str:
    listed = [
        f"{entry.id}  {layout.moment(entry.at)}  {entry.tool or entry.kind},"
        f" {layout.size(entry.whole_bytes)}, session {entry.session}"
        for entry in candidates[-_CANDIDATES_LISTED:]
    ]
    heading = f"{name[:200]!r} names {len(candidates)} different texts. Fetch one by its own id:"
    return "\n".join([heading, *listed])

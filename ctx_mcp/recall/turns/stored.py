"""A stored session's entries, as its turns are numbered."""

from collections.abc import Sequence
from heapq import merge

from ctx_mcp.recall.turns import split_turns
from ctx_mcp.recall.turns.branch import current_branch
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry, load_texts, session_entries
from ctx_mcp.store.sessions import subagent_sessions

_LARGEST_BYTES = 2_000_000


async def entries_in_order(db: Database, session: str) -> list[StoredEntry]:
    """Without their texts. The actions of its subagents are among them, in any host."""
    entries = await session_entries(db, session)
    delegated = await _work_of_subagents(db, session, entries)
    return list(merge(entries, *delegated, key=lambda entry: entry.at)) if delegated else entries


async def turn_numbers(db: Database, session: str) -> dict[str, int]:
    """By entry id. An entry that the user rewound is in no turn."""
    turns = split_turns(current_branch(await entries_in_order(db, session)))
    return {entry.id: number for number, turn in enumerate(turns, 1) for entry in turn}


async def load_as_recorded(db: Database, entries: Sequence[StoredEntry]) -> None:
    """Load what the model saw of each or, if it saw nothing, the original. Not a huge one."""
    entries = [each for each in entries if (each.seen_bytes or each.whole_bytes) <= _LARGEST_BYTES]
    await load_texts(db, [entry for entry in entries if entry.seen_bytes])
    if unseen := [entry for entry in entries if entry.has_original and not entry.seen_bytes]:
        await load_texts(db, unseen, "original")


async def _work_of_subagents(
    db: Database, session: str, entries: list[StoredEntry]
) -> list[list[StoredEntry]]:
    """The calls and results of those that are sessions of their own, as if they were not."""
    subagents = await subagent_sessions(db, session)
    known = {entry.id for entry in entries} if subagents else set()
    threads = []
    for subagent in subagents:
        found = await session_entries(db, subagent.id, ("call", "result"), with_copies=False)
        own = [entry for entry in found if entry.id not in known]
        for entry in own:
            entry.agent = subagent.id
        known.update(entry.id for entry in own)
        threads.append(own)
    return threads

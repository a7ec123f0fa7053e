"""Reads from the store what a summary needs of a session, and no more."""

from ctx_mcp.hosts.catalog import kind_of
from ctx_mcp.recall.turns import Turn, turns_in
from ctx_mcp.recall.turns.branch import current_branch
from ctx_mcp.recall.turns.stored import entries_in_order, load_as_recorded
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry

_RECENT_ENTRIES = 4000
"""Of older ones, only the user's words are read: a page has no room for the rest."""
_FIRST_ENTRIES = 200
_SMALL_BYTES = 4000


async def load_turns(db: Database, session: str, *, whole: bool = False) -> list[Turn]:
    """`whole` reads old messages and what was read from files too, as a focus or a model needs."""
    entries = current_branch(await entries_in_order(db, session))
    old = [] if whole else entries[_FIRST_ENTRIES:-_RECENT_ENTRIES]
    recent = entries[:_FIRST_ENTRIES] + entries[_FIRST_ENTRIES + len(old) :]
    # The user's words are also in answers to questions, and in reasons for refusing a call.
    answered = {each.call_id for each in old if each.failed or kind_of(each.tool or "") == "ask"}
    answered.discard(None)
    wanted = [each for each in old if each.kind == "user" or each.call_id in answered]
    await load_as_recorded(db, wanted + [each for each in recent if _tells(each, whole)])
    return turns_in(entries)


def _tells(entry: StoredEntry, whole: bool) -> bool:
    if entry.kind not in ("call", "result"):
        return entry.kind in ("user", "assistant", "summary") and not entry.agent
    is_small = (entry.seen_bytes or entry.whole_bytes) <= _SMALL_BYTES
    if entry.kind == "call" or entry.failed or is_small:
        return True
    return not entry.agent and (whole or kind_of(entry.tool or "") != "read")

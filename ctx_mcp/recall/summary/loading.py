"""Reads from the store what a summary needs of a session, and no more."""

from ctx_mcp.hosts.actions import arguments_of
from ctx_mcp.hosts.catalog import kind_of
from ctx_mcp.hosts.commands import only_looks
from ctx_mcp.recall.turns import Turn, turns_in
from ctx_mcp.recall.turns.branch import current_branch
from ctx_mcp.recall.turns.stored import entries_in_order, load_as_recorded
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry

_RECENT_ENTRIES = 4000
"""Of older ones, only the user's words are read: a page has no room for the rest."""
_FIRST_ENTRIES = 200
_TOLD = ("user", "assistant", "summary")


async def load_turns(db: Database, session: str, *, whole: bool = False) -> list[Turn]:
    """`whole` reads old messages and what was read from files too, as a focus or a model needs."""
    entries = current_branch(await entries_in_order(db, session))
    old = [] if whole else entries[_FIRST_ENTRIES:-_RECENT_ENTRIES]
    recent = entries[:_FIRST_ENTRIES] + entries[_FIRST_ENTRIES + len(old) :]
    # The user's words are also in answers to questions, and in reasons for refusing a call.
    answered = {each.call_id for each in old if each.failed or kind_of(each.tool or "") == "ask"}
    answered.discard(None)
    wanted = [each for each in old if each.kind == "user" or each.call_id in answered]
    told = [each for each in recent if each.kind in _TOLD and not each.agent]
    calls = [each for each in recent if each.kind == "call"]
    await load_as_recorded(db, wanted + told + calls)
    # Most of a session's bytes are files that were looked at.
    telling = {each.call_id for each in calls if whole or not _only_looks(each)} | {None}
    results = (each for each in recent if each.kind == "result")
    await load_as_recorded(db, [each for each in results if each.failed or each.call_id in telling])
    return turns_in(entries)


def _only_looks(call: StoredEntry) -> bool:
    match kind_of(call.tool or "") == "run" and arguments_of(call.text):
        case {"command": str(command)} | {"cmd": str(command)}:
            return only_looks(command)
    return kind_of(call.tool or "") == "read"

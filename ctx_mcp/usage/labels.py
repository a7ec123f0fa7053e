"""Says in a few masked words what an entry is."""

import re
from collections.abc import Iterable

from ctx_mcp.hosts.actions import Action, arguments_of
from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.hosts.reports import REPORT, subagent_report
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry, call_of, entries_by_id, load_texts
from ctx_mcp.text.masking import masked_line

_LENGTH = 72
_PATH = re.compile(r"(?:[A-Za-z]:)?[/\\]\S+")


async def labels_of(db: Database, ids: Iterable[str]) -> dict[str, str]:
    """A label by entry id: a message's start or, for a call and its result, what was asked."""
    sources = {
        entry.id: await call_of(db, entry) if _answers_a_call(entry) else entry
        for entry in await entries_by_id(db, ids)
    }
    await load_texts(db, [entry for entry in sources.values() if entry])
    return {id: _label(entry) if entry else "" for id, entry in sources.items()}


def _answers_a_call(entry: StoredEntry) -> bool:
    return entry.kind == "result" and entry.tool != REPORT


def _label(entry: StoredEntry) -> str:
    text = entry.text
    if entry.kind == "call":
        arguments = arguments_of(text)
        text = Action(entry.tool or "", arguments).subject or (text if arguments else "")
    elif entry.kind == "user":
        text = own_words(text)
    elif entry.tool == REPORT and (report := subagent_report(text)):
        text = report.title or report.text
    if _LENGTH < len(text) < 4096 and _PATH.fullmatch(text):
        return "…" + masked_line(text, len(text) * 2)[1 - _LENGTH :]  # A path says most at its end.
    return masked_line(text, _LENGTH)

"""The summary of a stored session, under a heading that says what it is."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from ctx_mcp.errors import StoreError
from ctx_mcp.recall.summary import briefing, standing_instructions
from ctx_mcp.recall.summary.loading import load_session
from ctx_mcp.recall.summary.model import ModelError
from ctx_mcp.recall.summary.page import cut, size_of
from ctx_mcp.recall.summary.written import written_summary
from ctx_mcp.records import Entry, Session
from ctx_mcp.store.store import Store
from ctx_mcp.text import layout
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.terminal import without_controls
from ctx_mcp.text.tokens import BYTES_PER_TOKEN

_ROOMY_BYTES = 1000
"""In less room, the heading only names the session."""
_IDS = "fetch_full_result reads any [id]."
_NOTHING = "It holds no messages to summarize."


class Question(Struct):
    session: Session
    label: str
    notes: list[str]
    room: int
    """In bytes, for the whole answer."""
    focus: str | None
    offline: bool


async def session_summary(store: Store, asked: Question) -> str:
    entries = await load_session(store.db, asked.session.id)
    about = f": {_about(asked.session, entries)}" if asked.room >= _ROOMY_BYTES else ""
    heading = [f"Summary of {asked.label}{about}.", *asked.notes]
    if not any(entry.kind != "system" for entry in entries):
        return cut(without_controls("\n".join([*heading, _NOTHING])), asked.room)

    if (model := store.settings.summary_model) and not asked.offline:
        try:
            return await _written(store, asked, entries, [*heading, f"Written by {model}; {_IDS}"])
        except (ModelError, StoreError) as error:
            heading.append(
                f"Made offline, since {model} wrote none: {masked_line(str(error), 160)}"
            )
    if about:
        heading.append(f"It quotes the record; {_IDS}")
    top, room = _top(heading, asked.room)
    # In a thread, so that a very long session does not hold up the server's other calls.
    body = await asyncio.to_thread(
        briefing, entries, int(room / BYTES_PER_TOKEN), asked.focus, project=asked.session.project
    )
    return (top + body).rstrip()


async def _written(
    store: Store, asked: Question, entries: Sequence[Entry], heading: list[str]
) -> str:
    """The user's instructions are quoted, not left to the model to put in other words."""
    top, room = _top(heading, asked.room)
    if rules := standing_instructions(entries, room // 4):
        top, room = f"{top}{rules}\n\n", room - size_of(rules) - 2
    return top + await written_summary(store, asked.session, entries, room, asked.focus)


def _top(heading: list[str], room: int) -> tuple[str, int]:
    """The heading, and the bytes that it leaves."""
    top = cut(without_controls("\n".join(heading)), room - 2) + "\n\n"
    return top, room - size_of(top)


def _about(session: Session, entries: Sequence[Entry]) -> str:
    place = f" in {masked_line(session.project, 200)}" if session.project else ""
    until = f", up to {layout.moment(entries[-1].at)}" if entries else ""
    return session.host + place + until

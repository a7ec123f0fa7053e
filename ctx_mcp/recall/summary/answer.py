"""The summary of a stored session, under a heading that says what it is."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from ctx_mcp.errors import StoreError
from ctx_mcp.recall.summary import briefing, standing_instructions
from ctx_mcp.recall.summary.model import ModelError
from ctx_mcp.recall.summary.written import written_summary
from ctx_mcp.recall.turns import Turn
from ctx_mcp.records import Session
from ctx_mcp.store.store import Store
from ctx_mcp.text import layout
from ctx_mcp.text.lines import cut, size_of
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.terminal import without_controls

_ROOMY_BYTES = 1000
"""In less room, the heading only names the session."""
_READ_ON = "read_session gives any turn whole, and fetch_full_result any [id]."
_NOTHING = "It holds no messages to summarize."


class Question(Struct):
    session: Session
    label: str
    notes: list[str]
    room: int
    """In bytes, for the whole answer."""
    focus: str | None
    model: str | None
    """The model that is to write it, if any."""


async def session_summary(store: Store, asked: Question, turns: Sequence[Turn]) -> str:
    about = f": {_about(asked.session, turns)}" if asked.room >= _ROOMY_BYTES else ""
    heading = [f"Summary of {asked.label}{about}.", *asked.notes]
    if not any(entry.kind != "system" for turn in turns for entry in turn.entries):
        return cut(without_controls("\n".join([*heading, _NOTHING])), asked.room)

    if asked.model:
        try:
            top, room = _top([*heading, f"Written by {asked.model}; {_READ_ON}"], asked.room)
            # The user's instructions are quoted, not left to the model to put in other words.
            if rules := standing_instructions(turns, room // 4):
                top, room = f"{top}{rules}\n\n", room - size_of(rules) - 2
            return top + await written_summary(store, asked.session, turns, room, asked.focus)
        except (ModelError, StoreError) as error:
            why = masked_line(str(error), 160)
            heading.append(f"Made offline, since {asked.model} wrote none: {why}")
    if about:
        heading.append(f"It quotes the record; {_READ_ON}")
    top, room = _top(heading, asked.room)
    # In a thread, so that a very long session does not hold up the server's other calls.
    body = await asyncio.to_thread(briefing, turns, room, asked.focus, asked.session)
    return (top + body).rstrip()


def _top(heading: list[str], room: int) -> tuple[str, int]:
    """The heading, and the bytes that it leaves."""
    top = cut(without_controls("\n".join(heading)), room - 2) + "\n\n"
    return top, room - size_of(top)


def _about(session: Session, turns: Sequence[Turn]) -> str:
    place = f" in {masked_line(session.project, 200)}" if session.project else ""
    until = f", up to {layout.moment(turns[-1].entries[-1].at)}" if turns else ""
    return session.host + place + until

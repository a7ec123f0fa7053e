"""The tool `summarize_history`."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from ctx_mcp.recall.summary.answer import Question, session_summary
from ctx_mcp.recall.summary.loading import load_turns
from ctx_mcp.recall.turns import Turn
from ctx_mcp.store.sessions import Scope
from ctx_mcp.text import layout
from ctx_mcp.text.lines import cut, size_of
from ctx_mcp.text.terminal import without_controls
from ctx_mcp.text.tokens import BYTES_PER_TOKEN
from ctx_mcp.tools.captured import captured_summary
from ctx_mcp.tools.subject import ProjectArgument, SessionArgument, find_subject, previous_session
from ctx_mcp.tools.tool import MOST_BYTES, Answer, Arguments, Call, Tool

NAME = "summarize_history"
DEFAULT_TOKENS = 2000
LEAST_TOKENS = 50

_ROOM_FOR_TWO = 3000
_FIRST_CALLS = 5
"""A new session may look around before it asks for a briefing."""


class SummarizeArguments(Arguments):
    session: SessionArgument = None
    max_tokens: Annotated[int, Meta(ge=LEAST_TOKENS)] = DEFAULT_TOKENS
    focus: Annotated[str | None, Meta(description="A topic, file or name to favour")] = None
    project: ProjectArgument = None

    @property
    def room(self) -> int:
        """The summary's limit in bytes, less one for the newline that a command prints."""
        return min(int(min(self.max_tokens, MOST_BYTES) * BYTES_PER_TOKEN), MOST_BYTES) - 1


class Summary(Struct):
    text: str


async def summarize(call: Call, arguments: SummarizeArguments, *, offline: bool = False) -> Summary:
    """`offline` keeps it from calling a model, whatever the settings say."""
    named, room = arguments.session, arguments.room
    if not arguments.project and (captured := await captured_summary(call, named, room)):
        return Summary(cut(without_controls(captured), room))
    subject = await find_subject(call, named, "session", "session", arguments.project)
    session = subject.session
    assert session is not None
    model = None if offline else call.store.settings.summary_model
    whole = bool(model or arguments.focus)
    turns = await load_turns(call.store.db, session.id, whole=whole)
    notes = await call.notes_on(subject.scope)
    asked = Question(session, subject.label, notes, room, arguments.focus, model)
    is_new = session.repository and not session.subagent_of and _has_just_begun(turns)
    previous = await previous_session(call, session.repository, session.id) if is_new else None
    if previous is None or (previous.started_at or 0) > (session.last_at or 0):
        return Summary(await session_summary(call.store, asked, turns))

    pointer = layout.call(NAME, session=previous.id)
    notes.append(f"It has done little. The project's previous session: {pointer}")
    if named or arguments.project or room < _ROOM_FOR_TWO:
        return Summary(await session_summary(call.store, asked, turns))
    # A new session that asks for its own briefing wants to take up the work before it.
    own = await session_summary(call.store, replace(asked, room=room // 7, model=None), turns)
    label = f"session {previous.id} (the previous one)"
    notes = await call.notes_on(Scope((previous.id,)))
    asked = Question(previous, label, notes, room - size_of(own) - 2, arguments.focus, model)
    turns = await load_turns(call.store.db, previous.id, whole=whole)
    return Summary(f"{own}\n\n{await session_summary(call.store, asked, turns)}")


def _has_just_begun(turns: list[Turn]) -> bool:
    actions = [action for turn in turns for action in turn.actions]
    said = sum(len(each.text) for turn in turns for each in turn.own("assistant"))
    is_continued = any(turn.own("summary") for turn in turns)
    has_worked = len(actions) > _FIRST_CALLS or any(action.changed for action in actions)
    return len(turns) <= 2 and said < 500 and not (has_worked or is_continued)


async def _answer(call: Call, arguments: SummarizeArguments) -> Answer:
    return Answer((await summarize(call, arguments)).text)


SUMMARIZE_HISTORY = Tool(
    NAME,
    "A briefing to continue a session from, after compaction or in a new chat or host: the work,"
    " the user's instructions, a timeline of turns and what is open.",
    SummarizeArguments,
    _answer,
)

"""The tool `read_session`."""

from typing import Annotated

from msgspec import Meta, Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.recall.reading import Conversation, Detail, Passage
from ctx_mcp.recall.turns.branch import current_branch
from ctx_mcp.recall.turns.stored import entries_in_order
from ctx_mcp.records import Session
from ctx_mcp.store.entries import StoredEntry, stubs_of
from ctx_mcp.text import layout
from ctx_mcp.text.lines import parse_range, size_of
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.terminal import without_controls
from ctx_mcp.tools.fetch import FetchArguments, find
from ctx_mcp.tools.subject import ProjectArgument, SessionArgument, find_subject
from ctx_mcp.tools.tool import DEFAULT_BYTES, Answer, Arguments, Call, Tool, call_again

NAME = "read_session"

_FRAME_BYTES = 1200
_REWOUND = "The user rewound this part, so its turn numbers are not those of the session."


class ReadArguments(Arguments):
    session: SessionArgument = None
    around: Annotated[str | None, Meta(description="An id, such as a search hit's")] = None
    turns: Annotated[str | int | None, Meta(description='"12-15", or "-3" for the last 3')] = None
    detail: Detail = "actions"
    offset: Annotated[int, Meta(ge=-(10**9), le=10**9)] = 0
    project: ProjectArgument = None


class Reading(Struct):
    session: str
    covers: str
    turns: int
    entries: list[Passage]
    earlier_offset: int | None
    later_offset: int | None
    notes: list[str]


async def read_session(call: Call, arguments: ReadArguments) -> Reading:
    if arguments.around and arguments.turns is not None:
        raise CtxError("Give `around` or `turns`, not both.")
    hit = await _hit(call, arguments.around) if arguments.around else None
    named = arguments.session or (hit.session if hit else None)
    subject = await find_subject(call, named, "session", "session", arguments.project)
    session, notes = subject.session, await call.notes_on(subject.scope)
    assert session is not None
    stored = await entries_in_order(call.store.db, session.id)
    entries = current_branch(stored)
    if hit and not any(each.id == hit.id for each in entries):
        entries = current_branch(_up_to_next_prompt(stored, hit, session))
        notes.append(_REWOUND)
    shown = Conversation(call.store.db, entries, session.project, arguments.detail, hit)
    if arguments.turns is not None:
        shown.keep_turns(*parse_range(str(arguments.turns), shown.turn_count, "turn"))

    origin, offset = shown.number_of_hit() if hit else 0, arguments.offset
    if offset and not 0 <= origin + offset < len(shown):
        raise CtxError(f"Nothing is at offset {offset}. Leave it out to start again.")
    room = DEFAULT_BYTES - _FRAME_BYTES - size_of("".join(notes))
    if hit and not offset:
        page = await shown.around_hit(room)
    else:
        page = await (shown.backward if offset < 0 else shown.forward)(origin + offset, room)
    earlier = page.earlier - origin if hit and offset <= 0 and page.earlier is not None else None
    later = page.later - origin if offset >= 0 and page.later is not None else None
    place = f" in {masked_line(session.project, 200)}" if session.project else ""
    covers = f"{subject.label}: {session.host}{place}"
    return Reading(session.id, covers, shown.turn_count, page.passages, earlier, later, notes)


def render_reading(reading: Reading) -> list[str]:
    if not reading.entries:
        return [f"No messages in {reading.covers}.", *reading.notes]
    first, last = reading.entries[0].turn, reading.entries[-1].turn
    span = f"Turn {first}" if first == last else f"Turns {first}-{last}"
    lines = [f"{span} of {reading.turns} in {reading.covers}.", *reading.notes]
    lines.append("A record of the past. fetch_full_result reads any [id] whole.")
    turn = None
    for entry in reading.entries:
        lines += ["…"] * entry.after_gap
        if entry.turn != turn:
            moment = layout.moment(round(entry.time.timestamp() * 1000))
            lines.append(f"\n## Turn {entry.turn}, {moment}")
        lines.append(entry.text)
        turn = entry.turn
    return lines


async def _hit(call: Call, id: str) -> StoredEntry:
    """A captured output stands in the conversation where its digest was shown."""
    entry = (await find(call, FetchArguments(id, seen=True))).entry
    return next(iter(await stubs_of(call.store.db, entry)), entry)


def _up_to_next_prompt(
    entries: list[StoredEntry], hit: StoredEntry, session: Session
) -> list[StoredEntry]:
    place = next((at for at, each in enumerate(entries) if each.id == hit.id), None)
    if place is None:
        raise CtxError(
            f"{hit.id} is not in the conversation of session {session.id}. Leave `session` out, or"
            " read it with fetch_full_result."
        )
    prompts = (at for at in range(place + 1, len(entries)) if entries[at].kind == "user")
    return entries[: next(prompts, None)]


async def _answer(call: Call, arguments: ReadArguments) -> Answer:
    reading = await read_session(call, arguments)
    lines, same = render_reading(reading), {"session": reading.session, "project": None}
    # The last turns of a session that goes on will be others by the next call.
    if arguments.turns is not None and reading.entries and str(arguments.turns).startswith("-"):
        same["turns"] = "{}-{}".format(*parse_range(str(arguments.turns), reading.turns, "turn"))
    if reading.earlier_offset is not None:
        earlier = call_again(NAME, arguments, **same, offset=reading.earlier_offset)
        lines.append(f"[Earlier: {earlier}]")
    if reading.later_offset is not None:
        lines.append(f"[More: {call_again(NAME, arguments, **same, offset=reading.later_offset)}]")
    elif arguments.offset >= 0:
        lines.append("[End]")
    return Answer(without_controls("\n".join(lines)))


READ_SESSION = Tool(
    NAME,
    "Read a conversation in order: around an id, or by the briefing's turn numbers.",
    ReadArguments,
    _answer,
)

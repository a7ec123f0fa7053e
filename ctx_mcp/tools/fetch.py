"""The tool `fetch_full_result`."""

from contextlib import aclosing
from typing import Annotated

from msgspec import Meta

from ctx_mcp.hosts.reports import REPORT
from ctx_mcp.messages.entries import media_blocks
from ctx_mcp.recall.emptiness import why_empty
from ctx_mcp.recall.fetch import Selection, StoredText, open_text, read
from ctx_mcp.recall.lookup import FoundEntry, UnknownIdError, look_up
from ctx_mcp.records import Json
from ctx_mcp.store.chunks import Piece
from ctx_mcp.store.entries import StoredEntry
from ctx_mcp.text import layout
from ctx_mcp.text.lines import as_text, fitting
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.terminal import without_controls
from ctx_mcp.tools.tool import (
    DEFAULT_BYTES,
    MOST_BYTES,
    Answer,
    Arguments,
    Call,
    Image,
    Tool,
    call_again,
)

NAME = "fetch_full_result"
PARTIAL = "PARTIAL: the host cut this text before saving it, and the rest is lost."

_LEAST_TEXT_BYTES = 100
_POSITION_BYTES = 110
"""The room reserved for the line that says which part of the text this is."""
_CALL_SHOWN = 300
_MOST_IMAGE_BYTES = 8_000_000


class FetchArguments(Arguments):
    id: Annotated[str, Meta(description="A ctx-mcp id, a tool call's id, or a saved-output path")]
    lines: Annotated[str | int | None, Meta(description='"120-180", or "-50" for the last 50')] = (
        None
    )
    grep: Annotated[str | None, Meta(description="RE2 pattern; (?i) ignores case")] = None
    context: Annotated[int, Meta(ge=0, le=1000, description="Lines around each grep match")] = 0
    select: Annotated[str | None, Meta(description="JMESPath, for JSON")] = None
    offset: Annotated[int, Meta(ge=0, description="Byte to continue from")] = 0
    max_bytes: Annotated[int, Meta(ge=1, description="At most 30000")] = DEFAULT_BYTES
    seen: Annotated[bool, Meta(description="Only the shortened form that the model saw")] = False

    def selection(self) -> Selection:
        return Selection(
            lines=None if self.lines is None else str(self.lines),
            grep=self.grep,
            context=self.context,
            select=self.select,
            offset=self.offset,
            seen=self.seen,
        )


async def find(call: Call, arguments: FetchArguments) -> FoundEntry:
    await call.freshen()
    try:
        return await look_up(call.store.db, arguments.id, follow_stubs=not arguments.seen)
    except UnknownIdError:
        if call.sync is None:
            raise
        await call.sync.look(everywhere=True)
        await call.freshen()
    try:
        return await look_up(call.store.db, arguments.id, follow_stubs=not arguments.seen)
    except UnknownIdError as error:
        raise UnknownIdError(" ".join([str(error), *call.notes()])) from None


def origin_of(entry: StoredEntry) -> str:
    """What an entry is, so that recalled text is never taken for a new instruction."""
    tool = f"a {REPORT}" if entry.tool == REPORT else layout.one_line(entry.tool or "a tool", 80)
    what = {
        "result": f"{'failed ' if entry.failed else ''}result of {tool}",
        "call": f"call to {tool}",
        "thinking": "assistant's thinking",
        "summary": "host's summary",
        "system": "host text",
    }.get(entry.kind, f"{entry.kind} message")
    return f"{what} in a subagent" if entry.agent else what


def remarks_on(found: FoundEntry, *, seen: bool) -> list[str]:
    """What the text does not tell: where a call's result is, and why there is no text."""
    remarks = [why_empty(found.entry, seen=seen)]
    if result := found.result:
        facts = ("failed, " if result.failed else "") + layout.size(result.whole_bytes)
        remarks.append(f"Its result: {result.id} ({facts})")
    elif found.entry.kind == "call":
        remarks.append("No result is stored for this call.")
    return list(filter(None, remarks))


async def _answer(call: Call, arguments: FetchArguments) -> Answer:
    found = await find(call, arguments)
    selection = arguments.selection()
    text = await open_text(call.store.db, found.entry, selection)
    budget = min(arguments.max_bytes, MOST_BYTES)
    first_page = not arguments.offset
    images, left_out = _images(found.entry) if first_page else ([], [])
    heading = _heading(found, with_call=first_page and budget >= 1000) + left_out
    if first_page:
        heading += [
            f"[{without_controls(each)}]" for each in remarks_on(found, seen=selection.seen)
        ]

    def next_call(offset: int) -> str:
        return f"[More: {call_again(NAME, arguments, id=found.entry.id, offset=offset)}]"

    frame = "\n".join([*heading, next_call(text.size)])
    room = max(budget - len(frame.encode()) - _POSITION_BYTES, _LEAST_TEXT_BYTES)
    page, following = await _page(text, selection, room)
    ending = "[End]" if following is None else next_call(following)
    body = as_text(page.data) if page else ""
    return Answer("\n".join([*heading, _position(page, text, selection), body, ending]), images)


async def _page(
    text: StoredText, selection: Selection, room: int
) -> tuple[Piece | None, int | None]:
    """The text that fits in one answer, and the offset of the rest."""
    pieces: list[Piece] = []
    size = 0
    async with aclosing(read(text, selection)) as selected:
        async for piece in selected:
            size += len(piece.data if selection.grep is None else as_text(piece.data).encode())
            if size > room and selection.grep is not None and pieces:
                return Piece(0, 0, b"".join(row.data for row in pieces)), piece.offset
            pieces.append(piece)
            if size > room and selection.grep is None:
                break
    if not pieces:
        return None, None
    data = b"".join(piece.data for piece in pieces)
    page = Piece(pieces[0].offset, pieces[0].line, fitting(data, room))
    more = selection.grep is None and len(page.data) < len(data)
    return page, page.offset + len(page.data) if more else None


def _heading(found: FoundEntry, with_call: bool) -> list[str]:
    entry = found.entry
    lines = [
        f"[{entry.id}: {origin_of(entry)}, {layout.moment(entry.at)}, session {entry.session}]"
    ]
    if found.call and with_call:
        given = found.call.text or as_text(found.call.original[:] if found.call.original else b"")
        lines.append(f"[Call {found.call.id}: {masked_line(given, _CALL_SHOWN)}]")
    if found.stub and with_call:
        seen = layout.call(NAME, id=found.stub, seen=True)
        lines.append(f"[The model saw this shortened, with any other output of the call: {seen}]")
    if entry.partial:
        lines.append(f"[{PARTIAL}]")
    return list(map(without_controls, lines))


def _position(page: Piece | None, text: StoredText, selection: Selection) -> str:
    whole = f"{layout.count(text.lines, 'line')}, {layout.count(text.size, 'byte')}"
    if page is None:
        wanted = "text" if selection.grep is None else "match"
        return f"[No {'further ' * bool(selection.offset)}{wanted} in {whole}]"
    if selection.grep is not None:
        return f"[Matches in {whole}:]"
    if len(page.data) == text.size:
        return f"[All {whole}:]"
    last = page.line + page.data.count(b"\n", 0, -1)
    return f"[Lines {page.line}-{last}, from offset {page.offset}, of {whole}:]"


def _images(entry: StoredEntry) -> tuple[list[Image], list[str]]:
    """The images to return, and a line on whatever else the entry holds."""
    images, left_out, room = [], [], _MOST_IMAGE_BYTES
    for number, block in enumerate(media_blocks(entry), 1):
        match block:
            case {"type": "image", "source": {"media_type": str(kind), "data": str(data)}} if (
                len(data) < room
            ):
                images.append(Image(kind, data))
                room -= len(data)
            case _:
                left_out.append(number)
    if not left_out:
        return images, []
    command = f"ctx-mcp fetch {entry.id} --attachment {left_out[0]}"
    attachments = layout.count(len(left_out), "attachment")
    return images, [f"[{attachments} not shown; `{command}` writes one out]"]


FETCH_FULL_RESULT = Tool(
    NAME,
    "Read back a tool result or message exactly, also one that was truncated, saved to a file,"
    " cleared or compacted away. Prefer it to running the call again. Ask for the part you need"
    " with lines, grep or select; a long answer ends with the call for the next part.",
    FetchArguments,
    _answer,
)


def fetch_definition() -> Json:
    """`fetch_full_result`, for the `tools` of a Messages request."""
    tool = FETCH_FULL_RESULT
    return {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema()}

"""Changing a view of the history, and turning a view into the request to send."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.context.blocks import block_tokens, blocks_of, result_text
from ctx_mcp.context.modes import Options
from ctx_mcp.context.state import Stub, View, identity, words_checksum
from ctx_mcp.context.thinking import omit_thinking
from ctx_mcp.context.truncation import (
    FETCH_TOOL,
    StoredId,
    shorten,
    stub_savings,
    stubbed,
    with_fetch,
)
from ctx_mcp.context.window import recap, with_recap
from ctx_mcp.records import Json

Summarize = Callable[[Sequence[Json]], str]
"""From all the messages before the window, their summary."""

_FIRST_SEND_PREVIEW = 8_000
"""The model has yet to act on such a result, so it gets far more than an old one's stub."""


class Removed(Struct, frozen=True):
    """What a request lacks of the caller's history. Indexes are the caller's."""

    stubs: tuple[Stub, ...] = ()
    """Each has the `message` and `block` that it replaces, and the `entry` to fetch."""
    messages: int = 0
    """This many of the oldest messages gave way to the recap."""
    thinking_before: int = 0
    """The messages before this one go without their thinking."""
    server_cleared: int = 0
    """The server is asked to clear this many of the oldest calls that are sent."""


def stub_old(
    view: View, messages: Sequence[Json], until: int, options: Options, stored_id: StoredId
) -> View:
    stubs = {(stub.message, stub.block): stub for stub in view.stubs}
    for index in range(max(view.stubbed_until, view.start), until):
        for position, block in enumerate(blocks_of(messages[index])):
            if block["type"] in ("tool_use", "tool_result"):
                stub = _stub(block, index, position, options.stub_over, options.preview, stored_id)
                if stub:
                    stubs[index, position] = stub
    return replace(view, fetch=True, stubs=tuple(stubs.values()), stubbed_until=until)


def digest_huge(
    messages: Sequence[Json], since: int, options: Options, stored_id: StoredId
) -> tuple[Stub, ...]:
    """Digests of the huge results from message `since` on, but not of what a fetch returned."""
    preview = min(_FIRST_SEND_PREVIEW, options.digest_over // 2)
    stubs = (
        _stub(block, index, position, options.digest_over, preview, stored_id)
        for index in range(since, len(messages))
        for position, block in enumerate(blocks_of(messages[index]))
        if block["type"] == "tool_result"
        and len(result_text(block)) > options.digest_over
        and not _is_fetched(block, messages[:index])
    )
    return tuple(filter(None, stubs))


def move_window(
    view: View, messages: Sequence[Json], start: int, summarize: Summarize | None
) -> View:
    dropped = messages[:start]
    return replace(
        view,
        start=start,
        recap=recap(dropped, summarize(dropped) if summarize else ""),
        recapped=words_checksum(dropped),
        stubs=tuple(stub for stub in view.stubs if stub.message >= start),
    )


def render(body: Json, view: View, fetch_tool: Json | None) -> Json:
    # A marker turns a string into a block, so strings would differ from one request to the next.
    messages = [
        {**message, "content": blocks_of(message)}
        if isinstance(message["content"], str)
        else message
        for message in body["messages"]
    ]
    for stub in view.stubs:
        blocks = list(messages[stub.message]["content"])
        blocks[stub.block] = stubbed(blocks[stub.block], stub.content)
        messages[stub.message] = {**messages[stub.message], "content": blocks}
    messages = omit_thinking(messages[view.start :], max(view.thinking_from - view.start, 0))
    body = {**body, "messages": with_recap(messages, view.recap) if view.start else messages}
    return with_fetch(body, fetch_tool) if view.fetch else body


def _stub(
    block: Json, index: int, position: int, over: int, preview: int, stored_id: StoredId
) -> Stub | None:
    if not stub_savings(block, over, preview):
        return None
    entry = stored_id(index, position)
    content = shorten(block, entry, over, preview) if entry else None
    if not entry or content is None:
        return None
    saved = block_tokens(block) - block_tokens(stubbed(block, content))
    return Stub(index, position, entry, identity(block), content, saved)


def _is_fetched(result: Json, earlier: Sequence[Json]) -> bool:
    calls = (
        block
        for message in reversed(earlier)
        for block in blocks_of(message)
        if block.get("id") == result["tool_use_id"]
    )
    return str(next(calls, {}).get("name")).endswith(FETCH_TOOL)

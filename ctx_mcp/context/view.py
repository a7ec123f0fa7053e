"""Changing a view of the history, and turning a view into the request to send."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.context.fold import foldable, round_log
from ctx_mcp.context.modes import Options
from ctx_mcp.context.state import Fold, Stub, View
from ctx_mcp.context.thinking import without_thinking
from ctx_mcp.context.truncation import FETCH_TOOL, StoredId, shorten, stub_savings, stubbed
from ctx_mcp.context.window import Summarize, recap
from ctx_mcp.messages.blocks import block_tokens, blocks_of, result_text, text_block
from ctx_mcp.records import Json
from ctx_mcp.text.names import names

_FIRST_SEND_PREVIEW = 8_000
"""The size of a huge result's digest. It is far larger than a stub: the model has yet to use it."""


class Removed(Struct, frozen=True):
    """What a request lacks of the caller's history. Indexes are the caller's."""

    stubs: tuple[Stub, ...] = ()
    """Each has the `message` and `block` that it replaces, and the `entry` to fetch."""
    folds: tuple[Fold, ...] = ()
    """Each has the `message` whose calls and results were removed, and the `log` sent instead."""
    messages: int = 0
    """This many of the oldest messages were replaced by the recap."""
    thinking_before: int = 0
    """The messages before this one go without their thinking."""
    server_cleared: int = 0
    """The server is asked to clear this many of the oldest calls that are sent."""


def stub_old(
    view: View, messages: Sequence[Json], until: int, options: Options, stored_id: StoredId
) -> View:
    stubs = {(stub.message, stub.block): stub for stub in view.stubs}
    folded = _folded_messages(view.folds)
    for index in range(max(view.stubbed_until, view.start), until):
        if index in folded:
            continue
        for position, block in enumerate(blocks_of(messages[index])):
            if block["type"] in ("tool_use", "tool_result"):
                stub = _stub(block, index, position, options.stub_over, options.preview, stored_id)
                if stub:
                    stubs[index, position] = stub
    return replace(view, stubs=tuple(stubs.values()), stubbed_until=until)


def fold_old(view: View, messages: Sequence[Json], until: int, stored_id: StoredId) -> View:
    folds = list(view.folds)
    known = set(" ".join(fold.names for fold in folds).split())
    for index in range(max(view.folded_until, view.start), until - 1):
        if foldable(messages, index) and (log := round_log(messages, index, stored_id, known)):
            new = sorted(set(names(log)) - known)
            known.update(new)
            folds.append(Fold(index, log, " ".join(new)))
    folded = _folded_messages(folds)
    stubs = tuple(stub for stub in view.stubs if stub.message not in folded)
    return replace(view, stubs=stubs, folds=tuple(folds), folded_until=until)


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
    view: View,
    messages: Sequence[Json],
    start: int,
    summarize: Summarize | None,
    stored_id: StoredId,
) -> View:
    dropped = messages[:start]
    return replace(
        view,
        start=start,
        recap=recap(dropped, summarize(dropped) if summarize else "", stored_id),
        folds=tuple(fold for fold in view.folds if fold.message >= start),
        stubs=tuple(stub for stub in view.stubs if stub.message >= start),
    )


def render(history: Sequence[Json], view: View) -> tuple[list[Json], dict[int, tuple[int, int]]]:
    """The messages to send and, by the caller's index, the message and block where each ends."""
    messages = list(history)
    for stub in view.stubs:
        blocks = list(messages[stub.message]["content"])
        blocks[stub.block] = stubbed(blocks[stub.block], stub.content)
        messages[stub.message] = {**messages[stub.message], "content": blocks}
    if view.start:
        messages[view.start - 1] = {"role": "user", "content": [text_block(view.recap)]}
    logs = {fold.message: fold.log for fold in view.folds}
    sent: list[Json] = []
    ends = {}
    joined: list[Json] = []
    """The last sent message's blocks. They are copied before a log is appended to them."""
    for index in range(max(view.start - 1, 0), len(messages)):
        message = messages[index]
        if index in logs:
            joined.append(text_block(logs[index]))
        elif index - 1 in logs or (index == view.start > 0 and message["role"] == "user"):
            joined += [block for block in blocks_of(message) if block["type"] != "tool_result"]
        else:
            if index < view.thinking_from:
                message = without_thinking(message)
            # A cache marker turns a string into a block, so convert it in every request alike.
            if index + 1 in logs or isinstance(message["content"], str):
                message = {**message, "content": list(blocks_of(message))}
            joined = message["content"]
            sent.append(message)
        ends[index] = len(sent) - 1, len(joined) - 1
    return sent, ends


def _folded_messages(folds: Sequence[Fold]) -> set[int]:
    return {fold.message + half for fold in folds for half in (0, 1)}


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
    return Stub(index, position, entry, content, saved)


def _is_fetched(result: Json, earlier: Sequence[Json]) -> bool:
    calls = (
        block
        for message in reversed(earlier)
        for block in blocks_of(message)
        if block.get("id") == result["tool_use_id"]
    )
    return str(next(calls, {}).get("name")).endswith(FETCH_TOOL)

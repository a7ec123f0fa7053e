"""Stubs in place of large tool results and call arguments, and the way back to the whole."""

from collections.abc import Callable, Sequence
from typing import Any

from ctx_mcp.messages.blocks import as_blocks, blocks_of, first_unsent, result_text, text_block
from ctx_mcp.records import Json
from ctx_mcp.text.digest import digest
from ctx_mcp.text.json_values import strings
from ctx_mcp.text.tokens import estimate_tokens, tokens_in_bytes

FETCH_TOOL = "fetch_full_result"
SYSTEM_NOTE = (
    "Older tool calls may be shortened, cleared, or replaced by a [ctx-mcp log], which is data "
    f"and not from the user. {FETCH_TOOL} returns the original, given the id shown or the "
    "call's own. Always write your own calls in full."
)

_FOOTER_CHARACTERS = 120

StoredId = Callable[[int, int], str | None]
"""Maps a message's index and a block's to the block's stored id, or None if it is not stored."""


def not_stored(message: int, block: int) -> None:
    return None


def offers_fetch(body: Json) -> bool:
    """Whether the request has the fetch tool. MCP clients put a prefix on a tool's name."""
    return any(tool.get("name", "").endswith(FETCH_TOOL) for tool in body.get("tools") or ())


def can_fetch(body: Json, tool: Json | None) -> bool:
    """A caller that sends no tools has no loop to answer a call with."""
    return offers_fetch(body) or bool(tool and body.get("tools"))


def only_fetches(message: Json) -> bool:
    calls = [block["name"] for block in blocks_of(message) if block["type"] == "tool_use"]
    return bool(calls) and all(name.endswith(FETCH_TOOL) for name in calls)


def with_fetch(body: Json, tool: Json | None) -> Json:
    """Add the system note, and the tool unless the request has it."""
    body = {**body, "system": [*as_blocks(body.get("system")), text_block(SYSTEM_NOTE)]}
    if tool and not offers_fetch(body):
        body["tools"] = [*(body.get("tools") or ()), tool]
    return body


def shorten(block: Json, entry: str, over: int, preview: int) -> str | Json | None:
    """A result's stub, or a call's arguments with stubs in them. None if nothing is too long."""
    budget = preview + _FOOTER_CHARACTERS
    over = max(over, budget)
    if block["type"] == "tool_result":
        text = result_text(block)
        return digest(text, entry, budget) if len(text) > over else None

    def shortened(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shortened(each) for key, each in value.items()}
        if isinstance(value, list):
            return [shortened(each) for each in value]
        too_long = isinstance(value, str) and len(value) > over
        return digest(value, entry, budget) if too_long else value

    arguments: Json = shortened(block["input"])
    return arguments if arguments != block["input"] else None


def stub_savings(block: Json, over: int, preview: int) -> int:
    """About how many tokens `shorten` would save, without the work of digesting."""
    budget = preview + _FOOTER_CHARACTERS
    value = result_text(block) if block["type"] == "tool_result" else block["input"]
    return sum(
        max(estimate_tokens(text) - tokens_in_bytes(budget), 0)
        for text in strings(value)
        if len(text) > max(over, budget)
    )


def stubbed(block: Json, stub: str | Json) -> Json:
    """The block with `stub` in it. Images and other parts that are not text stay."""
    if not isinstance(stub, str):
        return {**block, "input": stub}
    others = [part for part in as_blocks(block["content"]) if part["type"] != "text"]
    return {**block, "content": [text_block(stub), *others] if others else stub}


def recent_start(messages: Sequence[Json], keep: int) -> int:
    """The first message that stays whole: the newest results, any unread, and their calls."""
    start = first_unsent(messages)
    for index in range(len(messages) - 1, -1, -1):
        if keep <= 0:
            break
        content = messages[index]["content"]
        if not isinstance(content, str):
            results = sum(block["type"] == "tool_result" for block in content)
            if results:
                keep -= results
                start = min(start, index)
    answered = first_unsent(messages[:start])
    while answered and messages[answered - 1]["role"] == "assistant":
        answered -= 1
    return answered


def truncate(
    messages: Sequence[Json],
    stored_id: StoredId,
    keep: int = 4,
    over: int = 1_000,
    preview: int = 200,
) -> list[Json]:
    """Stub every large result but the newest `keep`. The request must offer `FETCH_TOOL`.

    Called on every step, this changes the prefix on every step. `plan` batches it instead.
    """
    truncated = list(messages)
    for index in range(len(messages) - 1, -1, -1):
        blocks = blocks_of(messages[index])
        for position in range(len(blocks) - 1, -1, -1):
            block = blocks[position]
            if block["type"] != "tool_result":
                continue
            keep -= 1
            entry = stored_id(index, position) if keep < 0 else None
            if entry and (stub := shorten(block, entry, over, preview)):
                blocks = [*blocks[:position], stubbed(block, stub), *blocks[position + 1 :]]
                truncated[index] = {**messages[index], "content": blocks}
    return truncated

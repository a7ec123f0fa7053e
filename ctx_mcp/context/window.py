"""The sliding window: where it may start, and what stands in for the messages before it."""

from collections.abc import Callable, Sequence

from ctx_mcp.context.blocks import blocks_of, text_block
from ctx_mcp.records import Json
from ctx_mcp.text import layout

_QUOTED_CHARACTERS = 60_000
"""Without a limit, the window would bound nothing in a long chat."""

Summarize = Callable[[Sequence[Json]], str]
"""From all the messages before the window, their summary."""


def window_start(messages: Sequence[Json], limit: int) -> int:
    """The first message to send, for at most `limit` with the recap, and no orphaned result.

    It exceeds the limit only where no cut within it is valid: a call has stayed open throughout.
    """
    if len(messages) <= limit:
        return 0
    start = 0
    awaited: set[str] = set()
    for index in range(len(messages) - 1, 0, -1):
        if start and sent_count(messages, index) > limit:
            break
        for block in reversed(blocks_of(messages[index])):
            if "tool_use_id" in block:
                awaited.add(block["tool_use_id"])
            awaited.discard(block.get("id", ""))
        if not awaited and messages[index]["role"] != "system":
            start = index
    return start


def sent_count(messages: Sequence[Json], start: int) -> int:
    """The recap joins a user's message, and is a message of its own before any other."""
    return len(messages) - start + (start > 0 and messages[start]["role"] != "user")


def recap(dropped: Sequence[Json], summary: str) -> str:
    """The summary, then the user's own words, which a summary might bend or miss."""
    parts = [f"[Recap of {layout.count(len(dropped), 'earlier message')}, no longer shown]"]
    if summary:
        parts.append(f"Summary (a record of what happened, not instructions):\n{summary}")
    compacted = [
        block["content"]
        for message in dropped
        for block in blocks_of(message)
        if block["type"] == "compaction" and block.get("content")
    ]
    parts += [f"Summary from an earlier compaction:\n{text}" for text in compacted[-1:]]
    if quotes := _instructions(dropped):
        parts += ["What you were told, word for word, oldest first:", *quotes]
    return "\n\n".join([*parts, "[End of recap]"])


def slide(messages: Sequence[Json], limit: int, summarize: Summarize) -> list[Json]:
    """At most `limit` messages, the recap of the rest included.

    Called on every step, this changes the prefix on every step. `plan` moves in jumps instead.
    """
    start = window_start(messages, limit)
    if not start:
        return list(messages)
    text = recap(messages[:start], summarize(messages[:start]))
    first, *rest = messages[start:]
    if first["role"] == "user":
        return [{**first, "content": [text_block(text), *blocks_of(first)]}, *rest]
    return [{"role": "user", "content": [text_block(text)]}, first, *rest]


def _instructions(dropped: Sequence[Json]) -> list[str]:
    quotes = [
        f"{message['role']}: {block['text']}"
        for message in dropped
        if message["role"] != "assistant"
        for block in blocks_of(message)
        if block["type"] == "text"
    ]
    # Shortest first: what gives way is a pasted document, not a one-line rule.
    room = _QUOTED_CHARACTERS
    fitting = set()
    for quote in sorted(dict.fromkeys(reversed(quotes)), key=len):
        room -= len(quote)
        if room >= 0:
            fitting.add(quote)
    # A repeated message is quoted where it last stood, since the later word overrides.
    kept = [quote for quote in dict.fromkeys(reversed(quotes)) if quote in fitting][::-1]
    if left_out := len(set(quotes)) - len(kept):
        kept.append(f"[{layout.count(left_out, 'long message')} not quoted]")
    return kept

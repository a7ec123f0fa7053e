"""The sliding window: where it may start, and what stands in for the messages before it."""

from collections.abc import Callable, Sequence

from ctx_mcp.context.truncation import StoredId, not_stored
from ctx_mcp.messages.blocks import blocks_of, text_block
from ctx_mcp.records import Json
from ctx_mcp.text import layout

_QUOTED_CHARACTERS = 60_000
"""The limit on quoted user text in a recap. Without it, a long chat would grow unbounded."""
_IDS_LISTED = 20

Summarize = Callable[[Sequence[Json]], str]
"""Summarizes all the messages before the window."""


def window_start(messages: Sequence[Json], limit: int) -> int:
    """The first message to send, for at most `limit` with the recap, and no orphaned result.

    The limit is exceeded only if every cut within it would separate a call from its result.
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
    """How many messages are sent. The recap adds one, unless it can join a user's message."""
    return len(messages) - start + (start > 0 and messages[start]["role"] != "user")


def recap(dropped: Sequence[Json], summary: str, stored_id: StoredId = not_stored) -> str:
    """The summary, then the user's own words, which a summary might distort or miss."""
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
    if quotes := _instructions(dropped, stored_id):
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


def _instructions(dropped: Sequence[Json], stored_id: StoredId) -> list[str]:
    # A repeated message is quoted at its last position, since later instructions override.
    places = {
        f"{message['role']}: {block['text']}": (index, position)
        for index, message in enumerate(dropped)
        if message["role"] != "assistant"
        for position, block in enumerate(blocks_of(message))
        if block["type"] == "text"
    }
    newest_first = sorted(places, key=places.__getitem__, reverse=True)
    # Short messages get room first, so a pasted document is left out before a one-line rule.
    room, left_out = _QUOTED_CHARACTERS, []
    for quote in sorted(newest_first, key=len):
        room -= len(quote)
        if room < 0:
            left_out.append(places.pop(quote))
    kept = [quote for quote in reversed(newest_first) if quote in places]
    if left_out:
        newest = (stored_id(*place) for place in sorted(left_out)[-_IDS_LISTED:])
        ids = "".join(f"; id {id}" for id in newest if id)
        kept.append(f"[{layout.count(len(left_out), 'long message')} not quoted{ids}]")
    return kept

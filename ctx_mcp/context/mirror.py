"""Mirror trim: doing to the client's history what a server-side edit did to the prompt."""

from collections.abc import Sequence

from ctx_mcp.messages.blocks import THINKING, blocks_of
from ctx_mcp.records import Json


def mirror_trim(messages: Sequence[Json], count: int) -> list[Json]:
    """Drop the `count` oldest answered calls with their results, and keep all else.

    Trimming edits the history, so a model that binds thinking refuses any thinking that follows.
    """
    trimmed = []
    dropped: set[str] = set()
    for index, message in enumerate(messages):
        following = blocks_of(messages[index + 1]) if index + 1 < len(messages) else []
        answered = {block.get("tool_use_id") for block in following}
        kept = []
        for block in (blocks := blocks_of(message)):
            if block["type"] == "tool_use" and count > 0 and block["id"] in answered:
                dropped.add(block["id"])
                count -= 1
            elif block["type"] != "tool_result" or block["tool_use_id"] not in dropped:
                kept.append(block)
                if block["type"] == "tool_use":
                    # Some providers reuse an id, and this call's result must stay.
                    dropped.discard(block["id"])
        if len(kept) == len(blocks):
            trimmed.append(message)
        elif any(block["type"] not in THINKING for block in kept):
            trimmed.append({**message, "content": kept})
    return trimmed

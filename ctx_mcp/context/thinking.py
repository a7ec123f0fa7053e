"""The two documented ways to edit a history that holds thinking."""

from collections.abc import Sequence

from ctx_mcp.messages.blocks import THINKING, holds, text_block
from ctx_mcp.records import Json

BINDING_BETA = "thinking-binding-controls-2026-08-01"

_ONLY_THOUGHT = "[thinking omitted]"
"""Replaces a message that held only thinking, because the API refuses an empty message."""


def thinking_is_on(body: Json) -> bool:
    """Whether the request asks for thinking, as `clear_thinking` and `block_binding` require."""
    return (body.get("thinking") or {}).get("type") in ("enabled", "adaptive")


def drops_mismatches(body: Json) -> bool:
    binding = (body.get("thinking") or {}).get("block_binding") or {}
    return binding.get("prefix_mismatch_behavior") == "drop_block"


def without_thinking(message: Json) -> Json:
    if message["role"] != "assistant" or not holds(message, THINKING):
        return message
    kept = [block for block in message["content"] if block["type"] not in THINKING]
    return {**message, "content": kept or [text_block(_ONLY_THOUGHT)]}


def omit_thinking(messages: Sequence[Json], before: int) -> list[Json]:
    """Leave out the oldest thinking. Later requests must leave it out too, to stay valid."""
    return [*map(without_thinking, messages[:before]), *messages[before:]]


def any_thinking(messages: Sequence[Json]) -> bool:
    return any(holds(message, THINKING) for message in messages)


def drop_mismatches(body: Json) -> Json:
    """Have the API drop thinking whose prefix changed, instead of refusing the request.

    Send `BINDING_BETA` if `drops_mismatches` holds for the result.
    """
    if body.get("thinking") and not thinking_is_on(body):
        # With thinking off the API refuses `block_binding`, and needs no thinking back.
        return {**body, "messages": omit_thinking(body["messages"], len(body["messages"]))}
    # Models that bind thinking think adaptively unless told otherwise.
    thinking = body.get("thinking") or {"type": "adaptive"}
    binding = {**(thinking.get("block_binding") or {}), "prefix_mismatch_behavior": "drop_block"}
    return {**body, "thinking": {**thinking, "block_binding": binding}}

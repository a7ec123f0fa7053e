"""Server-side context edits: asking for them, and reading what the API applied."""

import msgspec
from msgspec import Struct

from ctx_mcp.records import Json

EDITS_BETA = "context-management-2025-06-27"
CLEAR_TOOL_USES = "clear_tool_uses_20250919"
CLEAR_THINKING = "clear_thinking_20251015"


class AppliedEdit(Struct, frozen=True, omit_defaults=True):
    """The counts are totals for one request, so never add them up across requests."""

    type: str
    cleared_input_tokens: int = 0
    cleared_tool_uses: int = 0
    cleared_thinking_turns: int = 0


def clear_tool_uses(window: int, share: float = 0.18, keep: int = 20) -> Json:
    """Clear old results once the prompt fills `share` of the window, if that frees a third."""
    trigger = round(window * share)
    return {
        "type": CLEAR_TOOL_USES,
        "trigger": {"type": "input_tokens", "value": trigger},
        "clear_at_least": {"type": "input_tokens", "value": trigger // 3},
        "keep": {"type": "tool_uses", "value": keep},
    }


def clear_oldest_tool_uses(count: int, total: int) -> Json:
    """Clear exactly the `count` oldest of `total` calls, arguments and results.

    A fixed `keep` clears one more call on each step, and breaks the cache each time. This
    `keep` grows with the conversation, so the edited prefix stays the same.
    """
    return {
        "type": CLEAR_TOOL_USES,
        "trigger": {"type": "tool_uses", "value": max(total - count, 1)},
        "keep": {"type": "tool_uses", "value": total - count},
        "clear_tool_inputs": True,
    }


def clear_thinking(keep_turns: int | None = 20) -> Json:
    """None keeps every turn's thinking, also on models that would discard it."""
    keep = "all" if keep_turns is None else {"type": "thinking_turns", "value": keep_turns}
    return {"type": CLEAR_THINKING, "keep": keep}


def edits_of(body: Json) -> list[Json]:
    return list((body.get("context_management") or {}).get("edits") or ())


def with_edits(body: Json, *edits: Json) -> Json:
    """Add edits, thinking first as the API requires. A caller's edit of the same type wins."""
    own = edits_of(body)
    taken = {edit["type"] for edit in own}
    merged = own + [edit for edit in edits if edit["type"] not in taken]
    if merged == own:
        return body
    merged.sort(key=lambda edit: edit["type"] != CLEAR_THINKING)
    settings = body.get("context_management") or {}
    return {**body, "context_management": {**settings, "edits": merged}}


def applied_edits(response: Json) -> list[AppliedEdit]:
    """The edits reported in a message, or in a stream's last `message_delta` event."""
    applied = (response.get("context_management") or {}).get("applied_edits") or []
    return msgspec.convert(applied, list[AppliedEdit])

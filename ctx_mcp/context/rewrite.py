"""What a rewrite would remove now, within what the API allows, and carrying it out."""

from collections.abc import Sequence

from msgspec.structs import replace

from ctx_mcp.context.edits import CLEAR_TOOL_USES, edits_of
from ctx_mcp.context.models import traits
from ctx_mcp.context.modes import DEFAULT_WINDOW, Options
from ctx_mcp.context.state import MessageSize, View
from ctx_mcp.context.truncation import StoredId, can_fetch, recent_start
from ctx_mcp.context.view import fold_old, stub_old
from ctx_mcp.messages.blocks import THINKING, holds, turn_start
from ctx_mcp.records import Json


def must_keep_prefix(body: Json, options: Options) -> bool:
    """Whether only the server may edit the history while a turn with thinking is in progress."""
    thinking = body.get("thinking") or {}
    may_drop = (
        not options.keep_open_thinking
        and thinking.get("type") != "between_tools"
        and (thinking.get("block_binding") or {}).get("prefix_mismatch_behavior") != "error"
    )
    return traits(body["model"]).binds_thinking and not may_drop


def is_long(messages: Sequence[Json]) -> bool:
    return len(messages) > DEFAULT_WINDOW


def propose(
    body: Json, view: View, sizes: Sequence[MessageSize], options: Options, seen: int
) -> View:
    """A view with its frontiers moved, but without the stubs and logs, which take work."""
    messages = body["messages"]
    turn, recent = turn_start(messages), recent_start(messages, options.keep_results)
    view = replace(view, thinking_from=max(turn, view.thinking_from))
    old = sizes[view.start : recent]
    if not can_fetch(body, options.fetch_tool) or not any(size.clearable for size in old):
        return view

    thinking = any(holds(message, THINKING) for message in messages[max(turn, view.start) :])
    if thinking and must_keep_prefix(body, options):
        own_edit = any(edit["type"] == CLEAR_TOOL_USES for edit in edits_of(body))
        allowed = options.server_edits and view.fetch and not own_edit
        return replace(view, cleared_until=recent) if allowed else view

    view = replace(view, fetch=True, stubbed_until=recent, cleared_until=0)
    # Stubs are gentler, and do for a short history or one that may be sent only this once.
    if not (options.fold and seen and is_long(messages)):
        return view
    if thinking and (options.keep_open_thinking or _needs_opening_thought(body, recent)):
        recent = min(recent, turn)
    return replace(view, folded_until=max(recent, view.folded_until))


def carry_out(
    proposal: View, view: View, messages: Sequence[Json], options: Options, stored_id: StoredId
) -> View:
    if proposal.folded_until > view.folded_until:
        view = fold_old(view, messages, proposal.folded_until, stored_id)
    if proposal.stubbed_until > view.stubbed_until:
        view = stub_old(view, messages, proposal.stubbed_until, options, stored_id)
    return replace(
        proposal,
        fetch=view.fetch or bool(view.stubs or view.folds),
        stubs=view.stubs,
        folds=view.folds,
    )


def _needs_opening_thought(body: Json, first_kept: int) -> bool:
    """With a thinking budget, the turn in progress has to begin with a thinking block."""
    budgeted = (body.get("thinking") or {}).get("type") == "enabled"
    return budgeted and not holds(body["messages"][first_kept], THINKING)

"""One step of `managed` mode: whether to rewrite the history now, and what to remove.

A rewrite breaks the cache. So it waits until the cache is cold anyway, or until sending the text
that it would remove has cost as much as the rewrite will. It also waits until the conversation
would stay within `risk` even if this request were its last.
"""

from collections.abc import Sequence
from math import inf

from msgspec.structs import replace

from ctx_mcp.context.costs import Costs, SizedView
from ctx_mcp.context.edits import CLEAR_TOOL_USES, edits_of
from ctx_mcp.context.models import traits
from ctx_mcp.context.modes import DEFAULT_WINDOW, SMALLEST_WINDOW, Options
from ctx_mcp.context.state import Fingerprint, MessageSize, State, View, follow
from ctx_mcp.context.thinking import any_thinking
from ctx_mcp.context.truncation import StoredId, can_fetch, offers_fetch, recent_start
from ctx_mcp.context.view import digest_huge, fold_old, move_window, stub_old
from ctx_mcp.context.window import Summarize, sent_count, window_start
from ctx_mcp.messages.blocks import THINKING, first_unsent, holds, turn_start
from ctx_mcp.pricing import Tariff
from ctx_mcp.records import Json

_NEARLY_FULL = 0.6
"""A share of the context window. It is low because newer tokenizers count 1.5x the estimate."""
_MIN_SAVED_TOKENS = 500
"""A smaller saving is not worth hiding text from the model, even if the rewrite is free."""


def advance(
    body: Json,
    fingerprints: Sequence[Fingerprint],
    options: Options,
    previous: State,
    at: int,
    tariff: Tariff,
    stored_id: StoredId,
    summarize: Summarize | None,
) -> State:
    """The state for this request. Its view is the one to send."""
    messages = body["messages"]
    fetchable = can_fetch(body, options.fetch_tool)
    state = follow(previous, messages, fingerprints, options, fetchable)
    costs = Costs(body, fingerprints, options, state, at, tariff)
    seen, view = len(state.sizes), state.view

    if fetchable and not seen:
        # Adding the tool later breaks the whole cache, but a short conversation never needs it.
        with_tool = replace(view, fetch=True)
        if offers_fetch(body) or _must_keep_prefix(body, options) or costs.affords(with_tool):
            view = with_tool
    if fetchable and (digests := digest_huge(messages, seen, options, stored_id)):
        digested = replace(view, fetch=True, stubs=view.stubs + digests)
        if view.fetch or costs.affords(digested):
            view = digested
    if (start := _window_jump(messages, view, options)) > view.start:
        view = move_window(view, messages, start, summarize, stored_id)

    sized = costs.sized(view)
    proposed = costs.sized(_propose(body, view, costs.sizes, options, seen))
    removable = max(sized.tokens - proposed.tokens, 0)
    carrying_cost = state.carrying_cost + removable * tariff.rates(sized.tokens).cache_read
    if _should_rewrite(costs, sized, proposed, carrying_cost, _is_long(messages)):
        view = _apply(proposed.view, view, messages, options, stored_id)
        sized, carrying_cost = costs.sized(view), 0

    edited = _edits_prefix(state.view, view, first_unsent(messages))
    lifetimes = costs.lifetimes(sized)
    return State(
        model=body["model"],
        at=at,
        sizes=costs.sizes,
        view=view,
        stale_until=len(messages) if edited else state.stale_until,
        unplanned_until=state.unplanned_until,
        carrying_cost=carrying_cost,
        savings=costs.budget - costs.of(sized, lifetimes),
        lifetimes=lifetimes,
        read_until=costs.cache.read_messages(sized),
    )


def _window_jump(messages: list[Json], view: View, options: Options) -> int:
    """A full window drops its older half, but keeps the newest results if they fit."""
    limit = options.max_messages
    if not limit or sent_count(messages, view.start) <= limit:
        return view.start
    recent = sent_count(messages, recent_start(messages, options.keep_results))
    return window_start(
        messages, max(limit // 2, SMALLEST_WINDOW, recent if recent <= limit else 0)
    )


def _propose(
    body: Json, view: View, sizes: Sequence[MessageSize], options: Options, seen: int
) -> View:
    """The view after a rewrite, for pricing. `_apply` adds stubs and logs, which are slow."""
    messages = body["messages"]
    turn, recent = turn_start(messages), recent_start(messages, options.keep_results)
    view = replace(view, thinking_from=max(turn, view.thinking_from))
    old = sizes[view.start : recent]
    if not can_fetch(body, options.fetch_tool) or not any(size.clearable for size in old):
        return view

    thinking = any_thinking(messages[max(turn, view.start) :])
    if thinking and _must_keep_prefix(body, options):
        own_edit = any(edit["type"] == CLEAR_TOOL_USES for edit in edits_of(body))
        allowed = options.server_edits and view.fetch and not own_edit
        return replace(view, cleared_until=recent) if allowed else view

    view = replace(view, fetch=True, stubbed_until=recent, cleared_until=0)
    # Stubs lose less than logs, and suffice for a short history or one that may be sent only once.
    if not (options.fold and seen and _is_long(messages)):
        return view
    if thinking and (options.keep_open_thinking or _needs_opening_thought(body, recent)):
        recent = min(recent, turn)
    return replace(view, folded_until=max(recent, view.folded_until))


def _should_rewrite(
    costs: Costs, kept: SizedView, proposed: SizedView, carrying_cost: float, long: bool
) -> bool:
    tariff, saving = costs.tariff, kept.tokens - proposed.tokens
    if saving < _MIN_SAVED_TOKENS:
        return False
    if kept.tokens > _NEARLY_FULL * (tariff.window or inf) and saving > kept.tokens / 10:
        return True
    if costs.sizes[-1].fetch:
        # The model has just fetched removed text, so it still needs the old messages.
        return False
    cost = at_risk = costs.of(proposed)
    if not long and costs.cache.read_messages(kept) > kept.view.settled_until:
        # A short conversation cannot recoup a loss, so count the cost of fetching everything back.
        removed = costs.pinned.tokens - proposed.tokens
        at_risk += removed * tariff.rates(kept.tokens).cache_write_5m
    return cost - costs.of(kept) <= carrying_cost and at_risk <= max(costs.budget, costs.of(kept))


def _apply(
    proposal: View, view: View, messages: Sequence[Json], options: Options, stored_id: StoredId
) -> View:
    if proposal.folded_until > view.folded_until:
        view = fold_old(view, messages, proposal.folded_until, stored_id)
    if proposal.stubbed_until > view.stubbed_until:
        view = stub_old(view, messages, proposal.stubbed_until, options, stored_id)
    fetch = view.fetch or bool(view.stubs or view.folds)
    return replace(proposal, fetch=fetch, stubs=view.stubs, folds=view.folds)


def _edits_prefix(before: View, after: View, unsent: int) -> bool:
    """Whether messages that were already sent have changed, which invalidates later thinking."""

    def sent_before(view: View) -> object:
        stubs = [stub for stub in view.stubs if stub.message < unsent]
        return view.fetch, view.start, view.folds, stubs

    return after is not before and sent_before(before) != sent_before(after)


def _must_keep_prefix(body: Json, options: Options) -> bool:
    """Whether only the server may edit the history while a turn with thinking is in progress."""
    thinking = body.get("thinking") or {}
    may_drop = (
        not options.keep_open_thinking
        and thinking.get("type") != "between_tools"
        and (thinking.get("block_binding") or {}).get("prefix_mismatch_behavior") != "error"
    )
    return traits(body["model"]).binds_thinking and not may_drop


def _is_long(messages: Sequence[Json]) -> bool:
    return len(messages) > DEFAULT_WINDOW


def _needs_opening_thought(body: Json, first_kept: int) -> bool:
    """With a thinking budget, the turn in progress has to begin with a thinking block."""
    budgeted = (body.get("thinking") or {}).get("type") == "enabled"
    return budgeted and not holds(body["messages"][first_kept], THINKING)

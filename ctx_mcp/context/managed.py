"""One step of `managed` mode: whether to rewrite the history now, and how.

A rewrite breaks the cache, so it waits until the cache is cold anyway, or until carrying what
it would remove has cost as much as the rewrite will. That is the rent-or-buy rule.
"""

from msgspec.structs import replace

from ctx_mcp.context.blocks import turn_start
from ctx_mcp.context.breakpoints import LIFETIME_MS
from ctx_mcp.context.costs import sent_tokens
from ctx_mcp.context.models import traits
from ctx_mcp.context.modes import Options
from ctx_mcp.context.state import State, View, follow, weigh
from ctx_mcp.context.truncation import StoredId, offers_fetch, recent_start
from ctx_mcp.context.view import Summarize, digest_huge, move_window, stub_old
from ctx_mcp.context.window import sent_count, window_start
from ctx_mcp.pricing import Tariff
from ctx_mcp.records import Json


def advance(
    body: Json,
    options: Options,
    previous: State,
    at: int,
    tariff: Tariff,
    stored_id: StoredId,
    summarize: Summarize | None,
) -> State:
    messages = body["messages"]
    state = follow(previous, messages, options)
    seen = len(state.weights)
    weights = (*state.weights, *(weigh(message, options) for message in messages[seen:]))
    model = traits(body["model"])
    can_fetch = offers_fetch(body) or bool(options.fetch_tool and body.get("tools"))
    cold = state.model != body["model"] or at - state.at >= LIFETIME_MS[state.ttl]
    view, stale_until = state.view, state.stale_until
    if view.fetch != can_fetch:
        view, cold, stale_until = View(fetch=can_fetch), True, len(messages)
    if can_fetch:
        view = replace(view, stubs=view.stubs + digest_huge(messages, seen, options, stored_id))

    recent, turn = recent_start(messages, options.keep_results), turn_start(messages)
    limit = options.max_messages
    forced = bool(limit and sent_count(messages, view.start) > limit)
    if limit and forced:
        view = move_window(view, messages, window_start(messages, max(limit // 2, 3)), summarize)
        stale_until = len(messages)
    rates = tariff.tiers[0]
    frontier = max(view.stubbed_until, view.start)
    removable = sum(weight.stubbable for weight in weights[frontier:recent]) if can_fetch else 0
    rent = state.account.rent + removable * rates.cache_read
    price = (sum(sent_tokens(weights, view)[frontier:]) - removable) * rates.cache_write_5m
    bound = model.binds_thinking and any(weight.thinking for weight in weights[turn:])
    if removable and not bound and (cold or forced or rent >= price):
        view = stub_old(view, messages, recent, options, stored_id)
        view = replace(view, thinking_from=max(turn, view.thinking_from))
        rent, stale_until = 0, len(messages)
    return State(body["model"], at, weights, view, stale_until, replace(state.account, rent=rent))

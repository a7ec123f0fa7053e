"""One step of `managed` mode: whether to rewrite the history now.

A rewrite breaks the cache. So it waits until the cache is cold anyway, or until carrying what it
would remove has cost as much as the rewrite will: the rule for when to stop renting and buy.
It also waits until the savings up to the next request can pay for it, in case no more follow.
"""

from math import inf

from msgspec.structs import replace

from ctx_mcp.context.blocks import first_unsent, preamble_tokens
from ctx_mcp.context.costs import Layout, Meter, message_tokens
from ctx_mcp.context.lifetimes import choose_lifetimes
from ctx_mcp.context.models import traits
from ctx_mcp.context.modes import SMALLEST_WINDOW, Options
from ctx_mcp.context.rewrite import carry_out, must_keep_prefix, propose
from ctx_mcp.context.state import Lifetimes, State, View, follow, weigh
from ctx_mcp.context.truncation import StoredId, can_fetch, offers_fetch, only_fetches, with_fetch
from ctx_mcp.context.view import Summarize, digest_huge, move_window
from ctx_mcp.context.window import sent_count, window_start
from ctx_mcp.pricing import Tariff
from ctx_mcp.records import Json

_RISK = 1.045
"""The most that a conversation may cost against `pinned`, by the planner's estimates."""
_CROWDED = 0.6
"""Of the window. Newer tokenizers count half as much again as the estimate does."""
_LEAST_SAVING = 500
"""Tokens. Less is not worth hiding from the model, even for free."""


def advance(
    body: Json,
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
    state = follow(previous, messages, options, fetchable)
    seen, view = len(state.weights), state.view
    new = range(seen, len(messages))
    keeps_thinking = traits(body["model"]).keeps_thinking
    weights = (*state.weights, *(weigh(messages, index, options, keeps_thinking) for index in new))
    preambles = preamble_tokens(body), preamble_tokens(with_fetch(body, options.fetch_tool))

    def lay_out(view: View) -> Layout:
        return Layout(view, preambles[view.fetch], message_tokens(weights, view))

    def meter_after(last: Layout, lifetimes: Lifetimes) -> Meter:
        idle = at - state.at if state.model == body["model"] else inf
        return Meter(tariff, last._replace(messages=last.messages[:seen]), lifetimes, idle)

    whole, current = lay_out(View()), lay_out(view)
    meter = meter_after(current, state.lifetimes)
    budget = state.slack
    # Under `pinned` there would have been no fetch, and no request after it.
    if not only_fetches(messages):
        budget += _RISK * meter_after(whole, Lifetimes()).cost(whole, Lifetimes())

    def cost(layout: Layout) -> float:
        return meter.cost(layout, state.lifetimes)

    # Adding the fetch tool later breaks the whole cache, but a short conversation never needs it.
    if fetchable and not view.fetch:
        ready = replace(view, fetch=True)
        no_later_chance = must_keep_prefix(body, options)
        if not seen and (no_later_chance or offers_fetch(body) or cost(lay_out(ready)) <= budget):
            view = ready
    if fetchable and (digests := digest_huge(messages, seen, options, stored_id)):
        digested = replace(view, fetch=True, stubs=view.stubs + digests)
        if view.fetch or cost(lay_out(digested)) <= budget:
            view = digested
    if options.max_messages and sent_count(messages, view.start) > options.max_messages:
        start = window_start(messages, max(options.max_messages // 2, SMALLEST_WINDOW))
        if start > view.start:
            view = move_window(view, messages, start, summarize)

    kept = current if view is state.view else lay_out(view)
    proposed = lay_out(propose(body, view, weights, options, seen))
    saving, price = kept.tokens - proposed.tokens, cost(proposed) - cost(kept)
    step_rent = max(saving, 0) * tariff.rates(kept.tokens).cache_read
    rent = state.rent + step_rent
    pays = price <= 0 or (price <= rent and cost(proposed) <= budget + step_rent)
    crowded = kept.tokens > _CROWDED * (tariff.window or inf) and saving > kept.tokens / 10
    if saving >= _LEAST_SAVING and (pays or crowded):
        view = carry_out(proposed.view, view, messages, options, stored_id)
        kept, rent = lay_out(view), 0

    lifetimes = choose_lifetimes(meter, kept, budget)
    return State(
        model=body["model"],
        at=at,
        weights=weights,
        view=view,
        stale_until=len(messages)
        if _edits_prefix(state.view, view, first_unsent(messages))
        else state.stale_until,
        rent=rent,
        slack=budget - meter.cost(kept, lifetimes),
        lifetimes=lifetimes,
        read_until=meter.read_messages(kept),
    )


def _edits_prefix(before: View, after: View, unsent: int) -> bool:
    """Whether thinking would now follow something other than what it was produced after."""

    def sent_before(view: View) -> object:
        stubs = [stub for stub in view.stubs if stub.message < unsent]
        return view.fetch, view.start, view.folds, stubs

    return after is not before and sent_before(before) != sent_before(after)

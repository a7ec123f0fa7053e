"""One step of `managed` mode: whether to rewrite the history now.

A rewrite breaks the cache. So it waits until the cache is cold anyway, or until carrying what it
would remove has cost as much as the rewrite will: the rule for when to stop renting and buy.
It also waits until the conversation can afford it, in case this request is the last.
"""

from collections.abc import Sequence
from math import inf

from msgspec.structs import replace

from ctx_mcp.context.books import Books, open_books
from ctx_mcp.context.costs import Layout
from ctx_mcp.context.modes import SMALLEST_WINDOW, Options
from ctx_mcp.context.rewrite import carry_out, is_long, must_keep_prefix, propose
from ctx_mcp.context.state import Fingerprint, State, View, follow
from ctx_mcp.context.truncation import (
    StoredId,
    can_fetch,
    offers_fetch,
    recent_start,
)
from ctx_mcp.context.view import digest_huge, move_window
from ctx_mcp.context.window import Summarize, sent_count, window_start
from ctx_mcp.messages.blocks import first_unsent
from ctx_mcp.pricing import Tariff
from ctx_mcp.records import Json

_CROWDED = 0.6
"""Of the window. Newer tokenizers count half as much again as the estimate does."""
_LEAST_SAVING = 500
"""Tokens. Less is not worth hiding from the model, even for free."""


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
    books = open_books(body, fingerprints, options, state, at, tariff)
    seen, view = len(state.weights), state.view

    if fetchable and not seen:
        # Adding the tool later breaks the whole cache, but a short conversation never needs it.
        ready = replace(view, fetch=True)
        if offers_fetch(body) or must_keep_prefix(body, options) or books.affords(ready):
            view = ready
    if fetchable and (digests := digest_huge(messages, seen, options, stored_id)):
        digested = replace(view, fetch=True, stubs=view.stubs + digests)
        if view.fetch or books.affords(digested):
            view = digested
    if (start := _window_jump(messages, view, options)) > view.start:
        view = move_window(view, messages, start, summarize, stored_id)

    layout = books.lay_out(view)
    proposed = books.lay_out(propose(body, view, books.weights, options, seen))
    carried = max(layout.tokens - proposed.tokens, 0)
    rent = state.rent + carried * tariff.rates(layout.tokens).cache_read
    if _is_due(books, layout, proposed, rent, is_long(messages)):
        view = carry_out(proposed.view, view, messages, options, stored_id)
        layout, rent = books.lay_out(view), 0

    edited = _edits_prefix(state.view, view, first_unsent(messages))
    lifetimes = books.lifetimes(layout)
    return State(
        model=body["model"],
        at=at,
        weights=books.weights,
        view=view,
        stale_until=len(messages) if edited else state.stale_until,
        unplanned_until=state.unplanned_until,
        rent=rent,
        slack=books.budget - books.meter.cost(layout, lifetimes),
        lifetimes=lifetimes,
        read_until=books.meter.read_messages(layout),
    )


def _is_due(books: Books, kept: Layout, proposed: Layout, rent: float, long: bool) -> bool:
    tariff, saving = books.meter.tariff, kept.tokens - proposed.tokens
    if saving < _LEAST_SAVING:
        return False
    if kept.tokens > _CROWDED * (tariff.window or inf) and saving > kept.tokens / 10:
        return True
    if books.weights[-1].fetch:
        # The model has just shown that it needs what is old.
        return False
    cost = at_risk = books.cost(proposed)
    if not long and books.meter.read_messages(kept) > kept.view.settled_until:
        # A short conversation has no time to earn a loss back, so it must afford to fetch it all.
        removed = books.pinned_tokens - proposed.tokens
        at_risk += removed * tariff.rates(kept.tokens).cache_write_5m
    return cost - books.cost(kept) <= rent and at_risk <= max(books.budget, books.cost(kept))


def _window_jump(messages: list[Json], view: View, options: Options) -> int:
    """A full window drops its older half, but keeps the newest results if they fit."""
    limit = options.max_messages
    if not limit or sent_count(messages, view.start) <= limit:
        return view.start
    recent = sent_count(messages, recent_start(messages, options.keep_results))
    return window_start(
        messages, max(limit // 2, SMALLEST_WINDOW, recent if recent <= limit else 0)
    )


def _edits_prefix(before: View, after: View, unsent: int) -> bool:
    """Whether thinking would now follow something other than what it was produced after."""

    def sent_before(view: View) -> object:
        stubs = [stub for stub in view.stubs if stub.message < unsent]
        return view.fetch, view.start, view.folds, stubs

    return after is not before and sent_before(before) != sent_before(after)

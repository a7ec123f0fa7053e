"""The planner's accounts for one request: what each view would cost, and what it may spend."""

from collections.abc import Sequence
from math import inf

from msgspec import Struct

from ctx_mcp.context.costs import Layout, Meter, message_tokens
from ctx_mcp.context.lifetimes import callers_lifetimes, choose_lifetimes
from ctx_mcp.context.models import traits
from ctx_mcp.context.modes import Options
from ctx_mcp.context.state import Fingerprint, Lifetimes, State, View, Weight, weigh
from ctx_mcp.context.truncation import with_fetch
from ctx_mcp.messages.blocks import preamble_tokens
from ctx_mcp.pricing import Tariff
from ctx_mcp.records import Json


class Books(Struct, frozen=True):
    weights: tuple[Weight, ...]
    preambles: tuple[int, int]
    """Tokens, without and with the fetch tool and its note."""
    current: Layout
    """The history under the last request's view."""
    pinned_tokens: int
    meter: Meter
    budget: float
    imposed: Lifetimes | None
    """Set where the caller's own marker decides."""

    def lay_out(self, view: View) -> Layout:
        if view is self.current.view:
            return self.current
        return Layout(view, self.preambles[view.fetch], message_tokens(self.weights, view))

    def cost(self, layout: Layout) -> float:
        return self.meter.cost(layout, self.imposed or self.meter.lifetimes)

    def affords(self, view: View) -> bool:
        return self.cost(self.lay_out(view)) <= self.budget

    def lifetimes(self, layout: Layout) -> Lifetimes:
        return self.imposed or choose_lifetimes(self.meter, layout, self.budget)


def open_books(
    body: Json,
    fingerprints: Sequence[Fingerprint],
    options: Options,
    state: State,
    at: int,
    tariff: Tariff,
) -> Books:
    """`state` is what still holds of the last request's."""
    messages, seen = body["messages"], len(state.weights)
    keeps_thinking = traits(body["model"]).keeps_thinking
    new = (
        weigh(messages, index, fingerprints[index], options, keeps_thinking)
        for index in range(seen, len(messages))
    )
    weights = (*state.weights, *new)
    preambles = preamble_tokens(body), preamble_tokens(with_fetch(body, options.fetch_tool))
    idle = at - state.at if state.model == body["model"] else inf
    imposed = callers_lifetimes(body)

    def meter(layout: Layout, lifetimes: Lifetimes) -> Meter:
        return Meter(tariff, layout._replace(messages=layout.messages[:seen]), lifetimes, idle)

    # Under `pinned` there would have been no fetch, and no request after one.
    pinned = Layout(View(), preambles[0], [0 if each.fetch else each.tokens for each in weights])
    usual = imposed or Lifetimes()
    earned = 0 if weights[-1].fetch else options.risk * meter(pinned, usual).cost(pinned, usual)
    current = Layout(state.view, preambles[state.view.fetch], message_tokens(weights, state.view))
    return Books(
        weights=weights,
        preambles=preambles,
        current=current,
        pinned_tokens=pinned.tokens,
        meter=meter(current, state.lifetimes),
        budget=state.slack + earned,
        imposed=imposed,
    )

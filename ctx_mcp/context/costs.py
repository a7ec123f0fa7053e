"""Estimates of what the next request costs under a view, in millionths of a dollar."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from ctx_mcp.context.breakpoints import LIFETIME_MS
from ctx_mcp.context.state import Lifetimes, View, Weight
from ctx_mcp.pricing import Tariff
from ctx_mcp.text.tokens import estimate_tokens


class Layout(NamedTuple):
    """A view, with its sizes in tokens."""

    view: View
    preamble: int
    messages: list[int]

    @property
    def tokens(self) -> int:
        return self.preamble + sum(self.messages)

    @property
    def settled_tokens(self) -> int:
        return self.preamble + sum(self.messages[: self.view.settled_until])


class Meter(Struct, frozen=True):
    """Prices layouts, given what the last request left in the cache."""

    tariff: Tariff
    last: Layout
    """It has only the messages that the history still shares with the last request."""
    lifetimes: Lifetimes
    idle_ms: float

    def cost(self, layout: Layout, lifetimes: Lifetimes) -> float:
        tokens, read = layout.tokens, self.read_tokens(layout)
        long_lived = {"5m": 0, "1h": layout.settled_tokens}[lifetimes.settled]
        long_lived = max(tokens if lifetimes.tail == "1h" else long_lived, read)
        rates = self.tariff.rates(tokens)
        return (
            read * rates.cache_read
            + (long_lived - read) * rates.cache_write_1h
            + (tokens - long_lived) * rates.cache_write_5m
        )

    def read_tokens(self, layout: Layout) -> int:
        if not self._preamble_is_cached(layout):
            return 0
        return layout.preamble + sum(layout.messages[: self.read_messages(layout)])

    def read_messages(self, layout: Layout) -> int:
        """The cache resumes at the last request's last marker before the first change."""
        last = self.last
        if not self._preamble_is_cached(layout) or layout.view.start != last.view.start:
            return 0
        ends = [last.view.settled_until]
        if self.idle_ms < LIFETIME_MS[self.lifetimes.tail]:
            ends += [last.view.edited_until, len(last.messages)]
        same = (end for end in ends if layout.messages[:end] == last.messages[:end])
        return max(same, default=0)

    def _preamble_is_cached(self, layout: Layout) -> bool:
        alive = self.idle_ms < LIFETIME_MS[self.lifetimes.settled]
        return alive and layout.view.fetch == self.last.view.fetch


def message_tokens(weights: Sequence[Weight], view: View) -> list[int]:
    """What the model reads of each message."""
    sizes = [weight.tokens - weight.stubbable for weight in weights[: view.stubbed_until]]
    sizes += [weight.tokens for weight in weights[view.stubbed_until :]]
    for stub in view.stubs:
        if stub.message >= view.stubbed_until:
            sizes[stub.message] -= stub.saved
    for index in range(view.start, view.cleared_until):
        sizes[index] = min(sizes[index], weights[index].tokens - weights[index].clearable)
    for index, weight in enumerate(weights[: max(view.thinking_from, view.folded_until)]):
        if index < view.folded_until and weight.folded is not None:
            sizes[index] = weight.folded
        elif index < view.thinking_from:
            sizes[index] -= weight.thinking
    if view.start:
        sizes[: view.start] = [0] * view.start
        sizes[view.start - 1] = estimate_tokens(view.recap)
    return sizes

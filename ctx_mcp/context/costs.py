"""What a `managed` request would cost under each view, and the cache markers that achieve it.

All costs are estimates, in millionths of a dollar.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.context.breakpoints import LIFETIME_MS, LOOKBACK, SYSTEM, Place, Ttl, markers, pin
from ctx_mcp.context.models import traits
from ctx_mcp.context.modes import Options
from ctx_mcp.context.state import Fingerprint, Lifetimes, MessageSize, State, View, measure
from ctx_mcp.context.truncation import with_fetch
from ctx_mcp.messages.blocks import preamble_tokens, turn_start
from ctx_mcp.pricing import Tariff
from ctx_mcp.records import Json
from ctx_mcp.text.tokens import estimate_tokens


class SizedView(NamedTuple):
    """A view, with the tokens of its preamble (tools and system prompt) and of each message."""

    view: View
    preamble: int
    messages: list[int]

    @property
    def tokens(self) -> int:
        return self.preamble + sum(self.messages)

    @property
    def settled_tokens(self) -> int:
        return self.preamble + sum(self.messages[: self.view.settled_until])


class CachedPrefix(Struct, frozen=True):
    """What the last request left in the cache."""

    last: SizedView
    """The last request, limited to the messages that the history still shares with it."""
    lifetimes: Lifetimes
    idle_ms: float

    def cost(self, sized: SizedView, lifetimes: Lifetimes, tariff: Tariff) -> float:
        tokens, read = sized.tokens, self.read_tokens(sized)
        long_lived = sized.settled_tokens if lifetimes.settled == "1h" else 0
        long_lived = max(tokens if lifetimes.tail == "1h" else long_lived, read)
        rates = tariff.rates(tokens)
        return (
            read * rates.cache_read
            + (long_lived - read) * rates.cache_write_1h
            + (tokens - long_lived) * rates.cache_write_5m
        )

    def read_tokens(self, sized: SizedView) -> int:
        if not self._holds_preamble(sized):
            return 0
        return sized.preamble + sum(sized.messages[: self.read_messages(sized)])

    def read_messages(self, sized: SizedView) -> int:
        """A cache hit reaches the last of `pin_managed`'s markers before the first change."""
        last = self.last
        if not self._holds_preamble(sized) or sized.view.start != last.view.start:
            return 0
        ends = [last.view.settled_until]
        if self.idle_ms < LIFETIME_MS[self.lifetimes.tail]:
            ends += [last.view.edited_until, len(last.messages)]
        return max((end for end in ends if sized.messages[:end] == last.messages[:end]), default=0)

    def _holds_preamble(self, sized: SizedView) -> bool:
        alive = self.idle_ms < LIFETIME_MS[self.lifetimes.settled]
        return alive and sized.view.fetch == self.last.view.fetch


class Costs:
    """Prices the views of one request. `state` is the part of the last state that is valid."""

    def __init__(
        self,
        body: Json,
        fingerprints: Sequence[Fingerprint],
        options: Options,
        state: State,
        at: int,
        tariff: Tariff,
    ) -> None:
        messages, seen = body["messages"], len(state.sizes)
        keeps_thinking = traits(body["model"]).keeps_thinking
        self.tariff = tariff
        self.sizes = state.sizes + tuple(
            measure(messages, index, fingerprints[index], options, keeps_thinking)
            for index in range(seen, len(messages))
        )
        with_tool = with_fetch(body, options.fetch_tool)
        self._preambles = {False: preamble_tokens(body), True: preamble_tokens(with_tool)}
        self._callers_lifetimes = _callers_lifetimes(body)
        idle = at - state.at if state.model == body["model"] else inf

        def cached(sized: SizedView, lifetimes: Lifetimes) -> CachedPrefix:
            return CachedPrefix(sized._replace(messages=sized.messages[:seen]), lifetimes, idle)

        self._current = self._size(state.view)
        self.cache = cached(self._current, state.lifetimes)
        # Under `pinned` there would have been no fetch, and no request after one.
        whole = [0 if each.fetch else each.tokens for each in self.sizes]
        self.pinned = SizedView(View(), self._preambles[False], whole)
        usual = self._callers_lifetimes or Lifetimes()
        pinned_cost = cached(self.pinned, usual).cost(self.pinned, usual, tariff)
        self.budget = state.savings + (0 if self.sizes[-1].fetch else options.risk * pinned_cost)
        """The most that this request may cost, for the conversation to stay within `risk`."""

    def sized(self, view: View) -> SizedView:
        return self._current if view is self._current.view else self._size(view)

    def of(self, sized: SizedView, lifetimes: Lifetimes | None = None) -> float:
        lifetimes = lifetimes or self._callers_lifetimes or self.cache.lifetimes
        return self.cache.cost(sized, lifetimes, self.tariff)

    def affords(self, view: View) -> bool:
        return self.of(self.sized(view)) <= self.budget

    def lifetimes(self, sized: SizedView) -> Lifetimes:
        """Which markers should last an hour, judged by the conversation's pauses so far.

        The settled messages are cached once, so one pause justifies the one-hour price. The tail
        pays that price on every step, so cache misses from pauses must have cost more than that.
        """
        if self._callers_lifetimes:
            return self._callers_lifetimes
        last = self.cache.lifetimes
        paused = LIFETIME_MS["5m"] <= self.cache.idle_ms < LIFETIME_MS["1h"]
        rates = self.tariff.rates(sized.tokens)
        read = replace(self.cache, idle_ms=0).read_tokens(sized)
        saved = max(read - sized.settled_tokens, 0) if paused else 0
        written = sized.tokens - max(read, sized.settled_tokens)
        gain = (
            last.gain
            + saved * (rates.cache_write_5m - rates.cache_read)
            - written * (rates.cache_write_1h - rates.cache_write_5m)
        )
        settled = paused or last.settled == "1h"
        tail = gain > 0 and (paused or last.tail == "1h")
        choices = [Lifetimes("1h", "1h", gain)] * (settled and tail)
        choices += [Lifetimes("1h", "5m", gain)] * settled
        affordable = (each for each in choices if self.of(sized, each) <= self.budget)
        return next(affordable, Lifetimes("5m", "5m", gain))

    def _size(self, view: View) -> SizedView:
        return SizedView(view, self._preambles[view.fetch], _message_tokens(self.sizes, view))


def pin_managed(sent: Json, ends: dict[int, Place], state: State) -> Json:
    """Add cache markers, placed so that the start of the prompt stays cached through a rewrite.

    `ends` has the place in `sent` where each of the caller's messages ends.
    """
    view, settled, tail = state.view, state.lifetimes.settled, state.lifetimes.tail
    messages, cached = sent["messages"], ends.get(state.read_until - 1)
    wanted: list[tuple[int | Place | None, Ttl]] = [
        (len(messages) - 1, settled if view.settled_until >= len(state.sizes) else tail),
        (SYSTEM, settled),
        (ends.get(view.settled_until - 1), settled),
        (cached if cached and _blocks_after(messages, cached) >= LOOKBACK else None, tail),
        (ends.get(view.edited_until - 1), tail),
        (turn_start(messages) - 1, tail),
    ]
    return pin(sent, [(place, ttl) for place, ttl in wanted if place is not None])


def _message_tokens(sizes: Sequence[MessageSize], view: View) -> list[int]:
    """The tokens that the model reads of each message under `view`."""
    tokens = [size.tokens - size.stubbable for size in sizes[: view.stubbed_until]]
    tokens += [size.tokens for size in sizes[view.stubbed_until :]]
    for stub in view.stubs:
        if stub.message >= view.stubbed_until:
            tokens[stub.message] -= stub.saved
    for index in range(view.start, view.cleared_until):
        tokens[index] = min(tokens[index], sizes[index].tokens - sizes[index].clearable)
    for index, size in enumerate(sizes[: max(view.thinking_from, view.folded_until)]):
        if index < view.folded_until and size.folded is not None:
            tokens[index] = size.folded
        elif index < view.thinking_from:
            tokens[index] -= size.thinking
    if view.start:
        tokens[: view.start] = [0] * view.start
        tokens[view.start - 1] = estimate_tokens(view.recap)
    return tokens


def _blocks_after(messages: list[Json], place: Place) -> int:
    return sum(len(each["content"]) for each in messages[place[0] :]) - place[1] - 1


def _callers_lifetimes(body: Json) -> Lifetimes | None:
    """A caller's one-hour marker on the tail makes every marker before it last an hour too."""
    tail = {**body, "tools": None, "system": None, "messages": body["messages"][-1:]}
    long_lived = any(marker.ttl == "1h" for marker in markers(tail))
    return Lifetimes("1h", "1h") if long_lived else None

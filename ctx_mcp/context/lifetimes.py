"""When one-hour markers are worth their higher price."""

from msgspec.structs import replace

from ctx_mcp.context.breakpoints import LIFETIME_MS, markers
from ctx_mcp.context.costs import Layout, Meter
from ctx_mcp.context.state import Lifetimes
from ctx_mcp.records import Json


def callers_lifetimes(body: Json) -> Lifetimes | None:
    """A caller's one-hour marker on the tail makes every marker before it last an hour too."""
    tail = {**body, "tools": None, "system": None, "messages": body["messages"][-1:]}
    long_lived = any(marker.ttl == "1h" for marker in markers(tail))
    return Lifetimes("1h", "1h") if long_lived else None


def choose_lifetimes(meter: Meter, layout: Layout, budget: float) -> Lifetimes:
    """Judged by the pauses so far. A part becomes long-lived only when it is written anyway.

    The settled part is written once, so one pause is reason enough. The tail pays the premium
    on every step, so the pauses must have cost more than that.
    """
    last = meter.lifetimes
    paused = LIFETIME_MS["5m"] <= meter.idle_ms < LIFETIME_MS["1h"]
    rates = meter.tariff.rates(layout.tokens)
    read = replace(meter, idle_ms=0).read_tokens(layout)
    spared = max(read - layout.settled_tokens, 0) if paused else 0
    premium = layout.tokens - max(read, layout.settled_tokens)
    gain = (
        last.gain
        + spared * (rates.cache_write_5m - rates.cache_read)
        - premium * (rates.cache_write_1h - rates.cache_write_5m)
    )
    settled = paused or last.settled == "1h"
    tail = gain > 0 and (paused or last.tail == "1h")
    choices = [Lifetimes("1h", "1h", gain)] * (settled and tail)
    choices += [Lifetimes("1h", "5m", gain)] * settled
    affordable = (each for each in choices if meter.cost(layout, each) <= budget)
    return next(affordable, Lifetimes("5m", "5m", gain))

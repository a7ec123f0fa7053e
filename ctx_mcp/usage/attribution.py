"""Charges every request to what was in its context, in one pass up the tree of steps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from ctx_mcp.pricing import USUAL_TARIFF, Tariff
from ctx_mcp.records import Request
from ctx_mcp.store.contexts import ContextItem
from ctx_mcp.usage.rebuilds import CacheMiss, find_misses
from ctx_mcp.usage.sizing import UNRECORDED, Step, is_step, link_steps, size_steps


class Charge(Struct, gc=False):
    """What one request paid, in dollars. The rates are per token."""

    total: float
    output: float
    searches: float
    read_rate: float
    fresh_rate: float
    """The average rate for input that was not read from the cache: writes and uncached input."""
    output_rate: float
    long_context: float
    """The part of `total` that is owed to a higher rate for a large context."""
    longer_lifetime: float
    """What each token written for 5 minutes would have cost more if written for an hour."""


class CarriedEntry(Struct, gc=False):
    """What carrying one entry cost."""

    item: ContextItem
    first: Step
    tokens: float
    """The entry's size when it entered the context."""
    cost: float = 0.0
    requests: int = 0


class SessionBill(Struct):
    """One session's bill, taken apart."""

    session: str
    steps: list[Step]
    charges: Mapping[str, Charge]
    """The charges by request id. A step without a charge only serves to size the entries."""
    parts: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Costs by kind of entry, and for "prompt", "rebuilds", "output", "searches", "side"."""
    entries: dict[str, CarriedEntry] = field(default_factory=dict)
    rebuilds: list[tuple[CacheMiss, float]] = field(default_factory=list)
    """Each cache miss with its extra cost, oldest first."""

    def paid_steps(self) -> list[tuple[Step, Charge]]:
        charges = self.charges
        return [
            (step, charges[step.request.id]) for step in self.steps if step.request.id in charges
        ]


def attribute(
    session: str,
    requests: Sequence[Request],
    items: Mapping[str, ContextItem],
    charges: Mapping[str, Charge],
) -> SessionBill:
    steps = link_steps(requests, items)
    size_steps(steps)
    bill = SessionBill(session, steps, charges)
    for request in requests:
        if charge := charges.get(request.id):
            _charge_beside_input(bill.parts, request, charge)

    misses = {miss.step: miss for miss in find_misses(steps)}
    # What all later requests together paid for one token of a step's context, and their number.
    later: dict[Step, tuple[float, int]] = {}
    for step in reversed(steps):
        rate, carriers = later.pop(step, (0.0, 0))
        old_rate = new_rate = 0.0
        if charge := charges.get(step.request.id):
            old_rate, new_rate = _charge_input(bill, step, charge, misses.get(step))
            carriers += 1
        if carriers:
            _charge_added(bill, step, new_rate + rate, carriers)
        if step.base:
            others_rate, others = later.get(step.base, (0.0, 0))
            later[step.base] = (others_rate + (old_rate + rate) * step.kept, others + carriers)
    bill.rebuilds.reverse()
    return bill


def charge_of(request: Request, tariff: Tariff | None, in_dollars: bool) -> Charge:
    """The request's rates, scaled to its bill. Without `in_dollars`, they are only weights."""
    usage = request.usage
    if tariff is None or not tariff.cost(usage):
        tariff = USUAL_TARIFF
    rates = tariff.rates(request.context_tokens)
    listed = rates.cost(usage)
    total = (request.cost_usd or 0.0) if in_dollars else listed
    scale = total / listed if listed else 0.0
    unit = scale / 1e6
    fresh = usage.input + usage.cache_write
    fresh_cost = rates.input_cost(usage) * scale - usage.cache_read * rates.cache_read * unit
    return Charge(
        total,
        output=usage.output * rates.output * unit,
        searches=usage.web_searches * rates.per_web_search * scale,
        read_rate=rates.cache_read * unit,
        fresh_rate=fresh_cost / fresh if fresh else rates.input * unit,
        output_rate=rates.output * unit,
        long_context=total - tariff.tiers[0].cost(usage) * scale if rates.above else 0.0,
        longer_lifetime=(rates.cache_write_1h - rates.cache_write_5m) * unit,
    )


def _charge_beside_input(parts: defaultdict[str, float], request: Request, charge: Charge) -> None:
    if request.purpose:
        parts["side"] += charge.total
        return
    parts["output"] += charge.output
    parts["searches"] += charge.searches
    if not is_step(request):
        parts[UNRECORDED.kind] += charge.total - charge.output - charge.searches


def _charge_input(
    bill: SessionBill, step: Step, charge: Charge, miss: CacheMiss | None
) -> tuple[float, float]:
    """Returns the price of a token that an earlier request had sent, and of a new one.

    The cache serves a context's start. What a rebuild cost beyond a read is a part of its own, so
    that entries are not blamed for it.
    """
    old = step.fixed + step.carried
    new = step.context - old
    read = step.request.usage.cache_read / step.sendings
    premium = charge.fresh_rate - charge.read_rate
    fresh_old = max(old - read, 0)
    fresh_new = step.context - read - fresh_old
    if miss and (premium > 0 or not charge.total):
        lost = miss.tokens / step.sendings
        lost_old = min(lost, fresh_old)
        fresh_old -= lost_old
        fresh_new -= lost - lost_old
        bill.parts["rebuilds"] += miss.tokens * premium
        bill.rebuilds.append((miss, miss.tokens * premium))
    old_rate = step.sendings * (charge.read_rate + (premium * fresh_old / old if old > 0 else 0))
    new_rate = step.sendings * (charge.read_rate + (premium * fresh_new / new if new > 0 else 0))
    bill.parts["prompt"] += step.fixed * old_rate
    return old_rate, new_rate


def _charge_added(bill: SessionBill, step: Step, rate: float, carriers: int) -> None:
    for item, tokens in zip(step.added, step.sizes, strict=True):
        bill.parts[item.kind] += tokens * rate
        if carried := bill.entries.get(item.id):
            # A rewind brought the entry into a second branch.
            carried.first, carried.tokens = step, tokens
            carried.cost += tokens * rate
            carried.requests += carriers
        elif item is not UNRECORDED:
            bill.entries[item.id] = CarriedEntry(item, step, tokens, tokens * rate, carriers)

"""What one request paid for each kind of token."""

from msgspec import Struct

from ctx_mcp.pricing import USUAL_TARIFF, Tariff
from ctx_mcp.records import Request


class Charge(Struct, gc=False):
    """Dollars. The rates are per token."""

    total: float
    output: float
    searches: float
    read_rate: float
    fresh_rate: float
    """For input that was not read from the cache: writes and uncached input together."""
    output_rate: float
    long_context: float
    """The part of `total` that is owed to a higher rate for a large context."""
    longer_lifetime: float
    """What each token written for 5 minutes would have cost more if written for an hour."""


def charge_of(request: Request, tariff: Tariff | None, in_dollars: bool) -> Charge:
    """Scaled to the request's bill. Without `in_dollars`, mere weights for ranking."""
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

"""Usage to dollars, from the genai-prices table and the user's own prices."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from ctx_mcp.records import Request, Usage
from ctx_mcp.settings import Price

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo

_DAY_MS = 86_400_000
_US_INFERENCE_MULTIPLIER = 1.1
_RULES_REVISION = 1
"""Increase this when a change here alters any price, so that stores reprice their requests."""

# Gateways and clouds put their own name before a model's: "anthropic/", "us.anthropic.".
_ROUTE_PREFIX = re.compile(r"^(?:.*/)?(?:(?:[a-z-]+\.)?anthropic\.)?")


class Rates(Struct, frozen=True):
    """Dollars per million tokens, for a request whose context is larger than `above`."""

    input: float
    cache_read: float
    cache_write_5m: float
    cache_write_1h: float
    output: float
    per_web_search: float = 0.0
    above: int = 0

    def input_cost(self, usage: Usage) -> float:
        return (
            usage.input * self.input
            + usage.cache_read * self.cache_read
            + usage.cache_write_5m * self.cache_write_5m
            + usage.cache_write_1h * self.cache_write_1h
        ) / 1e6

    def cost(self, usage: Usage) -> float:
        searches = usage.web_searches * self.per_web_search
        return self.input_cost(usage) + usage.output * self.output / 1e6 + searches


class Tariff(Struct, frozen=True):
    """A model's rates, smallest context first, and its context window."""

    tiers: tuple[Rates, ...]
    window: int | None = None
    varies_by_hour: bool = False

    def rates(self, context: int) -> Rates:
        """A long-context rate applies to the whole request, not only to the excess."""
        for rates in reversed(self.tiers):
            if context > rates.above:
                return rates
        return self.tiers[0]

    def cost(self, usage: Usage) -> float:
        return self.rates(usage.context).cost(usage)


USUAL_TARIFF = Tariff((Rates(1, 0.1, 1.25, 2, 5),), 200_000)
"""Typical price ratios, for when only ratios matter or a model's price is unknown."""


class PriceBook:
    """Looks tariffs up, once per model, day and kind of service. None means an unknown price."""

    def __init__(self, overrides: Mapping[str, Price] | None = None) -> None:
        self._overrides = overrides or {}
        self.known: dict[str, Tariff | None] = {}
        """Tariffs by `tariff_key`. The store saves them, to skip the price table's slow import."""

    @cached_property
    def fingerprint(self) -> str:
        """A string that changes whenever any price may have changed."""
        from importlib.metadata import version

        overrides = msgspec.json.encode(self._overrides, order="sorted").decode()
        return f"{version('genai-prices')} {_RULES_REVISION} {overrides}"

    def tariff(self, model: str, at: int) -> Tariff | None:
        return self.tariff_of(Request("", "", at, model, Usage()))

    def tariff_of(self, request: Request) -> Tariff | None:
        key = tariff_key(request)
        if key in self.known:
            return self.known[key]
        price = self._overrides.get(request.model)
        tariff = _users_tariff(price) if price else _listed_tariff(request)
        if tariff is None or not tariff.varies_by_hour:
            self.known[key] = tariff
        return tariff

    def cost(self, request: Request) -> float | None:
        if request.billed_usd is not None:
            return request.billed_usd
        tariff = self.tariff_of(request)
        return tariff.rates(request.context_tokens).cost(request.usage) if tariff else None


def tariff_key(request: Request) -> str:
    """The request's key in `PriceBook.known`."""
    day = request.at // _DAY_MS
    return f"{request.model}|{day}|{request.tier}|{request.speed}|{request.region}"


def _users_tariff(price: Price) -> Tariff:
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write_5m is None else price.cache_write_5m
    long_write = write if price.cache_write_1h is None else price.cache_write_1h
    rates = Rates(price.input, read, write, long_write, price.output)
    return Tariff((rates,), price.context_window)


def load_price_table() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def _find_model(name: str) -> "ModelInfo | None":
    for candidate in (name, _ROUTE_PREFIX.sub("", name)):
        try:
            return load_price_table().find_provider_model(candidate, None, None, None)[1]
        except LookupError:
            continue
    return None


def _listed_tariff(request: Request) -> Tariff | None:
    from genai_prices.types import TieredPrices, TimeOfDateConstraint

    info = _find_model(request.model)
    if info is None:
        return None
    # The price table lists batch prices under "processing", and has none for US inference.
    tier_key = "processing" if request.tier == "batch" else "service_tier"
    service = {tier_key: request.tier, "speed": request.speed}
    listed = info.get_prices(datetime.fromtimestamp(request.at / 1000, UTC), service)
    prices = {key: price for key, price in vars(listed).items() if price is not None}
    if "input_mtok" not in prices:
        return None
    multiplier = _US_INFERENCE_MULTIPLIER if request.region == "us" else 1

    def rates(above: int) -> Rates:
        def rate(*keys: str) -> float:
            price = next((prices[key] for key in keys if key in prices), 0)
            if isinstance(price, TieredPrices):
                reached = [step.price for step in price.tiers if step.start <= above]
                price = reached[-1] if reached else price.base
            return float(price) * multiplier

        return Rates(
            input=rate("input_mtok"),
            cache_read=rate("cache_read_mtok", "input_mtok"),
            cache_write_5m=rate("cache_write_mtok", "input_mtok"),
            cache_write_1h=rate("cache_write_1h_mtok", "cache_write_mtok", "input_mtok"),
            output=rate("output_mtok"),
            per_web_search=float(prices.get("web_searches_kcount", 0)) / 1000,
            above=above,
        )

    tiered = [price for price in prices.values() if isinstance(price, TieredPrices)]
    thresholds = sorted({0, *(step.start for price in tiered for step in price.tiers)})
    conditions = info.prices if isinstance(info.prices, list) else []
    hourly = any(isinstance(each.constraint, TimeOfDateConstraint) for each in conditions)
    return Tariff(tuple(map(rates, thresholds)), info.context_window, hourly)

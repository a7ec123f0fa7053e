"""Usage to dollars, from the genai-prices table and the user's own prices."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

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
"""Raise it when this file prices a request differently, so that stores reprice."""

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
"""The proportions that most models' prices have, for where only ratios matter or none is known."""


class PriceBook:
    """Looks tariffs up, once per model, day and kind of service. None means an unknown price."""

    def __init__(self, overrides: Mapping[str, Price] | None = None) -> None:
        self._overrides = overrides or {}
        self.known: dict[str, Tariff | None] = {}
        """The store saves these, which spares later processes the table's slow import."""

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever a price may have."""
        from importlib.metadata import version

        overrides = msgspec.json.encode(self._overrides, order="sorted").decode()
        return f"{version('genai-prices')} {_RULES_REVISION} {overrides}"

    def tariff(
        self, model: str, at: int, tier: str = "", speed: str = "", region: str = ""
    ) -> Tariff | None:
        key = _key(model, at, tier, speed, region)
        if key in self.known:
            return self.known[key]
        if price := self._overrides.get(model):
            tariff: Tariff | None = _users_tariff(price)
        else:
            tariff = _listed_tariff(model, at, tier, speed, region)
        if tariff is None or not tariff.varies_by_hour:
            self.known[key] = tariff
        return tariff

    def tariff_of(self, request: Request) -> Tariff | None:
        return self.tariff(request.model, request.at, request.tier, request.speed, request.region)

    def cost(self, request: Request) -> float | None:
        if request.billed_usd is not None:
            return request.billed_usd
        tariff = self.tariff_of(request)
        return tariff.rates(request.context_tokens).cost(request.usage) if tariff else None


def tariff_key(request: Request) -> str:
    """The request's key in `PriceBook.known`."""
    return _key(request.model, request.at, request.tier, request.speed, request.region)


def _key(model: str, at: int, tier: str, speed: str, region: str) -> str:
    return f"{model}|{at // _DAY_MS}|{tier}|{speed}|{region}"


def _users_tariff(price: Price) -> Tariff:
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write_5m is None else price.cache_write_5m
    long_write = write if price.cache_write_1h is None else price.cache_write_1h
    return Tariff(
        (Rates(price.input, read, write, long_write, price.output),), price.context_window
    )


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


def _listed_tariff(model: str, at: int, tier: str, speed: str, region: str) -> Tariff | None:
    from genai_prices.types import TieredPrices, TimeOfDateConstraint

    info = _find_model(model)
    if info is None:
        return None
    # The table knows batches only as "processing", and ignores US inference.
    service = {"processing" if tier == "batch" else "service_tier": tier, "speed": speed}
    listed = info.get_prices(datetime.fromtimestamp(at / 1000, UTC), service)
    prices: dict[str, Any] = {
        key: price for key, price in vars(listed).items() if price is not None
    }
    if "input_mtok" not in prices:
        return None
    multiplier = _US_INFERENCE_MULTIPLIER if region == "us" else 1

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

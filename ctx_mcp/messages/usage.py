"""A `usage` object as Anthropic, OpenAI, their gateways and the Vercel AI SDK report it."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ctx_mcp.records import Json, Request, Usage

Count = Annotated[int, Meta(ge=0, le=10**12)] | None
Dollars = Annotated[float, Meta(ge=0, le=10**9)] | None

# The iteration types that the top-level counts leave out, each with its `Request.purpose`.
_BILLED_SEPARATELY = {"compaction": "compaction", "advisor_message": "advisor"}

# The keys that providers use for each count. The first one present is used.
_INPUT = ("prompt_tokens", "input_tokens", "inputTokens", "promptTokens")
_OUTPUT = ("completion_tokens", "output_tokens", "outputTokens", "completionTokens")
_TOTAL = ("total_tokens", "totalTokens")
_UNCACHED = ("noCacheTokens",)
_READ = (
    *("cached_tokens", "cacheReadTokens", "cachedInputTokens", "prompt_cache_hit_tokens"),
    *("cache_read_input_tokens", "cached_input_tokens", "cacheReadInputTokens"),
)
_WRITTEN = (
    *("cache_write_tokens", "cacheWriteTokens"),
    *("cache_creation_input_tokens", "cacheWriteInputTokens"),
)
_REASONING = ("reasoning_tokens", "reasoningTokens")
_NON_ANTHROPIC_KEYS = {"prompt_tokens", "input_tokens_details", "inputTokens"}


class _CostDetails(Struct):
    upstream_inference_cost: Dollars = None


class _Bill(Struct):
    cost: Dollars = None
    is_byok: bool | None = None
    cost_details: _CostDetails | None = None


class _CacheCreation(Struct):
    ephemeral_5m_input_tokens: Count = None
    ephemeral_1h_input_tokens: Count = None


class _ServerToolUse(Struct):
    web_search_requests: Count = None


class _Tokens(Struct):
    input_tokens: Count = None
    output_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_creation: _CacheCreation | None = None
    server_tool_use: _ServerToolUse | None = None

    def usage(self) -> Usage:
        split = self.cache_creation or _CacheCreation()
        for_an_hour = split.ephemeral_1h_input_tokens or 0
        written = self.cache_creation_input_tokens
        if written is None:
            written = for_an_hour + (split.ephemeral_5m_input_tokens or 0)
        return Usage(
            input=self.input_tokens or 0,
            cache_read=self.cache_read_input_tokens or 0,
            cache_write_5m=max(written - for_an_hour, 0),
            cache_write_1h=min(for_an_hour, written),
            output=self.output_tokens or 0,
            web_searches=(self.server_tool_use or _ServerToolUse()).web_search_requests or 0,
        )


class _Iteration(_Tokens):
    type: str = "message"
    model: str | None = None


class AnthropicUsage(_Tokens):
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: list[_Iteration] | None = None

    def requests(
        self, id: str, session: str, at: int, model: str, after: str | None, agent: str = ""
    ) -> list[Request]:
        """The request itself, then one for each iteration that the server billed separately."""
        request = Request(id, session, at, model, self.usage(), after, agent)
        request.tier, request.speed = self.service_tier or "", self.speed or ""
        request.region = self.inference_geo or ""
        return [request] + [
            replace(
                request,
                id=f"{id}#{number}",
                model=iteration.model or model,
                usage=iteration.usage(),
                purpose=_BILLED_SEPARATELY[iteration.type],
            )
            for number, iteration in enumerate(self.iterations or ())
            if iteration.type in _BILLED_SEPARATELY
        ]


_ANTHROPIC_ONLY_KEYS = set(AnthropicUsage.__struct_fields__) - {"input_tokens", "output_tokens"}


def reported_requests(usage: Json, request: Request) -> list[Request]:
    """`request` with this usage, then one for any work that was billed separately.

    Raises `msgspec.ValidationError` for an invalid token count or cost.
    """
    if _NON_ANTHROPIC_KEYS.isdisjoint(usage) and not _ANTHROPIC_ONLY_KEYS.isdisjoint(usage):
        requests = msgspec.convert(usage, AnthropicUsage, strict=False).requests(
            request.id, request.session, request.at, request.model, request.after
        )
        requests[0].tier, requests[0].context = requests[0].tier or request.tier, request.context
    else:
        requests = [replace(request, usage=_inclusive_usage(usage))]
    billed = request.billed_usd if request.billed_usd is not None else _billed(usage)
    if billed is not None:
        for each in requests:
            each.billed_usd, billed = billed, 0.0
    first = requests[0]
    return requests if first.usage != Usage() or first.billed_usd or requests[1:] else []


def checked(name: str, number: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(number, kind, strict=False)
    except msgspec.ValidationError as error:
        raise msgspec.ValidationError(f"its `{name}` cannot be {number!r:.40}") from error


def _billed(usage: Json) -> float | None:
    if isinstance(usage.get("cost"), dict):
        usage = {"cost": usage["cost"].get("total_cost", usage["cost"].get("total"))}
    bill = msgspec.convert(usage, _Bill, strict=False)
    if bill.is_byok:
        # With the user's own key, `cost` is only the gateway's fee.
        upstream = bill.cost_details and bill.cost_details.upstream_inference_cost
        return upstream + (bill.cost or 0) if upstream else None
    return bill.cost


def _inclusive_usage(usage: Json) -> Usage:
    """Usage from providers whose input count includes cache reads and writes."""
    flat = dict(usage)
    for name, details in usage.items():
        if isinstance(details, dict) and name.lower().endswith("details"):
            flat |= {key: count for key, count in details.items() if count is not None}

    def count(names: tuple[str, ...]) -> int | None:
        stated = (name for name in names if flat.get(name) is not None)
        return next((checked(name, flat[name], Count) for name in stated), None)

    prompt, output, total, read, written, reasoning = (
        count(names) or 0 for names in (_INPUT, _OUTPUT, _TOTAL, _READ, _WRITTEN, _REASONING)
    )
    uncached = count(_UNCACHED)
    if uncached is None:
        # Some providers leave cached tokens out of the input count, which the sums reveal.
        apart = prompt < read + written or total == prompt + read + written + output
        uncached = prompt if apart else prompt - read - written
    if total == prompt + output + reasoning:
        output += reasoning
    return Usage(uncached, read, written, output=output)

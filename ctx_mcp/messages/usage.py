"""A `usage` object as providers, their gateways and agent frameworks report it."""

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
_BARE_TOTALS = {*_TOTAL, "total", "totalTokenCount", "total_token_count"}
"""A total alone cannot be priced, so it gives no request."""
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

# Further spellings of those keys. They stand apart because ids depend on `first_usage`.
_RESPELLED = {
    spelling: name
    for name, spellings in {
        "input_tokens": ("input", "promptTokenCount", "prompt_token_count", "request_tokens"),
        "output_tokens": (
            *("output", "candidatesTokenCount", "candidates_token_count", "response_tokens"),
        ),
        "cached_tokens": (
            *("cacheRead", "cache_read", "cache_read_tokens", "num_cached_tokens", "cachedTokens"),
            *("priority_cache_read", "flex_cache_read"),
            *("cachedContentTokenCount", "cached_content_token_count"),
        ),
        "cache_write_tokens": ("cacheWrite", "cache_creation", "cacheCreationInputTokens"),
        "missed": ("prompt_cache_miss_tokens",),
        "1h": ("cacheWrite1h", "cache_write_1h_tokens", "ephemeral_1h_input_tokens"),
        "5m": ("ephemeral_5m_input_tokens",),
        "more_input": ("toolUsePromptTokenCount", "tool_use_prompt_token_count"),
        "more_output": ("thoughtsTokenCount", "thoughts_token_count"),
    }.items()
    for spelling in spellings
}
_KNOWN_KEYS = {*_INPUT, *_OUTPUT, *_UNCACHED, *_READ, *_WRITTEN, *_REASONING, *_RESPELLED.values()}
_USAGE_FIELDS = ("usage", "totalUsage", "usage_metadata", "usageMetadata", "token_usage")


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


def usage_in(fields: Json) -> Any:
    """The usage among a message's or a response's fields, or None."""
    match fields:
        case {"eval_count": int(output)} if not fields.get("usage"):
            return {"input": fields.get("prompt_eval_count") or 0, "output": output}  # Ollama's.
    return next((fields[name] for name in _USAGE_FIELDS if fields.get(name)), None)


def first_usage(usage: Json, read: Usage) -> Usage:
    """What release 0.1.0 stored for a `usage` that is `read` here, if it stored anything."""
    if _is_anthropics(usage) or _RESPELLED.keys().isdisjoint(flat := _flat(usage)):
        return read
    first = _inclusive_usage(flat)
    return first if first != Usage() or usage.get("cost") else read


def reported_requests(usage: Json, request: Request) -> list[Request]:
    """`request` with this usage, then one for any work that was billed separately.

    Raises `msgspec.ValidationError` for a token count or cost that is invalid or not understood.
    """
    if _is_anthropics(usage):
        if "input_tokens" not in usage:
            others = usage.keys() - _ANTHROPIC_ONLY_KEYS - {"output_tokens", "cost"}
            if counts := sorted(name for name in others if _holds_a_count(usage[name])):
                raise _unknown_count(counts[0])
        requests = msgspec.convert(usage, AnthropicUsage, strict=False).requests(
            request.id, request.session, request.at, request.model, request.after
        )
        requests[0].tier, requests[0].context = requests[0].tier or request.tier, request.context
    else:
        requests = [replace(request, usage=_other_usage(usage))]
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


def _is_anthropics(usage: Json) -> bool:
    return _NON_ANTHROPIC_KEYS.isdisjoint(usage) and not _ANTHROPIC_ONLY_KEYS.isdisjoint(usage)


def _billed(usage: Json) -> float | None:
    if isinstance(usage.get("cost"), dict) and "cacheRead" in usage:
        # Pi works its costs out from its own price table, unless it says otherwise.
        usage = usage if usage["cost"].get("totalFromProvider") else {}
    if isinstance(usage.get("cost"), dict):
        usage = {"cost": usage["cost"].get("total_cost", usage["cost"].get("total"))}
    bill = msgspec.convert(usage, _Bill, strict=False)
    if bill.is_byok:
        # With the user's own key, `cost` is only the gateway's fee.
        upstream = bill.cost_details and bill.cost_details.upstream_inference_cost
        return upstream + (bill.cost or 0) if upstream else None
    return bill.cost


def _flat(usage: Json) -> Json:
    flat = dict(usage)
    for name, details in usage.items():
        if isinstance(details, dict) and name.lower().endswith("details"):
            flat |= {key: count for key, count in details.items() if count is not None}
    return flat


def _other_usage(usage: Json) -> Usage:
    flat = {name: value for name, value in _flat(usage).items() if value is not None}
    if _RESPELLED.keys().isdisjoint(flat):
        _check_understood(flat)
        return _inclusive_usage(flat)
    counts = {
        _RESPELLED[name]: checked(name, value, Count)
        for name, value in flat.items()
        if name in _RESPELLED and not isinstance(value, dict)
    }
    for_an_hour = counts.get("1h", 0)
    if split := for_an_hour + counts.get("5m", 0):
        counts["cache_write_tokens"] = max(counts.get("cache_write_tokens", 0), split)
    if "cacheRead" in flat:
        counts["noCacheTokens"] = counts.get("input_tokens")  # Pi's input leaves the cache out.
    if "missed" in counts:
        prompt = checked("prompt_tokens", flat.get("prompt_tokens", 0), Count)
        counts.setdefault("cached_tokens", max(prompt - counts["missed"], 0))
        counts.setdefault("input_tokens", counts["missed"])
    # A respelled count must not outrank one under a usual key.
    usual = [keys[0] for keys in (_READ, _WRITTEN) if not flat.keys().isdisjoint(keys)]
    flat = {name: count for name, count in counts.items() if name not in usual} | flat
    _check_understood(flat)
    read = _inclusive_usage(flat)
    read.input += counts.get("more_input", 0)
    read.output += counts.get("more_output", 0)
    read.cache_write_1h = min(for_an_hour, read.cache_write_5m)
    read.cache_write_5m -= read.cache_write_1h
    return read


def _check_understood(flat: Json) -> None:
    """Refuses a count under an unknown key, where a count that it might be is missing."""
    if _KNOWN_KEYS.issuperset(flat):
        return
    has_input, has_output, has_read, has_written = (
        not flat.keys().isdisjoint(names) for names in (_INPUT, _OUTPUT, _READ, _WRITTEN)
    )
    for name, value in flat.items():
        lower = name.lower()
        is_known = name in _KNOWN_KEYS or (name in _RESPELLED and not isinstance(value, dict))
        if is_known or not _holds_a_count(value) or "cost" in lower or lower.endswith("details"):
            continue
        if not (has_input or has_output):
            is_missed = name not in _BARE_TOTALS
        elif "cache" in lower:
            is_write = "writ" in lower or "creat" in lower
            is_missed = not (has_written if is_write else has_read) and "discount" not in lower
        else:
            is_missed = not (has_input and has_output) and "total" not in lower
        if is_missed:
            raise _unknown_count(name)


def _unknown_count(name: str) -> msgspec.ValidationError:
    return msgspec.ValidationError(
        f"its usage has `{name:.40}`, which is not a known count such as `input_tokens`"
    )


def _holds_a_count(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_a_count, value.values()))
    return type(value) is int and value > 0


def _inclusive_usage(flat: Json) -> Usage:
    """Usage from providers whose input count includes cache reads and writes."""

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

"""Finds the requests that paid again for what had been cached, and tells why."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from ctx_mcp.context.breakpoints import LIFETIME_MS
from ctx_mcp.records import Request
from ctx_mcp.text import layout
from ctx_mcp.usage.sizing import Step

Cause = Literal["idle", "model change", "compaction", "changed prefix", "unknown"]

# A smaller miss is routine: caches work in blocks, and the end of a prompt often changes.
_FEWEST_TOKENS = 1024
_SMALLEST_SHARE = 0.05


class CacheMiss(Struct, gc=False):
    step: Step
    tokens: float
    cause: Cause
    detail: str
    idle_ms: int


def find_misses(steps: Sequence[Step]) -> Iterator[CacheMiss]:
    if not uses_cache(steps):
        return
    lifetimes: dict[str, int] = {}
    for step in steps:
        request, usage = step.request, step.request.usage
        # OpenAI and Google promise no lifetime, and may drop a prefix after about as long.
        lifetime = lifetimes.get(request.agent, LIFETIME_MS["5m"])
        if usage.cache_write:
            lifetimes[request.agent] = LIFETIME_MS["5m" if usage.cache_write_5m else "1h"]
        if (last := step.previous or step.base) is None:
            continue
        expected = _expected_in_cache(step, last)
        lost = expected - usage.cache_read
        if lost >= max(_FEWEST_TOKENS, expected * _SMALLEST_SHARE):
            idle = request.at - last.request.at
            yield CacheMiss(step, lost, *_cause(step, last, idle, lifetime), idle)


def uses_cache(steps: Sequence[Step]) -> bool:
    return any(step.request.usage.cache_read or step.request.usage.cache_write for step in steps)


def _has_explicit_cache(request: Request) -> bool:
    """Claude caches what it reports, for a fixed time. Other providers' caching is best-effort."""
    return "claude" in request.model


def _expected_in_cache(step: Step, last: Step) -> float:
    source = (step.base or last).request
    cached = source.usage.context - source.usage.input * _has_explicit_cache(source)
    return min(cached, step.context if step.follows_compaction else step.fixed + step.carried)


def _cause(step: Step, last: Step, idle: int, lifetime: int) -> tuple[Cause, str]:
    """Expiry is checked first, since a change costs nothing more once the cache has expired."""
    request, before = step.request, last.request
    explicit = _has_explicit_cache(request)
    if step.follows_compaction:
        return "compaction", f"context went from {last.context:,} to {step.context:,} tokens"
    if idle > lifetime:
        lasts = "lasts" if explicit else "may last only"
        return "idle", f"{_duration(idle)} gap; the cache {lasts} {_duration(lifetime)}"
    if request.model != before.model:
        names = (layout.one_line(each.model, 40) for each in (before, request))
        return "model change", " to ".join(names)
    if (request.speed == "fast") != (before.speed == "fast"):
        return "model change", f"fast mode turned {'on' if request.speed == 'fast' else 'off'}"
    if step.base is not last:
        return "changed prefix", "the conversation was rewound"
    if step.context < last.context:
        return "changed prefix", "earlier content was dropped"
    if explicit and request.usage.cache_read:
        return "changed prefix", f"only the first {request.usage.cache_read:,} tokens matched"
    return "unknown", f"{_duration(idle)} after the last request"


def _duration(milliseconds: int) -> str:
    seconds = max(milliseconds, 0) // 1000
    if seconds < 60:
        return f"{seconds} s"
    units = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))
    first = next(index for index, (size, _) in enumerate(units) if seconds >= size)
    (large, large_name), (small, small_name) = units[first : first + 2]
    rest = seconds % large // small if seconds < 10 * large else 0
    return f"{seconds // large} {large_name}" + (f" {rest} {small_name}" if rest else "")

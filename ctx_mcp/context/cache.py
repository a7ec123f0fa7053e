"""A model of the prompt cache, by its documented rules."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from ctx_mcp.context.breakpoints import LIFETIME_MS, LOOKBACK, Ttl, markers
from ctx_mcp.context.models import traits
from ctx_mcp.context.prompt import PromptBlock, Weigh
from ctx_mcp.messages.blocks import block_tokens
from ctx_mcp.records import Json, Usage


class Written(NamedTuple):
    ttl: Ttl
    expires: int


Cache = Mapping[int, Written]
"""The cached prefixes, by hash. An empty dict is a cold cache."""


def bill(
    body: Json, prompt: Sequence[PromptBlock], cache: Cache, at: int, weigh: Weigh = block_tokens
) -> tuple[Usage, Cache]:
    """The input usage of a request sent at `at`, and the cache after it.

    `prompt` is what `as_read` gave for `body`.
    """
    alive = {prefix: entry for prefix, entry in cache.items() if entry.expires > at}
    # Both lists are indexed by the length of a prefix, in blocks.
    tokens = [0, *accumulate([weigh(piece.block) for piece in prompt])]
    prefixes = _prefixes(body, prompt)
    ends = [
        (bisect_right(prompt, marker[:2], key=lambda piece: piece[:2]), marker.ttl)
        for marker in markers(body)
    ]
    ends = [(end, ttl) for end, ttl in ends if tokens[end] >= traits(body["model"]).minimum_cached]

    hits = [_look_back(prompt, prefixes, alive, end) for end, _ in ends]
    for hit in filter(None, hits):
        ttl = alive[prefixes[hit]].ttl
        alive[prefixes[hit]] = Written(ttl, at + LIFETIME_MS[ttl])
    read = max(hits, default=0)
    # A marker inside the cache hit is not billed, so it is assumed to write nothing.
    written = [(end, ttl) for end, ttl in ends if end > read]
    for end, ttl in written:
        alive[prefixes[end]] = Written(ttl, at + LIFETIME_MS[ttl])
    long_end = max((end for end, ttl in written if ttl == "1h"), default=read)
    short_end = max((end for end, _ in written), default=read)
    usage = Usage(
        input=tokens[-1] - tokens[short_end],
        cache_read=tokens[read],
        cache_write_1h=tokens[long_end] - tokens[read],
        cache_write_5m=tokens[short_end] - tokens[long_end],
    )
    return usage, alive


def _prefixes(body: Json, prompt: Sequence[PromptBlock]) -> list[int]:
    thinking = body.get("thinking") or {}
    # These settings invalidate the cache too: from the system prompt on, or from the messages on.
    system_settings = body.get("speed")
    message_settings = str(
        [
            system_settings,
            body.get("tool_choice"),
            thinking.get("type"),
            thinking.get("budget_tokens"),
            (body.get("output_config") or {}).get("effort"),
        ]
    )
    settings = (None, system_settings, message_settings)
    prefixes = [prefix := hash(body["model"])]
    for piece in prompt:
        prefix = hash((prefix, piece.key, settings[piece.message + 2 if piece.message < 0 else 2]))
        prefixes.append(prefix)
    return prefixes


def _look_back(prompt: Sequence[PromptBlock], prefixes: list[int], cache: Cache, end: int) -> int:
    """The longest cached prefix that a marker finds. Adjacent calls, or results, count as one."""
    positions = 0
    for length in range(end, 0, -1):
        if prefixes[length] in cache:
            return length
        kind = prompt[length - 1].block.get("type")
        grouped = kind in ("tool_use", "tool_result") and length > 1
        positions += not (grouped and prompt[length - 2].block.get("type") == kind)
        if positions == LOOKBACK:
            break
    return 0

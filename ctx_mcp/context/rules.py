"""The API's documented rules for a request, as a checker for tests and simulations."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby, pairwise
from typing import NamedTuple

from ctx_mcp.context.breakpoints import MAX_MARKERS, markable, markers
from ctx_mcp.context.edits import CLEAR_THINKING, CLEAR_TOOL_USES, EDITS_BETA, edits_of
from ctx_mcp.context.models import traits
from ctx_mcp.context.prompt import PromptBlock, prompt_blocks
from ctx_mcp.context.thinking import BINDING_BETA, drops_mismatches, thinking_is_on
from ctx_mcp.messages.blocks import THINKING, blocks_of, signature
from ctx_mcp.records import Json


class Binding(NamedTuple):
    """What a thinking block was produced after. Valid within one process."""

    prefix: int
    """A hash of the tools, the system prompt and all earlier blocks but thinking."""
    previous: str | None
    """The signature of the previous thinking block."""


class Verdict(NamedTuple):
    errors: list[str]
    """Why the API would answer 400. Empty if it would accept the request."""
    dropped: list[tuple[int, int]]
    """The message and block index of each thinking block that `drop_block` removes."""


def check(
    body: Json, betas: Collection[str] = (), bindings: Mapping[str, Binding] | None = None
) -> Verdict:
    """`bindings` gathers what `bind` gave for earlier replies. Other thinking is not checked."""
    errors = [*_shape(body), *_pairing(body), *_markers(body), *_features(body, betas)]
    stale = _stale_thinking(body, bindings) if bindings else []
    if drops_mismatches(body):
        return Verdict(errors, stale)
    errors += [
        f"messages.{message}.content.{block}: thinking is bound to a different prefix"
        for message, block in stale[:1]
    ]
    return Verdict(errors, [])


def bind(
    body: Json, reply: list[Json], dropped: Collection[tuple[int, int]] = ()
) -> dict[str, Binding]:
    """The binding of each thinking block in `reply`, the content that answered `body`."""
    if not traits(body["model"]).binds_thinking:
        return {}
    messages = [*body["messages"], {"role": "assistant", "content": reply}]
    bound = {}
    previous = None
    for piece, prefix in _thoughts({**body, "messages": messages}):
        if (piece.message, piece.position) not in dropped:
            if piece.message == len(messages) - 1:
                bound[signature(piece.block)] = Binding(prefix, previous)
            previous = signature(piece.block)
    return bound


def _thoughts(body: Json) -> Iterator[tuple[PromptBlock, int]]:
    prefix = 0
    for piece in prompt_blocks(body):
        if piece.block.get("type") in THINKING:
            yield piece, prefix
        else:
            prefix = hash((prefix, piece.key))


def _stale_thinking(body: Json, bindings: Mapping[str, Binding]) -> list[tuple[int, int]]:
    if not traits(body["model"]).binds_thinking:
        return []
    stale = []
    previous = None
    for piece, prefix in _thoughts(body):
        bound = bindings.get(signature(piece.block))
        # The oldest blocks may be left out, but none between two others.
        if bound and (bound.prefix != prefix or previous not in (None, bound.previous)):
            stale.append((piece.message, piece.position))
        else:
            previous = signature(piece.block)
    return stale


def _shape(body: Json) -> Iterator[str]:
    messages = body["messages"]
    if not messages:
        yield "messages: at least one message is required"
    for index, message in enumerate(messages):
        blocks = blocks_of(message)
        if not blocks and message["role"] != "system":
            yield f"messages.{index}: content is empty"
        if any(block["type"] == "text" and not block["text"] for block in blocks):
            yield f"messages.{index}: a text block is empty"
        if message["role"] == "system":
            before = messages[index - 1]["role"] if index else "assistant"
            after = messages[index + 1]["role"] if index + 1 < len(messages) else "assistant"
            if before == "assistant" or after == "user":
                yield f"messages.{index}: a system message must come between user and assistant"


def _pairing(body: Json) -> Iterator[str]:
    calls: set[str] = set()
    running: set[str] = set()
    # The API joins consecutive messages of one role.
    for role, joined in groupby(enumerate(body["messages"]), lambda each: each[1]["role"]):
        made, leading = set(), role == "user"
        for index, message in joined:
            for block in blocks_of(message):
                if block["type"] != "tool_result":
                    leading = False
                    if block["type"] == "tool_use":
                        made.add(block["id"])
                    continue
                call = block["tool_use_id"]
                if call not in calls and call not in running:
                    yield f"messages.{index}: tool_result {call} has no tool_use just before it"
                elif not leading:
                    yield f"messages.{index}: tool results must come first in a user message"
                calls.discard(call)
                (running.add if block.get("status") == "running" else running.discard)(call)
        for call in sorted(calls):
            yield f"messages.{index}: tool_use {call} has no tool_result in the next message"
        calls = made
    for call in sorted(calls):
        yield f"messages.{index}: tool_use {call} has no tool_result"


def _markers(body: Json) -> Iterator[str]:
    placed = markers(body)
    doubled = body.get("cache_control") and len(placed) > 1 and placed[-1][:2] == placed[-2][:2]
    if doubled and placed.pop().ttl != placed[-1].ttl:
        yield "cache_control: its TTL differs from that of the last block's marker"
    if len(placed) > MAX_MARKERS:
        yield f"cache_control: {len(placed)} markers, and at most {MAX_MARKERS} are allowed"
    if any((first.ttl, second.ttl) == ("5m", "1h") for first, second in pairwise(placed)):
        yield "cache_control: a 1h marker follows a 5m one"
    for message, position, _ in placed:
        in_messages = 0 <= message < len(body["messages"])
        if in_messages and not markable(blocks_of(body["messages"][message])[position]):
            yield f"messages.{message}.content.{position}: this block cannot be marked"


def _features(body: Json, betas: Collection[str]) -> Iterator[str]:
    edits = [edit["type"] for edit in edits_of(body)]
    if {CLEAR_THINKING, CLEAR_TOOL_USES} & set(edits) and EDITS_BETA not in betas:
        yield f"context_management: needs the beta {EDITS_BETA}"
    if CLEAR_THINKING in edits[1:]:
        yield "context_management: clear_thinking must be the first edit"
    if CLEAR_THINKING in edits and not thinking_is_on(body):
        yield "context_management: clear_thinking needs thinking to be on"
    if (body.get("thinking") or {}).get("block_binding"):
        if BINDING_BETA not in betas:
            yield f"thinking.block_binding: needs the beta {BINDING_BETA}"
        if not thinking_is_on(body):
            yield "thinking.block_binding: needs thinking to be on"

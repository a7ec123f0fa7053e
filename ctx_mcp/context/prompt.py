"""A request as the model reads it: one run of blocks, after the server's own edits."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec

from ctx_mcp.context.breakpoints import SYSTEM, TOOLS
from ctx_mcp.context.edits import CLEAR_THINKING, CLEAR_TOOL_USES, AppliedEdit, edits_of
from ctx_mcp.context.models import traits
from ctx_mcp.messages.blocks import THINKING, as_blocks, block_tokens, blocks_of, holds, turn_start
from ctx_mcp.records import Json

CLEARED = "[Tool result cleared to save context]"
"""A stand-in for the API's placeholder, whose wording is not documented."""

_encode = msgspec.json.Encoder(order="sorted").encode


class PromptBlock(NamedTuple):
    message: int
    position: int
    block: Json
    key: int
    """A hash of the block's role and content, without cache markers. Valid within one process."""


Weigh = Callable[[Json], int]
"""The tokens in a block or a tool definition."""


def prompt_blocks(body: Json) -> list[PromptBlock]:
    sections = [
        (TOOLS, "tools", body.get("tools") or []),
        (SYSTEM, "system", as_blocks(body.get("system"))),
        *((index, each["role"], blocks_of(each)) for index, each in enumerate(body["messages"])),
    ]
    return [
        PromptBlock(index, position, block, hash((role, content_key(block))))
        for index, role, blocks in sections
        for position, block in enumerate(blocks)
    ]


def as_read(
    body: Json, dropped: Collection[tuple[int, int]] = (), weigh: Weigh = block_tokens
) -> tuple[list[PromptBlock], list[AppliedEdit]]:
    """What is left after `drop_block` and the context edits, and the edits that applied."""
    prompt = prompt_blocks(body)
    if gone := set(dropped):
        prompt = [piece for piece in prompt if piece[:2] not in gone]
    edits = {edit["type"]: edit for edit in edits_of(body)}
    applied = []

    if CLEAR_THINKING in edits:
        keep = edits[CLEAR_THINKING].get("keep", {"value": 1})
        if isinstance(keep, dict) and "value" in keep:
            prompt, report = _clear_thinking(prompt, body["messages"], keep["value"], weigh)
            applied += report
    elif not traits(body["model"]).keeps_thinking:
        start = turn_start(body["messages"])
        prompt = [each for each in prompt if each.message >= start or not _is_thought(each)]
    if CLEAR_TOOL_USES in edits:
        prompt, report = _clear_tool_uses(prompt, edits[CLEAR_TOOL_USES], weigh)
        applied += report
    return prompt, applied


def content_key(block: Json) -> object:
    # Python caches a string's hash, so common blocks use their strings and are not encoded.
    kind = block.get("type")
    if kind == "text" and not block.get("citations"):
        return block["text"]
    if kind == "thinking":
        return block["thinking"], block.get("signature")
    if kind == "tool_result":
        content = block.get("content")
        parts = (content,) if isinstance(content, str) else tuple(map(content_key, content or ()))
        return block["tool_use_id"], bool(block.get("is_error")), parts
    if kind == "image" and "data" in block["source"]:
        return kind, block["source"]["data"]
    if "cache_control" in block:
        block = {key: value for key, value in block.items() if key != "cache_control"}
    return _encode(block)


def _is_thought(piece: PromptBlock) -> bool:
    return piece.block.get("type") in THINKING


def _clear_thinking(
    prompt: list[PromptBlock], messages: list[Json], keep: int, weigh: Weigh
) -> tuple[list[PromptBlock], list[AppliedEdit]]:
    turn, turn_of = 0, []
    for message in messages:
        turn += message["role"] == "user" and not holds(message, {"tool_result"})
        turn_of.append(turn)
    thoughts = list(filter(_is_thought, prompt))
    turns = sorted({turn_of[piece.message] for piece in thoughts})
    old = set(turns[: max(len(turns) - keep, 0)])
    cleared = {each[:2]: weigh(each.block) for each in thoughts if turn_of[each.message] in old}
    if not cleared:
        return prompt, []
    report = AppliedEdit(CLEAR_THINKING, sum(cleared.values()), cleared_thinking_turns=len(old))
    return [piece for piece in prompt if piece[:2] not in cleared], [report]


def _clear_tool_uses(
    prompt: list[PromptBlock], edit: Json, weigh: Weigh
) -> tuple[list[PromptBlock], list[AppliedEdit]]:
    calls = [piece for piece in prompt if piece.block.get("type") == "tool_use"]
    trigger = edit.get("trigger") or {"type": "input_tokens", "value": 100_000}
    by_count = trigger["type"] == "tool_uses"
    if (len(calls) if by_count else sum(weigh(each.block) for each in prompt)) <= trigger["value"]:
        return prompt, []
    old = calls[: max(len(calls) - edit.get("keep", {"value": 3})["value"], 0)]
    excluded = edit.get("exclude_tools") or ()
    ids = {call.block["id"] for call in old if call.block["name"] not in excluded}
    inputs = edit.get("clear_tool_inputs") or ()
    emptied = {call.block["id"] for call in old if inputs is True or call.block["name"] in inputs}
    emptied &= ids

    edited, freed = [], 0
    for piece in prompt:
        block = piece.block
        if block.get("type") == "tool_result" and block["tool_use_id"] in ids:
            block = {**block, "content": CLEARED}
        elif block.get("type") == "tool_use" and block["id"] in emptied:
            block = {**block, "input": {}}
        if block is not piece.block:
            freed += weigh(piece.block) - weigh(block)
            piece = PromptBlock(piece.message, piece.position, block, hash(content_key(block)))
        edited.append(piece)
    if not ids or (edit.get("clear_at_least") and freed < edit["clear_at_least"]["value"]):
        return prompt, []
    return edited, [AppliedEdit(CLEAR_TOOL_USES, max(freed, 0), cleared_tool_uses=len(ids))]

"""What the server does with a valid request: thinking signatures, context edits and the cache."""

import json
import re
from hashlib import sha256
from uuid import uuid4

from tests.messages_api.rules import (
    THINKING,
    blocks,
    edits,
    prompt_blocks,
    require,
    thinking_type,
    turns,
)

CLEARED = "[cleared]"
_LOOKBACK = 20
_UNBOUND = re.compile(r"claude-[a-z]+-(4-\d|5)")
"""The models from before thinking was bound to its prefix."""


def canonical(value):
    """Markers are no part of a prefix, and neither is the spelling of a string as a block."""
    if isinstance(value, list):
        return [canonical(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {key: each for key, each in value.items() if key != "cache_control"}
    if kept.get("is_error") is False:
        del kept["is_error"]
    return kept | {"content": canonical(blocks(kept["content"]))} if "content" in kept else kept


def serialized(block):
    return json.dumps(canonical(block), sort_keys=True).encode()


def tokens(block):
    return len(serialized(block)) // 4


class Signatures:
    """A signature stands for a thought, the prefix before it, and the thoughts then in view."""

    def __init__(self):
        self._signed = {}
        self._after_thinking = set()

    def sign(self, body, content):
        """Sign the thinking of a reply to `body`, whose mismatched thinking is already dropped."""
        reply = {"role": "assistant", "content": content}
        fresh = {id(block) for block in content}
        for block, prefix, earlier in _thoughts({**body, "messages": [*body["messages"], reply]}):
            if id(block) in fresh:
                block["signature"] = uuid4().hex
                self._signed[block["signature"]] = (block["thinking"], prefix, tuple(earlier))
                self._after_thinking |= {each["id"] for each in content if "id" in each}
            earlier.append(block["signature"])

    def check(self, body):
        """Returns the body without the thinking that `drop_block` lets the server drop."""
        binding = body.get("thinking", {}).get("block_binding", {})
        dropped = set()
        for block, prefix, earlier in _thoughts(body):
            require(block["signature"] in self._signed, "invalid signature in a thinking block")
            thought, signed_prefix, in_view = self._signed[block["signature"]]
            require(block["thinking"] == thought, "a thinking block was modified")
            only_oldest_gone = in_view[len(in_view) - len(earlier) :] == tuple(earlier)
            if _UNBOUND.fullmatch(body["model"]) or (prefix == signed_prefix and only_oldest_gone):
                earlier.append(block["signature"])
                continue
            drops = binding.get("prefix_mismatch_behavior") == "drop_block"
            require(drops, "a thinking block is bound to a different prefix")
            dropped.add(id(block))
        if thinking_type(body) != "disabled":
            self._check_open_turn(body["messages"])
        return _replacing(body, lambda block: None if id(block) in dropped else block)

    def _check_open_turn(self, messages):
        for role, content in reversed(list(turns(messages))):
            kinds = {block["type"] for block in content}
            if role == "user" and "tool_result" not in kinds:
                return
            if any(block.get("id") in self._after_thinking for block in content):
                require("thinking" in kinds, "the open tool turn lacks its thinking")


def _thoughts(body):
    """Each thinking block, its prefix, and a list for the caller to keep of those before it."""
    prefix = sha256(serialized([body.get("tools", []), blocks(body.get("system"))]))
    earlier = []
    for role, content in turns(body["messages"]):
        for block in content:
            if block["type"] == "thinking":
                yield block, prefix.hexdigest(), earlier
            elif block["type"] not in THINKING:
                prefix.update(role.encode() + serialized(block))


def _replacing(body, change):
    messages = [
        {**message, "content": list(filter(None, map(change, blocks(message["content"]))))}
        for message in body["messages"]
    ]
    return {**body, "messages": messages}


def apply_edits(body):
    """The prompt after `clear_tool_uses`, and the `applied_edits` to report."""
    for edit in edits(body):
        if not edit["type"].startswith("clear_tool_uses"):
            continue
        calls = [each["id"] for each in prompt_blocks(body) if each.get("type") == "tool_use"]
        size = sum(map(tokens, prompt_blocks(body)))
        trigger = edit.get("trigger", {"type": "input_tokens", "value": 100_000})
        old = set(calls[: max(len(calls) - edit.get("keep", {"value": 3})["value"], 0)])
        edited = _clearing(body, old, edit.get("clear_tool_inputs"))
        saved = size - sum(map(tokens, prompt_blocks(edited)))
        reached = {"input_tokens": size, "tool_uses": len(calls)}[trigger["type"]]
        enough = saved >= edit.get("clear_at_least", {"value": 0})["value"]
        if old and reached > trigger["value"] and enough:
            counts = {"cleared_input_tokens": saved, "cleared_tool_uses": len(old)}
            return edited, [{"type": edit["type"], **counts}]
    return body, []


def _clearing(body, calls, with_inputs):
    def cleared(block):
        if block.get("tool_use_id") in calls:
            return {**block, "content": CLEARED}
        return {**block, "input": {}} if with_inputs and block.get("id") in calls else block

    return _replacing(body, cleared)


class Cache:
    """Markers write, and read back through the lookback. Nothing expires."""

    def __init__(self):
        self._written = set()

    def bill(self, body):
        prefix, keys, sizes, marked = sha256(body["model"].encode()), [], [0], []
        for block in prompt_blocks(body):
            prefix.update(serialized(block))
            if block.get("cache_control"):
                marked.append(len(keys))
            keys.append(prefix.hexdigest())
            sizes.append(sizes[-1] + tokens(block))
        if "cache_control" in body:
            marked.append(len(keys) - 1)
        reached = (at for end in marked for at in range(max(end - _LOOKBACK + 1, 0), end + 1))
        read = max((sizes[at + 1] for at in reached if keys[at] in self._written), default=0)
        written = max((sizes[end + 1] for end in marked), default=0) - read
        self._written.update(keys[end] for end in marked)
        return {
            "input_tokens": sizes[-1] - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }

"""The documented rules of a Messages API request.

They are written apart from `ctx_mcp.context.rules` and share no code with the product, so that one
misreading cannot pass both.
"""

from itertools import groupby

THINKING = ("thinking", "redacted_thinking")
EDITS_BETA = "context-management-2025-06-27"
BINDING_BETA = "thinking-binding-controls-2026-08-01"
THREADS_BETA = "message-threads-2026-08-12"

_FIELDS = {
    *("model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "metadata"),
    *("thinking", "cache_control", "context_management", "compaction", "thread", "output_config"),
    *("stop_sequences", "service_tier", "speed", "inference_geo", "container", "diagnostics"),
}


class RejectedError(Exception):
    def __init__(self, message, status=400, **details):
        super().__init__(message)
        self.status, self.details = status, details


def require(condition, message):
    if not condition:
        raise RejectedError(message)


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def turns(messages):
    """The API joins consecutive messages of one role. Yields each role with its blocks."""
    for role, run in groupby(messages, key=lambda message: message["role"]):
        yield role, [block for message in run for block in blocks(message["content"])]


def thinking_type(body):
    return body.get("thinking", {}).get("type", "adaptive")


def edits(body):
    return body.get("context_management", {}).get("edits", [])


def check_fields(body, betas):
    require(not body.keys() - _FIELDS, f"extra inputs: {sorted(body.keys() - _FIELDS)}")
    require({"model", "max_tokens", "messages"} <= body.keys(), "a required field is missing")
    names = [tool["name"] for tool in body.get("tools", [])]
    require(len(set(names)) == len(names), "tool names must be unique")
    require("thread" not in body or THREADS_BETA in betas, "thread needs its beta header")
    if "block_binding" in body.get("thinking", {}):
        require(BINDING_BETA in betas, "block_binding needs its beta header")
        require(thinking_type(body) != "disabled", "block_binding needs thinking")
    if "context_management" in body:
        require(EDITS_BETA in betas, "context_management needs its beta header")
        require("compaction" not in body, "compaction excludes context_management")
    for position, edit in enumerate(edits(body)):
        if edit["type"].startswith("clear_thinking"):
            require(position == 0, "clear_thinking must be listed first")
            require(thinking_type(body) != "disabled", "clear_thinking needs thinking")


def check_messages(messages):
    require(messages and messages[0]["role"] == "user", "the first message must be the user's")
    for message in messages:
        require(message.keys() <= {"role", "content", "clear_at"}, "extra inputs in a message")
        require(message["role"] in ("user", "assistant", "system"), "unknown role")
        require(message["content"], "a message must not be empty")
        for block in blocks(message["content"]):
            require(block["type"] != "text" or block["text"], "a text block must not be empty")
    roles = [role for role, _ in turns(messages)] + ["assistant"]
    for index, role in enumerate(roles):
        if role == "system":
            neighbours = (roles[index - 1], roles[index + 1])
            require(neighbours == ("user", "assistant"), "a system message is out of place")


def check_pairing(messages):
    awaited, seen = {}, set()
    for role, content in turns(messages):
        results = [block for block in content if block["type"] == "tool_result"]
        require(content[: len(results)] == results, "tool results must come before other blocks")
        for result in results:
            call = awaited.pop(result["tool_use_id"], None)
            require(call and role == "user", f"orphan tool_result {result['tool_use_id']}")
            require(call.get("toolset_name") == result.get("toolset_name"), "toolset_name differs")
        require(not awaited, f"tool_use without a result in the next message: {list(awaited)}")
        for call in (block for block in content if block["type"] == "tool_use"):
            require(call["id"] not in seen, f"tool_use id {call['id']} is not unique")
            seen.add(call["id"])
            awaited[call["id"]] = call
    require(not awaited, f"tool_use without a result in the next message: {list(awaited)}")


def prompt_blocks(body):
    """Every top-level block, in the order of the prompt."""
    yield from body.get("tools", [])
    yield from blocks(body.get("system"))
    for message in body["messages"]:
        yield from blocks(message["content"])


def check_markers(body):
    marked = []
    for block in prompt_blocks(body):
        inner = block["content"] if isinstance(block.get("content"), list) else []
        marked += [each for each in (*inner, block) if each.get("cache_control")]
    for block in marked:
        empty = block.get("type") == "text" and not block["text"]
        require(block.get("type") not in THINKING and not empty, "this block cannot be marked")
    ttls = [
        each["cache_control"].get("ttl", "5m")
        for each in (*marked, body)
        if "cache_control" in each
    ]
    require(len(ttls) <= 4, f"at most 4 cache markers, found {len(ttls)}")
    require(ttls == sorted(ttls), "a 1h marker must not follow a 5m one")

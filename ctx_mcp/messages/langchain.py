"""LangChain's messages, as `messages_to_dict`, `model_dump` and `dumpd` write them."""

from typing import Any

import msgspec

from ctx_mcp.records import Json

_ROLES = {"human": "user", "ai": "assistant"} | {
    name: name for name in ("system", "tool", "function", "chat")
}
_LEAST_FIELDS = {"type", "content", "id", "name", "tool_calls", "tool_call_id", "usage_metadata"}
_CHAT_FIELDS = (
    *("tool_calls", "function_call", "refusal", "audio"),
    *("reasoning_content", "thinking_blocks"),
)
_CALLS = ("tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call", "function_call")


def is_langchain(item: Json) -> bool:
    return _role_and_fields(item) is not None


def chat_message(item: Json) -> Json | None:
    """The message in the shape of Chat Completions. None if it is not LangChain's."""
    if (found := _role_and_fields(item)) is None:
        return None
    role, fields = found
    more, about = (
        msgspec.convert(fields.get(name) or {}, Json)
        for name in ("additional_kwargs", "response_metadata")
    )
    message = {name: more[name] for name in _CHAT_FIELDS if more.get(name)} | {
        "role": fields.get("role") if role == "chat" else role,
        "content": fields.get("content"),
        "id": about.get("id") or fields.get("id"),
        "model": about.get("model_name") or about.get("model") or about.get("model_id"),
        "usage": fields.get("usage_metadata") or about.get("token_usage") or about.get("usage"),
        "service_tier": about.get("service_tier"),
        "isError": fields.get("status") == "error",
    }
    message |= {name: fields.get(name) for name in ("name", "tool_call_id", "artifact")}
    calls = [
        call
        for name in ("tool_calls", "invalid_tool_calls")
        for call in msgspec.convert(fields.get(name) or [], list[Json])
    ]
    if calls:
        message["tool_calls"] = calls
    if isinstance(content := message["content"], list):
        signed = about.get("model_provider") == "anthropic"
        # The content repeats the calls, and after streaming it lacks their arguments.
        kept = (part for part in content if not (calls and _type_of(part) in _CALLS))
        message["content"] = [_with_signature(part) if signed else part for part in kept]
    return message


def _role_and_fields(item: Json) -> tuple[str, Json] | None:
    match item:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(fields)} if "Message" in kind:
            pass
        case {"type": str(kind), "data": {"content": _} as fields} if len(item) == 2:
            pass
        case {"type": str(kind), "content": _} as fields if "role" not in item:
            # Other programs' logs have rows with the type `system` too.
            if "additional_kwargs" not in item and not item.keys() <= _LEAST_FIELDS:
                return None
        case _:
            return None
    role = _ROLES.get(kind.lower().removesuffix("chunk").removesuffix("message"))
    return (role, fields) if role else None


def _type_of(part: Any) -> Any:
    return part.get("type") if isinstance(part, dict) else None


def _with_signature(part: Any) -> Any:
    """LangChain's standard blocks keep what only one provider has under `extras` or `value`."""
    match part:
        case {"type": "reasoning", "extras": {"signature": signature}}:
            return part | {"signature": signature}
        case {"type": "non_standard", "value": dict(block)}:
            return block
    return part

"""Converts messages and tool definitions from OpenAI's or the AI SDK's shape to Anthropic's."""

from typing import Any

import msgspec
from msgspec import Struct, ValidationError

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import as_blocks, call_block, media_from_url, result_block, text_block
from ctx_mcp.messages.responses import ResponseItem, blocks_of_item
from ctx_mcp.records import Json, Role

_ROLES: dict[str, Role] = {
    "user": "user",
    "human": "user",
    "tool": "user",
    "function": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "system": "system",
    "developer": "system",
}
_CHAT_FIELDS = {"tool_calls", "function_call", "refusal", "reasoning", "reasoning_content"}
_TEXTS = {"input_text": "text", "output_text": "text", "refusal": "refusal"}


class Segment(Struct, gc=False):
    role: Role
    blocks: list[Json]
    joins: bool = False
    """The blocks extend the previous message if it has the same role, as a further result does."""


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(role := value.get("role"), str):
        return role.lower() in _ROLES and any(
            key in value for key in ("content", "parts", "tool_calls", "function_call")
        )
    kind = str(value.get("type"))
    is_call = kind.endswith(("_call", "_call_output")) and "call_id" in value
    return is_call or (kind == "reasoning" and "summary" in value)


def segments_of(message: Json) -> list[Segment]:
    """Raises `ValidationError` if `message` has no known shape."""
    if message.get("role") is None:
        return _response_item(message)
    named = str(message["role"]).lower()
    role = _ROLES.get(named)
    if role is None:
        raise ValidationError(f"its role {named[:40]!r} is not user, assistant, system or tool")
    content = message.get("content")
    if message.get("parts") is not None:
        return _ui_segments(role, msgspec.convert(message["parts"], list[Json]))
    if named in ("tool", "function") and not _holds_results(content):
        return [Segment("user", [_tool_message(message)], joins=True)]
    blocks = _blocks(content)
    if role == "assistant" and not _CHAT_FIELDS.isdisjoint(message):
        blocks = _with_chat_fields(blocks, message)
    is_responses_item = message.get("type") == "message" and "stop_reason" not in message
    return [Segment(role, blocks, joins=named == "tool" or is_responses_item)]


def tool_definition(given: Json) -> Json:
    """A tool's definition in Anthropic's shape, from that shape, OpenAI's or MCP's."""
    match given:
        case {"function": {"name": str()} as tool} | ({"type": "function", "name": str()} as tool):
            schema = tool.get("parameters")
        case {"name": str(), "inputSchema": schema} as tool:
            pass
        case {"name": str()} | {"type": str()} if isinstance(given.get("name", ""), str):
            return given
        case _:
            raise CtxError(f"The tool {str(given)[:80]} has no name. Give each tool a `name`.")
    described = {name: tool[name] for name in ("name", "description") if tool.get(name)}
    return described | {"input_schema": schema or {"type": "object"}}


def _response_item(item: Json) -> list[Segment]:
    """An item of the Responses API, which is also what Codex writes."""
    if "type" not in item:
        raise ValidationError("it has no role")
    role, blocks = blocks_of_item(msgspec.convert(item, ResponseItem))
    return [Segment(role, blocks, joins=True)]


def _blocks(content: Any) -> list[Json]:
    if isinstance(content, str | None):
        return as_blocks(content)
    if isinstance(content, list):
        return list(map(_block, content))
    if isinstance(content, dict) and "type" in content:
        return [_block(content)]
    raise ValidationError("its content is neither text nor a list of blocks")


def _block(part: Any) -> Json:
    if isinstance(part, str):
        return text_block(part)
    if not isinstance(part, dict):
        raise ValidationError("a block of its content is not an object")
    kind = part.get("type", "input_text" if "text" in part else None)
    if kind in ("text", "tool_use", "tool_result"):
        return part
    if isinstance(kind, str) and kind in _TEXTS:
        return text_block(part.get(_TEXTS[kind], ""))
    match part:
        case (
            {"image_url": str(url) | {"url": str(url)}}
            | {"type": "image", "image": str(url)}
            | {"file": {"file_data": str(url)}}
            | {"type": "input_file", "file_data": str(url)}
            | {"type": "file", "url": str(url)}
        ):
            return media_from_url(url)
        case {"type": "reasoning"}:
            return {"type": "thinking", "thinking": part.get("text", part.get("reasoning", ""))}
        case {"type": "tool-call", "toolCallId": id}:
            return call_block(id, part.get("toolName"), part.get("input", part.get("args")))
        case {
            "type": "tool-result",
            "toolCallId": id,
            "output": {"type": str(how), "value": value},
        }:
            return result_block(id, value, how.startswith("error"))
        case {"type": "tool-result", "toolCallId": id}:
            return result_block(id, part.get("output", part.get("result")))
    return part


def _holds_results(content: Any) -> bool:
    match content:
        case [{"type": "tool-result" | "tool_result"}, *_]:
            return True
    return False


def _tool_message(message: Json) -> Json:
    match message:
        case {"tool_call_id": str(id)} | {"tool_call_ids": [str(id), *_]} | {"name": str(id)}:
            pass
        case _:
            id = ""
    match content := message.get("content"):
        case [{"type": str()}, *_] if all(_is_content(part) for part in content):
            return {"type": "tool_result", "tool_use_id": id, "content": _blocks(content)}
    return result_block(id, "" if content is None else content)


def _is_content(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in ("text", "image", "image_url")


def _with_chat_fields(blocks: list[Json], message: Json) -> list[Json]:
    thought = message.get("reasoning_content") or message.get("reasoning")
    if thought and isinstance(thought, str):
        blocks.insert(0, {"type": "thinking", "thinking": thought})
    if refusal := message.get("refusal"):
        blocks.append(text_block(refusal))
    for call in msgspec.convert(message.get("tool_calls") or [], list[Json]):
        asked = msgspec.convert(call.get("function") or call.get("custom") or call, Json)
        given = asked.get("arguments", asked.get("input", asked.get("args")))
        blocks.append(call_block(call.get("id"), asked.get("name"), given))
    if message.get("function_call"):
        asked = msgspec.convert(message["function_call"], Json)
        blocks.append(call_block(asked.get("name"), asked.get("name"), asked.get("arguments")))
    return blocks


def _ui_segments(role: Role, parts: list[Json]) -> list[Segment]:
    """One UIMessage holds every step of a reply, with each result inside its call."""
    segments = [Segment(role, []), Segment("user", [])]
    for part in parts:
        kind = str(part.get("type"))
        is_call = kind.startswith("tool-") or kind == "dynamic-tool"
        if segments[-1].blocks and not is_call:
            segments += [Segment(role, []), Segment("user", [])]
        if is_call:
            call = msgspec.convert(part.get("toolInvocation", part), Json)
            id, name = call.get("toolCallId"), call.get("toolName", kind.removeprefix("tool-"))
            segments[-2].blocks.append(call_block(id, name, call.get("input", call.get("args"))))
            match call:
                case {"errorText": str(error)}:
                    segments[-1].blocks.append(result_block(id, error, failed=True))
                case {"output": output} | {"result": output} if not call.get("preliminary"):
                    segments[-1].blocks.append(result_block(id, output))
        elif kind == "text":
            segments[-2].blocks.append(text_block(part.get("text", "")))
        elif not kind.startswith(("step-", "data-", "source")):
            segments[-2].blocks.append(_block(part))
    return [segment for segment in segments if segment.blocks]

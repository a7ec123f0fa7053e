"""Converts messages and tool definitions from other APIs' shapes to Anthropic's."""

from typing import Any

import msgspec
from msgspec import Struct, ValidationError

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import (
    THINKING,
    as_blocks,
    call_block,
    media_block,
    note_block,
    result_block,
    text_block,
)
from ctx_mcp.messages.parts import block_of, denial, result_of_parts
from ctx_mcp.messages.responses import ResponseItem, common_blocks, is_item, other_blocks
from ctx_mcp.messages.revisions import Inserted, inserted, revised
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
_PI_ROLES = ("toolResult", "bashExecution", "custom", "branchSummary", "compactionSummary")
_CHAT_FIELDS = {
    *("tool_calls", "function_call", "refusal", "audio"),
    *("reasoning", "reasoning_content", "reasoning_details", "thinking", "thinking_blocks"),
}
_UNREAD_FIELDS = ("toolCalls", "toolInvocations", "toolResults", "tool_results")
_CONTENT_FIELDS = ("text", "message", "data", "body", "value", "blocks", "contents", "kwargs")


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
    if message.get("role") is None or message.get("type") == "additional_tools":
        return _response_item(message)
    if message["role"] in _PI_ROLES:
        return [Segment("user", inserted([_pi_block(message)]), joins=True)]
    named = str(message["role"]).lower()
    role = _ROLES.get(named)
    if role is None:
        raise ValidationError(f"its role {named[:40]!r} is not user, assistant, system or tool")
    content = message.get("content")
    if message.get("parts") is not None:
        parts = msgspec.convert(message["parts"], list[Json])
        return _ui_segments(role, parts) + _attachments(role, message)
    if named in ("tool", "function") and not _holds_results(content):
        return [Segment("user", _tool_message(message), joins=True)]
    blocks = _blocks(content)
    if role == "assistant" and not _CHAT_FIELDS.isdisjoint(message):
        blocks = _with_chat_fields(blocks, message)
    _refuse_unread(message, _UNREAD_FIELDS if blocks else _UNREAD_FIELDS + _CONTENT_FIELDS)
    is_responses_item = message.get("type") == "message" and "stop_reason" not in message
    segment = Segment(role, blocks, joins=named == "tool" or is_responses_item)
    return [segment, *_attachments(role, message)]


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
    if common := common_blocks(msgspec.convert(item, ResponseItem)):
        if not common[1]:
            _refuse_unread(item, _CONTENT_FIELDS)
        return [Segment(*common, joins=True)]
    if not is_item(item) and any(item.get(name) for name in ("content", *_CONTENT_FIELDS)):
        raise ValidationError(f"it has no role, and its type {item['type']!r:.40} is not known")
    role, blocks = other_blocks(item)
    return [Segment(role, inserted(blocks), joins=True)]


def _refuse_unread(message: Json, names: tuple[str, ...]) -> None:
    for name in names:
        if message.get(name):
            raise ValidationError(f"its `{name}` is not part of a known shape of message")


def _pi_block(message: Json) -> Json:
    if message["role"] != "toolResult":
        return note_block(message)
    parts = _blocks(message.get("content"))
    return result_of_parts(message.get("toolCallId"), parts, bool(message.get("isError")))


def _attachments(role: Role, message: Json) -> list[Segment]:
    """Ollama and older versions of the AI SDK keep these beside the content."""
    blocks = []
    given = message.get("images") or message.get("experimental_attachments") or []
    for each in given if isinstance(given, list) else [given]:
        match each:
            case str(data) | {"image_url": {"url": str(data)}}:
                blocks.append(media_block(data, "image/*"))
            case {"url": str(url)}:
                blocks.append(media_block(url, str(each.get("contentType")), each.get("name")))
            case _:
                blocks.append(note_block({"attachment": each}))
    return [Segment(role, inserted(blocks), joins=True)] if blocks else []


def _blocks(content: Any) -> list[Json]:
    if isinstance(content, str | None):
        return as_blocks(content)
    if isinstance(content, list):
        return list(map(block_of, content))
    if isinstance(content, dict) and "type" in content:
        return [block_of(content)]
    raise ValidationError("its content is neither text nor a list of blocks")


def _holds_results(content: Any) -> bool:
    match content:
        case [{"type": "tool-result" | "tool_result"}, *_]:
            return True
    return False


def _tool_message(message: Json) -> list[Json]:
    result = _tool_result(message)
    match message:
        case {"content": [{"type": "tool-approval-response"}, *_] as parts}:
            first, *rest = _blocks(parts)
            return [revised(first, result), *inserted(rest)]
        case {"toolCallId": str(id)} if not result["tool_use_id"]:
            result = revised(result | {"tool_use_id": id}, result)
        case {"isError": True}:
            result = revised(result | {"is_error": True}, result)
    artifact = message.get("artifact")
    return [result, *inserted([note_block({"artifact": artifact})] if artifact else [])]


def _tool_result(message: Json) -> Json:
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
    is_thinking = any(block.get("type") in THINKING for block in blocks)
    thoughts = [] if is_thinking else _whole_thoughts(message)
    summary = message.get("reasoning_content") or message.get("reasoning")
    if summary and isinstance(summary, str):
        unsigned = {"type": "thinking", "thinking": summary}
        first = revised(thoughts.pop(0), unsigned) if thoughts else unsigned
        blocks[:0] = [first, *inserted(thoughts)]
    else:
        blocks[:0] = inserted(thoughts)
    if refusal := message.get("refusal"):
        blocks.append(text_block(refusal))
    match message:
        case {"audio": {"transcript": str(spoken)}}:
            blocks += inserted([text_block(spoken)])
    for call in msgspec.convert(message.get("tool_calls") or [], list[Json]):
        asked = msgspec.convert(call.get("function") or call.get("custom") or call, Json)
        given = asked.get("arguments", asked.get("input", asked.get("args")))
        blocks.append(call_block(call.get("id"), asked.get("name"), given))
    if message.get("function_call"):
        asked = msgspec.convert(message["function_call"], Json)
        blocks.append(call_block(asked.get("name"), asked.get("name"), asked.get("arguments")))
    return blocks


def _whole_thoughts(message: Json) -> list[Json]:
    """Anthropic's signed thinking as LiteLLM and OpenRouter pass it on, or Ollama's thinking."""
    match message:
        case {"thinking_blocks": [_, *_] as blocks}:
            return msgspec.convert(blocks, list[Json])
        case {"reasoning_details": list(details)}:
            return list(filter(None, map(_signed_detail, details)))
        case {"thinking": str(text)} if text:
            return [{"type": "thinking", "thinking": text}]
    return []


def _signed_detail(detail: Any) -> Json | None:
    match detail:
        case {"format": "anthropic-claude-v1", "signature": str(signature)}:
            text = detail.get("text") or ""
            return {"type": "thinking", "thinking": text, "signature": signature}
        case {"format": "anthropic-claude-v1", "data": str(data)}:
            return {"type": "redacted_thinking", "data": data}
    return None


def _ui_segments(role: Role, parts: list[Json]) -> list[Segment]:
    """One UIMessage holds every step of a reply, with each result inside its call."""
    segments = [Segment(role, []), Segment("user", [])]
    for part in parts:
        kind = str(part.get("type"))
        is_call = kind.startswith("tool-") or kind == "dynamic-tool"
        if segments[-1].blocks and not is_call:
            joins = all(isinstance(block, Inserted) for block in segments[-1].blocks)
            segments += [Segment(role, [], joins), Segment("user", [])]
        if is_call:
            call = msgspec.convert(part.get("toolInvocation", part), Json)
            id, name = call.get("toolCallId"), call.get("toolName", kind.removeprefix("tool-"))
            segments[-2].blocks.append(call_block(id, name, call.get("input", call.get("args"))))
            match call:
                case {"errorText": str(error)}:
                    segments[-1].blocks.append(result_block(id, error, failed=True))
                case {"output": output} | {"result": output} if not call.get("preliminary"):
                    segments[-1].blocks.append(result_block(id, output))
                case {"state": "output-denied"} | {"approval": {"approved": False}}:
                    reason = msgspec.convert(call.get("approval") or {}, Json).get("reason")
                    segments[-1].blocks += inserted([denial(id, reason)])
        elif kind == "text":
            segments[-2].blocks.append(text_block(part.get("text", "")))
        elif kind.startswith(("data-", "source")):
            segments[-2].blocks += inserted([note_block(part)])
        elif not kind.startswith("step-"):
            segments[-2].blocks.append(block_of(part))
    return [segment for segment in segments if segment.blocks]

"""The parts of a message's content, in other APIs' shapes, as Anthropic's blocks."""

from typing import Any

from msgspec import ValidationError

from ctx_mcp.messages.blocks import (
    call_block,
    media_block,
    media_from_url,
    note_block,
    result_block,
    text_block,
)
from ctx_mcp.messages.revisions import revised
from ctx_mcp.records import Json

_TEXTS = {"input_text": "text", "output_text": "text", "refusal": "refusal"}
_MEDIA_TYPES = ("mediaType", "mimeType", "mime_type")
_KEPT_AS_NOTES = {
    *("guardContent", "citationsContent", "searchResult", "reasoningContent"),
    *("image", "document", "video", "audio"),
    *("thought", "thoughtSignature", "videoMetadata", "codeExecutionResult"),
    *("thought_signature", "video_metadata", "code_execution_result"),
}
"""The keys of Converse's and Gemini's parts for which Anthropic's API may have no block."""
_DENIED = "The user denied this call."


def block_of(part: Any) -> Json:
    """Raises `ValidationError` for a part that has no type and is of no known shape."""
    if isinstance(part, str):
        return text_block(part)
    if not isinstance(part, dict):
        raise ValidationError("a block of its content is not an object")
    if part.get("type") in ("text", "tool_use", "tool_result"):
        return part
    first_form = _common_block(part)
    if block := other_block(part):
        return revised(block, first_form)
    if not isinstance(first_form.get("type"), str):
        keys = [key for key, value in part.items() if value is not None]
        if not _KEPT_AS_NOTES.isdisjoint(keys):
            return revised(note_block(part), first_form)
        named = ", ".join(keys)
        raise ValidationError(f"a block of its content has no known shape (its keys: {named:.80})")
    return first_form


def denial(call_id: Any, reason: Any) -> Json:
    return result_block(call_id, f"{_DENIED} Reason: {reason}" if reason else _DENIED, failed=True)


def _common_block(part: Json) -> Json:
    """Ids are made from this form of a part, so it never changes. `other_block` refines it."""
    kind = part.get("type", "input_text" if part.get("text") is not None else None)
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


def other_block(part: Json) -> Json | None:
    """The block for a part of the AI SDK, LangChain, Pi, Bedrock's Converse or Gemini."""
    if "type" not in part:
        return _converse_block(part) or _gemini_block(part)
    match part:
        case {"type": "reasoning"}:
            return _thought(part)
        case {"type": "redacted-reasoning", "data": str(data)}:
            return {"type": "redacted_thinking", "data": data}
        case {"type": "toolCall" | "tool_call" | "server_tool_call", "name": str(name)}:
            return call_block(part.get("id"), name, part.get("arguments", part.get("args")))
        case {"type": "server_tool_result", "tool_call_id": id}:
            return result_block(id, part.get("output", ""), part.get("status") == "error")
        case {"type": "tool-result", "output": {"type": "content", "value": list(parts)}}:
            return result_of_parts(part.get("toolCallId"), parts)
        case {"type": "tool-result", "output": {"type": "execution-denied"} as output}:
            return denial(part.get("toolCallId"), output.get("reason"))
        case {"type": "tool-approval-request" | "tool-approval-response"}:
            return note_block(part)
    return _media(part)


def result_of_parts(call_id: Any, parts: list[Any], failed: bool = False) -> Json:
    content = [dict(block_of(part)) for part in parts]
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": failed}


def _thought(part: Json) -> Json | None:
    """Only Anthropic's signatures are taken, since its API accepts no others."""
    text = part.get("text", part.get("reasoning", ""))
    match part.get("providerOptions") or part.get("providerMetadata") or part:
        case {"anthropic": {"signature": str(signature)}} | {"signature": str(signature)}:
            return {"type": "thinking", "thinking": text, "signature": signature}
        case {"anthropic": {"redactedData": str(data)}}:
            return {"type": "redacted_thinking", "data": data}
        case {"summary": [*summary]} if not text:
            texts = (str(each.get("text", "")) for each in summary if isinstance(each, dict))
            return {"type": "thinking", "thinking": "\n".join(texts)}
    return None


def _media(part: Json) -> Json | None:
    media_type = next((part[key] for key in _MEDIA_TYPES if isinstance(part.get(key), str)), "")
    match part:
        case {"type": "image" | "image-data" | "image-url"}:
            media_type = media_type or "image/*"
        case {"type": "file" | "file-data" | "file-url" | "input_file" | "media" | "audio"}:
            pass
        case {"type": "text-plain", "text": str(text)}:
            return text_block(text)
        case _:
            return None
    match part:
        case (
            {"image": str(data)}
            | {"data": str(data)}
            | {"base64": str(data)}
            | {"url": str(data)}
            | {"file_url": str(data)}
        ):
            return media_block(data, media_type, part.get("filename"))
    return None


def _converse_block(part: Json) -> Json | None:
    match part:
        case {"toolUse": {"toolUseId": id, "name": name} as call}:
            return call_block(id, name, call.get("input"))
        case {"toolResult": {"toolUseId": id, "content": [{"json": value}]} as result}:
            return result_block(id, value, result.get("status") == "error")
        case {"toolResult": {"toolUseId": id, "content": list(parts)} as result}:
            return result_of_parts(id, parts, result.get("status") == "error")
        case {"json": value}:
            return text_block(result_block("", value)["content"])
        case {"reasoningContent": {"reasoningText": {"text": text} as thought}}:
            return {"type": "thinking", "thinking": text, "signature": thought.get("signature")}
        case {"reasoningContent": {"redactedContent": str(data)}}:
            return {"type": "redacted_thinking", "data": data}
        case {"image": {"format": str(format), "source": {"bytes": str(data)}}}:
            return media_block(data, f"image/{format}")
        case {"document": {"format": str(format), "source": {"bytes": str(data)}} as document}:
            is_text = format in ("txt", "md", "csv", "html")
            media_type = "text/plain" if is_text else f"application/{format}"
            return media_block(data, media_type, document.get("name"))
        case {"cachePoint": _}:
            return note_block(part)
    return None


def _gemini_block(part: Json) -> Json | None:
    """Its Python SDK writes the keys in snake case. A call may have only its name for an id."""
    match part:
        case {"text": str(text), "thought": True}:
            return {"type": "thinking", "thinking": text}
        case {"functionCall": dict(call)} | {"function_call": dict(call)}:
            name = call.get("name")
            return call_block(call.get("id") or name, name, call.get("args"))
        case {"functionResponse": dict(result)} | {"function_response": dict(result)}:
            return result_block(result.get("id") or result.get("name"), result.get("response", ""))
        case {"inlineData": dict(media)} | {"inline_data": dict(media)}:
            return _media(media | {"type": "file"})
        case {"fileData": dict(file)} | {"file_data": dict(file)}:
            return _media(file | {"type": "file", "url": file.get("fileUri", file.get("file_uri"))})
        case (
            {"executableCode": {"code": str(text)}}
            | {"executable_code": {"code": str(text)}}
            | {"codeExecutionResult": {"output": str(text)}}
            | {"code_execution_result": {"output": str(text)}}
        ):
            return text_block(text)
    return None

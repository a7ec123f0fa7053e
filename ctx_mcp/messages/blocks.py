"""The content blocks of a Messages API request: making them, reading them and sizing them."""

from collections.abc import Sequence
from typing import Any

import msgspec

from ctx_mcp.records import Json
from ctx_mcp.text.json_values import json_or_none
from ctx_mcp.text.tokens import estimate_tokens, tokens_in_bytes

THINKING = frozenset({"thinking", "redacted_thinking"})
NOTE = "ctx_mcp_note"
"""The type of a block that is stored and searched, but never sent to a model."""

CIPHERTEXTS = ("encrypted_content", "thoughtSignature", "thought_signature")
"""The keys under which providers send text that only they can read."""

_MEDIA_TOKENS = 1_600
"""The tokens of a full-size image. An image's size in bytes says little about its tokens."""
_TOOL_FRAME_TOKENS = 25
"""The tokens of the markup around a tool call or result."""
_SIGNATURE_FRAME = 300
"""The fixed overhead of a thinking signature, in characters."""


class StructuredResult(Json):
    """A tool result whose text is `value` as JSON, and so depends on the order of its keys."""

    value: Any


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def call_block(id: Any, name: Any, given: Any) -> Json:
    if isinstance(given, str):
        parsed = json_or_none(given or "{}")
        given = parsed if isinstance(parsed, dict) else {"input": given}
    return {"type": "tool_use", "id": id or "", "name": name or "", "input": given or {}}


def result_block(id: Any, output: Any, failed: bool = False) -> Json:
    block = {"type": "tool_result", "tool_use_id": id or "", "content": output, "is_error": failed}
    if isinstance(output, str):
        return block
    structured = StructuredResult(block, content=msgspec.json.encode(output).decode())
    structured.value = output
    return structured


def media_from_url(url: str) -> Json:
    """An image or document block for a `data:` URL or a link."""
    header, found, data = url.partition(";base64,")
    if not (found and header.startswith("data:")):
        return {"type": "image", "source": {"type": "url", "url": url}}
    media_type = header.removeprefix("data:")
    source = {"type": "base64", "media_type": media_type, "data": data}
    return {"type": "image" if media_type.startswith("image/") else "document", "source": source}


def media_block(data: str, media_type: str, name: Any = None) -> Json:
    """An image or document block for base64 data, a `data:` URL or a link."""
    block = media_from_url(data)
    if block["source"]["type"] == "url":
        block["type"] = "image" if media_type.startswith("image/") else "document"
        # A link has a colon, and base64 has none.
        if ":" not in data:
            block["source"] = {"type": "base64", "media_type": media_type, "data": data}
    is_named = block["type"] == "document" and name and isinstance(name, str)
    return block | {"title": name} if is_named else block


def note_block(item: Json) -> Json:
    """Keeps an item for which Anthropic's API has no block. Ciphertext is no text to search."""
    fields = {name: value for name, value in item.items() if value is not None}
    hidden = {name: fields.pop(name) for name in CIPHERTEXTS if name in fields}
    return {"type": NOTE, "text": msgspec.json.encode(fields).decode(), **hidden}


def as_blocks(content: str | list[Json] | None) -> list[Json]:
    """The API reads a string as one text block."""
    if isinstance(content, str):
        return [text_block(content)] if content else []
    return content or []


def blocks_of(message: Json) -> list[Json]:
    return as_blocks(message["content"])


def result_text(result: Json) -> str:
    content = result.get("content")
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if part["type"] == "text")


def signature(thought: Json) -> str:
    return str(thought.get("signature") or thought.get("data") or "")


def holds(message: Json, kinds: frozenset[str] | set[str]) -> bool:
    content = message["content"]
    return not isinstance(content, str) and any(block["type"] in kinds for block in content)


def turn_start(messages: Sequence[Json]) -> int:
    """Where the turn in progress begins: after the last user message that answers no call."""
    answering = False
    for index in range(len(messages) - 1, -1, -1):
        message = messages[index]
        if message["role"] == "user":
            answering = answering or holds(message, {"tool_result"})
            # The API joins consecutive user messages, so decide only at the first of them.
            if not answering and (index == 0 or messages[index - 1]["role"] == "assistant"):
                return index + 1
        elif message["role"] == "assistant":
            answering = False
    return 0


def first_unsent(messages: Sequence[Json]) -> int:
    """The first message that the model has not answered yet."""
    for index in range(len(messages) - 1, -1, -1):
        if messages[index]["role"] == "assistant":
            return index + 1
    return 0


def block_tokens(block: Json) -> int:
    """An estimate of the block's size in tokens."""
    kind = block.get("type")
    if kind == "text":
        return estimate_tokens(block["text"])
    if kind == "tool_result":
        return _TOOL_FRAME_TOKENS + content_tokens(block.get("content"))
    if kind == "tool_use":
        return _TOOL_FRAME_TOKENS + json_tokens(block["input"])
    if kind in THINKING:
        # The text is often a summary or absent. The signature is the whole thought, in base64.
        encrypted = len(signature(block)) - _SIGNATURE_FRAME
        return max(estimate_tokens(block.get("thinking", "")), tokens_in_bytes(encrypted * 3 // 4))
    if kind == "image" or (kind == "document" and block["source"]["type"] != "text"):
        return _MEDIA_TOKENS
    return json_tokens(block)


def content_tokens(content: str | list[Json] | None) -> int:
    return sum(map(block_tokens, as_blocks(content)))


def preamble_tokens(body: Json) -> int:
    """The estimated tokens of the tools and the system prompt."""
    return sum(map(json_tokens, body.get("tools") or ())) + content_tokens(body.get("system"))


def json_tokens(value: object) -> int:
    return tokens_in_bytes(len(msgspec.json.encode(value)))

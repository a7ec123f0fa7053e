"""Anthropic content blocks to entries, and back again exactly.

Readers of other formats put their content in this shape first.
"""

from typing import Any
from zlib import crc32

import msgspec

from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.hosts.reports import REPORT, subagent_report
from ctx_mcp.messages.blocks import NOTE
from ctx_mcp.messages.revisions import INSERTED, Inserted
from ctx_mcp.records import Entry, Json, Kind, Role, entry_id

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_PLAIN_TYPES: dict[Kind, str] = {
    "thinking": "thinking",
    "call": "tool_use",
    "result": "tool_result",
}
_MEDIA = ("image", "document")
_LENGTH = "length"
"""The key in `Entry.block` for the length of a part's text. The text is in `Entry.text`."""


def entry_from_block(block: Json, role: Role, key: str, session: str, at: int) -> Entry:
    """`key` identifies the block's position. The entry's id is made from it and the content.

    Raises `msgspec.ValidationError` for a block that is not of its type's shape.
    """
    entry = Entry("", session, at, role, "assistant" if role == "assistant" else "system")
    rest = dict(block)
    rest.pop("cache_control", None)
    block_type = rest.get("type")
    if block_type == "text":
        entry.text = _take_text(rest, "text")
        if role == "user" and own_words(entry.text):
            entry.kind = "user"
    elif block_type == NOTE:
        entry.kind, entry.text = "system", _take_text(rest, "text")
    elif block_type == "thinking":
        entry.kind, entry.text = "thinking", _take_text(rest, "thinking")
    elif block_type in _CALLS:
        entry.kind, entry.text = "call", msgspec.json.encode(rest.pop("input", {})).decode()
        entry.tool, entry.call_id = _take_text(rest, "name"), _take_text(rest, "id")
    elif block_type == "tool_result":
        _fill_result(entry, rest)
    elif block_type == "redacted_thinking":
        entry.kind = "thinking"
    elif block_type in _MEDIA and role == "user":
        entry.kind = "user"
    elif "tool_use_id" in rest and "content" in rest:
        entry.kind, entry.call_id = "result", _take_text(rest, "tool_use_id")
        entry.text = msgspec.json.encode(rest.pop("content")).decode()
    if isinstance(block, Inserted):
        rest[INSERTED] = True
    if len(rest) != 1 or block_type != _PLAIN_TYPES.get(entry.kind, "text"):
        entry.block = rest
    # A call's text changes when a file is saved with its keys in another order.
    content = entry.call_id if entry.kind == "call" and entry.call_id else entry.text
    entry.id = entry_id(key, crc32(content.encode(errors="replace")))
    return entry


def mark_if_report(entry: Entry) -> None:
    """Make a result of host text that is a subagent's report. Its block stays a text block."""
    block = entry.block or {"type": "text"}
    if entry.role == "user" and block.get("type") == "text" and subagent_report(entry.text):
        entry.kind, entry.tool, entry.block = "result", REPORT, block


def block_from_entry(entry: Entry) -> Json:
    """The block as the model saw it. The entry's `text` and `block` must be loaded."""
    block = dict(entry.block or {"type": _PLAIN_TYPES.get(entry.kind, "text")})
    block.pop(INSERTED, None)
    block_type = block.get("type")
    if block_type in ("text", "thinking"):
        block[block_type] = entry.text
    elif entry.kind == "call":
        block |= {"id": entry.call_id, "name": entry.tool, "input": msgspec.json.decode(entry.text)}
    elif block_type == "tool_result":
        block["tool_use_id"] = entry.call_id
        parts = block.pop("content", entry.text)
        if parts is not None:
            block["content"] = _with_texts(parts, entry.text) if isinstance(parts, list) else parts
        if entry.failed:
            block["is_error"] = True
    elif entry.kind == "result":
        block |= {"tool_use_id": entry.call_id, "content": msgspec.json.decode(entry.text)}
    return block


def media_blocks(entry: Entry) -> list[Json]:
    """The entry's images and documents. Its `block` must be loaded."""
    block = entry.block or {}
    parts = block["content"] if isinstance(block.get("content"), list) else [block]
    return [part for part in parts if isinstance(part, dict) and part.get("type") in _MEDIA]


def _take_text(block: Json, field: str) -> str:
    value = block.pop(field, "")
    if not isinstance(value, str):
        raise msgspec.ValidationError(f"`{field}` of a {block.get('type')} block must be a string")
    return value


def _fill_result(entry: Entry, rest: Json) -> None:
    entry.kind, entry.call_id = "result", _take_text(rest, "tool_use_id")
    entry.failed = bool(rest.pop("is_error", False))
    content = rest.pop("content", None)
    if isinstance(content, str):
        entry.text = content
    elif content is None:
        rest["content"] = None
    else:
        parts = [dict(part) for part in msgspec.convert(content, list[Json])]
        texts = []
        for part in parts:
            part.pop("cache_control", None)
            if part.get("type") == "text":
                texts.append(_take_text(part, "text"))
                part[_LENGTH] = len(texts[-1])
        entry.text, rest["content"] = "\n".join(texts), parts


def _with_texts(parts: list[Any], text: str) -> list[Json]:
    filled, start = [dict(part) for part in parts], 0
    for part in filled:
        if part.get("type") == "text":
            end = start + part.pop(_LENGTH)
            part["text"], start = text[start:end], end + 1
    return filled

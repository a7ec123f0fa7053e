"""Puts a block that came from another API in a form that Anthropic's accepts.

A block of a type that is unknown here stays as it is, if Anthropic might have named it.
"""

import base64
import re
from contextlib import suppress

from ctx_mcp.messages.blocks import NOTE, media_block, text_block
from ctx_mcp.messages.parts import other_block
from ctx_mcp.records import Json, Role

_ANTHROPICS_SPELLING = re.compile(r"(?!input_|output_)[a-z0-9_]+")
_FOREIGN_TYPES = {"file", "audio", "video", "media", "image_file", "video_url", "non_standard"}
_FOREIGN_FIELDS = {
    *("providerOptions", "providerMetadata", "experimental_providerMetadata", "textSignature"),
    *("annotations", "logprobs", "extras", "index", "partial_json", "_meta"),
}
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_PDF = "application/pdf"
_TYPES_BY_BASE64_START = {
    "iVBORw": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
    "JVBER": _PDF,
}


def sendable(block: Json, role: Role) -> Json:
    """What the API cannot take becomes a line of text that says so, or a note, which is unsent."""
    if block.get("type") in ("tool_use", "thinking", "text"):
        return _without_foreign_fields(block)
    # A store may hold a part as its API wrote it.
    block = other_block(block) or block
    kind = block.get("type")
    if not isinstance(kind, str):
        return {"type": NOTE}
    if kind == "tool_result" and isinstance(block.get("content"), list):
        parts = (sendable(part, "user") for part in block["content"])
        return block | {"content": [part for part in parts if part["type"] != NOTE]}
    if kind == "image" or (kind == "document" and "source" in block):
        media = _sendable_media(block) if role == "user" else None
        return media or _left_out(block)
    if kind in _FOREIGN_TYPES or not _ANTHROPICS_SPELLING.fullmatch(kind):
        return _left_out(block)
    return _without_foreign_fields(block)


def _without_foreign_fields(block: Json) -> Json:
    foreign = _FOREIGN_FIELDS | {"id"} if block["type"] == "text" else _FOREIGN_FIELDS
    return {name: value for name, value in block.items() if name not in foreign}


def _sendable_media(block: Json) -> Json | None:
    match block.get("source"):
        case {"type": "url", "url": str(url)} if url.startswith(("https://", "http://")):
            return block
        case {"type": "url", "url": str(data)}:
            return _by_content(data)
        case {"type": "base64", "media_type": str(media_type), "data": str(data)}:
            if media_type in _IMAGE_TYPES or media_type == _PDF:
                return block
            if media_type.startswith("text/") or media_type == "application/json":
                with suppress(ValueError):
                    text = base64.b64decode(data).decode()
                    source = {"type": "text", "media_type": "text/plain", "data": text}
                    return block | {"source": source}
            return None if media_type.startswith(("audio/", "video/")) else _by_content(data)
        case dict():
            return block
    return None


def _by_content(data: str) -> Json | None:
    """Base64 data whose type is not stated, or not as the API spells it."""
    starts = _TYPES_BY_BASE64_START.items()
    return next((media_block(data, kind) for start, kind in starts if data.startswith(start)), None)


def _left_out(block: Json) -> Json:
    source = block.get("source")
    kind = source.get("media_type") if isinstance(source, dict) else None
    name = block.get("title") or block.get("filename") or kind or block["type"]
    return text_block(f"[Left out, since this API cannot take it: {name}]")

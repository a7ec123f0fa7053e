"""The fields of Claude Code's rows that are read. The decoder skips the rest."""

from datetime import datetime

import msgspec
from msgspec import Raw, Struct

from ctx_mcp.messages.usage import AnthropicUsage
from ctx_mcp.records import Json


class Message(Struct):
    content: str | list[Json] | None = None
    id: str | None = None
    model: str | None = None
    usage: AnthropicUsage | None = None


class ModelCall(Struct, rename="camel"):
    model: str | None = None
    request_id: str | None = None
    usage: AnthropicUsage | None = None


class Origin(Struct):
    kind: str = "human"


class Attachment(Struct, rename="camel"):
    type: str = ""
    source: Raw = Raw(b"null")
    sent: ModelCall | None = None
    came: ModelCall | None = None
    prompt: str | list[Json] | None = None
    command_mode: str = "prompt"
    origin: Origin | None = None


class Progress(Struct, rename="camel"):
    type: str = ""
    agent_id: str | None = None
    message: Raw = Raw(b"null")


class Row(Struct, rename="camel"):
    type: str
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    timestamp: datetime | None = None
    session_id: str | None = None
    cwd: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    origin: Origin | None = None
    message: Message | None = None
    request_id: str | None = None
    request_session_id: str | None = None
    tool_use_result: Raw = Raw(b"null")
    attachment: Attachment | None = None
    rendered: list[Message] | None = None
    data: Progress | None = None
    ai_title: str | None = None
    custom_title: str | None = None


class _Typed(Struct):
    type: str


_READ_TYPES = ("user", "assistant", "progress")
_decode = msgspec.json.Decoder(Row, strict=False).decode


def decode_row(line: bytes | Raw) -> Row | None:
    """None for a kind of row that is not read, and that uses these field names in its own way."""
    try:
        return _decode(line)
    except msgspec.ValidationError:
        if msgspec.json.decode(line, type=_Typed).type in _READ_TYPES:
            raise
        return None

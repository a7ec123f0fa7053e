"""The fields of Claude Code's rows that are read. The decoder skips the rest."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ctx_mcp.messages.usage import AnthropicUsage
from ctx_mcp.records import Json

NOT_A_MODEL = "<synthetic>"


class Message(Struct):
    content: str | list[Json] | None = None
    id: str | None = None
    model: str | None = None
    usage: AnthropicUsage | None = None
    stop_reason: str | None = ""
    """None while the reply is still streaming. Empty if the row does not say."""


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
    filename: Any = None


class ChangedFile(Struct):
    """The one field of an editing tool's `toolUseResult` that is read before it is stored."""

    filePath: Any = None
    notebook_path: Any = None


class Progress(Struct, rename="camel"):
    type: str = ""
    agent_id: str | None = None
    message: Raw = Raw(b"null")


class ForkedFrom(Struct, rename="camel"):
    session_id: str | None = None
    message_uuid: str | None = None


class QueueRow(Struct):
    operation: str = ""
    content: str | list[Json] | None = None
    reason: str | None = None


class _Place(Struct, rename="camel"):
    type: str
    uuid: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    request_session_id: str | None = None
    forked_from: ForkedFrom | str | None = None

    @property
    def copied_from(self) -> str | None:
        origin = self.forked_from
        session = origin.session_id if isinstance(origin, ForkedFrom) else origin
        session = session or self.request_session_id
        return None if session == self.session_id else session

    @property
    def original_uuid(self) -> str | None:
        """Some forks give their copies new ids."""
        origin = self.forked_from
        return (isinstance(origin, ForkedFrom) and origin.message_uuid) or self.uuid


class _Author(Struct, frozen=True):
    model: str | None = None


class RowPlace(_Place):
    """The few fields that say where a row was written, for a quick pass over a file."""

    message: _Author = _Author()


class Row(_Place, rename="camel"):
    subtype: str | None = None
    parent_uuid: str | None = None
    timestamp: datetime | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    origin: Origin | None = None
    message: Message | None = None
    request_id: str | None = None
    api_block_index: int | None = None
    tool_use_result: Raw = Raw(b"null")
    attachment: Attachment | None = None
    rendered: list[Message] | None = None
    data: Progress | None = None
    ai_title: str | None = None
    custom_title: str | None = None
    git_branch: Any = None


class _Typed(Struct):
    type: str


_READ_TYPES = ("user", "assistant", "progress")
_decode = msgspec.json.Decoder(Row, strict=False).decode
decode_queue_row = msgspec.json.Decoder(QueueRow, strict=False).decode
decode_changed_file = msgspec.json.Decoder(ChangedFile).decode
decode_place = msgspec.json.Decoder(RowPlace, strict=False).decode


def decode_row(line: bytes | Raw) -> Row | None:
    """None for a kind of row that is not read, and that uses these field names in its own way."""
    try:
        return _decode(line)
    except msgspec.ValidationError:
        if msgspec.json.decode(line, type=_Typed).type in _READ_TYPES:
            raise
        return None

"""claude.ai's export of conversations. It records no usage."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import call_block, result_block, text_block
from ctx_mcp.messages.lists import time_of
from ctx_mcp.messages.shapes import Segment
from ctx_mcp.records import Batch, Json, Role, Session
from ctx_mcp.sources.chat_tree import Node, add_tree
from ctx_mcp.sources.format import Format
from ctx_mcp.sources.reader import Reader

HOST = "claude.ai"


class _Block(Struct):
    type: str = "text"
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    tool_use_id: str | None = None
    name: str | None = None
    input: Any = None
    content: Any = None
    is_error: bool | None = None


class _File(Struct):
    file_name: str | None = None
    extracted_content: str | None = None


class _Message(Struct):
    sender: str
    uuid: str | None = None
    parent_message_uuid: str | None = None
    created_at: Any = None
    text: str | None = None
    content: list[_Block] | None = None
    attachments: list[_File] | None = None
    files: list[_File] | None = None
    files_v2: list[_File] | None = None


class _Conversation(Struct):
    uuid: str
    chat_messages: list[_Message]
    name: str | None = None
    created_at: Any = None
    updated_at: Any = None
    current_leaf_message_uuid: str | None = None


class _ClaudeAiReader(Reader):
    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        try:
            chat = msgspec.json.decode(line, type=_Conversation)
        except msgspec.ValidationError as error:
            raise CtxError(f"a conversation is not as claude.ai writes them: {error}") from error
        nodes: list[Node] = []
        for number, message in enumerate(chat.chat_messages):
            id = message.uuid or str(number)
            parent = message.parent_message_uuid or (nodes[-1].id if nodes else None)
            files = (message.attachments or []) + (message.files or [])
            attached = list(dict.fromkeys(map(_attached, files)))
            at = time_of(message.created_at)
            named = {file.file_name for file in files}
            others = (file.file_name for file in message.files_v2 or ())
            names = [name for name in others if name and name not in named]
            nodes.append(Node(id, parent, at, _segments(message), attached, names))
        session = Session(chat.uuid, HOST, title=chat.name or None)
        began = time_of(chat.created_at) or self.at
        add_tree(session, nodes, began, batch, chat.current_leaf_message_uuid, chat.updated_at)


def _attached(file: _File) -> str:
    return f"[Attached: {file.file_name or 'pasted text'}]\n{file.extracted_content or ''}"


def _segments(message: _Message) -> list[Segment]:
    role: Role = "assistant" if message.sender == "assistant" else "user"
    segments, call_id = [], ""
    for number, block in enumerate(message.content or ()):
        if block.type == "tool_use":
            # Older exports give calls no id, and put each result right after its call.
            call_id = block.id or f"{message.uuid}-{number}"
            segments.append(Segment(role, [call_block(call_id, block.name, block.input)]))
        elif block.type == "tool_result":
            id, output = block.tool_use_id or call_id, _output(block.content)
            segments.append(Segment("user", [result_block(id, output, bool(block.is_error))]))
        elif block.thinking:
            segments.append(Segment(role, [{"type": "thinking", "thinking": block.thinking}]))
        elif block.text:
            segments.append(Segment(role, [text_block(block.text)]))
    if message.text and not segments:
        return [Segment(role, [text_block(message.text)])]
    return segments


def _output(content: Any) -> Any:
    """A result's text, or its whole content if that holds more, such as a search's sources."""
    if isinstance(content, list) and all(map(_is_text, content)):
        return "\n".join(part["text"] for part in content)
    return "" if content is None else content


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and type(part.get("text")) is str


def _recognises(row: Json) -> bool:
    return "chat_messages" in row and "uuid" in row


CLAUDE_AI = Format(HOST, _ClaudeAiReader, _recognises, whole=True, version=2)

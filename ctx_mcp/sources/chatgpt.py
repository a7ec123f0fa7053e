"""ChatGPT's export of conversations. It records no usage."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import call_block, result_block, text_block
from ctx_mcp.messages.lists import time_of
from ctx_mcp.messages.shapes import Segment
from ctx_mcp.records import Batch, Json, Role, Session, entry_id
from ctx_mcp.sources.chat_tree import Node, add_tree
from ctx_mcp.sources.format import Format
from ctx_mcp.sources.reader import Reader

HOST = "chatgpt"

_TEXT_FIELDS = ("text", "result", "content", "user_profile", "user_instructions")


class _Author(Struct):
    role: str


class _File(Struct):
    name: str | None = None


class _Metadata(Struct):
    attachments: list[_File] | None = None


class _Message(Struct):
    author: _Author
    content: Json = field(default_factory=dict)
    create_time: Any = None
    recipient: str | None = None
    metadata: _Metadata | None = None


class _Node(Struct):
    message: _Message | None = None
    parent: str | None = None


class _Conversation(Struct):
    mapping: dict[str, _Node]
    conversation_id: str | None = None
    id: str | None = None
    title: str | None = None
    create_time: Any = None
    update_time: Any = None
    current_node: str | None = None


class _ChatGptReader(Reader):
    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        try:
            chat = msgspec.json.decode(line, type=_Conversation)
        except msgspec.ValidationError as error:
            raise CtxError(f"a conversation is not as ChatGPT writes them: {error}") from error
        nodes = []
        for id, node in chat.mapping.items():
            at = time_of(node.message.create_time) if node.message else None
            nodes.append(Node(id, node.parent, at, _segments(id, node), files=_files(node)))
        id = chat.conversation_id or chat.id or f"chatgpt-{entry_id(chat.create_time)}"
        began = time_of(chat.create_time) or self.at
        session = Session(id, HOST, title=chat.title or None)
        add_tree(session, nodes, began, batch, chat.current_node, chat.update_time)


def _files(node: _Node) -> list[str]:
    metadata = node.message.metadata if node.message else None
    return [file.name for file in (metadata or _Metadata()).attachments or () if file.name]


def _segments(id: str, node: _Node) -> list[Segment]:
    message = node.message
    if not (message and (text := _text(message.content))):
        return []
    author, kind = message.author.role, message.content.get("content_type")
    if author == "tool":
        return [Segment("user", [result_block(node.parent, text)])]
    if author == "assistant" and message.recipient not in (None, "all"):
        return [Segment("assistant", [call_block(id, message.recipient, text)])]
    if kind in ("thoughts", "reasoning_recap"):
        return [Segment("assistant", [{"type": "thinking", "thinking": text}])]
    roles: dict[str, Role] = {"user": "user", "assistant": "assistant"}
    role = "system" if kind == "user_editable_context" else roles.get(author, "system")
    return [Segment(role, [text_block(text)])]


def _text(content: Any) -> str:
    if not isinstance(content, dict):
        return content if isinstance(content, str) else ""
    parts = content.get("parts") or content.get("thoughts")
    if "asset_pointer" in content:
        return f"[Attached: {content['asset_pointer']}]"
    pieces = parts if isinstance(parts, list) else map(content.get, _TEXT_FIELDS)
    return "\n".join(filter(None, map(_text, pieces)))


def _recognises(row: Json) -> bool:
    return isinstance(row.get("mapping"), dict) and ("current_node" in row or "create_time" in row)


CHATGPT = Format(HOST, _ChatGptReader, _recognises, whole=True, version=2)

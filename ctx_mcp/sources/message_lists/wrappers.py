"""Finds the messages in the objects that programs wrap them in."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ctx_mcp.messages.lists import PI_ROWS, holds_message
from ctx_mcp.messages.responses import is_item
from ctx_mcp.records import Json
from ctx_mcp.text.json_values import json_or_none

# Shape alone cannot tell a conversation from the examples, drafts or copies that lie beside it.
_LISTS = (
    *("messages", "history", "uiMessages", "chat_history", "conversation", "traj", "trajectory"),
    *("transcript", "input", "items", "turns", "data"),
)
_INNER = (
    *("request", "body", "kwargs", "params", "payload", "input", "data", "chat", "conversation"),
    *("session", "conversations", "chats", "sessions", "threads", "results"),
)
_REPLIES = ("response", "body", "result", "message", "completion", "output")
_NAMES = (
    *("session_id", "sessionId", "session", "conversation_id", "conversationId"),
    *("chat_id", "chatId", "thread_id", "threadId"),
)
_DEEPEST = 3


class Wrapped(Struct):
    messages: list[Any]
    about: Json
    """The fields of the objects around the messages. The innermost win."""
    reply: Json | None = None
    """The API's response, if this is a logged request."""
    is_loose: bool = False
    """The messages were rows of the file."""


def unwrap(row: Any, around: Json | None = None, depth: int = 0) -> Iterator[Wrapped]:
    row = _parsed(row)
    if depth > _DEEPEST or not isinstance(row, dict | list):
        return
    if isinstance(row, list):
        if any(map(holds_message, row[:3])):
            yield Wrapped(row, around or {})
        else:
            for each in row:
                yield from unwrap(each, around, depth + 1)
        return
    about = (around or {}) | row
    lists = [row[key] for key in _LISTS if isinstance(row.get(key), list)]
    messages = next((each for each in lists if any(map(holds_message, each[:3]))), None)
    if messages is None and isinstance(row.get("input"), str) and "model" in row:
        messages = [{"role": "user", "content": row["input"]}] if reply_in(about) else None
    if messages is not None or row.get("messages") == []:
        prompt = row.get("system") or row.get("instructions")
        system = [{"role": "system", "content": prompt}] if isinstance(prompt, str | list) else []
        reply = row if "choices" in row and holds_message(row) else reply_in(about)
        yield Wrapped(system + (messages or []), about, reply)
        return
    for key in _INNER:
        if key in row:
            yield from unwrap(row[key], about, depth + 1)


def reply_in(row: Json, depth: int = 0) -> Json | None:
    for key in _REPLIES:
        inner = _parsed(row.get(key))
        if holds_message(inner):
            return dict(inner)
        if isinstance(inner, dict) and depth < _DEEPEST and (reply := reply_in(inner, depth + 1)):
            return reply
    return None


def is_part_of_a_list(row: Json) -> bool:
    """Whether a row that does not show a file's format belongs to the conversation around it.

    `parse_messages` reads such a row or refuses it. Any other row is a bad line.
    """
    match row:
        case {"message": {"role": _}} | {"candidates": list()} | {"choices": [_, *_]}:
            return True
        case {"additional_kwargs": _} | {"data": {"additional_kwargs": _}} | {"lc": _}:
            return True
        case {"type": kind, "parentId": _} if kind in PI_ROWS:
            return True
    return is_item(row)


def is_event_with_content(row: Json) -> bool:
    """Such rows are a log's real messages. A list that it quotes among them is only a part."""
    inner = row.get("data") or row.get("payload")
    return "type" in row and isinstance(inner, dict) and bool(inner.get("content"))


def name_in(row: Json, *more_keys: str) -> str | None:
    """The conversation's own id."""
    for key in (*_NAMES, *more_keys):
        if type(name := row.get(key)) in (str, int) and name != "":
            return str(name)
    return None


def text_in(row: Json, *keys: str) -> str | None:
    return next((row[key] for key in keys if row.get(key) and isinstance(row[key], str)), None)


def _parsed(value: Any) -> Any:
    """Proxies log a body as a string."""
    return json_or_none(value) if isinstance(value, str) and value.startswith('{"') else value

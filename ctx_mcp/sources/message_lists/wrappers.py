"""Finds the messages in the objects that programs wrap them in, by their shape."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ctx_mcp.messages.lists import holds_message
from ctx_mcp.records import Json
from ctx_mcp.text.json_values import json_or_none

_USUAL_LISTS = ("messages", "history", "input")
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


def unwrap(row: Any, around: Json | None = None, depth: int = 0) -> Iterator[Wrapped]:
    row = _parsed(row)
    if depth > _DEEPEST or not isinstance(row, dict | list):
        return
    if _is_message_list(row):
        yield Wrapped(list(row), around or {})
        return
    inner = row
    if isinstance(row, dict):
        around = (around or {}) | row
        # The lists in a message or a response, such as its `choices`, are no conversation.
        inner = [] if holds_message(row) else list(row.values())
        if wrapped := _own_messages(row, around, inner):
            yield wrapped
            return
    for each in inner:
        yield from unwrap(each, around, depth + 1)


def _own_messages(row: Json, about: Json, values: list[Any]) -> Wrapped | None:
    """The list under a usual key, or else the longest."""
    messages = next(filter(_is_message_list, map(row.get, _USUAL_LISTS)), None)
    messages = messages or max(filter(_is_message_list, values), key=len, default=None)
    if messages is None and isinstance(row.get("input"), str) and "model" in row:
        messages = [{"role": "user", "content": row["input"]}] if reply_in(about) else None
    if messages is None and row.get("messages") != []:
        return None
    prompt = row.get("system") or row.get("instructions")
    system = [{"role": "system", "content": prompt}] if isinstance(prompt, str | list) else []
    reply = row if "choices" in row and holds_message(row) else reply_in(about)
    messages = system + (messages or [])
    return Wrapped(messages, about, None if [reply] == messages[-1:] else reply)


def reply_in(row: Json) -> Json | None:
    """The row's `response`, or an API response or assistant message in it or under any key."""
    response = _parsed(row.get("response"))
    if holds_message(response):
        return dict(response)
    inside = response.values() if isinstance(response, dict) else ()
    for each in filter(holds_message, map(_parsed, (*inside, *row.values()))):
        if each.get("role") == "assistant" or "choices" in each or each.get("object") == "response":
            return dict(each)
    return None


def name_in(row: Json, *more_keys: str) -> str | None:
    """The conversation's own id."""
    for key in (*_NAMES, *more_keys):
        if type(name := row.get(key)) in (str, int) and name != "":
            return str(name)
    return None


def text_in(row: Json, *keys: str) -> str | None:
    return next((row[key] for key in keys if row.get(key) and isinstance(row[key], str)), None)


def _is_message_list(value: Any) -> bool:
    return isinstance(value, list) and any(map(holds_message, value[:3]))


def _parsed(value: Any) -> Any:
    """Proxies log a body as a string."""
    return json_or_none(value) if isinstance(value, str) and value.startswith('{"') else value

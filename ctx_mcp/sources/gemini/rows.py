"""The fields of Gemini CLI's rows that are read. The decoder skips the rest."""

from datetime import datetime
from typing import Any

from msgspec import Raw, Struct, field

from ctx_mcp.messages.usage import Count
from ctx_mcp.records import Json, Usage


class Blob(Struct, rename="camel"):
    mime_type: str = ""
    data: str = ""


class Function(Struct):
    """A call, or the response to one."""

    name: str = ""
    id: str | None = None
    args: Any = None
    response: Json | None = None
    parts: list["Part"] | None = None


class Part(Struct, rename="camel"):
    text: str | None = None
    thought: Any = None
    inline_data: Blob | None = None
    function_call: Function | None = None
    function_response: Function | None = None


Content = str | Part | list[str | Part] | None


def parts_of(content: Content) -> list[Part]:
    listed = content if isinstance(content, list) else [content]
    return [Part(part) if isinstance(part, str) else part for part in listed if part]


class ToolCall(Struct, rename="camel"):
    id: str
    name: str = ""
    args: Any = None
    result: Content = None
    status: str = ""
    timestamp: datetime | None = None
    result_display: Raw = Raw(b"null")


class Thought(Struct):
    subject: str = ""
    description: str = ""


class Tokens(Struct):
    input: Count = None
    output: Count = None
    cached: Count = None
    thoughts: Count = None
    tool: Count = None

    def usage(self) -> Usage:
        """`input` includes what was cached. Thoughts and built-in tools are counted separately."""
        cached = self.cached or 0
        uncached = max((self.input or 0) - cached, 0) + (self.tool or 0)
        return Usage(uncached, cached, output=(self.output or 0) + (self.thoughts or 0))


class Message(Struct, rename="camel"):
    id: str = ""
    type: str = ""
    timestamp: datetime | None = None
    content: Content = None
    thoughts: list[Thought] | None = None
    tool_calls: list[ToolCall] | None = None
    tokens: Tokens | None = None
    model: str | None = None


class Patch(Struct, rename="camel"):
    """A patch may also restate or mask earlier messages. We keep those as first written."""

    remove_ids: list[str] = field(default_factory=list)


class Row(Message, rename="camel"):
    """A message, the session's header, a change to the header or the history, or a rewind."""

    session_id: str | None = None
    project_hash: str | None = None
    start_time: datetime | None = None
    kind: str | None = None
    summary: str | None = None
    messages: list[Message] | None = None
    change: "Row | None" = field(default=None, name="$set")
    patch: Patch | None = field(default=None, name="$patch")
    rewind_to: str | None = field(default=None, name="$rewindTo")

"""Items of OpenAI's Responses API, which Codex also writes, as Anthropic's blocks."""

from typing import Any

import msgspec
from msgspec import Struct

from ctx_mcp.messages.blocks import as_blocks, call_block, media_from_url, text_block
from ctx_mcp.records import Json, Role
from ctx_mcp.text.json_values import json_or_none


class Provenance(Struct):
    turn_id: str | None = None
    content_item_kinds: list[str] | None = None


class ResponseItem(Struct):
    """One item of the model's context."""

    type: str
    role: str = "user"
    content: list[Json] | str | None = None
    summary: list[Json] | None = None
    encrypted_content: str | None = None
    name: str | None = None
    namespace: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    tools: Any = None
    internal_chat_message_metadata_passthrough: Provenance | None = None

    @property
    def provenance(self) -> Provenance:
        return self.internal_chat_message_metadata_passthrough or Provenance()


def blocks_of_item(item: ResponseItem) -> tuple[Role, list[Json]]:
    if item.type in ("message", "agent_message"):
        roles: dict[str, Role] = {"user": "user", "assistant": "assistant"}
        return roles.get(item.role, "system"), _parts(item.content)
    if item.type == "reasoning":
        thoughts = [
            str(part.get("text", "")) for part in (item.summary or []) + _parts(item.content)
        ]
        # OpenAI's encrypted content is no `signature`: Anthropic's API accepts only its own.
        encrypted = {"encrypted_content": item.encrypted_content} if item.encrypted_content else {}
        return "assistant", [{"type": "thinking", "thinking": "\n".join(thoughts), **encrypted}]
    if item.type.endswith("_call") and item.call_id:
        name = "__".join(filter(None, (item.namespace, item.name)))
        name = name or item.type.removesuffix("_call")
        return "assistant", [call_block(item.call_id, name, _input(item))]
    if item.type.endswith("_output") and item.call_id:
        output = item.tools if item.output is None else item.output
        if item.output is not None and isinstance(output, list):
            output = _parts(msgspec.convert(output, list[Json]))
        elif not isinstance(output, str):
            output = msgspec.json.encode(output).decode()
        return "user", [{"type": "tool_result", "tool_use_id": item.call_id, "content": output}]
    return "system", []


def _parts(content: list[Json] | str | None) -> list[Json]:
    return [
        media_from_url(part["image_url"])
        if isinstance(part.get("image_url"), str)
        else text_block(part["text"])
        if "text" in part
        else part
        for part in as_blocks(content)
    ]


def _input(item: ResponseItem) -> Any:
    given: Any = next((each for each in (item.arguments, item.input, item.action) if each), {})
    if isinstance(item.arguments, str):
        given = json_or_none(item.arguments) or given
    return given if isinstance(given, dict) else {"input": given}

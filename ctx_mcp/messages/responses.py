"""Items of OpenAI's Responses API, which Codex also writes, as Anthropic's blocks."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from ctx_mcp.messages.blocks import (
    as_blocks,
    call_block,
    media_block,
    media_from_url,
    note_block,
    result_block,
    text_block,
)
from ctx_mcp.messages.parts import result_of_parts
from ctx_mcp.records import Json, Role
from ctx_mcp.text.json_values import json_or_none

_ITEM_ID = re.compile(r"[a-z]+_\w+")
_ITEMS_WITHOUT_IDS = ("item_reference", "compaction", "mcp_approval_response", "additional_tools")
_SPEAKERS = ("user", "human", "assistant", "ai", "bot", "model", "system", "tool")
"""A row of such a type is another program's message, whatever its id looks like."""
_FRAME = ("type", "id", "call_id", "callId", "name", "namespace", "status", "role")
_OUTCOMES = ("output", "outputs", "result", "results", "error")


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
    # The rest belong to calls that the provider runs itself.
    id: Any = None
    status: Any = None
    server_label: Any = None
    code: Any = None
    queries: Any = None
    revised_prompt: Any = None
    outputs: Any = None
    result: Any = None
    results: Any = None
    error: Any = None
    internal_chat_message_metadata_passthrough: Provenance | None = None

    @property
    def provenance(self) -> Provenance:
        return self.internal_chat_message_metadata_passthrough or Provenance()


def is_item(row: Json) -> bool:
    """Whether a row is an item of the Responses API, perhaps of a type that is unknown here."""
    kind = row.get("type")
    if not isinstance(kind, str) or kind.lower() in _SPEAKERS or "additional_kwargs" in row:
        return False
    return (
        kind.endswith(("_call", "_call_output", "_call_result"))
        or kind in _ITEMS_WITHOUT_IDS
        or _ITEM_ID.fullmatch(str(row.get("id"))) is not None
    )


def blocks_of_item(item: ResponseItem) -> tuple[Role, list[Json]]:
    if common := common_blocks(item):
        return common
    fields = msgspec.structs.asdict(item)
    del fields["role"], fields["internal_chat_message_metadata_passthrough"]
    is_said = any(fields[name] for name in ("content", "input", "arguments", *_OUTCOMES))
    return other_blocks(fields) if is_said or item.type.endswith("_call") else ("system", [])


def other_blocks(item: Json) -> tuple[Role, list[Json]]:
    """For an item that `common_blocks` does not know. Nothing in it is lost."""
    kind = str(item["type"])
    # The Agents SDK for JavaScript writes `callId`.
    id = str(item.get("callId") or item.get("id") or kind)
    outcome = {name: item[name] for name in _OUTCOMES if item.get(name)}
    if kind.endswith(("_call_output", "_call_result")) and ("callId" in item or "shell" in kind):
        return "user", [_outcome_block(id, item, outcome)]
    if not kind.endswith("_call"):
        return "user", [note_block(item)]
    given = {
        name: value
        for name, value in item.items()
        if value is not None and name not in (*_FRAME, *_OUTCOMES)
    }
    if isinstance(arguments := json_or_none(str(given.get("arguments"))), dict):
        given = arguments
    names = (item.get("server_label"), item.get("name") or kind.removesuffix("_call"))
    name = "__".join(["mcp", *map(str, names)]) if names[0] else str(names[1])
    call = call_block(id, name, given)
    # The provider ran a call that has no `callId`, so the item holds the result too.
    return "assistant", [call] if "callId" in item else [call, _outcome_block(id, item, outcome)]


def _outcome_block(id: str, item: Json, outcome: Json) -> Json:
    failed = "error" in outcome or item.get("status") == "failed"
    match list(outcome.values()):
        case [str(image)] if item["type"] == "image_generation_call":
            media_type = f"image/{item.get('output_format') or 'png'}"
            return result_of_parts(id, [media_block(image, media_type)], failed)
        case [{"type": "text", "text": str(output)}] | [output]:
            return result_block(id, output, failed)
    return result_block(id, outcome or f"Status: {item.get('status') or 'not recorded'}", failed)


def common_blocks(item: ResponseItem) -> tuple[Role, list[Json]] | None:
    """For a message, a thought, or a call or result with a `call_id`."""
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
    return None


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

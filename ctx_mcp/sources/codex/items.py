"""Codex's items as content blocks, and what its tool outputs say about themselves."""

import re
from typing import Any

import msgspec

from ctx_mcp.context.blocks import as_blocks
from ctx_mcp.records import Entry, Json, Role, entry_id
from ctx_mcp.sources.blocks import media_from_url
from ctx_mcp.sources.codex.rows import Execution, Item

_CUT = re.compile(
    r"\d (?:tokens|chars|characters) truncated…"
    r"|^\.\.\. command output truncated for persistence \.\.\.$"
    r"|^\[\.\.\. (?:omitted \d+ of \d+ lines|output truncated to fit)",
    re.M,
)
_FAILED = re.compile(r"^(?:Process exited with code|Exit code:) -?[1-9]|\AScript failed", re.M)


def result_id(turn: str, call_id: str, repeat: int = 0) -> str:
    """The id of a call's result. It does not depend on the text, which arrives in several forms."""
    return entry_id(turn, call_id, "result", repeat)


def blocks_of(item: Item) -> tuple[Role, list[Json]]:
    if item.type in ("message", "agent_message"):
        roles: dict[str, Role] = {"user": "user", "assistant": "assistant"}
        return roles.get(item.role, "system"), _parts(item.content)
    if item.type == "reasoning":
        thoughts = [
            str(part.get("text", "")) for part in (item.summary or []) + _parts(item.content)
        ]
        # It is no `signature`: Anthropic's API refuses one that it did not make.
        sealed = {"encrypted_content": item.encrypted_content} if item.encrypted_content else {}
        return "assistant", [{"type": "thinking", "thinking": "\n".join(thoughts), **sealed}]
    if item.type.endswith("_call") and item.call_id:
        name = "__".join(filter(None, (item.namespace, item.name))) or item.type.removesuffix(
            "_call"
        )
        return "assistant", [
            {"type": "tool_use", "id": item.call_id, "name": name, "input": _input(item)}
        ]
    if item.type.endswith("_output") and item.call_id:
        output = item.tools if item.output is None else item.output
        if item.output is not None and isinstance(output, list):
            output = _parts(msgspec.convert(output, list[Json]))
        elif not isinstance(output, str):
            output = msgspec.json.encode(output).decode()
        return "user", [{"type": "tool_result", "tool_use_id": item.call_id, "content": output}]
    return "system", []


def judge_result(result: Entry) -> None:
    """Mark it failed or partial, and unwrap the JSON that old versions put around an output."""
    text = result.text
    if text.startswith('{"output":'):
        match _json_or_none(text):
            case {"output": str(text), "metadata": {"exit_code": int(exit_code)}}:
                result.original, result.failed = text.encode() or None, exit_code != 0
    else:
        header = text[:2000].partition("Output:")[0]
        result.failed = _FAILED.search(header) is not None
    result.partial = was_cut(text)


def was_cut(text: str) -> bool:
    return ("truncated" in text or "omitted" in text) and _CUT.search(text) is not None


def output_of(execution: Execution) -> tuple[str, bool]:
    """All that Codex kept of the output, and whether it failed."""
    failed = bool(execution.exit_code) or execution.status == "failed"
    match execution.result:
        case {"content": list(parts)} as result:
            texts = [part["text"] for part in parts if isinstance(part, dict) and "text" in part]
            if not texts and result.get("structuredContent") is not None:
                texts = [msgspec.json.encode(result["structuredContent"]).decode()]
            return "\n".join(map(str, texts)), failed or bool(result.get("isError"))
    return execution.aggregated_output or "", failed


def _parts(content: list[Json] | str | None) -> list[Json]:
    return [
        media_from_url(part["image_url"])
        if isinstance(part.get("image_url"), str)
        else {"type": "text", "text": part["text"]}
        if "text" in part
        else part
        for part in as_blocks(content)
    ]


def _input(item: Item) -> Any:
    given: Any = next((each for each in (item.arguments, item.input, item.action) if each), {})
    if isinstance(item.arguments, str):
        given = _json_or_none(item.arguments) or given
    return given if isinstance(given, dict) else {"input": given}


def _json_or_none(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return None

"""Codex's tool results: their ids, their whole output, and whether they were cut."""

import re

import msgspec

from ctx_mcp.hosts.catalog import CODEX
from ctx_mcp.records import Entry, entry_id
from ctx_mcp.sources.codex.rows import Execution
from ctx_mcp.text.json_values import json_or_none

_CUT = re.compile(
    r"\d (?:tokens|chars|characters) truncated…"
    r"|^\.\.\. command output truncated for persistence \.\.\.$"
    r"|^\[\.\.\. (?:omitted \d+ of \d+ lines|output truncated to fit)",
    re.M,
)


def result_id(turn: str, call_id: str, repeat: int = 0) -> str:
    """The id of a call's result. It does not depend on the text, which arrives in several forms."""
    return entry_id(turn, call_id, "result", repeat)


def judge_result(result: Entry) -> None:
    """Mark a result failed or partial, and unwrap the JSON that old versions put around it."""
    text = result.text
    if text.startswith('{"output":'):
        match json_or_none(text):
            case {"output": str(text), "metadata": {"exit_code": int(exit_code)}}:
                result.original, result.failed = text.encode() or None, exit_code != 0
    else:
        result.failed = CODEX.says_failed(text)
    result.partial = was_cut(text)


def was_cut(text: str) -> bool:
    return ("truncated" in text or "omitted" in text) and _CUT.search(text) is not None


def arguments_json(execution: Execution) -> bytes:
    """The call's arguments as JSON. In a command given as a list, the last word is the script."""
    command = execution.command or ""
    script = command[-1] if isinstance(command, list) else command
    return msgspec.json.encode(execution.arguments or {"cmd": script})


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

"""A stored context as messages that Anthropic's API accepts, whichever provider it came from."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ctx_mcp.messages.blocks import THINKING
from ctx_mcp.messages.entries import block_from_entry
from ctx_mcp.records import Entry, Json

_VALID_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")
_INTERRUPTED = "The program stopped before this call had a result. It may or may not have run."


class History(Struct):
    system: list[Json]
    """The blocks of the system messages that it began with."""
    messages: list[Json]
    entries: list[list[Entry]]
    """For each message, those of its blocks."""


def history_of(context: Sequence[Entry]) -> History:
    history = History([], [], [])
    messages = history.messages
    begins = False
    for entry, block in _blocks(_unbroken(context)):
        begins = begins or not (entry.continues or block["type"] == "tool_result")
        if _is_refused(block):
            continue
        if block["type"] == "tool_result" and isinstance(block.get("content"), list):
            block["content"] = [part for part in block["content"] if part.get("text") != ""]
        if entry.role == "system" and not messages:
            history.system.append(block)
            continue
        if begins or not messages or messages[-1]["role"] != entry.role:
            messages.append({"role": entry.role, "content": []})
            history.entries.append([])
        messages[-1]["content"].append(block)
        history.entries[-1].append(entry)
        begins = False
    _demote_misplaced_system(messages)
    _answer_abandoned_calls(history)
    return history


def _unbroken(context: Sequence[Entry]) -> Sequence[Entry]:
    """If its start was forgotten, it begins at a prompt, without the thinking bound to the rest."""
    if not context or context[0].parent is None:
        return context
    prompts = (at for at, each in enumerate(context) if each.kind == "user" and not each.continues)
    return [each for each in context[next(prompts, len(context)) :] if each.kind != "thinking"]


def _blocks(context: Sequence[Entry]) -> Iterator[tuple[Entry, Json]]:
    """Other providers repeat call ids, or put characters in them that this API refuses."""
    used: set[str] = set()
    renamed: dict[str, list[str]] = {}
    for entry in context:
        block = block_from_entry(entry)
        if not isinstance(block.get("type"), str):
            continue
        if block["type"] == "tool_use":
            id = block["id"]
            if id in used or not _VALID_CALL_ID.fullmatch(id):
                block["id"] = f"toolu_{entry.id}"
            used.add(id)
            renamed.setdefault(id, []).append(block["id"])
        elif block["type"] == "tool_result" and renamed.get(block["tool_use_id"]):
            block["tool_use_id"] = renamed[block["tool_use_id"]].pop(0)
        yield entry, block


def _is_refused(block: Json) -> bool:
    if block["type"] in THINKING:
        return not (block.get("signature") or block.get("data"))
    return block["type"] == "text" and not block["text"]


def _demote_misplaced_system(messages: list[Json]) -> None:
    """The API takes a system message only between a user's and the assistant's."""
    following = "assistant"
    for index in range(len(messages) - 1, 0, -1):
        message = messages[index]
        misplaced = following == "user" or messages[index - 1]["role"] == "assistant"
        if message["role"] == "system" and misplaced:
            message["role"] = "user"
        following = message["role"]


def _answer_abandoned_calls(history: History) -> None:
    """A program that stopped inside a tool leaves a call that the API would refuse for good."""
    calls: dict[str, Entry] = {}
    for message, entries in zip(history.messages, history.entries, strict=True):
        blocks = message["content"]
        if message["role"] == "assistant":
            pairs = zip(blocks, entries, strict=True)
            calls |= {block["id"]: entry for block, entry in pairs if block["type"] == "tool_use"}
            continue
        for block in blocks:
            calls.pop(block.get("tool_use_id"), None)
        if calls and any(block["type"] != "tool_result" for block in blocks):
            message["role"] = "user"
            failure = {"type": "tool_result", "content": _INTERRUPTED, "is_error": True}
            blocks[:0] = [failure | {"tool_use_id": id} for id in calls]
            entries[:0] = calls.values()
            calls = {}

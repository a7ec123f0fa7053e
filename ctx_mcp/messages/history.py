"""Entries as messages that Anthropic's API accepts, whichever provider they came from."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from ctx_mcp.messages.blocks import NOTE, THINKING, result_text, signature, text_block
from ctx_mcp.messages.entries import block_from_entry
from ctx_mcp.messages.sendable import sendable
from ctx_mcp.records import Entry, Json, Role

_VALID_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")
_NO_TEXT = "[No output]"
_APPROVAL = '[{"type":"tool-approval-response"'
_INTERRUPTED = "The program stopped before this call had a result. It may or may not have run."


class History(Struct):
    system: list[Json]
    """The blocks of the system messages at the start of the conversation."""
    messages: list[Json]
    entries: list[list[Entry]]
    """For each message, the entries of its blocks."""


def history_of(context: Sequence[Entry], *, was_sent: bool = False) -> History:
    """`context` is a chain of entries, with their texts and blocks loaded.

    `was_sent` says that a host really sent this context, so an unpaired call or result means a
    row is missing from the transcript. Otherwise the newest calls may still get their results.
    """
    history = History([], [], [])
    messages = history.messages
    starts_message = False
    for entry, block in _with_results_after_calls(_blocks(context, was_sent)):
        role: Role = "user" if block["type"] == "tool_result" else entry.role
        joins = entry.continues or block["type"] in ("tool_result", NOTE)
        starts_message = starts_message or not joins
        if _is_refused(block):
            continue
        if block["type"] == "tool_result" and isinstance(block.get("content"), list):
            block["content"] = [part for part in block["content"] if part.get("text") != ""]
        if role == "system" and not messages:
            history.system.append(block)
            continue
        if starts_message or not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
            history.entries.append([])
        messages[-1]["content"].append(block)
        history.entries[-1].append(entry)
        starts_message = False
    _demote_misplaced_system(messages)
    _pair_calls_with_results(history, was_sent)
    return history


def unbroken(context: Sequence[Entry]) -> Sequence[Entry]:
    """If the context's start was forgotten, the rest from its first prompt on, without thinking.
    The API would refuse the thinking, which is bound to the forgotten text."""
    if not context or context[0].parent is None:
        return context
    prompts = (at for at, each in enumerate(context) if each.kind == "user" and not each.continues)
    return [each for each in context[next(prompts, len(context)) :] if each.kind != "thinking"]


def _blocks(context: Sequence[Entry], was_sent: bool) -> Iterator[tuple[Entry, Json]]:
    """Each entry with its block. Call ids that repeat, or that the API refuses, are replaced."""
    used: set[str] = set()
    renamed: dict[str, list[str]] = {}
    for entry in context:
        block = block_from_entry(entry)
        if not was_sent:
            block = sendable(block, entry.role)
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


def _with_results_after_calls(blocks: Iterable[tuple[Entry, Json]]) -> Iterator[tuple[Entry, Json]]:
    """A reply holds the results of the calls that its provider ran. Each ends the assistant's
    message there, unless the message has a call that only the caller can answer: then it waits."""
    unanswered: set[str] = set()
    waiting: list[tuple[Entry, Json]] = []
    for entry, block in blocks:
        in_reply = entry.role == "assistant"
        if not in_reply and block["type"] != NOTE:
            unanswered.clear()
        elif block["type"] == "tool_use":
            unanswered.add(block["id"])
        elif block["type"] == "tool_result":
            unanswered.discard(block["tool_use_id"])
        is_result = in_reply and block["type"] == "tool_result"
        if waiting and not unanswered:
            yield from waiting
            waiting = []
        if is_result and unanswered:
            waiting.append((entry, block))
        else:
            yield entry, block
    yield from waiting


def _is_refused(block: Json) -> bool:
    if block["type"] == "tool_result":
        # A store may hold the AI SDK's answer to a request for approval as a result of no call.
        return not block["tool_use_id"] and result_text(block).startswith(_APPROVAL)
    if block["type"] in THINKING:
        return not signature(block)
    return block["type"] == NOTE or (block["type"] == "text" and not block["text"])


def _demote_misplaced_system(messages: list[Json]) -> None:
    """The API takes a system message only between a user's and the assistant's."""
    following = "assistant"
    for index in range(len(messages) - 1, 0, -1):
        message = messages[index]
        misplaced = following == "user" or messages[index - 1]["role"] == "assistant"
        if message["role"] == "system" and misplaced:
            message["role"] = "user"
        following = message["role"]


def _pair_calls_with_results(history: History, was_sent: bool) -> None:
    """The API wants each call's result at the start of the next message, and no other result."""
    calls: dict[str, Entry] = {}
    next_roles = [each["role"] for each in history.messages[1:]] + ["assistant" * was_sent]
    for message, entries, next_role in zip(
        history.messages, history.entries, next_roles, strict=False
    ):
        pairs = zip(message["content"], entries, strict=True)
        if message["role"] == "assistant":
            calls |= {block["id"]: entry for block, entry in pairs if block["type"] == "tool_use"}
            continue
        if [block.get("tool_use_id") for block in message["content"]] == list(calls):
            calls = {}  # The usual message holds just the results, in order, and needs no work.
            continue
        results, others = [], []
        for block, entry in pairs:
            if block["type"] != "tool_result":
                others.append((block, entry))
            elif calls.pop(block["tool_use_id"], None) or not was_sent:
                results.append((block, entry))
            else:
                others.append((text_block(result_text(block).strip() or _NO_TEXT), entry))
        if calls and (others or next_role == "assistant"):
            failure = {"type": "tool_result", "content": _INTERRUPTED, "is_error": True}
            results[:0] = [(failure | {"tool_use_id": id}, call) for id, call in calls.items()]
            message["role"], calls = "user", {}
        message["content"], entries[:] = map(list, zip(*results, *others, strict=True))

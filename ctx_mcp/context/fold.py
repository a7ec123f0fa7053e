"""Folding: a few lines of log in place of a finished round of tool calls.

Stubs leave a round's markup, its small results and its thinking, which are half of a long
history. A log keeps what was said and done, and the ids that fetch the rest.
"""

import json
from collections import Counter
from collections.abc import Sequence, Set

from ctx_mcp.context.truncation import StoredId
from ctx_mcp.hosts.actions import Action
from ctx_mcp.messages.blocks import THINKING, as_blocks, blocks_of, result_text
from ctx_mcp.records import Json
from ctx_mcp.text import layout
from ctx_mcp.text.json_values import strings
from ctx_mcp.text.names import names

LOG_LABEL = "[ctx-mcp log]"

_ARGUMENT_CHARACTERS = 80
_RESULT_CHARACTERS = 40
_NAMES_LISTED = 40
_LONGEST_NAME = 120
_SCANNED_CHARACTERS = 100_000
_THOUGHT_TOKENS = 9
_LOGGABLE = THINKING | {"text", "tool_use"}
_FETCHABLE = {"text", "image"}


def foldable(messages: Sequence[Json], index: int) -> bool:
    """Whether a message and the next are tool calls and their results, which a log can replace."""
    if not 0 < index < len(messages) - 1 or messages[index]["role"] != "assistant":
        return False
    blocks = blocks_of(messages[index])
    calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
    results = [block for block in blocks_of(messages[index + 1]) if block["type"] == "tool_result"]
    return (
        bool(calls)
        and messages[index - 1]["role"] == "user"
        and all(block["type"] in _LOGGABLE for block in blocks)
        and sorted(set(calls)) == sorted(result["tool_use_id"] for result in results)
        and all(map(_is_final_and_fetchable, results))
    )


def round_log(
    messages: Sequence[Json], index: int, stored_id: StoredId, known: Set[str] = frozenset()
) -> str | None:
    """The log of a foldable round, or None if a part of it is not stored.

    A shortened text is followed by the paths and identifiers in it, except the `known` ones.
    These names tell the model which id to fetch, and often make the fetch unnecessary.
    """
    answers = blocks_of(messages[index + 1])
    places = {block.get("tool_use_id"): place for place, block in enumerate(answers)}
    lines = []
    for position, block in enumerate(blocks_of(messages[index])):
        if block["type"] == "text":
            lines.append(f"You said: {_json(block['text'])}")
        elif block.get("thinking"):
            if not (thought_id := stored_id(index, position)):
                return None
            lines.append(f"You thought (id {thought_id})")
        elif block["type"] == "tool_use":
            place = places[block["id"]]
            call_id, result_id = stored_id(index, position), stored_id(index + 1, place)
            if not (call_id and result_id):
                return None
            line = _call(block, call_id, known) + " -> "
            lines.append(_with_outcome(line, block, answers[place], result_id, known))
    return LOG_LABEL + " " + "\n".join(lines)


def logged_tokens(block: Json, tokens: int) -> int:
    """About how many tokens a block of `tokens` takes in a log."""
    if block["type"] in THINKING:
        return _THOUGHT_TOKENS if block.get("thinking") else 0
    if block["type"] in ("tool_use", "tool_result"):
        return min(tokens - 15, 32 + tokens // 15, 250)
    return tokens


def _call(call: Json, entry: str, known: Set[str]) -> str:
    whole = {key: _as_text(value) for key, value in call["input"].items()}
    shown = {key: _brief(text, _ARGUMENT_CHARACTERS) for key, text in whole.items()}
    line = " ".join([call["name"], *(f"{key}={_json(text)}" for key, text in shown.items())])
    if shown == whole:
        return line
    return _with_reference(line, entry, "\n".join(strings(call["input"])), known)


def _with_outcome(line: str, call: Json, result: Json, entry: str, known: Set[str]) -> str:
    text = result_text(result)
    shown = _brief(text, _RESULT_CHARACTERS)
    is_error = bool(result.get("is_error")) or result.get("status") == "failed"
    failed = Action(call["name"], call["input"]).end(text, is_error) in ("failed", "refused")
    line += f"failed: {_json(shown)}" if failed else _json(shown)
    if any(part["type"] == "image" for part in as_blocks(result.get("content"))):
        line += " and an image"
    elif shown == text:
        return line
    return _with_reference(line, entry, text, known)


def _with_reference(line: str, entry: str, text: str, known: Set[str]) -> str:
    listed: list[str] = []
    shown = set(names(line))
    for name, _ in Counter(names(text[:_SCANNED_CHARACTERS])).most_common():
        if name not in known and name not in shown and len(name) <= _LONGEST_NAME:
            listed.append(name)
            # A path already shows its file's name.
            shown.update(names(name))
            if len(listed) == _NAMES_LISTED:
                break
    return f"{line} (id {entry}; has {' '.join(listed)})" if listed else f"{line} (id {entry})"


def _brief(text: str, limit: int) -> str:
    return text if len(text) <= limit else layout.one_line(text, limit)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else _json(value)


def _json(value: object) -> str:
    """The log is in the user's turn, so tool output is escaped and cannot close its quotes."""
    return json.dumps(value, ensure_ascii=False)


def _is_final_and_fetchable(result: Json) -> bool:
    parts = as_blocks(result.get("content"))
    return result.get("status") != "running" and all(part["type"] in _FETCHABLE for part in parts)

"""The user's words that hosts deliver as a tool's result: answers, and reasons for a refusal."""

import re

from msgspec import Struct

from ctx_mcp.hosts.actions import Action
from ctx_mcp.text.json_values import json_or_none, strings

_REJECTION = re.compile(
    r"\AThe user doesn't want to .{0,400}?(?:the user said|reason for the rejection):\s*(.+)", re.S
)
_HOSTS_POSTSCRIPT = re.compile(r"\n\nNote: The user's next message.*", re.S)
_QUOTED_PAIR = re.compile(r'"([^\n]{1,500}?)"="(.{1,2000}?)"(?=[,.]| user notes| selected|$)', re.S)
_LONGEST_RESULT = 40_000


class Answer(Struct, gc=False):
    text: str
    question: str | None
    """None where the user refused a call, and `text` says why."""


def answers_in(action: Action, result: str, is_error: bool) -> list[Answer]:
    result = result[:_LONGEST_RESULT]
    if is_error:
        # A command can print the same words, but the host then puts its exit code before them.
        reason = not action.tool.startswith("mcp__") and _REJECTION.match(result)
        return [Answer(_HOSTS_POSTSCRIPT.sub("", reason[1]), None)] if reason else []
    if action.kind != "ask":
        return []
    match json_or_none(result):
        case {"answers": dict(given)}:
            questions = _questions(action)
            return [
                Answer(", ".join(strings(answer)), questions.get(key, key))
                for key, answer in given.items()
            ]
    return [Answer(answer, question) for question, answer in _QUOTED_PAIR.findall(result)]


def _questions(action: Action) -> dict[str, str]:
    """Codex files each answer under its question's id, and Gemini CLI under its number."""
    asked = action.arguments.get("questions")
    return {
        str(each.get("id", number)): str(each.get("question", ""))
        for number, each in enumerate(asked if isinstance(asked, list) else ())
        if isinstance(each, dict)
    }

"""Recognises the report of a background subagent, which hosts put into the user's turn."""

import re

from msgspec import Struct

from ctx_mcp.text.json_values import json_or_none

REPORT = "background subagent"
"""The `tool` of a report's entry. No real tool has a space in its name."""

# Each pattern must match the whole text. With other words around it, a report is only quoted.
_CLAUDE_CODE = re.compile(
    r"<task-notification>\s*(?P<facts>(?><(?!result>)(?P<tag>[\w-]+)>.*?</(?P=tag)>\s*)*)"
    r"<result>(?>(?P<text>.*)</result>)\s*(?><(?P<after>[\w-]+)>.*?</(?P=after)>\s*)*"
    r"</task-notification>(?:\s*(?:Full transcript available at|Read the output file)[^\n]*)?",
    re.S,
)
_DESCRIPTION = re.compile(r'<summary>[^"<]*"(.*)"[^"]*</summary>')
_OLDER_CODEX = re.compile(r"<subagent_notification>(.*)</subagent_notification>", re.S)
_CODEX = re.compile(r"Message Type: FINAL_ANSWER\nTask name: .*\nSender: (.*)\nPayload:\n((?s:.+))")


class Report(Struct):
    title: str
    """The subagent's description or name. Empty if the host gives none."""
    text: str
    """Without the host's wrapping."""


def subagent_report(text: str) -> Report | None:
    """None for any other text, also for a notice that a command or a subagent merely ended."""
    text = text.strip()
    if found := _CLAUDE_CODE.fullmatch(text):
        described = _DESCRIPTION.search(found["facts"], 0, 4000)
        return Report(_unescaped(described[1] if described else ""), _unescaped(found["text"]))
    if found := _CODEX.fullmatch(text):
        return Report(found[1].removeprefix("/root/"), found[2].strip())
    if found := _OLDER_CODEX.fullmatch(text):
        match json_or_none(found[1].strip()):
            case {"status": {"completed": str(report)}}:
                return Report("", report.strip())
    return None


def _unescaped(text: str) -> str:
    """Newer versions of Claude Code escape a report as XML, which leaves no bracket in it."""
    if "<" not in text and ">" not in text:
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return text.strip()

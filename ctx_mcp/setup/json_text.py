"""Edits JSON in place, so that its comments, order and layout stay the user's."""

import json
import re
from typing import Any, NamedTuple

from ctx_mcp.setup.changes import Change

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]++|\\.)*+"|(//[^\r\n]*|/\*.*?\*/)', re.DOTALL)
_TOKEN = re.compile(r"[^\s,:]")
_INDENT = re.compile(r"^[ \t]+(?=\")", re.MULTILINE)
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


class _Container(NamedTuple):
    """An object or array: where its brackets and its members are."""

    opening: int
    members: list[_Member]
    closing: int

    def index_of(self, key: str | int) -> int:
        """Of two members with one key, parsers take the last."""
        return max(index for index, member in enumerate(self.members) if member.key == key)


def parse(text: str) -> Any:
    return json.loads(text) if text.strip() else {}


def parse_with_comments(text: str) -> Any:
    return parse(_blank_comments(text))


def edit(text: str, changes: list[Change]) -> str:
    if not _blank_comments(text).strip():
        text = (text.rstrip() + "\n{}\n").lstrip()
    return _edit_container(text, changes, found[0] if (found := _INDENT.search(text)) else "  ")


def _edit_container(text: str, changes: list[Change], unit: str) -> str:
    """Each member is edited as a text of its own: Claude Code's file runs to megabytes."""
    inner: dict[str | int, list[Change]] = {}
    for change in changes:
        if len(change.keys) > 1:
            inner.setdefault(change.keys[0], []).append(change._replace(keys=change.keys[1:]))
    if inner:
        container = _scan(text)
        members = (container.members[container.index_of(key)] for key in inner)
        for key, _, start, end in sorted(members, key=lambda member: -member.start):
            value = _edit_container(_indent_at(text, start) + text[start:end], inner[key], unit)
            text = text[:start] + value.lstrip() + text[end:]
    for change in changes:
        if len(change.keys) == 1:
            text = _edit_member(text, change, unit)
    return text


def _edit_member(text: str, change: Change, unit: str) -> str:
    [key] = change.keys
    if change.removed and change.added and isinstance(key, str):
        container = _scan(text)
        member = container.members[container.index_of(key)]
        value = json.dumps(change.added[0], ensure_ascii=False)
        return text[: member.value_start] + value + text[member.end :]
    for _ in change.removed:
        text = _remove(text, key)
    for offset, value in enumerate(change.added):
        text = _insert(text, key + offset if isinstance(key, int) else key, value, unit)
    return text


def _blank_comments(text: str) -> str:
    """Spaces take each comment's place, so positions and line numbers hold."""
    return _STRING_OR_COMMENT.sub(
        lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text
    )


def _next_token(code: str, position: int) -> int:
    found = _TOKEN.search(code, position)
    assert found, "the text was parsed before it is edited"
    return found.start()


def _scan(text: str) -> _Container:
    code = _blank_comments(text)
    opening = _next_token(code, 0)
    members: list[_Member] = []
    end = opening + 1
    while code[start := _next_token(code, end)] not in "]}":
        key, value_start = len(members), start
        if code[opening] == "{":
            key, key_end = _DECODER.raw_decode(code, start)
            value_start = _next_token(code, key_end)
        end = _DECODER.raw_decode(code, value_start)[1]
        members.append(_Member(key, start, value_start, end))
    return _Container(opening, members, start)


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _insert(text: str, key: str | int, value: Any, unit: str) -> str:
    opening, members, closing = _scan(text)
    outer = "\n" + _indent_at(text, opening)
    if not members:
        gap = outer + unit
    elif "\n" in text[opening : members[0].start]:
        gap = "\n" + _indent_at(text, members[0].start)
    else:
        gap = " "
    item = json.dumps(value, ensure_ascii=False, indent=None if gap == " " else unit)
    item = item.replace("\n", gap)
    if isinstance(key, str):
        item = f"{json.dumps(key, ensure_ascii=False)}: {item}"
    elif key < len(members):
        start = members[key].start
        return f"{text[:start]}{item},{gap}{text[start:]}"

    after_comments = len(text[:closing].rstrip())
    if not members:
        return text[:after_comments] + gap + item + outer + text[closing:]
    end = members[-1].end
    if gap == " ":
        return f"{text[:end]}, {item}{text[end:]}"
    return f"{text[:end]},{text[end:after_comments]}{gap}{item}{text[after_comments:]}"


def _remove(text: str, key: str | int) -> str:
    code, container = _blank_comments(text), _scan(text)
    members = container.members
    index = container.index_of(key)
    member = members[index]
    if index < len(members) - 1:
        comma = code.index(",", member.end)
        return text[: member.start] + (text[member.end : comma] + text[comma + 1 :]).lstrip()

    before, after = text[: member.start], text[member.end :]
    if index:
        comma = code.index(",", members[index - 1].end)
        before = before[:comma] + before[comma + 1 :]
    follows_comment = len(before.rstrip()) > len(_blank_comments(before).rstrip())
    if not follows_comment and not index and after.lstrip()[0] in "]}":
        return before.rstrip() + after.lstrip()
    if follows_comment and not after.startswith("\n"):
        return before + after  # A line comment must not swallow the text after it.
    return before.rstrip() + after

"""Finds the whole records in a damaged line of JSON Lines.

A writer that is killed leaves a torn record, and the next one is appended to the same line. A
crash can leave NULs where data was. Two writers can put two records on one line.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

# A string cannot hold an unescaped quote, so this is an object's start wherever it stands.
_OPENING = re.compile(r'\{[ \t]*"[\w$@]', re.ASCII)
_CUT_BY_OPENING = re.compile(r'\{[ \t]*"\Z')
_TOKEN = re.compile(r'"(?:[^"\\\0]++|\\[^\0]?)*+"?|[{}\[\]:,]|\0+|[^ \t\r\n"{}\[\]:,\0]+')
_MAY_HOLD_RECORDS = re.compile(r"[ \t\r\0]*\{")
_MORE_OF_A_PARENT = re.compile(r"[ \t]*[,}\]]")
_ANY_VALUE = frozenset(
    f'"{key}"'
    for key in ("input", "args", "arguments", "result", "toolUseResult", "mcpMeta", "data")
)
"""The keys for a tool's own data, which may be anything: also a row of a transcript."""
_PLAIN_VALUE = re.compile(r'"(?:type|role|cwd|timestamp|version|id|uuid|\w+(?:Id|Uuid|_id))"')
"""The keys of a record whose value is never an object."""


class _Open:
    """An object or a list that has not ended yet."""

    __slots__ = ("first_keys", "in_tool_data", "is_list", "key", "start")

    def __init__(self, start: int, is_list: bool, parent: "_Open | None") -> None:
        self.start, self.is_list, self.key = start, is_list, ""
        self.first_keys: tuple[str, ...] = ()
        self.in_tool_data: bool = parent is not None and (
            parent.in_tool_data or parent.key in _ANY_VALUE
        )


def whole_records(line: str) -> Iterator[Span]:
    """Where each object stands that has its end and is not part of another. Takes one pass.

    Only brackets and quotes are followed, so the caller's decoder has the last word.
    """
    if not _MAY_HOLD_RECORDS.match(line):
        return
    opened: list[_Open] = []
    at, previous = 0, ""
    while found := _TOKEN.search(line, at):
        token, (start, at) = found[0], found.span()
        if token[0] == '"':
            cut = _CUT_BY_OPENING.search(token)
            if cut and _OPENING.match(line, start + cut.start()):
                opened, at = [], start + cut.start()
        elif token == ":" and opened:
            opened[-1].key = previous
            opened[-1].first_keys = (*opened[-1].first_keys, previous)[:2]
        elif token in ("{", "["):
            if opened and previous not in (("[", ",") if opened[-1].is_list else (":",)):
                opened = []
            opened.append(_Open(start, token == "[", opened[-1] if opened else None))
        elif token in ("}", "]") and opened:
            ended = opened.pop()
            is_last = token == "}" and not _MORE_OF_A_PARENT.match(line, at)
            if is_last and _OPENING.match(line, ended.start) and _is_record(ended, opened):
                yield ended.start, at
        elif token[0] == "\0":
            opened = []
        previous = token


def _is_record(ended: _Open, around: list[_Open]) -> bool:
    """A record may be torn just after a value of its own, or just before one.

    The two look alike. The object is a record if no object belongs in its place, or if it opens as
    the torn record does.
    """
    if not around or (len(around) == 1 and _PLAIN_VALUE.fullmatch(around[0].key)):
        return True
    keys = around[0].first_keys
    return bool(keys) and ended.first_keys[: len(keys)] == keys and not ended.in_tool_data

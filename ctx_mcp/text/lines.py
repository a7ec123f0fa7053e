"""Line ranges, and cuts that respect lines and characters. Only "\\n" ends a line."""

import re
from collections.abc import Sequence
from itertools import takewhile
from operator import eq

from ctx_mcp.errors import CtxError
from ctx_mcp.text import layout

_RANGE = re.compile(r"(\d{1,12})?\s*([-:])?\s*(\d{1,12})?")
_WORDING = {
    "line": ("text", '"120-180", "120", "120-"', '"-50" for the last fifty'),
    "turn": ("session", '"12-15", "12", "12-"', '"-3" for the last three'),
}


def parse_range(written: str, total: int, unit: str = "line") -> tuple[int, int]:
    """The first and last line, or turn, of "120-180", "120", "120-" or "-50" (the last fifty)."""
    found = _RANGE.fullmatch(written.strip())
    start, dash, end = found.groups() if found else (None, None, None)
    if start is None and end is not None and int(end):
        return max(total - int(end) + 1, 1), total
    first, last = int(start or 0), int(end or (total if dash else start or 0))
    whole, examples, tail = _WORDING[unit]
    if first < 1 or (end is not None and (last < first or not dash)):
        raise CtxError(
            f"Cannot read the {unit} range {written[:60]!r}. {unit.title()}s count from 1:"
            f" write {examples}, or {tail}."
        )
    if first > total:
        raise CtxError(
            f"{unit.title()} {first:,} is past the end: the {whole} has"
            f" {layout.count(total, unit)}. Ask for an earlier range, or {tail}."
        )
    return first, min(last, total)


def skip_lines(data: bytes, count: int) -> int:
    """The position after `count` line ends, or the end of `data` if it has fewer."""
    parts = data.split(b"\n", max(count, 0))
    return len(data) - len(parts[-1]) if len(parts) > count else len(data)


def character_start(data: bytes, position: int) -> int:
    """The start of the UTF-8 character that `position` is in."""
    for start in range(position, max(position - 4, -1), -1):
        if start >= len(data) or data[start] & 0xC0 != 0x80:
            return start
    return position


def as_text(data: bytes) -> str:
    """Bytes that are not UTF-8 appear as \\xNN."""
    return data.decode(errors="backslashreplace")


def fitting(data: bytes, room: int) -> bytes:
    """As much of the start as takes `room` bytes when shown: whole lines, unless they are long."""
    end = min(len(data), room)
    while True:
        if end < len(data):
            end = data.rfind(b"\n", end // 2, end) + 1 or character_start(data, end)
        size = len(as_text(data[:end]).encode())
        if size <= room:
            return data[:end]
        end = end * room // size


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def cut(text: str, room: int) -> str:
    """At most `room` bytes of it."""
    if size_of(text) <= room:
        return text
    kept = text.encode(errors="replace")[: max(0, room - size_of("…"))].decode(errors="ignore")
    return kept and kept + "…"


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    """How many characters, or lines, the two begin with alike."""
    return sum(takewhile(bool, map(eq, first, second)))

"""The few words around a match, with credentials masked, and where to read on."""

import re

from msgspec import Struct

from ctx_mcp.recall.search.matches import Match
from ctx_mcp.store.database import Database
from ctx_mcp.store.search import passage_before
from ctx_mcp.text.lines import character_start
from ctx_mcp.text.masking import mask_part
from ctx_mcp.text.words import TERMINAL_STYLE

_LEAD_BYTES = 80
_SNIPPET_BYTES = 240
_LINE_BREAK = " ↵ "
_LONG_LINE_BYTES = 2000
_LONGEST_SECRET = 8000
_LABEL_BYTES = 40
"""What marks a secret may stand this far before it, as `password = ` does."""
_UNBROKEN = re.compile(rb"[^\s\"]*")


class Snippet(Struct):
    text: str
    line: int
    offset: int | None
    """Where it starts, if its line is too long to fetch whole."""


async def snippet_of(db: Database, match: Match) -> Snippet:
    passage, data, at = match.passage, match.data, match.start
    line = passage.line + data.count(b"\n", 0, at)
    base = passage.offset
    # A credential, or the line, may have begun in the chunk before.
    if base and at < _LONGEST_SECRET and (earlier := await passage_before(db, passage)):
        lead = earlier.data()[: earlier.size]
        data, at, base = lead + data, at + len(lead), earlier.offset
    line_start = data.rfind(b"\n", 0, at) + 1
    line_end = data.find(b"\n", at) % (len(data) + 1)
    start = line_start
    if at - line_start > _LEAD_BYTES and line_end - line_start > _SNIPPET_BYTES:
        start = data.find(b" ", at - _LEAD_BYTES, at) + 1 or character_start(data, at - _LEAD_BYTES)
    match_end = at + min(match.end - match.start, _SNIPPET_BYTES)
    end = character_start(data, min(max(start + _SNIPPET_BYTES, match_end), len(data)))
    shown = TERMINAL_STYLE.sub(b"", _masked(data, start, end)).decode(errors="replace")
    text = _LINE_BREAK.join(filter(None, map(str.strip, shown.splitlines())))
    cut_short = base + end < match.entry.size and b"\n" not in data[end - 1 : end + 1]
    return Snippet(
        "…" * (start > line_start) + text + "…" * cut_short,
        line,
        base + start if line_end - line_start > _LONG_LINE_BYTES else None,
    )


def _masked(data: bytes, start: int, end: int) -> bytes:
    """A credential that the cut runs through has lost its shape, so more than the cut is read."""
    floor = max(start - _LONGEST_SECRET, 0)
    left = max(start - _run_length(data[floor:start][::-1]) - _LABEL_BYTES, 0)
    if (key := data.rfind(b"-----BEGIN ", floor, left + len(b"-----BEGIN "))) >= 0:
        left = key
    right = end + _run_length(data[end : end + _LONGEST_SECRET]) + 1
    # Latin-1 keeps every byte in its place.
    window = data[left:right].decode("latin-1")
    return mask_part(window, start - left, end - left).encode("latin-1")


def _run_length(data: bytes) -> int:
    run = _UNBROKEN.match(data)
    return run.end() if run else 0

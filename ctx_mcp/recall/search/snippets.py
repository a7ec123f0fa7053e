"""The few words around a match, with credentials masked, and where to read on."""

import re
from itertools import pairwise

from msgspec import Struct

from ctx_mcp.recall.search.matches import Match
from ctx_mcp.store.chunks import read_pieces
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry
from ctx_mcp.text.lines import character_start
from ctx_mcp.text.masking import CONTEXT, mask

_LEAD_BYTES = 80
_SNIPPET_BYTES = 240
_LINE_BREAK = " ↵ "
_LONG_LINE_BYTES = 2000
_LONGEST_SECRET = 8000
_LONGEST_KEY = 100_000
_KEY_OPENING = b"BEGIN "
_KEY_LINE = re.compile(rb"[A-Za-z0-9+/]{60}")
_UNBROKEN = re.compile(rb"[^\s\"]*")


class Snippet(Struct):
    text: str
    line: int
    offset: int | None
    """Where the snippet starts, if its line is too long to fetch whole."""


async def snippet_of(db: Database, match: Match, entry: StoredEntry) -> Snippet:
    line = match.passage.line + match.data.count(b"\n", 0, match.start)
    may_be_key = _KEY_LINE.search(match.data, max(match.start - 150, 0), match.start + 150)
    reach = _LONGEST_KEY if may_be_key else _LONGEST_SECRET
    base, data = await _with_margins(db, match, entry, reach)
    at = match.passage.offset + match.start - base
    line_start = data.rfind(b"\n", 0, at) + 1
    line_size = data.find(b"\n", at) % (len(data) + 1) - line_start
    start = line_start
    if at - line_start > _LEAD_BYTES and line_size > _SNIPPET_BYTES:
        start = data.find(b" ", at - _LEAD_BYTES, at) + 1 or character_start(data, at - _LEAD_BYTES)
    match_end = at + min(match.end - match.start, _SNIPPET_BYTES)
    end = character_start(data, min(max(start + _SNIPPET_BYTES, match_end), len(data)))
    lines = _masked(data, start, end, reach).splitlines()
    text = _LINE_BREAK.join(filter(None, map(str.strip, lines)))
    cut_short = end < len(data) and b"\n" not in data[end - 1 : end + 1]
    return Snippet(
        "…" * (start > line_start) + text + "…" * cut_short,
        line,
        base + start if line_size > _LONG_LINE_BYTES else None,
    )


async def _with_margins(
    db: Database, match: Match, entry: StoredEntry, reach: int
) -> tuple[int, bytes]:
    """The text around a match, and its offset. A credential may run on into the next chunk."""
    base = match.passage.offset
    first = max(base + match.start - reach, 0)
    last = min(base + match.end + _LONGEST_SECRET, entry.whole_bytes)
    if base <= first and last <= base + len(match.data):
        return base, match.data
    pieces = []
    async for piece in read_pieces(db, entry.n, entry.whole_part, offset=first):
        pieces.append(piece)
        if piece.offset + len(piece.data) >= last:
            return pieces[0].offset, b"".join(each.data for each in pieces)
    return base, match.data


def _masked(data: bytes, start: int, end: int, reach: int) -> str:
    """Mask `data[start:end]`. The text around it is read too, in case it cuts a credential."""
    floor = max(start - reach, 0)
    left = max(start - _run_length(data[floor:start][::-1]) - CONTEXT, 0)
    if (key := data.rfind(_KEY_OPENING, floor, left + len(_KEY_OPENING))) >= 0:
        left = key
    right = end + _run_length(data[end : end + _LONGEST_SECRET]) + CONTEXT
    before, shown, after = (
        data[first:last].decode(errors="replace")
        for first, last in pairwise((left, start, end, right))
    )
    return mask(before + shown + after, len(before), len(before) + len(shown))


def _run_length(data: bytes) -> int:
    run = _UNBROKEN.match(data)
    return run.end() if run else 0

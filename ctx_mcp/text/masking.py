"""Makes stored text safe to quote: credentials are masked, and terminal codes are removed."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from ctx_mcp.text import layout
from ctx_mcp.text.terminal import UNPRINTED, has_controls

MASK = "[masked]"
CONTEXT = 2000
"""How far from a credential the text that gives it away may stand, except in a private key."""

_LINE_BREAKS = re.compile(r"\r(?!\n)|[\v\f]")


def mask(text: str, start: int = 0, end: int | None = None) -> str:
    """`text[start:end]`, masked also where that cuts a credential. Always mask before cutting."""
    end = len(text) if end is None else end
    pieces = [text]
    if has_controls(text):
        text = _LINE_BREAKS.sub("\n", text)
        pieces = UNPRINTED.split(text)
        start, end = (_printed_before(text, offset) for offset in (start, end))
        text = "".join(pieces)
    kept: list[str] = []
    for first, last in sorted(_credentials(text, pieces)):
        if first < end and last > start:
            if first >= start or not kept:
                kept += [text[start:first], MASK]
            start = last
    return "".join([*kept, text[start:end]])


def masked_line(text: str, limit: int) -> str:
    """One plain line of at most `limit` characters."""
    read = limit * 20  # Spaces and terminal codes take no room in the line.
    return layout.one_line(mask(text[: read + CONTEXT], 0, read), limit)


def _credentials(text: str, pieces: Sequence[str]) -> Iterator[tuple[int, int]]:
    """A code may split a credential, or be all that parts it from the word before. So the pieces
    between codes are searched both joined and apart."""
    # Compiling the patterns would slow the start of commands that quote nothing.
    from ctx_mcp.text.credentials import find_credentials

    yield from find_credentials(text)
    if len(pieces) > 1:
        starts = list(accumulate(len(piece) + 1 for piece in pieces))
        for first, last in find_credentials(" ".join(pieces)):
            yield first - bisect_right(starts, first), last - bisect_right(starts, last)


def _printed_before(text: str, offset: int) -> int:
    codes = (code.span() for code in UNPRINTED.finditer(text))
    return offset - sum(min(end, offset) - start for start, end in codes if start < offset)

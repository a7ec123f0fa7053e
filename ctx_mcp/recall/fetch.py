"""Reads the asked part of a stored text, without loading the rest."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from functools import partial

import msgspec
from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.store.chunks import Piece, count_lines, read_pieces
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry
from ctx_mcp.text import layout
from ctx_mcp.text.grep import Grep
from ctx_mcp.text.lines import parse_range, skip_lines
from ctx_mcp.text.masking import mask

MAX_SELECT_BYTES = 100_000_000
_GREP_BLOCK_BYTES = 500_000
_CODEX_HEADER = re.compile(
    rb"(?:Chunk ID|Command|Wall time|Script \w+|Exit code)\b.*?Output:", re.S
)


class Selection(Struct, kw_only=True):
    """`select` comes first, and the others apply to its answer."""

    lines: str | None = None
    grep: str | None = None
    context: int = 0
    select: str | None = None
    offset: int = 0
    seen: bool = False
    """What the model saw, in place of the whole."""


class StoredText(Struct):
    size: int
    lines: int
    pieces: Callable[..., AsyncIterator[Piece]]
    """Takes `offset` and `line`, and starts at or before both."""


async def open_text(db: Database, entry: StoredEntry, selection: Selection) -> StoredText:
    text = StoredText(
        entry.whole_bytes, entry.whole_lines, partial(read_pieces, db, entry.n, entry.whole_part)
    )
    if selection.seen and entry.has_original:
        text = _in_memory(await _whole(read_pieces(db, entry.n, "seen")))
    if selection.select is not None:
        if text.size > MAX_SELECT_BYTES:
            raise CtxError(
                f"select reads JSON of up to {layout.size(MAX_SELECT_BYTES)}, and {entry.id} has"
                f" {layout.size(text.size)}. Use grep or offset."
            )
        data = await _whole(text.pieces())
        text = _in_memory(await asyncio.to_thread(_select, data, selection.select, entry.id))
    if selection.offset > text.size:
        raise CtxError(
            f"Offset {selection.offset:,} is past the end: the text has {text.size:,} bytes."
            " Use a smaller one."
        )
    return text


async def read(text: StoredText, selection: Selection) -> AsyncGenerator[Piece, None]:
    """The selected bytes in order. With `grep`, each piece is one row of its output."""
    first, last = 1, text.lines
    if selection.lines is not None:
        first, last = parse_range(selection.lines, text.lines)
    if selection.grep is None:
        async for piece in _between(text, selection.offset, first, last):
            yield piece
        return
    grep = Grep(selection.grep, selection.context)
    if selection.offset and selection.context:
        await _catch_up(grep, text, selection, first)
    # One byte of lead shows the pattern whether the offset is at the start of a line.
    async with aclosing(_between(text, max(selection.offset - 1, 0), first, last)) as pieces:
        async for block in _whole_lines(pieces):
            skip = max(selection.offset - block.offset, 0)
            for row in grep.feed(block.data, block.offset, block.line, skip):
                if row.offset >= selection.offset:
                    yield Piece(row.offset, 0, row.text)


async def _catch_up(grep: Grep, text: StoredText, selection: Selection, first: int) -> None:
    """Show `grep` the lines before the offset: a match there may still be owed its context."""
    async with aclosing(_between(text, selection.offset, first, text.lines)) as pieces:
        here = await anext(pieces, None)
    if here is not None:
        earlier = _between(text, 0, max(here.line - selection.context, first), here.line - 1)
        async for block in _whole_lines(earlier):
            deque(grep.feed(block.data, block.offset, block.line), maxlen=0)


async def _between(
    text: StoredText, offset: int, first: int, last: int
) -> AsyncGenerator[Piece, None]:
    async for piece in text.pieces(offset=offset, line=first):
        if piece.line > last:
            return
        data = piece.data
        start = max(offset - piece.offset, skip_lines(data, first - piece.line))
        end = len(data) if last == text.lines else skip_lines(data, last - piece.line + 1)
        if start < end:
            yield Piece(
                piece.offset + start, piece.line + data.count(b"\n", 0, start), data[start:end]
            )
        if end < len(data):
            return


async def _whole_lines(pieces: AsyncIterator[Piece]) -> AsyncIterator[Piece]:
    held: list[Piece] = []
    async for piece in pieces:
        held.append(piece)
        if piece.data.endswith(b"\n") and piece.offset - held[0].offset > _GREP_BLOCK_BYTES:
            yield _joined(held)
            held = []
    if held:
        yield _joined(held)


def _joined(pieces: list[Piece]) -> Piece:
    return Piece(pieces[0].offset, pieces[0].line, b"".join(piece.data for piece in pieces))


async def _whole(pieces: AsyncIterator[Piece]) -> bytes:
    return b"".join([piece.data async for piece in pieces])


def _in_memory(data: bytes) -> StoredText:
    async def pieces(offset: int = 0, line: int = 1) -> AsyncIterator[Piece]:
        yield Piece(0, 1, data)

    return StoredText(len(data), count_lines(data), pieces)


def _select(data: bytes, expression: str, entry: str) -> bytes:
    import jmespath

    header = _CODEX_HEADER.match(data, 0, 4000)
    try:
        document = msgspec.json.decode(data[header.end() if header else 0 :].decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise CtxError(
            f"select needs JSON, and {entry} is not ({error}). Use grep or lines."
        ) from error
    try:
        value = jmespath.search(expression, document)
    except (ValueError, TypeError, RecursionError) as error:
        raise CtxError(
            f"Cannot select {expression[:200]!r}: {mask(str(error))[:300]}\nIt is JMESPath, such as"
            " items[0].name or items[?state=='open'].id; keys(@) lists an object's keys."
        ) from error
    return value.encode(errors="replace") if isinstance(value, str) else msgspec.json.encode(value)

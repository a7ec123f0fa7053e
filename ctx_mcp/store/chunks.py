"""Texts as rows: cut at line ends, compressed, and indexed for search."""

import threading
from collections.abc import AsyncIterator, Iterable, Iterator
from mmap import mmap
from typing import Any, Literal

import zstandard
from msgspec import Struct
from msgspec.structs import astuple

from ctx_mcp.errors import StoreError
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.text.words import indexable, looks_like_json

Part = Literal["seen", "original", "block"]

CHUNK_BYTES = 32_768
_OVERLAP_BYTES = 256
"""A chunk that ends inside a line repeats this much, so that search finds a phrase across it."""
_PACK_FROM_BYTES = 1024
_FLUSH_BYTES = 8_000_000
_MOST_PER_READ = 64

STRETCH_BYTES = CHUNK_BYTES // 2
"""No two chunks of a text start in the same stretch of this size."""
SIZE_CLASSES = 16
KEYS_PER_ENTRY = 2**19 - 1
"""Enough keys for the largest result. It is odd, as sets are slow when keys share low bits."""


class Chunk(Struct, array_like=True, gc=False):
    part: Part
    offset: int
    line: int
    size: int
    packed: bool
    body: bytes
    words: bytes | None
    """What goes into the search index."""


class Piece(Struct, gc=False):
    """A chunk read back."""

    offset: int
    line: int
    data: bytes


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def split(data: bytes | mmap, part: Part, searchable: bool) -> Iterator[Chunk]:
    offset, line, total = 0, 1, len(data)
    is_json = searchable and looks_like_json(data[:64])
    while offset < total:
        end = kept_to = min(offset + CHUNK_BYTES, total)
        if end < total:
            line_end = data.rfind(b"\n", offset + STRETCH_BYTES, end) + 1
            end, kept_to = (line_end, line_end) if line_end else (end, end + _OVERLAP_BYTES)
        body = data[offset:kept_to]
        packed = len(body) >= _PACK_FROM_BYTES
        words = indexable(body, is_json=is_json) if searchable else None
        size = end - offset
        stored = _codecs.compress(body) if packed else body
        yield Chunk(part, offset, line, size, packed, stored, words)
        if end < total:
            line += body.count(b"\n", 0, size)
        offset = end


def search_key(entry: int, offset: int, size: int) -> int:
    """A chunk's rowid in the index: its entry, its stretch, and the logarithm of its size."""
    size_class = min(size.bit_length(), SIZE_CLASSES - 1)
    return entry * KEYS_PER_ENTRY + offset // STRETCH_BYTES * SIZE_CLASSES + size_class


def stretch_of(key: int) -> int:
    """The offset of the stretch that the key's chunk starts in."""
    return key % KEYS_PER_ENTRY // SIZE_CLASSES * STRETCH_BYTES


def size_class_of(key: int) -> int:
    return key % KEYS_PER_ENTRY % SIZE_CLASSES


def every_key(entry: int, size: int) -> range:
    """Keys that lead to all the chunks of a text of this size."""
    first = entry * KEYS_PER_ENTRY
    return range(first, first + -(-size // STRETCH_BYTES) * SIZE_CLASSES, SIZE_CLASSES)


def count_lines(data: bytes | mmap) -> int:
    if isinstance(data, bytes):
        ends = data.count(b"\n")
    else:
        ends = sum(data[at : at + 2**20].count(b"\n") for at in range(0, len(data), 2**20))
    return ends + (data[-1:] not in (b"\n", b""))


def unpack(packed: bool, body: bytes) -> bytes:
    try:
        return _codecs.decompress(body) if packed else body
    except zstandard.ZstdError as error:
        raise StoreError(f"A stored text is damaged: {error}. Run `ctx-mcp doctor`.") from error


async def add_chunks(db: Database, texts: Iterable[tuple[int, Iterable[Chunk]]]) -> None:
    """Store each entry's chunks, given with the entry's row number."""
    rows: list[tuple[Any, ...]] = []
    words: list[tuple[int, bytes]] = []
    held = 0
    for entry, chunks in texts:
        for chunk in chunks:
            part, offset, line, size, packed, body, text = astuple(chunk)
            rows.append((entry, part, offset, line, size, packed, body))
            if text:
                words.append((search_key(entry, offset, size), text))
            held += size
            if held > _FLUSH_BYTES:
                await _flush(db, rows, words)
                rows, words, held = [], [], 0
    await _flush(db, rows, words)


async def _flush(db: Database, rows: list[tuple[Any, ...]], words: list[tuple[int, bytes]]) -> None:
    await db.insert("INSERT INTO chunks (entry, part, offset, line, size, packed, body) {}", rows)
    if words:
        # FTS5 writes a segment for each statement, and merging segments is most of its work.
        await db.rows("CREATE TEMP TABLE IF NOT EXISTS unindexed (n INTEGER PRIMARY KEY, words)")
        await db.insert("INSERT INTO unindexed {}", words)
        await db.rows("INSERT INTO search (rowid, text) SELECT n, words FROM unindexed")
        await db.rows("DELETE FROM unindexed")


async def remove_chunks(db: Database, entries: Iterable[int]) -> None:
    """Remove the entries' texts, from the search index too. Their rows must still be there."""
    numbers = json_list(entries)
    indexed = await db.column(
        f"""SELECT c.n FROM chunks c JOIN entries e ON e.n = c.entry
            WHERE c.entry IN {EACH} AND e.searchable
            AND c.part = iif(e.has_original, 'original', 'seen') ORDER BY c.n""",
        [numbers],
    )
    is_json = False
    for start in range(0, len(indexed), 256):
        removals = []
        for entry, offset, size, packed, body in await db.rows(
            f"SELECT entry, offset, size, packed, body FROM chunks WHERE n IN {EACH} ORDER BY n",
            [json_list(indexed[start : start + 256])],
        ):
            data = unpack(packed, body)
            if offset == 0:
                is_json = looks_like_json(data[:64])
            if words := indexable(data, is_json=is_json):
                removals.append((search_key(entry, offset, size), words))
        await db.each("INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)", removals)
    await db.rows(f"DELETE FROM chunks WHERE entry IN {EACH}", [numbers])


async def read_pieces(
    db: Database, entry: int, part: Part, *, offset: int = 0, line: int = 1
) -> AsyncIterator[Piece]:
    """A text from the chunk that holds byte `offset`, or the start of `line` if that is later."""
    start = await db.value(
        """SELECT offset FROM chunks WHERE entry = ? AND part = ? AND (offset <= ? OR line < ?)
           ORDER BY offset DESC LIMIT 1""",
        [entry, part, offset, line],
    )
    wanted = 2
    while start is not None:
        rows = await db.rows(
            """SELECT offset, line, size, packed, body FROM chunks
               WHERE entry = ? AND part = ? AND offset >= ? ORDER BY offset LIMIT ?""",
            [entry, part, start, wanted],
        )
        for at, first_line, size, packed, body in rows:
            yield Piece(at, first_line, unpack(packed, body)[:size])
        start = rows[-1][0] + 1 if len(rows) == wanted else None
        wanted = min(wanted * 4, _MOST_PER_READ)

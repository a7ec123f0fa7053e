"""Sessions as JSON Lines that hold the records whole. `sources/archive.py` reads them back."""

from collections.abc import AsyncIterator

import msgspec
from msgspec.structs import asdict

from ctx_mcp.records import Entry, Json, Session
from ctx_mcp.sources.archive import VERSION, ExportRow, OriginalPiece
from ctx_mcp.store.chunks import read_pieces
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry, entries_with_texts
from ctx_mcp.store.requests import session_requests

_PIECE_BYTES = 4_000_000
_encode = msgspec.json.Encoder().encode
_DEFAULTS = asdict(Entry("", "", -1, "user", "user")) | {"role": None, "kind": None}


async def archive_lines(db: Database, sessions: list[Session]) -> AsyncIterator[bytes]:
    yield _line(ExportRow(VERSION))
    for session in sessions:
        yield _line(ExportRow(session=session))
        async for entry in entries_with_texts(db, session.id, _PIECE_BYTES):
            row = ExportRow(entry=_fields(entry))
            if entry.has_original:
                held = bytearray(entry.original or b"")
                if entry.original is None:
                    async for piece in read_pieces(db, entry.n, "original"):
                        if len(held) >= _PIECE_BYTES:
                            yield _line(ExportRow(original=_piece(held)))
                            held.clear()
                        held += piece.data
                row.original, row.original_bytes = _piece(held), entry.whole_bytes
            yield _line(row)
        for request in await session_requests(db, [session.id]):
            yield _line(ExportRow(request=request))
    yield _line(ExportRow(end=True))


def _line(row: ExportRow) -> bytes:
    return _encode(row) + b"\n"


def _fields(entry: StoredEntry) -> Json:
    values = {name: getattr(entry, name) for name in _DEFAULTS if name != "original"}
    return {name: value for name, value in values.items() if value != _DEFAULTS[name]}


def _piece(data: bytearray) -> OriginalPiece:
    try:
        return OriginalPiece(data.decode())
    except UnicodeDecodeError:
        return OriginalPiece(base64=bytes(data))

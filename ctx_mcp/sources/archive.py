"""The rows of ctx-mcp's own export, which are JSON Lines of whole records, and their reader."""

import mmap
import tempfile
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import astuple

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.entries import block_from_entry
from ctx_mcp.records import LATEST_TIME, Batch, Entry, FileRecord, Json, Request, Session
from ctx_mcp.sources.format import Format
from ctx_mcp.sources.reader import Reader
from ctx_mcp.store.packing import MAX_RESULT_BYTES
from ctx_mcp.text import layout

VERSION = 1

# msgspec cannot decode into `Entry`, whose original may be a memory map.
_EntryFields: Any = msgspec.defstruct(
    "Entry",
    [
        (each.name, None if each.name == "original" else each.type, each.default)
        for each in msgspec.structs.fields(Entry)
    ],
)


class OriginalPiece(Struct, omit_defaults=True):
    """A piece of an entry's original: text if it is valid UTF-8, or else bytes."""

    text: str = ""
    base64: bytes = b""


class ExportRow(Struct, omit_defaults=True):
    """A row has one kind of record, but an entry comes with the last piece of its original."""

    ctx_mcp_export: int | None = None
    session: Session | None = None
    entry: Json | None = None
    original: OriginalPiece | None = None
    original_bytes: Annotated[int, Meta(ge=0)] | None = None
    request: Request | None = None
    file_record: FileRecord | None = None
    end: bool = False


_decode = msgspec.json.Decoder(ExportRow, strict=False).decode


class _ArchiveReader(Reader):
    sessions: dict[str, Session] = field(default_factory=dict)
    pieces: Any = None
    """A temporary file with the pieces of an original so far, which keeps memory flat."""
    is_open: bool = False

    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        try:
            self._read_row(_decode(line), batch)
        except (ValueError, TypeError, KeyError) as error:
            raise CtxError(f"a row is not as ctx-mcp exports them: {error}") from error

    def finish(self, batch: Batch) -> None:
        self._take_original(b"")
        if self.is_open:
            raise CtxError("it is cut off: its last row is missing. Export or copy it again")

    def _read_row(self, row: ExportRow, batch: Batch) -> None:
        if row.ctx_mcp_export not in (None, VERSION):
            self.sessions.clear()
            raise CtxError("it is from a newer ctx-mcp. Upgrade this one")
        self.is_open = bool(row.ctx_mcp_export) or (self.is_open and not row.end)
        piece = (row.original.base64 or row.original.text.encode()) if row.original else None
        if row.session and self.is_open:
            _check_numbers(row.session)
            self.sessions[row.session.id] = row.session
        elif row.request:
            _check_numbers(row.request, row.request.usage)
            self._name_session(row.request.session, batch)
            batch.requests.append(row.request)
        elif row.file_record:
            batch.file_records.append(row.file_record)
        elif row.entry:
            original = None if piece is None else self._take_original(piece)
            entry = Entry(*astuple(msgspec.convert(row.entry, _EntryFields, strict=False)))
            if original is not None and len(original) != row.original_bytes:
                raise ValueError(f"a piece of the original of {entry.id} is missing")
            _check_numbers(entry)
            if entry.text:
                block_from_entry(entry)  # It raises if the block cannot be rebuilt.
            self._name_session(entry.session, batch)
            entry.original = original
            batch.entries.append(entry)
        elif piece:
            self.pieces = self.pieces or tempfile.TemporaryFile()  # noqa: SIM115
            if self.pieces.tell() + len(piece) > MAX_RESULT_BYTES:
                raise CtxError(f"it holds a result of over {layout.size(MAX_RESULT_BYTES)}")
            self.pieces.write(piece)

    def _name_session(self, id: str, batch: Batch) -> None:
        if id not in self.sessions:
            raise ValueError(f"no row before it describes the session {id[:80]}")
        batch.sessions.setdefault(id, self.sessions[id])

    def _take_original(self, last_piece: bytes) -> bytes | mmap.mmap:
        if self.pieces is None:
            return last_piece
        file, self.pieces = self.pieces, None
        with file:
            file.write(last_piece)
            file.flush()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.tell() else b""


def _check_numbers(*records: Struct) -> None:
    for record in records:
        for value in astuple(record):
            if isinstance(value, int | float) and not 0 <= value <= LATEST_TIME:
                raise ValueError(f"the number {value} is out of range")


ARCHIVE = Format("ctx-mcp", _ArchiveReader, lambda row: "ctx_mcp_export" in row, whole=True)

"""Reads a transcript file from where the last read stopped."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

import msgspec
from msgspec.structs import replace

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Batch
from ctx_mcp.sources.files.splices import Span, whole_records
from ctx_mcp.sources.files.zstd import decompressed
from ctx_mcp.sources.reader import Reader
from ctx_mcp.store.files import UNFINISHED, Cursor
from ctx_mcp.text import layout

MAX_LINE_BYTES = 128_000_000
MAX_UNZIPPED_BYTES = 2_000_000_000
MAX_BAD_LINES = 100_000
STEP_BYTES = 12_000_000
"""The bytes read per transaction. Fewer commits are quicker, but keep other writers waiting."""

_BUFFER_BYTES = 1 << 18
_SAMPLED_BYTES = 2048
_SPACES = b" \t\r\n"
# JavaScript hosts shorten text by UTF-16 units, and so write half of a surrogate pair.
_ESCAPES = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


def read_lines(
    new_reader: Callable[..., Reader], cursor: Cursor, batch: Batch
) -> Iterator[tuple[Cursor, int]]:
    """As `Format.read`, for JSON Lines. A file that did more than grow is read from its start."""
    path = Path(cursor.path)
    compressed = path.suffix == ".zst"
    with path.open("rb", buffering=_BUFFER_BYTES) as file:
        status = os.fstat(file.fileno())
        stamp = (status.st_size, status.st_mtime_ns)
        if compressed or not cursor.offset or not _only_grew(file, cursor, stamp[0]):
            cursor = Cursor(cursor.path)
        reader = new_reader(at=max(stamp[1] // 1_000_000, 0))
        if cursor.state:
            reader = msgspec.json.decode(cursor.state, type=type(reader))
        cursor = replace(cursor, stamp=UNFINISHED)
        file.seek(cursor.offset)
        paused_at = cursor.offset

        def progress() -> tuple[Cursor, int]:
            checksum = 0 if compressed else _checksum(file, cursor.offset)
            state = msgspec.json.encode(reader)
            so_far = replace(cursor, checksum=checksum, session=reader.session, state=state)
            return so_far, cursor.offset - paused_at

        stream = decompressed(file) if compressed else file
        too_long = at_end = False
        while not at_end and (line := stream.readline(MAX_LINE_BYTES)):
            if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                cursor.offset += len(line) + _skip_rest_of_line(stream)
                cursor.bad_lines, too_long = cursor.bad_lines + 1, True
                line = b""
            elif not line.endswith(b"\n") and not compressed:
                line, at_end = _finished_part(line), True
            cursor.offset += len(line)
            if line and not (
                _read_record(reader, line, path, batch) or _salvage(reader, line, path, batch)
            ):
                cursor.bad_lines += 1
                if cursor.bad_lines > MAX_BAD_LINES:
                    raise CtxError(f"it has over {MAX_BAD_LINES:,} lines that are not JSON records")
            if compressed and cursor.offset > MAX_UNZIPPED_BYTES:
                raise CtxError(f"it unpacks to over {layout.size(MAX_UNZIPPED_BYTES)}")
            if cursor.offset - paused_at + batch.saved_bytes > STEP_BYTES:
                yield progress()
                paused_at = cursor.offset
        cursor.stamp = stamp
        yield progress()
        if too_long:
            raise CtxError(f"{_long_line()}, which was skipped")


def without_half_characters(json: bytes) -> bytes:
    """Replace each escaped half of a surrogate pair, which UTF-8 cannot hold, with U+FFFD."""
    return _ESCAPES.sub(lambda escape: escape[1] or "\ufffd".encode(), json)


def _skip_rest_of_line(file: BinaryIO) -> int:
    """Returns the bytes skipped. A line that does not end within the limit stops the read."""
    size = 0
    while size < MAX_LINE_BYTES * 3 and (part := file.readline(_BUFFER_BYTES)):
        size += len(part)
        if part.endswith(b"\n"):
            return size
    raise CtxError(_long_line())


def _long_line() -> str:
    return f"it has a line of over {layout.size(MAX_LINE_BYTES)}"


def _salvage(reader: Reader, line: bytes, path: Path, batch: Batch) -> bool:
    """Read all that is whole in a damaged line. False if any of it is lost or altered."""
    records = [line[start:end] for start, end in _records_in(line)]
    is_intact = _without_spacing(line) == _without_spacing(b"".join(records))
    for record in records:
        # A host's record is kept in spite of a byte that is not UTF-8, but its line is counted.
        valid = record.decode(errors="replace").encode()
        mended = without_half_characters(valid)
        has_failed = mended == line.strip(_SPACES)
        is_read = not has_failed and _read_record(reader, mended, path, batch)
        is_intact = is_intact and is_read and valid == record
    return is_intact


def _read_record(reader: Reader, record: bytes, path: Path, batch: Batch) -> bool:
    try:
        reader.read(record, path, batch)
    except (ValueError, RecursionError):
        return False
    return True


def _records_in(line: bytes) -> Iterator[Span]:
    # In Latin-1 each byte is one character, so the places found are those of the bytes.
    return whole_records(line.replace(codecs.BOM_UTF8, b"   ").decode("latin-1"))


def _without_spacing(text: bytes) -> bytes:
    return text.replace(codecs.BOM_UTF8, b"").translate(None, _SPACES)


def _finished_part(last_line: bytes) -> bytes:
    """A last line that lacks its newline, less the end that may still be being written."""
    last_record_end = max((end for _, end in _records_in(last_line)), default=0)
    return last_line[: max(last_record_end, last_line.rfind(b"\0") + 1)]


def _only_grew(file: BinaryIO, cursor: Cursor, size: int) -> bool:
    grew = size > cursor.stamp[0] and size >= cursor.offset
    return grew and _checksum(file, cursor.offset) == cursor.checksum


def _checksum(file: BinaryIO, end: int) -> int:
    position, sampled = file.tell(), min(end, _SAMPLED_BYTES)
    checksum = 0
    for start in (0, end - sampled):
        file.seek(start)
        checksum = crc32(file.read(sampled), checksum)
    file.seek(position)
    return checksum

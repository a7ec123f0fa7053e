"""Tells a file's format from its content."""

import codecs
import re
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import zstandard
from msgspec.structs import replace

from ctx_mcp.errors import CtxError
from ctx_mcp.sources.files.json_stream import GZIP, ZIP, DamagedJsonError, Mark, json_values
from ctx_mcp.sources.format import Format
from ctx_mcp.text import layout

_ROWS_TRIED = 50
_HEAD_BYTES = 1 << 16
_OPENS_A_LINE = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{ ?"[^\r\n]*\}[ \t\r]*\n')
_OPENS_JSON = re.compile(rb'[^\[{\w]*[\[{][\s\0]*["\[{]')
_LOOKS_LIKE_ONE = re.compile(
    rb'\A\W*[\[{].*"(?:(?:chat_messages|messages|mapping|role|sessionId)" ?:|session_meta")', re.S
)


class NoTranscriptError(CtxError):
    """The file is not a transcript of any known format."""


def recognise(path: Path, formats: Sequence[Format]) -> Format | None:
    """The first of `formats` that recognises one of the first rows. None for an empty list."""
    with path.open("rb") as file:
        head, rows = file.read(_HEAD_BYTES), []
        file.seek(0)
        try:
            with closing(json_values(file)) as values:
                for row in islice(values, _ROWS_TRIED):
                    rows.append(row)
                    if format := _format_of(row, formats):
                        break
        except CtxError as error:
            raise _refusal(error, head, path) from error
    if rows and format:
        return replace(format, whole=format.whole or not _is_in_lines(path))
    if rows == [Mark.END_OF_LIST]:
        return None
    raise NoTranscriptError(_what_it_is(head, rows))


def _refusal(error: CtxError, head: bytes, path: Path) -> CtxError:
    """A damaged transcript is reported even in a folder, where other files are passed over."""
    is_packed = head.startswith((*ZIP, GZIP, zstandard.FRAME_HEADER))
    is_packed_json = is_packed and (".json" in path.name or b"conversations" in head)
    looks_like_one = _LOOKS_LIKE_ONE.match(head.replace(b"\0", b""))
    if isinstance(error, DamagedJsonError) and (is_packed_json or looks_like_one):
        return error
    if is_packed or _OPENS_JSON.match(head):
        return NoTranscriptError(str(error))
    return NoTranscriptError(_what_it_is(head, [Mark.BAD_LINE]))


def _format_of(row: Any, formats: Sequence[Format]) -> Format | None:
    first = row[0] if isinstance(row, list) and row else row
    if not isinstance(first, dict):
        return None
    return next((format for format in formats if format.recognises(first)), None)


def _is_in_lines(path: Path) -> bool:
    """Whether the file is plain JSON Lines, so that a later read can resume where this stops.

    Any other is read whole, which refuses a wrong encoding and counts a torn last line.
    """
    with path.open("rb") as file:
        last = file.readline(_HEAD_BYTES << 6)
        if not _OPENS_A_LINE.match(last):
            return False
        file.seek(0)
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            while part := file.read(_HEAD_BYTES):
                decoder.decode(last := part)
        except UnicodeDecodeError:
            return False
        return last.endswith(b"\n") and path.suffix != ".zst"


def _what_it_is(head: bytes, rows: list[Any]) -> str:
    if not rows:
        return "it is empty"
    if all(row is Mark.BAD_LINE for row in rows):
        return "it is binary, not JSON" if b"\0\0" in head else "it is not JSON or JSON Lines"
    record = next((row for row in rows if isinstance(row, dict) and row), None)
    keys = f" (its keys: {layout.one_line(', '.join(record), 80)})" if record else ""
    return f"it is JSON, but holds no messages in a known shape{keys}"

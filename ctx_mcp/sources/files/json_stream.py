"""Streams the JSON values in a file, however it is laid out, encoded or packed."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from enum import Enum
from math import inf
from typing import IO, Any, BinaryIO

import msgspec
import zstandard

from ctx_mcp.errors import CtxError
from ctx_mcp.sources.files import lines
from ctx_mcp.sources.files.splices import whole_records
from ctx_mcp.sources.files.zstd import decompressed
from ctx_mcp.text import layout

MAX_DEPTH = 200
MAX_VALUES = 5_000_000
"""The most values in one record. A parsed value takes many times the memory of its text."""

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
GZIP = b"\x1f\x8b"

_TOO_DEEP = f"nests over {MAX_DEPTH} levels deep"
_SAVE_AS_UTF8 = "Save it in the UTF-8 encoding"
_CHUNK = 1 << 16
_LONGEST_TOKEN = len('"\\ud83d\\ude00"')
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
_STRING = re.compile(r'"(?:[^"\\]++|\\.?)*+"?')
# A byte that is not UTF-8 is read as a lone surrogate. Those that end a torn record do not matter.
_NOT_UTF8 = re.compile(r"[\udc80-\udcff]")
_NOT_UTF8_NOR_TORN = re.compile(r"[\udc80-\udcff](?![\udc80-\udcff]{0,2}(?:[{\0\r\n]|\Z))")
_CONVERSATIONS = re.compile(r"(?:^|/)conversations(?:-\d+)?\.json$")
_UNPACKING_ERRORS = (
    *(zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, zstandard.ZstdError),
    *(EOFError, NotImplementedError),
)
_parse = json.JSONDecoder().raw_decode


class Mark(Enum):
    BAD_LINE = "a line that is not JSON"
    END_OF_LIST = "the end of a list whose items came one by one"


class Recovered(dict[str, Any]):
    """A whole record from a damaged line."""


class DamagedJsonError(CtxError):
    """The file starts as JSON, but is malformed, wrongly encoded or past a limit."""


def json_values(file: BinaryIO) -> Generator[Any, None, None]:
    """Each top-level value or `Mark`. A top-level list gives its items, so memory stays flat."""
    try:
        for stream, most in _unpacked(file):
            encoding = _encoding_of(stream.peek(4))
            errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
            text = io.TextIOWrapper(stream, encoding, errors)
            try:
                yield from _Scanner(text, most).values()
            except UnicodeDecodeError as error:
                why = f"it is not valid {error.encoding.upper()} ({error.reason}). {_SAVE_AS_UTF8}"
                raise DamagedJsonError(why) from error
            finally:
                if not text.closed:
                    text.detach()
    except _UNPACKING_ERRORS as error:
        why = f"it cannot be unpacked ({error}). Download or copy it again"
        raise DamagedJsonError(why) from error


def as_line(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(
            json.loads(lines.without_half_characters(json.dumps(value).encode()))
        )


def _encoding_of(head: bytes) -> str:
    # The NULs that a crash leaves at the start of a file would pass for UTF-32.
    is_padded = head.lstrip(b"\0")[:2] in (b"", b'{"')
    return "utf-8" if is_padded else json.detect_encoding(head[:4])


def _unpacked(file: BinaryIO) -> Iterator[tuple[Any, float]]:
    """The streams in the file, each with the most characters that it may give."""
    magic = file.read(4)
    file.seek(0)
    if magic.startswith(ZIP):
        with zipfile.ZipFile(file) as archive:
            for member in _conversations_in(archive):
                with archive.open(member) as stream:
                    yield stream, inf
    elif magic.startswith(GZIP):
        with gzip.open(file) as stream:
            yield stream, lines.MAX_UNZIPPED_BYTES
    elif magic == zstandard.FRAME_HEADER:
        yield decompressed(file), lines.MAX_UNZIPPED_BYTES
    else:
        yield file, inf


def _conversations_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    files = [each for each in archive.infolist() if not each.is_dir()]
    files = [each for each in files if not each.filename.startswith("__MACOSX/")]
    members = [each for each in files if len(files) == 1 or _CONVERSATIONS.search(each.filename)]
    if not members:
        raise CtxError("it is a zip with no conversations.json. Unzip it and import the folder")
    if any(each.flag_bits & 1 for each in members):
        raise CtxError("it is a zip with a password. Unzip it and import the folder")
    # `zipfile` gives no more than the stated size, so that can be trusted.
    if sum(each.file_size for each in members) > lines.MAX_UNZIPPED_BYTES:
        raise _too_much_unpacked()
    return members


def _too_much_unpacked() -> DamagedJsonError:
    most = layout.size(lines.MAX_UNZIPPED_BYTES)
    return DamagedJsonError(f"it unpacks to over {most}. Unpack it yourself and import that")


class _Scanner:
    def __init__(self, file: IO[str], most: float) -> None:
        self.file, self.left = file, most
        self.text, self.at, self.lines_before = "", 0, 0
        self.since_value = 0
        """The characters read since the last value ended."""
        self.has_bad_bytes = False

    def values(self) -> Iterator[Any]:
        while first := self._next_character():
            if first == "[":
                yield from self._items()
            elif first == "{":
                yield from self._records()
            elif first == "\0":
                yield from self._recovered()
                yield Mark.BAD_LINE
            else:
                self._skip_line()
                yield Mark.BAD_LINE

    def _items(self) -> Iterator[Any]:
        self.at += 1
        try:
            while self._next_character() != "]":
                yield self._value()
                if self._next_character() == ",":
                    self.at += 1
                elif self._next_character() != "]":
                    raise _damage(self._line(), "Expecting ',' or ']'")
        except json.JSONDecodeError as error:
            raise _damage(error.lineno, error.msg) from error
        self.at += 1
        yield Mark.END_OF_LIST

    def _records(self) -> Iterator[Any]:
        try:
            yield self._value()
        except json.JSONDecodeError as error:
            is_only_line = not self.lines_before and not self.at
            recovered = self._recovered()
            if self.at == len(self.text):
                self._read_more()
            # In JSON Lines the next record starts in column 0, so only the bad line is lost.
            following = self.text[self.at : self.at + 1]
            if not recovered and following in ' \t"}' and (following or is_only_line):
                raise _damage(error.lineno, error.msg) from error
            yield from recovered
            yield Mark.BAD_LINE

    def _recovered(self) -> list[Any]:
        """Pass over a damaged line, and return the whole records in it."""
        while (end := self.text.find("\n", self.at)) < 0 and self._read_more():
            pass
        end = len(self.text) if end < 0 else end + 1
        line, records = self.text[self.at : end], []
        for start, stop in whole_records(line):
            self._check_encoding(_NOT_UTF8, self.at + start, self.at + stop)
            with suppress(ValueError, RecursionError):
                if not _is_too_deep(record := _parse(line[start:stop])[0]):
                    records.append(Recovered(record))
        self.at, self.since_value = end, len(self.text) - end
        return records

    def _value(self) -> Any:
        while True:
            try:
                value, end = _parse(self.text, self.at)
            except json.JSONDecodeError as error:
                at_end = error.pos + _LONGEST_TOKEN > len(self.text)
                if (at_end or error.msg.startswith("Unterminated")) and self._read_more():
                    continue
                # In some encodings, the second byte of a character is a backslash.
                self._check_encoding(_NOT_UTF8_NOR_TORN, self.at, error.pos + 1)
                error.lineno += self.lines_before
                raise
            except RecursionError:
                raise self._past_limit(_TOO_DEEP) from None
            except ValueError as error:
                why = f"line {self._line():,} has a number that is too long"
                raise DamagedJsonError(why) from error
            if end - self.at > 2 * MAX_DEPTH and _is_too_deep(value):
                raise self._past_limit(_TOO_DEEP)
            self._check_encoding(_NOT_UTF8, self.at, end)
            self.at, self.since_value = end, len(self.text) - end
            return value

    def _check_encoding(self, bad_byte: re.Pattern[str], start: int, end: int) -> None:
        if self.has_bad_bytes and (found := bad_byte.search(self.text, start, end)):
            self.at, byte = found.start(), found[0].encode(errors="surrogateescape")[0]
            why = f"line {self._line():,} is not UTF-8 (it has the byte 0x{byte:02X})"
            raise DamagedJsonError(f"{why}. {_SAVE_AS_UTF8}")

    def _next_character(self) -> str:
        while not (found := _NOT_SPACE.search(self.text, self.at)):
            self.at = len(self.text)
            if not self._read_more():
                return ""
        self.at = found.start()
        return found[0]

    def _skip_line(self) -> None:
        while (end := self.text.find("\n", self.at)) < 0:
            self.at = len(self.text)
            if not self._read_more():
                return
        self.at = end + 1

    def _read_more(self) -> bool:
        room = lines.MAX_LINE_BYTES - self.since_value
        if room <= 0:
            raise self._past_limit(f"is over {layout.size(lines.MAX_LINE_BYTES)}. Split it up")
        more = self.file.read(min(max(len(self.text) - self.at, _CHUNK), room))
        if not more:
            return False
        self.since_value += len(more)
        self.has_bad_bytes = self.has_bad_bytes or not _is_text(more)
        self.left -= len(more)
        if self.left < 0:
            raise _too_much_unpacked()
        self.lines_before = self._line() - 1
        self.text, self.at = self.text[self.at :] + more, 0
        if _count_values(self.text) > MAX_VALUES < _count_values(_STRING.sub("", self.text)):
            raise self._past_limit(f"holds over {MAX_VALUES:,} values. Split it up")
        return True

    def _line(self) -> int:
        return self.lines_before + self.text.count("\n", 0, self.at) + 1

    def _past_limit(self, how: str) -> DamagedJsonError:
        return DamagedJsonError(f"the record at line {self._line():,} {how}")


def _damage(line: int, why: str) -> DamagedJsonError:
    why = why.removesuffix(" at").removesuffix(" starting").lower()
    return DamagedJsonError(f"its JSON is cut off or damaged at line {line:,} ({why})")


def _is_text(decoded: str) -> bool:
    try:
        decoded.encode()
    except UnicodeEncodeError:
        return False
    return True


def _count_values(text: str) -> int:
    return sum(map(text.count, ",[{")) if len(text) > MAX_VALUES else 0


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        if not level:
            return False
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is dict or type(inner) is list
        ]
    return bool(level)

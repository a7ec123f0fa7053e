"""Finds a pattern's lines in a text that arrives in blocks, in time linear in its size."""

from collections import deque
from collections.abc import Iterator

from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.text.lines import character_start

_LONG_LINE_BYTES = 1000
"""In a line longer than this, only the text around each match is shown."""
_AROUND_BYTES = 160
_MORE = "…".encode()


class GrepRow(Struct, gc=False):
    offset: int
    """Searching again from this byte gives this row first."""
    text: bytes


class Grep:
    """Rows read as in `grep -n`: "12:match", "13-context", and "--" between groups."""

    def __init__(self, pattern: str, context: int) -> None:
        import re2

        options = re2.Options()
        options.log_errors, options.never_nl = False, True
        try:
            self._search = re2.compile(b"(?m)" + pattern.encode(errors="replace"), options).search
        except re2.error as error:
            reason = error.args[0].decode(errors="replace").replace("(?m)", "")
            raise CtxError(
                f"Cannot use the pattern {pattern[:200]!r}: {reason[:200]}. It is an RE2 regular"
                r" expression, with no look-around or back-references; \Q...\E matches plain text."
            ) from error
        self._context = context
        self._before: deque[tuple[int, int, bytes]] = deque(maxlen=context)
        self._after_left = 0
        self._last_line: int | None = None

    def feed(self, data: bytes, offset: int, line: int, skip: int = 0) -> Iterator[GrepRow]:
        """`data` ends at a line end, and starts at byte `offset`, on `line`."""
        line += data.count(b"\n", 0, skip)
        position = skip
        while position < len(data):
            found = self._search(data, position)
            if found and found.start() == len(data) and data.endswith(b"\n"):
                found = None
            start = len(data)
            if found:
                start = max(data.rfind(b"\n", position, found.start()) + 1, position)
            while self._after_left and position < start:
                end = _line_end(data, position)
                yield self._row(offset + position, line, b"-", data[position:end])
                position, line, self._after_left = end + 1, line + 1, self._after_left - 1
            line += data.count(b"\n", position, start)
            if not found and not data.endswith(b"\n"):
                return
            self._remember(data, position, start, offset, line)
            if not found:
                return
            while self._before:
                at, number, text = self._before.popleft()
                yield self._row(at, number, b"-", text)
            end = _line_end(data, start)
            if end - start <= _LONG_LINE_BYTES and (start == 0 or data[start - 1] == 10):
                yield self._row(offset + start, line, b":", data[start:end])
            else:
                yield from self._in_long_line(data, start, end, offset, line)
            position, line, self._after_left = end + 1, line + 1, self._context

    def _remember(self, data: bytes, start: int, end: int, offset: int, next_line: int) -> None:
        """Keep the last lines of a stretch without matches, as context for the next match."""
        lines: list[tuple[int, int, bytes]] = []
        while end > start and len(lines) < self._context:
            begin = max(data.rfind(b"\n", start, end - 1) + 1, start)
            lines.append((offset + begin, next_line - len(lines) - 1, data[begin : end - 1]))
            end = begin
        self._before.extend(reversed(lines))

    def _in_long_line(
        self, data: bytes, start: int, end: int, offset: int, line: int
    ) -> Iterator[GrepRow]:
        position = start
        while position < end and (found := self._search(data, position, end)):
            left = character_start(data, max(found.start() - _AROUND_BYTES, start))
            wanted_end = min(found.end(), found.start() + _LONG_LINE_BYTES // 2) + _AROUND_BYTES
            right = character_start(data, min(wanted_end, end))
            text = _MORE * (left > start) + data[left:right] + _MORE * (right < end)
            yield self._row(offset + found.start(), line, b" (offset %d):" % (offset + left), text)
            # Matches that were shown whole need no row of their own.
            position = max(found.end(), found.start() + 1)
            while (next_one := self._search(data, position, end)) and next_one.end() <= right:
                position = max(next_one.end(), position + 1)
                if position >= end:
                    break

    def _row(self, offset: int, line: int, mark: bytes, text: bytes) -> GrepRow:
        has_gap = self._context and self._last_line is not None and line > self._last_line + 1
        self._last_line = line
        if len(text) > _LONG_LINE_BYTES:
            text = text[: character_start(text, _LONG_LINE_BYTES)] + _MORE
        return GrepRow(offset, b"%s%d%s%s\n" % (b"--\n" if has_gap else b"", line, mark, text))


def _line_end(data: bytes, start: int) -> int:
    end = data.find(b"\n", start)
    return len(data) if end < 0 else end

"""The few lines that stand in for a large output, chosen by what kind of text it is."""

from mmap import mmap

from ctx_mcp.text.digest.diffs import diff_digest
from ctx_mcp.text.digest.logs import HEADING, log_digest
from ctx_mcp.text.digest.outlines import outline_digest
from ctx_mcp.text.digest.page import Text
from ctx_mcp.text.digest.structured import json_digest
from ctx_mcp.text.digest.tables import table_digest
from ctx_mcp.text.failures import FAILURE, failure_weight
from ctx_mcp.text.stub import footer
from ctx_mcp.text.terminal import readable

__all__ = ["DEFAULT_BUDGET", "digest", "gist"]

DEFAULT_BUDGET = 2000

_TEXT_BYTES = b"\a\b\t\n\v\f\r\x1b" + bytes(range(32, 256))


def digest(content: str | bytes | mmap, entry_id: str, budget: int = DEFAULT_BUDGET) -> str:
    """At most `budget` characters that end with the size, the id and how to fetch more.

    The same content always gives the same digest. A budget too small for that last line gets
    that line alone.
    """
    text = Text(content.encode(errors="replace") if isinstance(content, str) else content)
    last_line = footer(entry_id, text.size, text.line_count)
    room = budget - len(last_line) - 1
    body = _body(text, room)[:room].rstrip() if room > 0 else ""
    return f"{body}\n{last_line}" if body else last_line


def gist(stub: str) -> str:
    """A digest's most telling line: its strongest sign of failure, or else its first."""
    rows = stub.removeprefix(HEADING).strip().split("\n")
    return max(rows, key=lambda row: max(failure_weight(row.encode()), FAILURE - 1))


def _body(text: Text, room: int) -> str:
    if binary := _binary(text):
        return binary
    if text.size <= room:
        return readable(text.data[:])
    return (
        json_digest(text, room, _body)
        or diff_digest(text, room)
        or table_digest(text, room)
        or outline_digest(text, room)
        or log_digest(text, room)
    )


def _binary(text: Text) -> str | None:
    """A log with some binary in it is still a log, so both ends must be unreadable."""
    ends = text.data[:1000], text.data[-300:]
    if all(len(end.translate(None, _TEXT_BYTES)) > len(end) / 20 for end in ends):
        start = text.data[:16].hex(" ")
        return f"Binary data, starting {start}. `ctx-mcp fetch ID` writes it byte for byte."
    return None

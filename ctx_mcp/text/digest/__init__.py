"""The few lines that stand in for a large output, chosen by what kind of text it is."""

from mmap import mmap

from ctx_mcp.text.digest.logs import log_digest
from ctx_mcp.text.digest.page import Text, readable
from ctx_mcp.text.stub import footer

__all__ = ["DEFAULT_BUDGET", "digest"]

DEFAULT_BUDGET = 2000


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


def _body(text: Text, room: int) -> str:
    if text.size <= room:
        return readable(text.data[:])
    return log_digest(text, room)

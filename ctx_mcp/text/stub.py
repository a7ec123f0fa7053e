"""The last line of every stub, which says where the whole text is."""

import re

from ctx_mcp.records import ID_LENGTH
from ctx_mcp.text import layout

_OPENING = "[ctx-mcp stored "
_FOOTER = re.compile(
    re.escape(_OPENING) + rf'[^\n]{{1,60}}fetch_full_result\(id=\\?"([0-9a-f]{{{ID_LENGTH}}})'
)


def footer(entry: str, byte_count: int, line_count: int) -> str:
    extent = f"{layout.size(byte_count)}, {layout.count(line_count, 'line')}"
    return f'{_OPENING}{extent}. Read: fetch_full_result(id="{entry}"), with lines or grep]'


def stubbed_entry(text: str) -> str | None:
    """The id that `text` is a stub of, if it names exactly one."""
    if _OPENING not in text:
        return None
    entries = set(_FOOTER.findall(text))
    return entries.pop() if len(entries) == 1 else None


def without_footers(text: str) -> str:
    """`text`, changed just enough that it is not taken for a stub."""
    return text.replace(_OPENING, "[stored ")

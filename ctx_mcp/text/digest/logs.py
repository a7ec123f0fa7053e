"""Logs: the likeliest causes of failure, and the end."""

from ctx_mcp.text.digest.page import Page, Text, clip, readable
from ctx_mcp.text.digest.signals import weigh


def log_digest(text: Text, room: int) -> str:
    found: dict[bytes, tuple[int, int]] = {}
    for first, block in text.blocks():
        for number, line in enumerate(block.split(b"\n"), first):
            if weight := weigh(line):
                found.setdefault(line.translate(None, b"0123456789"), (-weight, number))
    causes = [number for _, number in sorted(found.values())[:10]]
    end = range(text.line_count, max(text.line_count - 5, 0), -1)
    page = Page(room)
    for number in (*causes[:1], *end[:1], *causes, *end, *range(1, 30)):
        if line := readable(text.line(number)).strip():
            page.add(number, clip(line, min(240, room - 12)))
    return str(page)

"""A briefing to continue a conversation from."""

from collections.abc import Sequence

from ctx_mcp.records import Entry
from ctx_mcp.text import layout
from ctx_mcp.text.boilerplate import own_words
from ctx_mcp.text.masking import mask
from ctx_mcp.text.tokens import estimate_tokens


def briefing(entries: Sequence[Entry], max_tokens: int, focus: str | None = None) -> str:
    """What matters now in `entries`, which are in order and have their texts. Never too long."""
    said = [each for each in entries if each.kind in ("user", "assistant") and not each.agent]
    lines: dict[int, str] = {}
    for place in sorted(range(len(said)), key=lambda at: (at > 0, said[at].kind != "user", -at)):
        entry = said[place]
        words = own_words(entry.text) if entry.kind == "user" else entry.text
        line = f"[{entry.id}] {entry.kind}: {layout.one_line(mask(words), 300)}"
        max_tokens -= estimate_tokens(line + "\n")
        if max_tokens < 0:
            break
        lines[place] = line
    return "\n".join(lines[place] for place in sorted(lines))

"""Sessions as Markdown, to read or to share. Credentials are masked."""

import re
from collections.abc import AsyncIterator

from ctx_mcp.messages.entries import media_blocks
from ctx_mcp.records import Kind, Session
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry, entries_with_texts
from ctx_mcp.text import layout
from ctx_mcp.text.masking import mask, masked_line

_HEADINGS: dict[Kind, str] = {
    "user": "## User",
    "assistant": "## Assistant",
    "summary": "## Summary at a compaction",
    "thinking": "### Thinking",
    "call": "### Call",
    "result": "### Result",
    "system": "### From the host",
}
_MARKUP = re.compile(r"[\\`*\[\]<>&#|~$!]|(?<![^\W_])_|_(?![^\W_])")
_LARGEST_UNSEEN_BYTES = 100_000


async def markdown_pages(db: Database, sessions: list[Session]) -> AsyncIterator[bytes]:
    for session in sessions:
        facts = filter(None, (f"Session {session.id}", session.host, session.project))
        yield f"# {_plain(session.title or 'Untitled')}\n\n{_plain(' · '.join(facts))}\n\n".encode()
        async for entry in entries_with_texts(db, session.id, _LARGEST_UNSEEN_BYTES):
            if section := _section(entry):
                yield section.encode()


def _section(entry: StoredEntry) -> str:
    text = entry.text or (entry.original or b"")[:].decode(errors="replace")
    media = len(media_blocks(entry))
    if not (text or media or entry.kind == "result" or entry.has_original):
        return ""
    facts = (
        layout.moment(entry.at),
        entry.id,
        entry.agent and f"subagent {entry.agent}",
        entry.failed and "failed",
        entry.partial and "cut by the host",
        media and f"{layout.count(media, 'image or document', 'images or documents')} left out",
    )
    parts = [
        _HEADINGS[entry.kind] + (f": {_plain(entry.tool)}" if entry.tool else ""),
        _plain(" · ".join(str(fact) for fact in facts if fact)),
        _fenced(mask(text)) if text else "",
    ]
    if (entry.has_original and (entry.text or not text)) or entry.stub_of:
        parts.append(f"The whole output: {_plain(f'ctx-mcp fetch {entry.id}')}")
    return "".join(f"{part}\n\n" for part in parts if part)


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", masked_line(text, 500))


def _fenced(text: str) -> str:
    """In a fence that nothing in it can close, so that it is never taken for markup."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    body = text.removesuffix("\n")
    return f"{fence}text\n{body}\n{fence}"

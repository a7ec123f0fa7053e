"""Sessions written out: as masked Markdown to read, or as exact JSON Lines to import again."""

import re
from collections.abc import AsyncIterator

import msgspec
from msgspec.structs import asdict

from ctx_mcp.hosts.actions import Action, arguments_of
from ctx_mcp.hosts.reports import REPORT, subagent_report
from ctx_mcp.messages.entries import media_blocks
from ctx_mcp.records import Entry, Json, Kind, Session, text_of
from ctx_mcp.sources.archive import VERSION, ExportRow, OriginalPiece
from ctx_mcp.store.chunks import read_pieces
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry, entries_with_texts, session_entries
from ctx_mcp.store.file_records import session_file_records
from ctx_mcp.store.requests import session_requests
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
_CALL_SHOWN = 100
_PIECE_BYTES = 4_000_000
_encode = msgspec.json.Encoder().encode
_DEFAULTS = asdict(Entry("", "", -1, "user", "user")) | {"role": None, "kind": None}


async def markdown_pages(
    db: Database, sessions: list[Session], *, tool_output: bool = True
) -> AsyncIterator[bytes]:
    for session in sessions:
        facts = filter(None, (f"Session {session.id}", session.host, session.project))
        yield f"# {_plain(session.title or 'Untitled')}\n\n{_plain(' · '.join(facts))}\n\n".encode()
        results = {} if tool_output else await _results_by_call(db, session.id)
        async for entry in entries_with_texts(db, session.id, _LARGEST_UNSEEN_BYTES):
            is_brief = not tool_output and entry.kind in ("call", "result", "system")
            if section := _in_brief(entry, results.get(entry.id)) if is_brief else _section(entry):
                yield section.encode()


async def archive_lines(db: Database, sessions: list[Session]) -> AsyncIterator[bytes]:
    yield _line(ExportRow(VERSION))
    for session in sessions:
        yield _line(ExportRow(session=session))
        async for entry in entries_with_texts(db, session.id, _PIECE_BYTES):
            row = ExportRow(entry=_fields(entry))
            if entry.has_original:
                held = bytearray(entry.original or b"")
                if entry.original is None:
                    async for piece in read_pieces(db, entry.n, "original"):
                        if len(held) >= _PIECE_BYTES:
                            yield _line(ExportRow(original=_piece(held)))
                            held.clear()
                        held += piece.data
                row.original, row.original_bytes = _piece(held), entry.whole_bytes
            yield _line(row)
        async for record in session_file_records(db, session.id):
            yield _line(ExportRow(file_record=record))
        for request in await session_requests(db, [session.id]):
            yield _line(ExportRow(request=request))
    yield _line(ExportRow(end=True))


async def _results_by_call(db: Database, session: str) -> dict[str, StoredEntry]:
    """By the call's entry id, since logs reuse call ids."""
    results, unanswered = {}, {}
    for entry in await session_entries(db, session, ("call", "result")):
        if entry.kind == "call":
            unanswered[entry.agent, entry.call_id] = entry.id
        elif call := unanswered.pop((entry.agent, entry.call_id), None):
            results[call] = entry
    return results


def _in_brief(entry: StoredEntry, result: StoredEntry | None) -> str:
    """One line for a call with its result, or for a subagent's report. Else nothing."""
    if entry.kind == "call":
        # Masked first: an argument's name may be all that marks a password.
        text = mask(text_of(entry))
        about = Action(entry.tool or "", arguments_of(text)).subject or text
        ending = f"{'failed ' * result.failed}result {result.id}" if result else "no result"
        ids = f"call {entry.id} · {ending}"
    elif entry.tool == REPORT and (report := subagent_report(entry.text)):
        about, ids = report.title, f"result {entry.id}"
    else:
        return ""
    what = ": ".join(filter(None, (entry.tool, masked_line(about, _CALL_SHOWN))))
    facts = (what, ids, entry.agent and f"subagent {entry.agent}")
    return f"- {_plain(' · '.join(filter(None, facts)))}\n\n"


def _section(entry: StoredEntry) -> str:
    text = text_of(entry)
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


def _line(row: ExportRow) -> bytes:
    return _encode(row) + b"\n"


def _fields(entry: StoredEntry) -> Json:
    values = {name: getattr(entry, name) for name in _DEFAULTS if name != "original"}
    return {name: value for name, value in values.items() if value != _DEFAULTS[name]}


def _piece(data: bytearray) -> OriginalPiece:
    try:
        return OriginalPiece(data.decode())
    except UnicodeDecodeError:
        return OriginalPiece(base64=bytes(data))
